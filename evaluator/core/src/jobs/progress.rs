//! What happens to jobs without a request: they start, finish, settle and expire.

use std::{ops::Bound, time::Duration};

use hushgate_protocol::{manifest::row_bytes, messages::JobState};

use super::{
    Function, Grants, JobKey, Jobs, Part, Seat,
    job::{self, Job, Stage},
};
use crate::{
    access::Quotas,
    work::{Pieces, Scheduler},
};

/// Outputs that every recipient has fetched can be fetched again while they are this recent.
const SETTLED_JOBS: usize = 1024;
const SETTLED_BYTES: usize = 16 << 20;
const CHORES_PER_ROUND: usize = 8;

impl Jobs {
    /// Starts the job at the head of each queue, once there is room for its outputs.
    pub fn start(&mut self, quotas: &mut Quotas, scheduler: &mut Scheduler) {
        for key in self.queues.values().filter_map(|queue| queue.front()) {
            let Some(Job { opener, stage, charges, detail, .. }) = self.open.get_mut(key) else {
                continue;
            };
            let Stage::Queued(parts) = stage else { continue };
            let function = &opener.function;
            let most = function.signature.max_rows;
            let rows = if function.kind.shares_rows() { job::rows(parts).min(most) } else { most };
            let output_bytes = rows * row_bytes(&function.signature.outputs) as u64;
            match quotas.hold_outputs(&opener.caller, output_bytes, function.working_bytes) {
                Ok(charge) => {
                    charges.push(charge);
                    detail.clear();
                    let _inputs = parts.iter().map(|part| part.charge.clone()).collect();
                    let task = scheduler.spawn(function.kind.run(std::mem::take(parts), rows));
                    *stage = Stage::Running { task, _inputs };
                }
                Err(refusal) => {
                    *detail = format!("earlier outputs must be fetched first, as {refusal}")
                }
            }
        }
    }

    /// Takes in the runs that have ended. Dropping a run frees, and so wipes, its inputs.
    pub fn collect(&mut self, now: Duration) {
        let mut failed = Vec::new();
        self.queues.retain(|_, queue| {
            let Some(job) = queue.front().and_then(|key| self.open.get_mut(key)) else {
                return false;
            };
            let Stage::Running { task, .. } = &job.stage else { return true };
            job.stage = match task.poll() {
                Ok(None) => return true,
                Ok(Some(outputs)) => Stage::done(&job.opener.function, outputs),
                Err(refusal) => {
                    job.detail = refusal.message;
                    failed.push(job.opener.key);
                    Stage::Failed
                }
            };
            job.expires = now + self.keep;
            self.expiries.insert((job.expires, job.opener.key));
            queue.pop_front();
            !queue.is_empty()
        });
        failed.into_iter().for_each(|key| self.settle(key, 0));
    }

    pub fn delivered(&mut self, seat: &Seat) {
        if let Some(Job { stage: Stage::Done { outputs, unserved }, .. }) =
            self.open.get_mut(&seat.key)
            && unserved.remove(&*seat.caller.role)
            && unserved.is_empty()
        {
            let bytes = outputs.iter().map(Pieces::len).sum();
            self.settle(seat.key, bytes);
        }
    }

    /// Fails the job after `from`, if it waits for inputs of a `doomed` function. Returns its key.
    pub fn abandon_next(
        &mut self,
        from: JobKey,
        doomed: impl Fn(&Function) -> bool,
        cause: &str,
    ) -> Option<JobKey> {
        let (&key, job) = self.open.range_mut((Bound::Excluded(from), Bound::Unbounded)).next()?;
        if matches!(job.stage, Stage::Gathering(_)) && doomed(&job.opener.function) {
            (job.stage, job.detail) = (Stage::Failed, cause.into());
            self.settle(key, 0);
        }
        Some(key)
    }

    /// Fails the queued jobs that have such a part. Their opener can keep them from ever starting.
    pub(crate) fn fail_queued(&mut self, now: Duration, has: impl Fn(&Part) -> bool, cause: &str) {
        let mut failed = Vec::new();
        for queue in self.queues.values_mut() {
            queue.retain(|key| match self.open.get_mut(key) {
                Some(job) if matches!(&job.stage, Stage::Queued(it) if it.iter().any(&has)) => {
                    (job.stage, job.detail) = (Stage::Failed, cause.into());
                    job.expires = now + self.keep;
                    self.expiries.insert((job.expires, *key));
                    failed.push(*key);
                    false
                }
                _ => true,
            });
        }
        self.queues.retain(|_, queue| !queue.is_empty());
        failed.into_iter().for_each(|key| self.settle(key, 0));
    }

    pub fn recheck(&mut self) {
        self.recheck_from = Some(JobKey::default());
    }

    pub(crate) fn do_chores(&mut self, now: Duration, grants: &mut Grants) {
        self.watch_streams(grants);
        for _ in 0..CHORES_PER_ROUND {
            if let Some(&(_, key)) = self.expiries.first().filter(|(expires, _)| *expires <= now) {
                self.release(key);
            }
            let is_crowded = self.settled.len() > SETTLED_JOBS
                || self.settled.len() > 1 && self.settled_bytes > SETTLED_BYTES;
            if let Some((key, bytes)) = self.settled.pop_front_if(|_| is_crowded) {
                self.settled_bytes -= bytes;
                self.release(key);
            }
            if let Some(from) = self.recheck_from {
                let next = self.open.range((Bound::Excluded(from), Bound::Unbounded)).next();
                let waiting = next
                    .filter(|(_, job)| matches!(job.stage, Stage::Gathering(_)))
                    .map(|(key, _)| *key);
                self.recheck_from = next.map(|(key, _)| *key);
                if let Some(mut job) = waiting.and_then(|key| self.remove(&key)) {
                    // An exhausted budget is recorded in the job's detail.
                    let _ = job.complete(grants);
                    self.insert(job);
                }
            }
        }
    }

    /// The job stops counting against its opener.
    pub(super) fn settle(&mut self, key: JobKey, bytes: usize) {
        self.unlist(&key);
        self.open.entry(key).and_modify(|job| job.charges.clear());
        self.settled.push_back((key, bytes));
        self.settled_bytes += bytes;
    }

    fn release(&mut self, key: JobKey) {
        let state = match self.open.get(&key).map(|job| &job.stage) {
            Some(Stage::Gathering(_)) => JobState::Expired,
            Some(Stage::Streaming(_)) => {
                return self.break_off(key, "its time ran out");
            }
            Some(Stage::Failed) => JobState::Failed,
            Some(_) => JobState::Released,
            None => return,
        };
        self.end(key, state);
    }
}
