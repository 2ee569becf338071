//! Jobs, grants, budgets and members: all that the evaluator must remember. It changes in one way:
//!
//! 1. A request, or the clock, is *decided* into an [`Entry`]. Deciding only reads the [`State`],
//!    and is where anything is refused. The entry holds whatever could differ a second time.
//! 2. The entry is *recorded*.
//! 3. It is *applied*. That cannot fail and reads no clock: the same entries give the same state.
//!
//! Nothing here knows what a job computes.

mod book;
mod entry;
mod grant;
mod job;
mod members;
mod state;
mod stream;

mod chores;
mod granting;
mod reading;
mod streaming;
mod submitting;

pub use book::Ledger;
pub use entry::Entry;
pub(crate) use grant::Grant;
pub use grant::Stored;
pub use job::{JobKey, Seat};
pub use state::State;
pub(crate) use stream::Shape;
