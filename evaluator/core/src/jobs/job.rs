//! One job: gathering its parts, running, then holding its outputs.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use hushgate_protocol::messages::{Code, JobState, JobStatus, Refusal};

use super::{Function, Grant, Grants, Part, Run, Seat, Submission, stream::Stream};
use crate::{access::Charge, evaluation::OutputRows, work::Task};

pub struct Job {
    /// Whoever came first pays for the job's place and its outputs.
    pub opener: Seat,
    pub expires: Duration,
    pub stage: Stage,
    pub charges: Vec<Charge>,
    /// Why it is not moving on, if that is not plain.
    pub detail: String,
    /// The parties that have withdrawn, or that it was closed without.
    pub absent: BTreeSet<String>,
    /// By role, the latest replacement.
    pub replacements: BTreeMap<Rc<str>, Replacement>,
}

#[derive(Default)]
pub struct Replacement {
    pub turn: u64,
    /// They wait here until they cover all that their role has given.
    pub arrived: Vec<Submission>,
    pub is_done: bool,
}

pub enum Stage {
    Gathering(Vec<Part>),
    Queued(Vec<Part>),
    Running {
        task: Task<Run>,
        _inputs: Vec<Rc<Charge>>,
    },
    /// One party sends its rows in segments, and reads the outputs of each.
    Streaming(Box<Stream>),
    Done {
        outputs: OutputRows,
        unserved: BTreeSet<String>,
    },
    Failed,
}

impl Stage {
    pub fn done(function: &Function, outputs: OutputRows) -> Self {
        let recipients = function.signature.outputs.iter().flat_map(|port| &port.roles);
        Self::Done { outputs, unserved: recipients.cloned().collect() }
    }
}

impl Job {
    pub fn new(opener: Seat, expires: Duration, place: Charge) -> Self {
        let (detail, absent, replacements) = Default::default();
        let (stage, charges) = (Stage::Gathering(Vec::new()), vec![place]);
        Self { opener, expires, stage, charges, detail, absent, replacements }
    }

    pub fn took_part(&self) -> Vec<String> {
        let givers = self.opener.function.signature.givers().into_iter();
        givers.filter(|role| !self.absent.contains(*role)).map(String::from).collect()
    }

    /// Takes `role` out for good, if the others can make a quorum without it. Returns its parts.
    pub fn withdraw(&mut self, role: &str) -> Option<Vec<Part>> {
        let others = self.took_part().iter().filter(|it| *it != role).count();
        let Stage::Gathering(parts) = &mut self.stage else { return None };
        if others < self.opener.function.study.quorum? || parts.iter().all(|it| *it.role == *role) {
            return None;
        }
        self.absent.insert(role.into());
        self.replacements.remove(role);
        Some(parts.extract_if(.., |part| *part.role == *role).collect())
    }

    /// As `role` is to see it.
    pub fn status(&self, role: &str) -> JobStatus {
        let function = &self.opener.function;
        let (state, missing) = match &self.stage {
            Stage::Gathering(parts) => (JobState::Waiting, missing(function, parts)),
            Stage::Queued(_) | Stage::Running { .. } | Stage::Streaming(_) => {
                (JobState::Running, Vec::new())
            }
            Stage::Done { .. } => (JobState::Done, Vec::new()),
            Stage::Failed => (JobState::Failed, Vec::new()),
        };
        let tells_who = function.study.quorum.is_some()
            && state != JobState::Waiting
            && function.signature.is_recipient(role);
        let detail = match self.replacements.get(role) {
            Some(it) if !it.is_done => "your replacement is not whole, so the earlier input stands",
            _ => &self.detail,
        };
        let took_part = if tells_who { self.took_part() } else { Vec::new() };
        JobStatus { state, missing, detail: detail.into(), took_part }
    }

    /// Adds a part, unless that leaves the job unable to run. Where a grant's budget stands in the
    /// way, a named party waits for its owner, and a member is refused and keeps its input.
    pub fn add(
        &mut self,
        part: Part,
        is_members: bool,
        grants: &mut Grants,
    ) -> Result<(), Refusal> {
        if let Stage::Gathering(parts) = &mut self.stage {
            parts.push(part);
        }
        match (self.complete(grants), &mut self.stage) {
            (Err(obstacle), Stage::Gathering(parts))
                if is_members || obstacle.error != Code::Limit =>
            {
                parts.pop();
                self.detail.clear();
                Err(obstacle)
            }
            _ => Ok(()),
        }
    }

    /// Queues the job if its parts and the standing grants cover every input. No budget is spent
    /// unless it is queued; an error is a grant's budget, or a batch that does not fit.
    pub fn complete(&mut self, grants: &mut Grants) -> Result<(), Refusal> {
        let Stage::Gathering(parts) = &mut self.stage else { return Ok(()) };
        let (seat, given) = (&self.opener, parts.len());
        let is_present = |grant: &&mut Grant| !self.absent.contains(&*grant.owner.role);
        let unfit = (batch(parts) == Some(1)).then(|| {
            let granted = grants.all().filter(is_present);
            let mut granted = granted.filter_map(|it| it.part(&seat.function, &seat.id));
            granted.find_map(|it| lacks(parts, &it.role, &it.ports, it.batch).err())
        });
        let present = grants.all().filter(is_present);
        let (function, used) = (&seat.function, add_granted(parts, seat, present));
        let job_rows = rows(parts);
        let rows_for = |own| if function.kind.shares_rows() { job_rows } else { own };
        let affordable =
            used.iter().try_for_each(|(grant, own)| grant.check_budget(seat, rows_for(*own)));
        let is_whole = missing(function, parts).is_empty();
        let outcome = affordable.and(match batch(parts) {
            Some(stated) if is_whole && stated != job_rows => Err(Code::Conflict.because(format!(
                "the batch is to have {stated} rows, and no party's table has the length"
            ))),
            // A single row would otherwise wait for good for a table that it may not meet.
            _ => unfit.flatten().filter(|_| !is_whole).map_or(Ok(()), Err),
        });
        self.detail = outcome.as_ref().err().map(Refusal::to_string).unwrap_or_default();
        if outcome.is_err() || !is_whole {
            parts.truncate(given);
            return outcome;
        }
        for (grant, own) in used {
            grant.spend(seat, rows_for(own));
        }
        self.queue();
        Ok(())
    }

    /// Queues the job on the parties that have given all their inputs, if they make its quorum.
    pub fn close(&mut self, quorum: usize, grants: &mut Grants) -> Result<(), Refusal> {
        let Stage::Gathering(parts) = &mut self.stage else { return Ok(()) };
        let (seat, given) = (&self.opener, parts.len());
        // With a grant for any job, a recipient could run two jobs and subtract one party.
        let named = grants.all().filter(|grant| {
            !self.absent.contains(&*grant.owner.role)
                && grant.terms.jobs.is_some()
                && grant.check_budget(seat, grant.terms.receipt.rows).is_ok()
        });
        let (used, absent) = (add_granted(parts, seat, named), missing(&seat.function, parts));
        let count = seat.function.signature.givers().len() - absent.len();
        if count < quorum {
            parts.truncate(given);
            return Err(Code::Conflict.because(format!(
                "job {} needs its quorum of {quorum} parties, and has {count}; missing are {}. A grant counts only if it names the job",
                seat.id,
                absent.join(", ")
            )));
        }
        let takes_part = |role: &str| !absent.iter().any(|it| it == role);
        for (grant, rows) in used.into_iter().filter(|(grant, _)| takes_part(&grant.owner.role)) {
            grant.spend(seat, rows);
        }
        parts.retain(|part| takes_part(&part.role));
        (self.absent, self.detail) = (absent.into_iter().collect(), String::new());
        self.queue();
        Ok(())
    }

    fn queue(&mut self) {
        if let Stage::Gathering(parts) = &mut self.stage {
            self.stage = Stage::Queued(std::mem::take(parts));
        }
        self.replacements.values_mut().for_each(|it| it.arrived.clear());
    }
}

/// Adds what the grants give of the inputs that are missing. Returns those grants, with their rows.
pub fn add_granted<'a>(
    parts: &mut Vec<Part>,
    seat: &Seat,
    grants: impl Iterator<Item = &'a mut Grant>,
) -> Vec<(&'a mut Grant, u64)> {
    let mut used = Vec::new();
    for grant in grants {
        let Some(part) = grant.part(&seat.function, &seat.id) else { continue };
        if lacks(parts, &part.role, &part.ports, part.batch) == Ok(true) {
            used.push((grant, part.rows));
            parts.push(part);
        }
    }
    used
}

/// The roles whose inputs are not all among `parts`.
pub fn missing(function: &Function, parts: &[Part]) -> Vec<String> {
    let absent = function.signature.slots().filter(|(role, port)| !has(parts, role, *port));
    absent.map(|(role, _)| role).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
}

/// Whether all of `ports` are still to be given. It is an error if the job has another `batch`.
pub fn lacks(
    parts: &[Part],
    role: &str,
    ports: &[usize],
    batch: Option<u64>,
) -> Result<bool, Refusal> {
    if ports.iter().any(|&port| has(parts, role, port)) {
        return Ok(false);
    }
    check_batch(self::batch(parts), role, batch).map(|()| true)
}

pub fn check_batch(others: Option<u64>, role: &str, own: Option<u64>) -> Result<(), Refusal> {
    match others.zip(own) {
        Some((others, own)) if others != own => Err(Code::Conflict.because(format!(
            "{role}'s input is for a batch of {own}, and the job's other inputs are for {others} \
             row{}. All must agree, since each row is a guess at any single value. To let one meet \
             more rows, its owner gives their number as `batch=`, with `replace=True` if it has \
             submitted already",
            if others == 1 { "" } else { "s" }
        ))),
        _ => Ok(()),
    }
}

fn batch(parts: &[Part]) -> Option<u64> {
    parts.iter().find_map(|part| part.batch)
}

pub fn rows(parts: &[Part]) -> u64 {
    parts.iter().map(|part| part.rows).max().unwrap_or(1)
}

fn has(parts: &[Part], role: &str, port: usize) -> bool {
    parts.iter().any(|part| *part.role == *role && part.ports.contains(&port))
}
