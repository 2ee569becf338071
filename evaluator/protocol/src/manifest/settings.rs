//! The terms that hold for a whole deployment.

use std::{collections::BTreeMap, num::NonZeroU16, ops::RangeInclusive, time::Duration};

use hushgate_link::DEFAULT_RATE;
use serde::{Deserialize, Serialize};

use crate::Hash;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub root_hash: Hash,
    pub hash_offset: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Network {
    pub packets_per_second: u32,
    /// Other rates, by party or group.
    pub rates: BTreeMap<String, u32>,
    /// Whether idle workers compute while any link is open.
    pub cover_work: bool,
}

impl Default for Network {
    fn default() -> Self {
        Self { packets_per_second: DEFAULT_RATE, rates: BTreeMap::new(), cover_work: true }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Store {
    /// With zero there is no store, and no disk traffic.
    pub bytes: u64,
    pub tick_microseconds: u32,
    pub blocks_per_tick: NonZeroU16,
    /// Whether ticks are rare while no party's link is open.
    pub slow_when_idle: bool,
    /// For the store's cache and maps.
    pub memory_bytes: u64,
    /// Circuits stay in memory up to this many bytes in all; the others stream from the store.
    pub circuit_memory_bytes: u64,
    /// How much the journal can hold: waiting inputs, outputs, and all that the ledger remembers.
    pub journal_bytes: u64,
    /// While any link is open, the journal writes so many blocks at each of its ticks.
    pub journal_blocks: u16,
}

impl Store {
    /// More would leave the ticking thread too little time for links and jobs.
    pub const MOST_BLOCKS_PER_MILLISECOND: u32 = 80;

    pub const JOURNAL_TICK: Duration = Duration::from_millis(10);
    pub const JOURNAL_BLOCKS: RangeInclusive<u16> = 2..=160;
    pub const JOURNAL_BYTES: RangeInclusive<u64> = 2 << 20..=1 << 38;

    pub fn exists(&self) -> bool {
        self.bytes > 0
    }

    pub fn tick(&self) -> Duration {
        Duration::from_micros(self.tick_microseconds.into())
    }

    /// While no party's link is open, the store moves one block a second.
    pub fn idle_tick(&self) -> Duration {
        let slow = Duration::from_secs(self.blocks_per_tick.get().into());
        if self.slow_when_idle { slow } else { self.tick() }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (tick, blocks) = (self.tick_microseconds, u32::from(self.blocks_per_tick.get()));
        ensure!((50..=100_000).contains(&tick), "the store's tick must be from 0.05 to 100 ms");
        let most = tick * Self::MOST_BLOCKS_PER_MILLISECOND / 1000;
        ensure!(
            blocks <= most,
            "the store's tick has time for {most} blocks, and blocks_per_tick is {blocks}; \
             lower that, or lengthen the tick"
        );
        let has_size = Self::JOURNAL_BYTES.contains(&self.journal_bytes);
        ensure!(has_size, "the journal must have from 2 MiB to 256 GiB");
        let has_rate = Self::JOURNAL_BLOCKS.contains(&self.journal_blocks);
        ensure!(has_rate, "journal_blocks must be from 2 to 160");
        Ok(())
    }
}

impl Default for Store {
    fn default() -> Self {
        Self {
            bytes: 16 << 20,
            tick_microseconds: 1000,
            blocks_per_tick: NonZeroU16::MIN,
            slow_when_idle: true,
            memory_bytes: 32 << 20,
            circuit_memory_bytes: 48 << 20,
            journal_bytes: 16 << 20,
            journal_blocks: 2,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    /// Members are turned away while this many links are open.
    pub links: u64,
    pub members: u64,
    /// For each key: the jobs that it opened and whose outputs are not all fetched.
    pub open_jobs: u64,
    /// For each key: the job IDs that it may use up.
    pub jobs: u64,
    /// The same for all members together.
    pub group_jobs: u64,
    /// For each party: the inputs that wait in memory, and as much again for outputs.
    pub held_bytes: u64,
    pub member_held_bytes: u64,
    /// For all members together.
    pub group_held_bytes: u64,
    /// For each party.
    pub stored_bytes: u64,
    /// How long inputs wait for other parties, and outputs for their recipients.
    pub keep_seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            links: 128,
            members: 100_000,
            open_jobs: 1000,
            jobs: 1_000_000,
            group_jobs: 5_000_000,
            held_bytes: 256 << 20,
            member_held_bytes: 16 << 20,
            group_held_bytes: 512 << 20,
            stored_bytes: 4 << 30,
            keep_seconds: 30 * 24 * 3600,
        }
    }
}

/// The SGX platforms that are good enough.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Platforms {
    pub statuses: Vec<String>,
    pub flags: Vec<String>,
    /// Intel's advisories that are accepted. So are those that the build mitigates, unless the list
    /// is there and empty.
    pub advisories: Option<Vec<String>>,
    /// The oldest of Intel's numbered TCB evaluations whose verdict counts.
    pub min_evaluation: Option<u32>,
}

impl Default for Platforms {
    fn default() -> Self {
        let statuses = vec!["UpToDate".into()];
        Self { statuses, flags: Vec::new(), advisories: None, min_evaluation: None }
    }
}

impl Platforms {
    /// Whether every machine that these accept is one that `other` accepts.
    pub fn is_within(&self, other: &Self) -> bool {
        let within = |own: &[String], its: &[String]| own.iter().all(|it| its.contains(it));
        let advisories = match (self.advisories.as_deref(), other.advisories.as_deref()) {
            (Some([]), _) => true,
            (_, Some([])) => false,
            (own, its) => within(own.unwrap_or_default(), its.unwrap_or_default()),
        };
        advisories
            && within(&self.statuses, &other.statuses)
            && within(&self.flags, &other.flags)
            && self.min_evaluation >= other.min_evaluation
    }

    /// For hashes, and for formats that have no optional fields.
    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("it has only text as keys")
    }
}
