//! All that a provisioned evaluator holds.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::Manifest,
    messages::{Code, JobStatus, Refusal},
    route::JobName,
};

use crate::{
    Platform,
    access::{Caller, Callers, Quotas},
    jobs::{Function, Grants, Jobs, Seat, Submission, Upload},
    signer::Signer,
    storage::Storage,
    work::{Budget, Scheduler},
};

pub struct Deployment {
    pub manifest: Manifest,
    pub hash: Hash,
    pub platform: Rc<dyn Platform>,
    pub(crate) storage: Storage,
    functions: BTreeMap<String, Rc<Function>>,
    pub callers: Callers,
    pub quotas: Quotas,
    pub(crate) grants: Grants,
    pub jobs: Jobs,
    pub scheduler: Scheduler,
    /// Absent if the manifest turns certificates off.
    pub(crate) signer: Option<Signer>,
}

impl Deployment {
    pub(crate) fn new(
        manifest: Manifest,
        hash: Hash,
        functions: Vec<Function>,
        storage: Storage,
        platform: Rc<dyn Platform>,
    ) -> Self {
        Self {
            functions: functions.into_iter().map(|it| (it.name.clone(), Rc::new(it))).collect(),
            callers: Callers::new(&manifest),
            quotas: Quotas::new(&manifest, platform.clone()),
            grants: Grants::default(),
            jobs: Jobs::new(Duration::from_secs(manifest.limits.keep_seconds)),
            scheduler: Scheduler::default(),
            signer: (manifest.certificates != Some(false)).then(|| Signer::new(hash)),
            manifest,
            hash,
            platform,
            storage,
        }
    }

    pub fn caller(&self, key: &PublicKey) -> Result<Caller, Refusal> {
        self.callers
            .identify(key)
            .ok_or_else(|| Code::Forbidden.because("this key is no party's or member's"))
    }

    pub fn function(&self, name: &str) -> Result<&Rc<Function>, Refusal> {
        self.functions
            .get(name)
            .ok_or_else(|| Code::NotFound.because(format!("the manifest has no function {name}")))
    }

    pub fn seat(&self, key: &PublicKey, job: JobName) -> Result<Seat, Refusal> {
        self.jobs.seat(self.caller(key)?, self.function(&job.function)?, job)
    }

    /// The same for one who gives an input. Each key that a job names has a budget of its own, so
    /// it must be a member's.
    pub fn seat_to_give(&self, key: &PublicKey, job: JobName) -> Result<Seat, Refusal> {
        let seat = self.seat(key, job)?;
        match seat.member.zip(seat.function.group.as_deref()) {
            Some((member, group)) if !self.caller(&member).is_ok_and(|it| *it.role == *group) => {
                Err(Code::Forbidden.because(format!("the key {member} is not one of the {group}")))
            }
            _ => Ok(seat),
        }
    }

    /// Begins to take `bytes` of packed rows of the named ports, or of all the caller's. With a
    /// `turn`, they are part of a replacement.
    pub fn upload(
        &mut self,
        seat: Seat,
        ports: &[String],
        batch: Option<u64>,
        turn: Option<u64>,
        bytes: u64,
    ) -> Result<Upload, Refusal> {
        let upload = Upload::new(seat, ports, batch, turn, bytes)?;
        upload.admit(bytes, &mut self.jobs, &mut self.quotas, &mut self.scheduler)
    }

    pub fn submit(
        &mut self,
        now: Duration,
        seat: &Seat,
        submission: Submission,
    ) -> Result<JobStatus, Refusal> {
        self.jobs.submit(now, seat, submission, &mut self.quotas, &mut self.grants)?;
        Ok(self.jobs.status(seat))
    }

    /// The disk's rate and cover work follow which links are open, and nothing else. The host sees
    /// that anyway. The gaps on any link could show work, so each gets cover.
    pub(crate) fn follow_links(&self, now: Duration, of_a_party: bool, of_anyone: bool) {
        let Manifest { store, network, .. } = &self.manifest;
        self.storage.set_period(if of_a_party { store.tick() } else { store.idle_tick() }, now);
        self.platform.cover(of_anyone && network.cover_work != Some(false));
    }

    /// Says whether anything ended that a request may be waiting for.
    pub(crate) fn work(&mut self, now: Duration, budget: &mut Budget) -> bool {
        self.jobs.do_chores(now, &mut self.grants);
        self.jobs.start(&mut self.quotas, &mut self.scheduler);
        let any_ended = self.scheduler.run(budget);
        if any_ended {
            self.jobs.collect(now);
        }
        any_ended
    }
}
