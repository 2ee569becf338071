//! Arithmetic on words, as gates. Words are slices of wires, low bit first.
//!
//! The engine spends the same on every gate, so these aim at the fewest gates of all kinds, not
//! the fewest ANDs. Callers know the range of each value and choose the widths.

mod compare;
mod draft;
mod parity;
mod sum;

pub use compare::{all, divide, equal, less};
pub use draft::{Draft, Terminal};
pub use parity::parities;
pub use sum::{Integer, dot, dot_cost};
