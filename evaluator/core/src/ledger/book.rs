//! The one way in which the state changes. The files that decide can only read it.

use std::ops::Deref;

use hushgate_link::random_bytes;
use hushgate_protocol::manifest::Manifest;
use rand_chacha::{
    ChaCha20Rng,
    rand_core::{RngCore, SeedableRng},
};

use super::{
    entry::{Change, Entry, Event},
    job::JobKey,
    state::State,
};
use crate::{quotas::Quotas, work::Clock};

pub struct Ledger {
    state: State,
    /// Is given each entry before it is applied. The default keeps nothing.
    pub record: Box<dyn FnMut(&Entry)>,
    pub quotas: Quotas,
    pub(super) clock: Clock,
    /// Seeded at boot, since a call to the host for more would show it that a job runs.
    seeds: ChaCha20Rng,
    /// How far the search has come for waiting jobs that a new grant completes.
    pub(super) recheck_from: Option<JobKey>,
}

impl Deref for Ledger {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Ledger {
    pub fn new(manifest: &Manifest, quotas: Quotas, clock: Clock, seed: [u8; 32]) -> Self {
        let (state, seeds) = (State::new(manifest, &random_bytes()), ChaCha20Rng::from_seed(seed));
        Self { state, record: Box::new(|_| ()), quotas, clock, seeds, recheck_from: None }
    }

    pub(super) fn commit(&mut self, event: Event) {
        let entry = Entry { at: self.clock.get(), event };
        (self.record)(&entry);
        self.state.apply(entry);
    }

    pub(super) fn change(&mut self, key: JobKey, changes: impl IntoIterator<Item = Change>) {
        self.commit(Event::Job(key, changes.into_iter().collect()));
    }

    /// Says why a job is not moving on, unless it says so already.
    pub(super) fn note(&mut self, key: JobKey, detail: String) {
        if self.jobs.get(&key).is_some_and(|job| job.detail != detail) {
            self.change(key, [Change::Noted(detail)]);
        }
    }

    pub(super) fn fresh_seed(&mut self) -> [u8; 32] {
        let mut seed = [0; 32];
        self.seeds.fill_bytes(&mut seed);
        seed
    }
}
