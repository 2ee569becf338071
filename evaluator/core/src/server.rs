//! The state of an evaluator: unprovisioned, booting or serving. The routes act on it.

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::{Rc, Weak},
    time::Duration,
};

use hushgate_link::PublicKey;
use hushgate_protocol::{Hash, messages::Code};

use crate::{
    Deployment, Placements, Platform,
    quotes::Quotes,
    request::Answer,
    work::{self, Budget, Clock, Outcome, Scheduler, Task},
};

/// Who uploads, and to where.
pub(crate) type Subject = (PublicKey, String);

pub struct Server {
    pub provider: PublicKey,
    pub(crate) own_key: PublicKey,
    pub platform: Rc<dyn Platform>,
    pub(crate) placements: Placements,
    pub clock: Clock,
    pub quotes: Rc<Quotes>,
    pub scheduler: Scheduler,
    pub(crate) open_links: Cell<usize>,
    pub(crate) stops_at: Cell<Option<Duration>>,
    /// So that the repeat of a cut command can take its place: a killed client cannot be told from
    /// a slow one for two minutes, and its upload holds room.
    pub(crate) uploads: RefCell<Vec<(Subject, Weak<RefCell<Answer>>)>>,
    pub(crate) boot: RefCell<Option<Task<Outcome<Deployment>>>>,
    /// What became of the last boot, once it has ended.
    pub(crate) booted: Cell<Option<Outcome>>,
    deployment: OnceCell<Deployment>,
    signers_quote: OnceCell<Task<()>>,
}

impl Server {
    pub fn new(
        own_key: PublicKey,
        provider: PublicKey,
        platform: Rc<dyn Platform>,
        placements: Placements,
    ) -> Self {
        let quotes = Rc::<Quotes>::default();
        Self {
            provider,
            own_key,
            platform,
            placements,
            clock: quotes.clock.clone(),
            quotes,
            scheduler: Scheduler::default(),
            open_links: Cell::new(0),
            stops_at: Cell::new(None),
            uploads: RefCell::default(),
            boot: RefCell::default(),
            booted: Cell::new(None),
            deployment: OnceCell::new(),
            signers_quote: OnceCell::new(),
        }
    }

    pub fn deployment(&self) -> Option<&Deployment> {
        self.deployment.get()
    }

    pub fn serving(&self) -> Outcome<&Deployment> {
        self.deployment().ok_or_else(|| Code::Conflict.because("the evaluator is not provisioned"))
    }

    /// Works for about `budget` nanoseconds. Says whether anything ended that a request may await.
    pub fn work(&self, budget: Budget) -> bool {
        let mut for_wiping = budget / 4;
        work::shred(&mut for_wiping);
        self.platform.release_memory(&mut for_wiping);
        if let Some(deployment @ Deployment { manifest, hash, signer, .. }) = self.deployment() {
            let ask = || signer.clone().get_quote(*hash, self.own_key, self.quotes.clone());
            manifest
                .certificates
                .then(|| self.signers_quote.get_or_init(|| self.scheduler.spawn(ask())));
            deployment.start_jobs(&self.scheduler);
        }
        let has_quote = self.quotes.work(&*self.platform);
        let any_ended = self.scheduler.run(budget - budget / 4 + for_wiping);
        self.deployment().inspect(|deployment| deployment.collect_jobs());
        let outcome = self.boot.borrow().as_ref().and_then(Task::poll);
        if let Some(outcome) = outcome {
            self.booted.set(Some(outcome.map(|deployment| _ = self.deployment.set(deployment))));
            self.boot.take();
        }
        has_quote || any_ended
    }

    /// The disk's reads and writes, if they are due.
    pub fn tick(&self, now: Duration, links_due: Duration) {
        self.deployment().inspect(|deployment| deployment.storage.tick(now, links_due));
    }

    pub(crate) fn manifest_hash(&self) -> Hash {
        self.deployment().map_or_else(Hash::default, |deployment| deployment.hash)
    }
}
