//! What a caller may know of the state.

use std::{ops::Bound, rc::Rc};

use hushgate_link::{PublicKey, http::Response};
use hushgate_protocol::{
    Hash,
    messages::{Code, GrantStatus, JobPage, JobState, JobStatus, ListedJob, Refusal, UNOPENED},
    require,
    route::JobName,
};

use super::{
    grant::Stored,
    job::{self, Job, JobKey, Seat, Stage},
    state::State,
};
use crate::{function::Function, quotas::Caller, work::Outcome};

/// A page looks at about this many parties of jobs, so that it delays no tick.
const SLOTS_PER_PAGE: usize = 256;

impl State {
    pub fn caller(&self, key: &PublicKey) -> Outcome<Caller> {
        self.roles
            .identify(key)
            .ok_or_else(|| Code::Forbidden.because("this key is no party's or member's"))
    }

    pub fn seat(&self, caller: Caller, function: &Rc<Function>, name: JobName) -> Outcome<Seat> {
        function.check_involved(&caller.role)?;
        let member = name.member.or(caller.is_member.then_some(caller.key));
        let is_own = !caller.is_member || member == Some(caller.key);
        require!(is_own, Forbidden, "a member's jobs and outputs are its own");
        if let Some(group) = &function.group {
            require!(
                member.is_some(),
                Invalid,
                "each of the {group} has its own jobs: name the member, with `member=`"
            );
        } else {
            require!(member.is_none(), Invalid, "{} involves no group", function.name);
        }
        let scope = member.map_or([0; 32], |member| member.0);
        let key = self.hash(&[&scope, function.name.as_bytes(), b"/", name.id.as_bytes()]);
        Ok(Seat { key, function: function.clone(), id: name.id, member, caller })
    }

    pub fn status(&self, seat: &Seat) -> JobStatus {
        let (state, missing, detail) = match (self.jobs.get(&seat.key), self.ended.get(&seat.key)) {
            (Some(job), _) => return job.status(&seat.caller.role),
            (None, Some(&state)) => (state, Vec::new(), ""),
            (None, None) => (JobState::Waiting, job::missing(&seat.function, &[]), UNOPENED),
        };
        JobStatus { state, missing, detail: detail.into(), took_part: Vec::new() }
    }

    pub fn grants(&self) -> impl Iterator<Item = (&Stored, GrantStatus)> {
        self.grants.iter().map(|(input, grant)| (input, grant.status()))
    }

    pub fn took_part(&self, seat: &Seat) -> Vec<String> {
        self.jobs.get(&seat.key).map(Job::took_part).unwrap_or_default()
    }

    /// Whether the job has got as far as it will. Unlike `status`, it is cheap enough to poll.
    pub fn is_over(&self, seat: &Seat) -> bool {
        let is_over = |stage: &Stage| matches!(stage, Stage::Done { .. } | Stage::Failed);
        self.stage(seat).map_or_else(|| self.ended.contains_key(&seat.key), is_over)
    }

    pub fn outputs(&self, seat: &Seat) -> Outcome<Response> {
        if let Some(Stage::Done { outputs, .. }) = self.stage(seat) {
            return Ok(seat.share_of(outputs, !seat.function.is_one_time()));
        }
        let JobStatus { state, missing, detail, .. } = self.status(seat);
        let (code, account) = match state {
            JobState::Waiting => {
                (Code::Pending, &*format!("is waiting for {}", missing.join(", ")))
            }
            JobState::Running => (Code::Pending, "is running"),
            JobState::Cancelled => (Code::Gone, "was cancelled"),
            JobState::Failed => (Code::Gone, "has failed"),
            JobState::Expired => (Code::Gone, "expired before all inputs had arrived"),
            _ => (Code::Gone, "has run, and its outputs are no longer kept"),
        };
        let separator = if detail.is_empty() { "" } else { ": " };
        Err(code.because(format!("job {} {account}{separator}{detail}", seat.id)))
    }

    /// The jobs that wait for a caller, or hold its results. The order is that of their keyed
    /// hashes, so `after` and `next` say nothing of a job.
    pub fn page(&self, caller: &Caller, function: &Function, after: &Hash) -> JobPage {
        let place =
            |key: JobKey| (function.name.clone(), caller.is_member.then_some(caller.key), key);
        let after = Bound::Excluded(place(std::array::from_fn(|index| after.0[index])));
        let mut keys = self.index.listed.range((after, Bound::Included(place([u8::MAX; 16]))));
        let (mut jobs, mut last) = (Vec::new(), Hash::default());
        for (.., key) in keys.by_ref().take((SLOTS_PER_PAGE / function.slots().count()).max(1)) {
            last.0[..key.len()].copy_from_slice(key);
            jobs.extend(as_listed(&self.jobs[key], caller));
        }
        JobPage { jobs, next: keys.next().map(|_| last) }
    }

    pub(super) fn stage(&self, seat: &Seat) -> Option<&Stage> {
        self.jobs.get(&seat.key).map(|job| &job.stage)
    }

    pub(super) fn is_absent(&self, seat: &Seat, role: &str) -> bool {
        self.jobs.get(&seat.key).is_some_and(|job| job.absent.contains(role))
    }

    /// Why the job takes no input of the caller's.
    pub(super) fn used_up(&self, seat: &Seat) -> Refusal {
        let is_absent = self.is_absent(seat, &seat.caller.role);
        let is_streaming = matches!(self.stage(seat), Some(Stage::Streaming(_)));
        let JobStatus { state, detail, .. } = self.status(seat);
        let account = match state {
            JobState::Waiting if is_absent => "goes on without you, as you have withdrawn from it",
            _ if is_absent => "was closed before your input was there, and runs without it",
            _ if is_streaming => {
                "is being streamed, and its rows cannot change: repeat the same submission and \
                 wait for its outputs, or cancel it"
            }
            JobState::Cancelled => "was cancelled, which used up its ID",
            JobState::Failed if !detail.is_empty() => {
                &format!("has failed, which used up its ID: {detail}")
            }
            JobState::Expired => "expired, which used up its ID",
            _ => {
                "already has a different submission for this input, or took it from a grant; a job \
                 runs once"
            }
        };
        Code::Conflict.because(format!("job {} {account}", seat.id))
    }
}

fn as_listed(job: &Job, caller: &Caller) -> Option<ListedJob> {
    let (seat, status) = (&job.opener, job.status(&caller.role));
    let is_recipient = seat.function.is_recipient(&caller.role);
    let is_own = seat.member.is_none_or(|member| member == caller.key);
    let concerns_caller = match &job.stage {
        _ if job.absent.contains(&*caller.role) && !is_recipient => false,
        Stage::Gathering => {
            is_own || is_recipient || status.missing.iter().any(|it| **it == *caller.role)
        }
        Stage::Done { unserved, .. } => unserved.contains(&*caller.role),
        _ => is_recipient,
    };
    concerns_caller.then(|| ListedJob { id: seat.id.clone(), member: seat.member, status })
}
