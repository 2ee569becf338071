//! All that a provisioned evaluator holds.

use std::{
    cell::{RefCell, RefMut},
    collections::BTreeMap,
    rc::{Rc, Weak},
};

use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::{Feature, Manifest},
    messages::Code,
    require,
    route::JobName,
};

use crate::{
    function::Function,
    ledger::{JobKey, Ledger, Seat},
    program::OutputRows,
    signer::Signer,
    storage::Storage,
    work::{Outcome, Scheduler, Task},
};

pub struct Deployment {
    pub manifest: Manifest,
    pub hash: Hash,
    pub(crate) storage: Storage,
    pub(crate) functions: BTreeMap<String, Rc<Function>>,
    pub(crate) ledger: RefCell<Ledger>,
    pub(crate) signer: Rc<Signer>,
    pub(crate) running: RefCell<BTreeMap<JobKey, Task<Outcome<OutputRows>>>>,
    /// A key has a segment under way for as long as its entry is alive.
    pub(crate) turns: RefCell<BTreeMap<PublicKey, Weak<()>>>,
}

impl Deployment {
    pub fn ledger(&self) -> RefMut<'_, Ledger> {
        self.ledger.borrow_mut()
    }

    pub fn function(&self, name: &str) -> Outcome<&Rc<Function>> {
        let unknown = || Code::NotFound.because(format!("the manifest has no function {name}"));
        self.functions.get(name).ok_or_else(unknown)
    }

    /// Refuses with `code` unless the function can have the feature.
    pub fn check_feature(&self, function: &Function, feature: Feature, code: Code) -> Outcome {
        self.manifest.obstacle(function, feature).map_or(Ok(()), |reason| Err(code.because(reason)))
    }

    pub fn seat(&self, key: &PublicKey, job: JobName) -> Outcome<Seat> {
        let ledger = self.ledger.borrow();
        ledger.seat(ledger.caller(key)?, self.function(&job.function)?, job)
    }

    /// The same for one who gives an input. Each key that a job names has a budget of its own, so
    /// it must be a member's.
    pub fn seat_to_give(&self, key: &PublicKey, job: JobName) -> Outcome<Seat> {
        let seat = self.seat(key, job)?;
        if let Some((member, group)) = seat.member.zip(seat.function.group.as_deref()) {
            let is_member = self.ledger().caller(&member).is_ok_and(|it| *it.role == *group);
            require!(is_member, Forbidden, "the key {member} is not one of the {group}");
        }
        Ok(seat)
    }

    /// Each key's segments run one at a time, so that nobody can crowd out the others.
    pub(crate) fn take_turn(&self, key: PublicKey) -> Option<Rc<()>> {
        let (mut turns, turn) = (self.turns.borrow_mut(), Rc::default());
        turns.retain(|_, turn| turn.strong_count() > 0);
        turns.entry(key).or_insert_with(|| Rc::downgrade(&turn));
        Some(turn).filter(|turn| Rc::weak_count(turn) > 0)
    }

    pub(crate) fn start_jobs(&self, scheduler: &Scheduler) {
        let mut ledger = self.ledger();
        ledger.do_chores();
        for key in ledger.next_jobs() {
            self.running
                .borrow_mut()
                .extend(ledger.start(key).map(|run| (key, scheduler.spawn(run))));
        }
    }

    pub(crate) fn collect_jobs(&self) {
        let is_running = |key: &JobKey, task: &mut Task<_>| {
            task.poll().map(|it| self.ledger().finish(*key, it)).is_none()
        };
        self.running.borrow_mut().retain(is_running);
    }
}
