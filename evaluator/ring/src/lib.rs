//! A secure sum with one enclave for each party, as a program around the core.
//!
//! A contributor sums its own party's rows, masks the sums and sends them to the finisher, for
//! which they are one more part of an ordinary job. The masks cancel only in the sum of all.

mod calls;
mod contributor;
mod evaluator;
mod finisher;
mod owner;
mod placement;
mod role;
mod routes;
mod session;
mod share;
mod standing;
mod station;
mod sums;
mod turns;

pub use evaluator::RingEvaluator;
pub use placement::placements;
pub use station::Station;
