//! A party exchanges its input, all at once, while the job has not started.

use std::time::Duration;

use hushgate_protocol::messages::{Code, JobState, Refusal};

use super::{
    Grants, Jobs, Part, Seat, Submission,
    job::{self, Job, Replacement, Stage},
};
use crate::access::Quotas;

impl Jobs {
    /// Takes one part of the replacement `turn`. The earlier input stands until all are there.
    pub(crate) fn replace(
        &mut self,
        now: Duration,
        seat: &Seat,
        turn: u64,
        submission: Submission,
        quotas: &mut Quotas,
        grants: &mut Grants,
    ) -> Result<(), Refusal> {
        let (id, role) = (&seat.id, &seat.caller.role);
        let latest = self.open.get(&seat.key).and_then(|job| job.replacements.get(role));
        if latest.is_some_and(|latest| latest.turn > turn) {
            return Err(
                Code::Conflict.because("a later replacement of yours took this one's place")
            );
        }
        if latest.is_some_and(|latest| latest.turn == turn && latest.is_done) {
            // A repeat, or an input that the party had not given before.
            return self.submit(now, seat, submission, quotas, grants);
        }
        let (place, content) = self.record_of(seat, &submission.ports, &submission.fingerprint);
        match self.status(seat).state {
            JobState::Waiting => {}
            JobState::Cancelled | JobState::Expired => return Err(self.used_up(seat)),
            _ if self.is_repeat(&place, &content) => return Ok(()),
            _ => {
                return Err(Code::Conflict
                    .because(format!("job {id} has started, so no input of it can be replaced")));
            }
        }
        let nothing_given = || {
            Code::Conflict.because(format!(
                "job {id} has no input of {role}'s to replace; submit one as usual"
            ))
        };
        let mut job = self.remove(&seat.key).ok_or_else(nothing_given)?;
        let outcome = match &job.stage {
            Stage::Gathering(parts) if parts.iter().any(|part| part.role == *role) => {
                self.exchange(&mut job, seat, turn, submission)
            }
            _ => Err(nothing_given()),
        };
        // Other rows may suit a grant's budget. An obstacle is recorded in the job's detail.
        let _ = job.complete(grants);
        self.insert(job);
        outcome
    }

    fn exchange(
        &mut self,
        job: &mut Job,
        seat: &Seat,
        turn: u64,
        submission: Submission,
    ) -> Result<(), Refusal> {
        let (Stage::Gathering(parts), role) = (&mut job.stage, &seat.caller.role) else {
            return Ok(());
        };
        let Replacement { turn: latest, arrived, is_done } =
            job.replacements.entry(role.clone()).or_default();
        let overlaps =
            |other: &Submission| other.ports.iter().any(|it| submission.ports.contains(it));
        arrived.retain(|other| *latest == turn && !overlaps(other));
        (*latest, *is_done) = (turn, false);
        let others = parts
            .iter()
            .filter(|part| part.role != *role)
            .chain(arrived.iter().flat_map(|it| &it.part));
        let batch = others.filter_map(|part| part.batch).next();
        job::check_batch(batch, role, submission.part.as_ref().and_then(|part| part.batch))?;
        arrived.push(submission);
        let is_own = |part: &Part| part.role == *role;
        let mut given = parts.iter().filter(|part| is_own(part)).flat_map(|part| &part.ports);
        *is_done = given.all(|port| arrived.iter().any(|it| it.ports.contains(port)));
        if !*is_done {
            return Ok(());
        }
        // Another party may have stated the batch since the first of these parts came.
        let batch = parts.iter().filter(|part| !is_own(part)).find_map(|part| part.batch);
        let own = arrived.iter().find_map(|it| it.part.as_ref()?.batch);
        job::check_batch(batch, role, own).inspect_err(|_| *is_done = false)?;
        for old in parts.extract_if(.., |part| is_own(part)) {
            self.forget(seat, &old);
        }
        for Submission { ports, fingerprint, part } in arrived.drain(..) {
            let (place, content) = self.record_of(seat, &ports, &fingerprint);
            self.submitted.insert(place, content);
            parts.extend(part);
        }
        Ok(())
    }
}
