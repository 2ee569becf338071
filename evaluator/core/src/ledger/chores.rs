//! Decides what happens to jobs without a request: they start, finish, settle and expire.

use std::{iter, ops::Bound};

use hushgate_protocol::{
    messages::JobState,
    sealing::Item,
    sizes::{FETCHED_BYTES, FETCHED_JOBS},
};

use super::{
    book::Ledger,
    entry::Change,
    job::{Job, JobKey, Seat, Share, Stage},
    saving::{Recorder, SHORT_BYTES},
    state::broken_off,
};
use crate::{
    function::Function,
    program::OutputRows,
    quotas::Caller,
    vault::Purpose,
    work::{Outcome, Work},
};

const CHORES_PER_ROUND: usize = 8;
/// So many stay even when the journal needs their room.
const FEW_FETCHED_JOBS: usize = 16;

impl Ledger {
    /// The first job of each opener's queue, unless it is running.
    pub(crate) fn next_jobs(&self) -> Vec<JobKey> {
        let queued = &self.index.queued;
        let heads =
            iter::successors(queued.first(), |it| queued.range((it.0, u64::MAX, it.2)..).next());
        heads
            .map(|it| it.2)
            .filter(|key| matches!(self.jobs[key].stage, Stage::Queued(_)))
            .collect()
    }

    /// Starts a queued job, if there is room for its outputs.
    pub(crate) fn start(&mut self, key: JobKey) -> Option<Work<Outcome<OutputRows>>> {
        let Job { opener: Seat { function, caller, .. }, stage, parts, .. } = &self.jobs[&key];
        let &Stage::Queued(rows) = stage else { return None };
        let working = function.terms.program.working_bytes();
        match self.quotas.hold_outputs(caller, function.output_bytes(rows), working) {
            Ok(charge) => {
                let (function, parts) = (function.clone(), parts.clone());
                self.change(key, [Change::Started(charge)]);
                // A run that is repeated after a crash draws the same noise.
                Some(function.run(parts, rows, self.vault.derive("noise", &key)))
            }
            Err(refusal) => {
                self.note(key, format!("earlier outputs must be fetched first, as {refusal}"));
                None
            }
        }
    }

    pub(crate) fn finish(&mut self, key: JobKey, outcome: Outcome<OutputRows>) {
        let outputs = match outcome {
            Ok(outputs) => outputs,
            Err(refusal) => return self.change(key, [Change::Failed(refusal.message)]),
        };
        let Job { opener: Seat { function, id, member, .. }, absent, .. } = &self.jobs[&key];
        let named = function.recipients.iter().map(|(role, key)| (*key, role.clone(), false));
        let group = function.group.as_deref().filter(|group| function.is_recipient(group));
        let recipients =
            Vec::from_iter(named.chain(member.zip(group).map(|it| (it.0, it.1.into(), true))));
        let bytes = outputs.iter().map(|it| it.len() * recipients.len()).sum::<usize>() as u64;
        let is_long = bytes > SHORT_BYTES || self.check_room(bytes, 16).is_err();
        let share = |(key, role, is_member): (_, std::rc::Rc<str>, _)| {
            let rows = function.share(&role, &outputs);
            let item = Item::Outputs {
                function: function.name.to_string(),
                id: id.clone(),
                member: *member,
            };
            let purpose = Purpose {
                terms: vec![function.hash.0],
                absent: absent.clone(),
                ..Purpose::default()
            };
            let kept = self.recorder.as_ref().map(|_| self.vault.seal(key, item, purpose, &rows));
            Share {
                recipient: Caller { key, role, is_member },
                rows: Some(rows),
                kept,
                is_long,
                is_served: false,
            }
        };
        let shares = recipients.into_iter().map(share).collect();
        if is_long {
            // Until they are on disk, the job's record stays the one from which it can run again.
            self.flush();
        }
        self.change(key, [Change::Finished(shares)]);
    }

    pub(crate) fn delivered(&mut self, Seat { key, caller, .. }: &Seat) {
        if self
            .jobs
            .get(key)
            .and_then(|job| job.share_of(&caller.key))
            .is_some_and(|it| !it.is_served)
        {
            self.change(*key, [Change::Delivered(caller.key)]);
        }
    }

    /// Fails the job after `from`, if it waits for inputs of a `doomed` function. Returns its key.
    pub fn abandon_next(
        &mut self,
        from: JobKey,
        doomed: impl Fn(&Function) -> bool,
        cause: &str,
    ) -> Option<JobKey> {
        let (key, waiting) = self.after(from)?;
        if waiting.is_some_and(|seat| doomed(&seat.function)) {
            self.change(key, [Change::Failed(cause.into())]);
        }
        Some(key)
    }

    pub(crate) fn do_chores(&mut self) {
        for _ in 0..CHORES_PER_ROUND {
            let (index, count) = (&self.index, self.index.settled.len());
            let is_crowded = count > FETCHED_JOBS
                || count > 1 && index.settled_bytes > FETCHED_BYTES
                || count > FEW_FETCHED_JOBS
                    && self.recorder.as_ref().is_some_and(Recorder::is_crowded);
            let expired = index.expiries.first().filter(|it| it.0 <= self.now()).map(|it| it.1);
            let crowded_out = index.settled.first().filter(|_| is_crowded).map(|it| it.1);
            expired.into_iter().chain(crowded_out).for_each(|key| self.let_go(key));

            let next = self.recheck_from.and_then(|from| self.after(from));
            self.recheck_from = next.as_ref().map(|it| it.0);
            if let Some((key, Some(seat))) = next {
                match self.completion(&seat, self.parts_with(&seat, [])) {
                    Ok(Change::Noted(detail)) => self.note(key, detail),
                    Ok(queued) => self.change(key, [queued]),
                    Err(obstacle) => self.note(key, obstacle.message),
                }
            }
        }
    }

    /// The next job's key, and its opener if it waits for inputs.
    fn after(&self, from: JobKey) -> Option<(JobKey, Option<Seat>)> {
        let (&key, job) = self.jobs.range((Bound::Excluded(from), Bound::Unbounded)).next()?;
        Some((key, job.is_gathering().then(|| job.opener.clone())))
    }

    fn let_go(&mut self, key: JobKey) {
        let change = match self.jobs.get(&key).map(|job| &job.stage) {
            Some(Stage::Gathering) => Change::Ended(JobState::Expired),
            Some(Stage::Streaming(_)) => broken_off("its time ran out"),
            Some(Stage::Queued(_)) => {
                Change::Failed("an input that a restart had cut short was not sent again".into())
            }
            Some(Stage::Failed) => Change::Ended(JobState::Failed),
            Some(_) => Change::Ended(JobState::Released),
            None => return,
        };
        self.change(key, [change]);
    }
}
