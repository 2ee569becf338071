//! Loaded circuits, and rows on their way through them. Every kind of job is made of these.

mod circuit;
mod cover;
mod feed;
mod pass;

pub use circuit::{Circuit, Gates, Resident};
pub(crate) use cover::cover;
pub use feed::{Content, Feed, Value};
pub use pass::{OutputRows, Outputs, Pass, Sink};
