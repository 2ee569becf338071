//! What a caller may know of the state.

use std::{ops::Bound, rc::Rc, time::Duration};

use hushgate_link::{PublicKey, http::Response};
use hushgate_protocol::{
    Hash,
    messages::{
        self, Code, GrantStatus, JobPage, JobState, JobStatus, ListedJob, Refusal, UNOPENED,
    },
    require,
    route::JobName,
};

use super::{
    book::Ledger,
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
        let key = self.job_key(&function.name, &name.id, member);
        Ok(Seat { key, function: function.clone(), id: name.id, member, caller })
    }

    /// For a recipient of a job that has run under terms which are no longer in force.
    pub fn former_seat(&self, caller: Caller, name: &JobName) -> Option<Seat> {
        let member = name.member.or(caller.is_member.then_some(caller.key));
        let job = self.jobs.get(&self.job_key(&name.function, &name.id, member))?;
        let share =
            job.share_of(&caller.key).filter(|_| name.terms == Some(job.opener.function.hash))?;
        Some(Seat { caller: share.recipient.clone(), ..job.opener.clone() })
    }

    /// `now` is the ledger's time.
    pub(super) fn status_at(&self, seat: &Seat, now: Duration) -> JobStatus {
        let job = self.jobs.get(&seat.key);
        let mut status = match (job, self.ended.get(&seat.key)) {
            (Some(job), _) if job.opener.function.hash == seat.function.hash => {
                job.status(&seat.caller.role)
            }
            // The caller may have been no party to the earlier terms.
            (Some(job), _) => job.status(""),
            (None, Some(&(state, _))) => JobStatus::new(state, Vec::new(), ""),
            (None, None) => {
                JobStatus::new(JobState::Waiting, job::missing(&seat.function, &[]), UNOPENED)
            }
        };
        let grants =
            self.grants.values().filter(|it| it.is_locked() && it.part_for(seat).is_some());
        let locked =
            Vec::from_iter(job.iter().flat_map(|it| &it.locked).chain(grants.map(|it| &it.part)));
        status.locked = status
            .missing
            .iter()
            .filter(|role| locked.iter().any(|it| it.is_of(role)))
            .cloned()
            .collect();
        status.seconds_left =
            job.filter(|it| it.is_gathering()).map(|it| it.expires.saturating_sub(now).as_secs());
        status
    }

    /// Whether this evaluator, or one that it has taken over from, ran the job under these terms.
    pub fn can_certify(&self, seat: &Seat) -> bool {
        !matches!(self.stage(seat), Some(Stage::Done { ran_here: false, .. }))
            && !seat.function.is_retired.get()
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
        let job = self.jobs.get(&seat.key);
        if let Some((job, share)) = job.and_then(|it| Some((it, it.share_of(&seat.caller.key)?))) {
            require!(
                job.opener.function.hash == seat.function.hash,
                Amended,
                "job {} ran under earlier terms; fetch its outputs with the manifest that you had then",
                seat.id
            );
            let locked = || {
                Code::Locked.because(format!(
                    "the outputs of job {} are locked; a plain `hushgate job result` unlocks them",
                    seat.id
                ))
            };
            let (body, wants_confirmation) = (
                share.rows.as_ref().ok_or_else(locked)?.shared().collect(),
                !seat.function.is_one_time(),
            );
            return Ok(Response { body, wants_confirmation, ..messages::binary(Vec::new()) });
        }
        let JobStatus { state, missing, detail, .. } = self.status_at(seat, Duration::ZERO);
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
    pub(super) fn page_at(
        &self,
        caller: &Caller,
        function: &Function,
        after: &Hash,
        now: Duration,
    ) -> JobPage {
        let place =
            |key: JobKey| (function.name.clone(), caller.is_member.then_some(caller.key), key);
        let after = Bound::Excluded(place(std::array::from_fn(|index| after.0[index])));
        let mut keys = self.index.listed.range((after, Bound::Included(place([u8::MAX; 16]))));
        let (mut jobs, mut last) = (Vec::new(), Hash::default());
        for (.., key) in keys.by_ref().take((SLOTS_PER_PAGE / function.slots().count()).max(1)) {
            last.0[..key.len()].copy_from_slice(key);
            let (job, caller) = (&self.jobs[key], caller.clone());
            let seat = Seat { caller, ..job.opener.clone() };
            jobs.extend(as_listed(job, &seat.caller, self.status_at(&seat, now)));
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
        let JobStatus { state, detail, .. } = self.status_at(seat, Duration::ZERO);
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

impl Ledger {
    pub fn withholds(&self, seat: &Seat) -> bool {
        self.recorder.as_ref().is_some_and(|it| it.withholds(&seat.key))
    }

    pub fn status(&self, seat: &Seat) -> JobStatus {
        self.status_at(seat, self.now())
    }

    pub fn page(&self, caller: &Caller, function: &Function, after: &Hash) -> JobPage {
        self.page_at(caller, function, after, self.now())
    }
}

fn as_listed(job: &Job, caller: &Caller, status: JobStatus) -> Option<ListedJob> {
    let seat = &job.opener;
    let is_recipient = seat.function.is_recipient(&caller.role);
    let is_own = seat.member.is_none_or(|member| member == caller.key);
    let concerns_caller = match &job.stage {
        _ if job.absent.contains(&*caller.role) && !is_recipient => false,
        Stage::Gathering => {
            is_own || is_recipient || status.missing.iter().any(|it| **it == *caller.role)
        }
        Stage::Done { .. } => job.share_of(&caller.key).is_some_and(|it| !it.is_served),
        _ => is_recipient && !seat.function.is_retired.get(),
    };
    concerns_caller.then(|| ListedJob { id: seat.id.clone(), member: seat.member, status })
}
