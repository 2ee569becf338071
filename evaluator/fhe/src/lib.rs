//! Homomorphic evaluation with TFHE-rs's Boolean gates, at its 128-bit default parameters.
//!
//! All that the evaluator handles here is encrypted under a key that it never has, so unlike the
//! engine this code need not run in constant time.

mod dataflow;
pub mod format;
pub mod keys;
mod placement;
mod scheme;

pub use dataflow::apply;
pub use placement::placements;
