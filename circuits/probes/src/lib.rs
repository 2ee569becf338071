//! Instruments for tests and benchmarks. Nothing here is shipped.

pub mod memcheck;
