//! The oblivious disk.
