//! The terms that hold for a whole deployment.

use std::{collections::BTreeMap, num::NonZeroU16, time::Duration};

use serde::{Deserialize, Serialize};

use super::rules::ensure;
use crate::{Hash, check_name};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
    /// Whether idle workers compute while any link is open. They do unless this is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cover_work: Option<bool>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            packets_per_second: hushgate_link::DEFAULT_RATE,
            rates: BTreeMap::new(),
            cover_work: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Store {
    /// With zero there is no store, and no disk traffic.
    pub bytes: u64,
    pub tick_microseconds: u32,
    /// Absent, a tick moves one block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks_per_tick: Option<NonZeroU16>,
    /// Whether ticks are rare while no party's link is open. They are unless this is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slow_when_idle: Option<bool>,
    /// For the store's cache and maps.
    pub memory_bytes: u64,
    /// Circuits stay in memory up to this many bytes in all; the others stream from the store.
    pub circuit_memory_bytes: u64,
}

impl Store {
    /// More would leave the ticking thread too little time for links and jobs.
    pub const MOST_BLOCKS_PER_MILLISECOND: u32 = 80;

    pub fn exists(&self) -> bool {
        self.bytes > 0
    }

    pub fn blocks_per_tick(&self) -> NonZeroU16 {
        self.blocks_per_tick.unwrap_or(NonZeroU16::MIN)
    }

    pub fn tick(&self) -> Duration {
        Duration::from_micros(self.tick_microseconds.into())
    }

    /// While no party's link is open, the store moves one block a second.
    pub fn idle_tick(&self) -> Duration {
        match self.slow_when_idle {
            Some(false) => self.tick(),
            _ => Duration::from_secs(self.blocks_per_tick().get().into()),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (tick, blocks) = (self.tick_microseconds, u32::from(self.blocks_per_tick().get()));
        ensure!((50..=100_000).contains(&tick), "the store's tick must be from 0.05 to 100 ms");
        let most = tick * Self::MOST_BLOCKS_PER_MILLISECOND / 1000;
        ensure!(
            blocks <= most,
            "the store's tick has time for {most} blocks, and blocks_per_tick is {blocks}; \
             lower that, or lengthen the tick"
        );
        Ok(())
    }
}

impl Default for Store {
    fn default() -> Self {
        Self {
            bytes: 16 << 20,
            tick_microseconds: 1000,
            blocks_per_tick: None,
            slow_when_idle: None,
            memory_bytes: 32 << 20,
            circuit_memory_bytes: 48 << 20,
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
    /// For each key: the job IDs that it may use up in one boot.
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
            keep_seconds: 7 * 24 * 3600,
        }
    }
}

/// The SGX platforms that are good enough.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Platforms {
    pub statuses: Vec<String>,
    pub flags: Vec<String>,
    /// Intel's advisories that are accepted. So are those that the build mitigates, unless the list
    /// is there and empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advisories: Option<Vec<String>>,
    /// The oldest of Intel's numbered TCB evaluations whose verdict counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_evaluation: Option<u32>,
}

impl Platforms {
    pub const STATUSES: [&str; 6] = [
        "UpToDate",
        "SWHardeningNeeded",
        "ConfigurationNeeded",
        "ConfigurationAndSWHardeningNeeded",
        "OutOfDate",
        "OutOfDateConfigurationNeeded",
    ];
    pub const FLAGS: [&str; 3] = ["SMT", "DynamicPlatform", "CachedKeys"];
}

impl Default for Platforms {
    fn default() -> Self {
        let statuses = vec!["UpToDate".into()];
        Self { statuses, flags: Vec::new(), advisories: None, min_evaluation: None }
    }
}

impl Platforms {
    pub fn check(&self) -> Result<(), String> {
        for (given, known, what) in [
            (&self.statuses, Self::STATUSES.as_slice(), "status"),
            (&self.flags, Self::FLAGS.as_slice(), "flag"),
        ] {
            for name in given {
                let choices = known.join(", ");
                ensure!(
                    known.contains(&name.as_str()),
                    "{name} is no platform {what}; choose from {choices}"
                );
            }
        }
        for name in self.advisories.iter().flatten() {
            check_name("an advisory", name)?;
            ensure!(name.starts_with("INTEL-"), "{name} is no advisory, as INTEL-SA-00615 is");
        }
        Ok(())
    }
}
