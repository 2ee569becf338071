//! Constant-time evaluation.
