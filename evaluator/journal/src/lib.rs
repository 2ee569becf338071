//! The journal: records that survive a crash, on a disk whose traffic says nothing about them.
//!
//! It is a ring of blocks, written round and round at a fixed rate and read only at boot. A block
//! takes the changes that wait. The rest of it is filled with the oldest records that are still
//! live, which hides the changes and frees the blocks that are overwritten next. Each block has the
//! hash of the one before, so whoever holds the last hash can tell that nothing was changed.
//!
//! The crate does no I/O of its own. `docs/internals/journal.md` gives the format and the reasons.

mod block;
mod contents;
mod recovery;
mod writer;

pub use block::{GroupId, Head, file_bytes, group};
pub use contents::{Blob, Change, Id, Key, Source};
pub use recovery::{Batches, Recovered};
pub use writer::Journal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the store is stale: it lacks the journal's latest entries, which its keepers know of. It \
         is an older copy, or was damaged; put the store that the last evaluator used in its place"
    )]
    Stale,
    #[error("the store's journal is damaged; put a backup in its place, or start a new store")]
    Damaged,
    #[error("the store's journal has version {0}, which needs a later release")]
    Newer(u8),
    #[error("the journal has no room for its own records")]
    Full,
    #[error("the journal's disk has failed: {0}")]
    Disk(#[from] std::io::Error),
}
