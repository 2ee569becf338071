//! What evaluators and keepers say to each other, and the attested links on which they say it.
//!
//! A host can copy a disk, so the right to extend a journal lives in the memory of keepers. Each
//! journal has a group of them, which holds its [`Deposit`]. `docs/internals/journal.md` explains.

mod credential;
mod custody;
mod links;
mod messages;

pub use credential::{Credential, Peer, Setting};
pub use custody::{Custody, Finding};
pub use hushgate_protocol::evidence::Surroundings;
pub use links::{Link, Links};
pub use messages::{Answer, Ask, Charter, Deposit, Message, Reply, decode, encode};
