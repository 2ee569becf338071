//! Readers, optimiser, builder and routing.
