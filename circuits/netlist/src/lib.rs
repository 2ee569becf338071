//! The canonical circuit file, whose SHA-256 names a circuit.
//!
//! A file is a [`Header`], then blocks of [`Gate`]s. Blocks are bounded and parse on their own, so
//! a circuit can be hashed, checked and run as a stream ([`Parser`]).
//!
//! Values travel as packed rows: a port takes [`Port::bytes`] bytes, and wire `i` is bit `i % 8` of
//! byte `i / 8`. Unused high bits are ignored on input and zero on output.

mod block;
mod header;
mod parser;

pub use block::{BLOCK_BYTES, BLOCK_GATES, BlockWriter, Gate, GateBlock, Operation};
pub use header::{HOT_SLOTS, Header, MAGIC, MAX_GATES, MAX_SLOTS, PROGRAMMING_PORT, Port, VERSION};
pub use parser::{Item, Parser, split};

/// The SHA-256 of a netlist file.
pub type Hash = [u8; 32];

pub fn hash(file: &[u8]) -> Hash {
    to_hash(ring::digest::digest(&ring::digest::SHA256, file))
}

fn to_hash(digest: ring::digest::Digest) -> Hash {
    digest.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("this is not a Hushgate netlist")]
    NotANetlist,
    #[error("the netlist has version {0}, and this program reads version {VERSION}")]
    Version(u32),
    #[error("the netlist is truncated")]
    Truncated,
    #[error("the netlist has bytes after its last block")]
    TrailingBytes,
    #[error("the circuit has {found} {what}, and the limit is {limit}")]
    TooLarge { what: &'static str, found: u64, limit: u64 },
    #[error("port {name:?} {problem}")]
    Port { name: String, problem: &'static str },
    #[error("the netlist is damaged: {0}")]
    Damaged(&'static str),
}
