//! The canonical circuit file.
