//! Turns circuit files and word-level arithmetic into netlists.
//!
//! Everything passes through [`Logic`], a graph of gates: [`read`] and [`builder`] make one, and
//! [`compile`] schedules it for the engine.

mod bristol_writer;
pub mod builder;
mod decompile;
mod logic;
mod lower;
pub mod read;
mod schedule;
mod slots;
pub mod universal;

pub use bristol_writer::to_bristol;
pub use logic::{Logic, Wire};
pub use lower::compile;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Netlist(#[from] hushgate_netlist::Error),
    #[error("{0}")]
    Ports(String),
}
