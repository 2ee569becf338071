//! A keeper: it holds, in memory only, each journal's keys and head, and which evaluator may extend
//! it. Keepers agree by Raft. One that restarts has a new key, and so is a new member.
//!
//! Nothing here does I/O. [`Keeper`] is a link node, and [`Group`] is one journal's consensus.

mod deposit;
mod group;
mod log;
mod membership;
mod node;
mod service;

pub use group::{Group, Ticket, member};
pub use membership::Member;
pub use node::Keeper;
