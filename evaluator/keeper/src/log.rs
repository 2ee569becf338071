//! Raft's storage, in memory. Its snapshot is the deposit as of the last entry that was applied.

use hushgate_keeping::{Deposit, decode, encode};
use raft::{
    GetEntriesContext, RaftState, Result, Storage,
    eraftpb::{Entry, Snapshot},
    storage::MemStorage,
};

/// A member that is further behind gets a snapshot.
pub const KEPT_ENTRIES: u64 = 512;

#[derive(Default)]
pub struct Log {
    pub entries: MemStorage,
    pub deposit: Option<Deposit>,
}

impl Log {
    pub fn restore(&mut self, snapshot: Snapshot) {
        self.deposit = decode(&snapshot.data).expect("a keeper has written it");
        self.entries.wl().apply_snapshot(snapshot).expect("Raft takes only newer ones");
    }

    pub fn has_applied(&mut self, index: u64) {
        let mut entries = self.entries.wl();
        entries.commit_to(index).expect("the entry is there");
        if index.is_multiple_of(KEPT_ENTRIES) {
            entries.compact(index - KEPT_ENTRIES).expect("the entry is there");
        }
    }
}

impl Storage for Log {
    fn initial_state(&self) -> Result<RaftState> {
        self.entries.initial_state()
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        most: impl Into<Option<u64>>,
        context: GetEntriesContext,
    ) -> Result<Vec<Entry>> {
        self.entries.entries(low, high, most, context)
    }

    fn term(&self, index: u64) -> Result<u64> {
        self.entries.term(index)
    }

    fn first_index(&self) -> Result<u64> {
        self.entries.first_index()
    }

    fn last_index(&self) -> Result<u64> {
        self.entries.last_index()
    }

    fn snapshot(&self, least: u64, to: u64) -> Result<Snapshot> {
        Ok(Snapshot { data: encode(&self.deposit).into(), ..self.entries.snapshot(least, to)? })
    }
}
