//! Decides the requests that give an input, replace it, withdraw it, or start a job.

use hushgate_protocol::{
    messages::{Code, JobState, Refusal},
    require,
    sealing::Item,
};

use super::{
    book::Ledger,
    entry::Change,
    grant::Grant,
    job::{Seat, Stage, has, missing},
    records::trace,
    state::broken_off,
};
use crate::{
    program::{Content, Part},
    reveal::reveal_equality,
    work::Outcome,
};

impl Ledger {
    /// Whether the job still needs this part. If its batch is refused, the job's status says so to
    /// the other parties, one of whom may be able to allow it.
    pub fn lacks(&mut self, seat: &Seat, part: &Part) -> Outcome<bool> {
        match self.jobs.get(&seat.key) {
            None => Ok(!self.ended.contains_key(&seat.key)),
            Some(job) if job.is_gathering() && !job.absent.contains(&*part.owner.role) => {
                lacks(&job.parts, part).inspect_err(|it| self.note(seat.key, it.to_string()))
            }
            Some(job) => {
                Ok(job.lost().any(|it| it.owner.key == part.owner.key && it.ports == part.ports))
            }
        }
    }

    /// Seals a part for the journal, unless it is sealed.
    pub(crate) fn keep_part(&mut self, seat: &Seat, turn: Option<u64>, part: &mut Part) -> Outcome {
        let (Seat { function, id, member, .. }, loan) = (seat, part.terms.as_ref().map(|it| it.id));
        seat.check_in_force()?;
        let item = Item::Input {
            function: function.name.to_string(),
            id: id.clone(),
            member: *member,
            turn,
            loan,
        };
        self.keep(part, item, vec![function.hash.0])
    }

    /// Takes a part, or recognises a repeat. Where a grant's budget stands in the way, a named
    /// party waits for its owner, and a member is refused and keeps its input.
    pub fn submit(&mut self, seat: &Seat, mut part: Part) -> Outcome {
        let (is_repeat, has_content) =
            (self.is_repeat(seat, &part), !matches!(part.content, Content::Gone));
        let has_started = self.jobs.get(&seat.key).is_some_and(|job| !job.is_gathering());
        // Outputs of a job that has started may have left, so it takes only the same bytes again.
        if !has_content || is_repeat != has_started || !self.lacks(seat, &part)? {
            return if is_repeat { Ok(()) } else { Err(self.used_up(seat)) };
        }
        self.keep_part(seat, None, &mut part)?;
        if is_repeat {
            self.change(seat.key, [Change::Refilled(part)]);
            return Ok(());
        }
        let opening = self.opening(seat)?;
        let next = match self.completion(seat, self.parts_with(seat, [part.clone()])) {
            Err(it) if it.error == Code::Limit && !seat.caller.is_member => {
                Change::Noted(it.message)
            }
            next => next?,
        };
        self.change(seat.key, opening.into_iter().chain([Change::Given(part), next]));
        Ok(())
    }

    /// Takes one part of the replacement `turn`. The earlier input stands until all are there.
    pub(crate) fn replace(&mut self, seat: &Seat, turn: u64, mut part: Part) -> Outcome {
        let (id, role, given) = (&seat.id, &seat.caller.role, self.parts_with(seat, []));
        let latest = self.jobs.get(&seat.key).and_then(|job| job.replacements.get(role));
        let latest = latest.filter(|it| it.turn >= turn).cloned().unwrap_or_default();
        require!(
            latest.turn <= turn,
            Conflict,
            "a later replacement of yours took this one's place"
        );
        match self.status(seat).state {
            // A repeat, or an input that the party had not given before.
            _ if latest.is_done => return self.submit(seat, part),
            JobState::Waiting => {}
            JobState::Cancelled | JobState::Expired => return Err(self.used_up(seat)),
            _ if self.is_repeat(seat, &part) => return Ok(()),
            _ => {
                return Err(Code::Conflict
                    .because(format!("job {id} has started, so no input of it can be replaced")));
            }
        }
        let (old, mut parts): (Vec<_>, Vec<_>) = given.into_iter().partition(|it| it.is_of(role));
        require!(
            !old.is_empty(),
            Conflict,
            "job {id} has no input of {role}'s to replace; submit one as usual"
        );
        self.keep_part(seat, Some(turn), &mut part)?;
        // Another party may have stated the batch since the first of these parts came.
        let kept = latest
            .arrived
            .into_iter()
            .filter(|it| !has(std::slice::from_ref(it), role, &part.ports));
        for own in kept.chain([part.clone()]) {
            lacks(&parts, &own)?;
            parts.push(own);
        }
        let mut changes = vec![Change::Offered(turn, part)];
        if old.iter().flat_map(|it| &it.ports).all(|&port| has(&parts, role, &[port])) {
            // Other rows may suit a grant's budget.
            let next = self.completion(seat, parts).unwrap_or_else(|it| Change::Noted(it.message));
            changes.extend([Change::Exchanged(role.clone()), next]);
        }
        self.change(seat.key, changes);
        Ok(())
    }

    /// Starts a job that nobody has opened, if grants give it all its inputs.
    pub(crate) fn open(&mut self, seat: &Seat) -> Outcome {
        let is_known = self.jobs.contains_key(&seat.key) || self.ended.contains_key(&seat.key);
        let mut parts = Vec::new();
        self.add_granted(seat, &mut parts, |_| true);
        if !is_known && missing(&seat.function, &parts).is_empty() {
            let (opening, next) = (self.opening(seat)?, self.completion(seat, Vec::new())?);
            self.change(seat.key, opening.into_iter().chain([next]));
        }
        Ok(())
    }

    /// Starts a job on the parties that have given all their inputs, if they make its quorum.
    pub(crate) fn close(&mut self, seat: &Seat) -> Outcome {
        let (Seat { function, id, .. }, name) = (seat, &seat.function.name);
        let quorum = function.policy.quorum.unwrap_or(0);
        require!(quorum > 0, Invalid, "{name} has no quorum, so a job waits for every party");
        match self.status(seat).state {
            JobState::Waiting => {}
            JobState::Cancelled | JobState::Expired => return Err(self.used_up(seat)),
            _ => return Ok(()),
        }
        let (opening, mut parts) = (self.opening(seat)?, self.parts_with(seat, []));
        // With a grant for any job, a recipient could run two jobs and subtract one party.
        let counts = |it: &Grant| it.terms.jobs.is_some() && it.check_budget(seat, 0).is_ok();
        self.add_granted(seat, &mut parts, counts);
        let absent = missing(function, &parts);
        let count = function.owners().len() - absent.len();
        require!(
            count >= quorum,
            Conflict,
            "job {id} needs its quorum of {quorum} parties, and has {count}; missing are {}. A \
             grant counts only if it names the job",
            absent.join(", ")
        );
        parts.retain(|part| part.is_granted && !absent.iter().any(|role| part.is_of(role)));
        self.change(
            seat.key,
            opening.into_iter().chain([Change::Queued(function.max_rows, parts, absent)]),
        );
        Ok(())
    }

    /// With a quorum, no one party can end a job that the others could still close.
    pub(crate) fn cancel(&mut self, seat: &Seat) -> Outcome {
        seat.check_in_force()?;
        let (role, cancelled) = (&seat.caller.role, Change::Ended(JobState::Cancelled));
        seat.function.resolve(role, &[])?;
        let changes = match (self.status(seat).state, self.jobs.get(&seat.key)) {
            (JobState::Cancelled, _) => return Ok(()),
            (JobState::Waiting, None) => {
                self.check_ids(&seat.caller, 1)?;
                vec![Change::Opened(seat.clone(), Vec::new()), cancelled]
            }
            (JobState::Waiting, Some(job)) => {
                let others = job.took_part().iter().filter(|it| **it != **role).count();
                let goes_on = seat.function.policy.quorum.is_some_and(|quorum| others >= quorum)
                    && job.parts.iter().chain(&job.locked).any(|part| !part.is_of(role));
                vec![if goes_on { Change::Withdrawn(role.clone()) } else { cancelled }]
            }
            (_, Some(job)) if matches!(job.stage, Stage::Streaming(_)) => {
                vec![broken_off(&format!("{role} cancelled it"))]
            }
            _ => return Err(Code::Conflict.because(format!("job {} is past cancelling", seat.id))),
        };
        self.change(seat.key, changes);
        Ok(())
    }

    /// Opens the job, if nobody has.
    pub(super) fn opening(&self, seat: &Seat) -> Outcome<Option<Change>> {
        seat.check_in_force()?;
        if self.jobs.contains_key(&seat.key) {
            return Ok(None);
        }
        let place = self.quotas.open_job(&seat.caller)?;
        self.check_ids(&seat.caller, 1).map(|()| Some(Change::Opened(seat.clone(), place)))
    }

    /// Queues the job if these parts and the standing grants cover every input. No budget is spent
    /// unless it is queued; an error is a grant's budget, or a batch that does not fit.
    pub(super) fn completion(&self, seat: &Seat, mut parts: Vec<Part>) -> Outcome<Change> {
        let (function, given) = (&seat.function, parts.len());
        let is_single = batch(&parts) == Some(1);
        let (used, unfit) = self.add_granted(seat, &mut parts, |_| true);
        let longest = parts.iter().map(|part| part.rows).max().unwrap_or(1);
        let rows = if function.is_row_wise() { longest } else { function.max_rows };
        used.into_iter().try_for_each(|grant| grant.check_budget(seat, rows))?;
        if !missing(function, &parts).is_empty() {
            // A single row would otherwise wait for good for a table that it may not meet.
            return unfit.filter(|_| is_single).map_or(Ok(Change::Noted(String::new())), Err);
        }
        let stated = batch(&parts).unwrap_or(rows);
        require!(
            stated == rows,
            Conflict,
            "the batch is to have {stated} rows, and no party's table has the length"
        );
        Ok(Change::Queued(rows, parts.split_off(given), Vec::new()))
    }

    /// Adds what the grants that count give of the inputs that are missing. Returns those grants,
    /// and the first batch of another that did not fit.
    pub(super) fn add_granted(
        &self,
        seat: &Seat,
        parts: &mut Vec<Part>,
        counts: impl Fn(&Grant) -> bool,
    ) -> (Vec<&Grant>, Option<Refusal>) {
        let (mut used, mut unfit) = (Vec::new(), None);
        for grant in self.grants.values().filter(|it| !it.is_locked()) {
            let is_present = |part: &Part| !self.is_absent(seat, &part.owner.role) && counts(grant);
            let Some(part) = grant.part_for(seat).filter(is_present) else { continue };
            match lacks(parts, &part) {
                Ok(true) => {
                    used.push(grant);
                    parts.push(Part { is_granted: true, ..part });
                }
                other => unfit = unfit.or(other.err()),
            }
        }
        (used, unfit)
    }

    pub(super) fn parts_with<const N: usize>(&self, seat: &Seat, more: [Part; N]) -> Vec<Part> {
        self.jobs.get(&seat.key).iter().flat_map(|job| job.parts.clone()).chain(more).collect()
    }

    /// Only whether it is a repeat is public.
    fn is_repeat(&self, seat: &Seat, part: &Part) -> bool {
        let (place, content) = self.record_of(&seat.key, part);
        let mut earlier = self.jobs.get(&seat.key).into_iter().flat_map(|job| &job.submissions);
        let mut traces = self.ended.get(&seat.key).into_iter().flat_map(|it| &it.1);
        earlier.any(|it| it.0 == place && reveal_equality(&it.1, &content))
            || traces.any(|it| reveal_equality(it, &trace(&content)))
    }
}

/// Whether all of the part's ports are still to be given. It is an error if the job has another
/// batch.
fn lacks(parts: &[Part], Part { owner, ports, batch: own, .. }: &Part) -> Outcome<bool> {
    let is_new = !has(parts, &owner.role, ports);
    if let Some((others, own)) = batch(parts).zip(*own).filter(|_| is_new) {
        require!(
            others == own,
            Conflict,
            "{}'s input is for a batch of {own}, and the job's other inputs are for {others} \
             row{}. All must agree, since each row is a guess at any single value. To let one meet \
             more rows, its owner gives their number as `batch=`, with `replace=True` if it has \
             submitted already",
            owner.role,
            if others == 1 { "" } else { "s" }
        );
    }
    Ok(is_new)
}

fn batch(parts: &[Part]) -> Option<u64> {
    parts.iter().find_map(|part| part.batch)
}
