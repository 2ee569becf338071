//! Every job of this boot. An ID runs once: what is left of an ended job is a few dozen bytes.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::{Rc, Weak},
    time::Duration,
};

use hushgate_link::{PublicKey, http::Response, random_bytes};
use hushgate_protocol::{
    Hash,
    messages::{self, Code, JobState, JobStatus, Refusal},
    route::JobName,
};
use ring::hmac;

use super::{
    Function, Grants, JobKey, Part, Seat, Submission,
    job::{self, Job, Stage},
};
use crate::{
    access::{Caller, Quotas},
    reveal::reveal_equality,
};

pub struct Jobs {
    /// Keys the short hashes below, so that nobody can make two of them collide.
    secret: hmac::Key,
    pub(super) keep: Duration,
    pub(super) open: BTreeMap<JobKey, Job>,
    ended: BTreeMap<JobKey, JobState>,
    /// By a hash of who gave which ports to which job: a hash of the bytes. The second is secret,
    /// so it must never order a table.
    pub(super) submitted: BTreeMap<[u8; 12], [u8; 12]>,
    /// The jobs that someone still waits for, by a hash of who may list them.
    pub(super) listed: BTreeSet<(JobKey, JobKey)>,
    /// Each opener's jobs run one at a time, so that nobody can crowd out the others.
    pub(super) queues: BTreeMap<PublicKey, VecDeque<JobKey>>,
    /// The same for segments: a key has one under way for as long as its entry is alive.
    pub(super) turns: BTreeMap<PublicKey, Weak<()>>,
    /// The jobs that are streams, and some that were.
    pub(super) streams: VecDeque<JobKey>,
    pub(super) expiries: BTreeSet<(Duration, JobKey)>,
    /// Jobs that nobody waits for any more, and the size of their outputs, oldest first.
    pub(super) settled: VecDeque<(JobKey, usize)>,
    pub(super) settled_bytes: usize,
    /// How far the search has come for waiting jobs that a new grant completes.
    pub(super) recheck_from: Option<JobKey>,
}

impl Jobs {
    pub fn new(keep: Duration) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, &random_bytes::<32>());
        let (open, ended, submitted, listed, queues, expiries, settled) = Default::default();
        Self {
            secret,
            keep,
            open,
            ended,
            submitted,
            listed,
            queues,
            turns: BTreeMap::new(),
            streams: VecDeque::new(),
            expiries,
            settled,
            settled_bytes: 0,
            recheck_from: None,
        }
    }

    pub fn seat(
        &self,
        caller: Caller,
        function: &Rc<Function>,
        name: JobName,
    ) -> Result<Seat, Refusal> {
        function.check_involved(&caller.role)?;
        let function_name = &function.name;
        let member = match (&function.group, name.member) {
            (Some(_), Some(other)) if caller.is_member && other != caller.key => {
                return Err(Code::Forbidden.because("a member's jobs and outputs are its own"));
            }
            (Some(_), _) if caller.is_member => Some(caller.key),
            (Some(group), None) => {
                let cause = format!(
                    "each of the {group} has its own jobs: name the member, with `member=`"
                );
                return Err(Code::Invalid.because(cause));
            }
            (None, Some(_)) => {
                return Err(Code::Invalid.because(format!("{function_name} involves no group")));
            }
            (_, member) => member,
        };
        let scope = member.map_or([0; 32], |member| member.0);
        let key = self.hash(&[&scope, function_name.as_bytes(), b"/", name.id.as_bytes()]);
        Ok(Seat { key, function: function.clone(), id: name.id, member, caller })
    }

    /// Whether the job still needs these inputs. If their batch is refused, its status says so to
    /// the other parties, one of whom may be able to allow it.
    pub fn lacks(
        &mut self,
        seat: &Seat,
        ports: &[usize],
        batch: Option<u64>,
    ) -> Result<bool, Refusal> {
        let is_absent = self.is_absent(seat);
        match self.open.get_mut(&seat.key) {
            _ if is_absent => Ok(false),
            Some(Job { stage: Stage::Gathering(parts), detail, .. }) => {
                job::lacks(parts, &seat.caller.role, ports, batch)
                    .inspect_err(|refusal| *detail = refusal.to_string())
            }
            Some(_) => Ok(false),
            None => Ok(!self.ended.contains_key(&seat.key)),
        }
    }

    /// Takes a part, or recognises a repeat. Only whether it is a repeat is public.
    pub(crate) fn submit(
        &mut self,
        now: Duration,
        seat: &Seat,
        Submission { ports, fingerprint, part }: Submission,
        quotas: &mut Quotas,
        grants: &mut Grants,
    ) -> Result<(), Refusal> {
        let (place, content) = self.record_of(seat, &ports, &fingerprint);
        if self.is_repeat(&place, &content) {
            return Ok(());
        }
        let part = match part {
            Some(part) if self.lacks(seat, &ports, part.batch)? => part,
            _ => return Err(self.used_up(seat)),
        };
        self.change(now, seat, quotas, |job, _| job.add(part, seat.caller.is_member, grants))?;
        self.submitted.insert(place, content);
        Ok(())
    }

    /// Starts a job that nobody has opened, if grants give it all its inputs.
    pub(crate) fn open(
        &mut self,
        now: Duration,
        seat: &Seat,
        quotas: &mut Quotas,
        grants: &mut Grants,
    ) -> Result<(), Refusal> {
        let mut granted = Vec::new();
        job::add_granted(&mut granted, seat, grants.all());
        let is_known = self.open.contains_key(&seat.key) || self.ended.contains_key(&seat.key);
        if is_known || !job::missing(&seat.function, &granted).is_empty() {
            return Ok(());
        }
        self.change(now, seat, quotas, |job, _| job.complete(grants))
    }

    /// Starts a job without the parties that are missing.
    pub(crate) fn close(
        &mut self,
        now: Duration,
        seat: &Seat,
        quotas: &mut Quotas,
        grants: &mut Grants,
    ) -> Result<(), Refusal> {
        let quorum = seat.function.study.quorum.ok_or_else(|| {
            Code::Invalid.because(format!(
                "{} has no quorum, so a job waits for every party",
                seat.function.name
            ))
        })?;
        match self.status(seat).state {
            JobState::Waiting => self.change(now, seat, quotas, |job, _| job.close(quorum, grants)),
            JobState::Cancelled | JobState::Expired => Err(self.used_up(seat)),
            _ => Ok(()),
        }
    }

    /// Acts on a job that is gathering, or on a new one. If that stays empty, it leaves no trace.
    pub(super) fn change(
        &mut self,
        now: Duration,
        seat: &Seat,
        quotas: &mut Quotas,
        act: impl FnOnce(&mut Job, &mut Quotas) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut job = match self.remove(&seat.key) {
            Some(job) => job,
            None => {
                let place = quotas.open_job(&seat.caller)?;
                quotas.use_job_id(&seat.caller)?;
                Job::new(seat.clone(), now + self.keep, place)
            }
        };
        let outcome = act(&mut job, quotas);
        match &job.stage {
            Stage::Gathering(parts) if parts.is_empty() => quotas.return_job_id(&seat.caller),
            _ => self.insert(job),
        }
        outcome
    }

    /// The entry in `submitted` for these ports and bytes.
    pub(super) fn record_of(
        &self,
        seat: &Seat,
        ports: &[usize],
        fingerprint: &Hash,
    ) -> ([u8; 12], [u8; 12]) {
        let port_bytes: Vec<_> = ports.iter().flat_map(|port| port.to_le_bytes()).collect();
        let place: [u8; 12] = self.hash(&[&seat.key, &seat.caller.key.0, &port_bytes]);
        (place, self.hash(&[&place, &fingerprint.0]))
    }

    /// The same bytes are then no repeat any more.
    pub(super) fn forget(&mut self, seat: &Seat, part: &Part) {
        self.submitted.remove(&self.record_of(seat, &part.ports, &Hash::default()).0);
    }

    fn is_streaming(&self, seat: &Seat) -> bool {
        self.open.get(&seat.key).is_some_and(|job| matches!(job.stage, Stage::Streaming(_)))
    }

    fn is_absent(&self, seat: &Seat) -> bool {
        self.open.get(&seat.key).is_some_and(|job| job.absent.contains(&*seat.caller.role))
    }

    pub(super) fn is_repeat(&self, place: &[u8; 12], content: &[u8; 12]) -> bool {
        self.submitted.get(place).is_some_and(|earlier| reveal_equality(earlier, content))
    }

    /// With a quorum, no one party can end a job that the others could still close.
    pub fn cancel(&mut self, seat: &Seat, quotas: &mut Quotas) -> Result<(), Refusal> {
        seat.function.resolve(&seat.caller.role, &[])?;
        match self.status(seat).state {
            JobState::Cancelled => return Ok(()),
            JobState::Waiting if !self.open.contains_key(&seat.key) => {
                quotas.use_job_id(&seat.caller)?
            }
            JobState::Waiting => {}
            JobState::Running if self.is_streaming(seat) => {
                self.break_off(seat.key, &format!("{} cancelled it", seat.caller.role));
                return Ok(());
            }
            _ => return Err(Code::Conflict.because(format!("job {} is past cancelling", seat.id))),
        }
        match self.open.get_mut(&seat.key).and_then(|job| job.withdraw(&seat.caller.role)) {
            Some(parts) => parts.iter().for_each(|part| self.forget(seat, part)),
            None => self.end(seat.key, JobState::Cancelled),
        }
        Ok(())
    }

    pub fn status(&self, seat: &Seat) -> JobStatus {
        let (state, missing, detail) = match (self.open.get(&seat.key), self.ended.get(&seat.key)) {
            (Some(job), _) => return job.status(&seat.caller.role),
            (None, Some(&state)) => (state, Vec::new(), ""),
            (None, None) => {
                (JobState::Waiting, job::missing(&seat.function, &[]), messages::UNOPENED)
            }
        };
        JobStatus { state, missing, detail: detail.into(), took_part: Vec::new() }
    }

    pub fn took_part(&self, seat: &Seat) -> Vec<String> {
        self.open.get(&seat.key).map(Job::took_part).unwrap_or_default()
    }

    /// Whether the job has got as far as it will. Unlike `status`, it is cheap enough to poll.
    pub fn is_over(&self, seat: &Seat) -> bool {
        let is_over = |job: &Job| matches!(job.stage, Stage::Done { .. } | Stage::Failed);
        self.open.get(&seat.key).map_or_else(|| self.ended.contains_key(&seat.key), is_over)
    }

    pub fn outputs(&self, seat: &Seat) -> Result<Response, Refusal> {
        if let Some(Stage::Done { outputs, .. }) = self.open.get(&seat.key).map(|job| &job.stage) {
            let wants_confirmation = !seat.function.kind.keeps_outputs();
            return Ok(Response { wants_confirmation, ..seat.share_of(outputs) });
        }
        let JobStatus { state, missing, detail, .. } = self.status(seat);
        let (code, account) = match state {
            JobState::Waiting => (Code::Pending, format!("is waiting for {}", missing.join(", "))),
            JobState::Running => (Code::Pending, "is running".into()),
            JobState::Cancelled => (Code::Gone, "was cancelled".into()),
            JobState::Failed => (Code::Gone, "has failed".into()),
            JobState::Expired => (Code::Gone, "expired before all inputs had arrived".into()),
            JobState::Done | JobState::Released => {
                (Code::Gone, "has run, and its outputs are no longer kept".into())
            }
        };
        let separator = if detail.is_empty() { "" } else { ": " };
        Err(code.because(format!("job {} {account}{separator}{detail}", seat.id)))
    }

    pub(super) fn used_up(&self, seat: &Seat) -> Refusal {
        let (id, is_absent) = (&seat.id, self.is_absent(seat));
        let JobStatus { state, detail, .. } = self.status(seat);
        Code::Conflict.because(match state {
            JobState::Waiting if is_absent => format!("you have withdrawn from job {id}, which goes on without you"),
            _ if is_absent => format!("job {id} was closed before your input was there, and runs without it"),
            JobState::Running if self.is_streaming(seat) => format!("job {id} is being streamed, and its rows cannot change: repeat the same submission and wait for its outputs, or cancel it"),
            JobState::Cancelled => format!("job {id} was cancelled, which used up its ID"),
            JobState::Failed if !detail.is_empty() => format!("job {id} has failed, which used up its ID: {detail}"),
            JobState::Expired => format!("job {id} expired, which used up its ID"),
            _ => format!("job {id} already has a different submission for this input, or took it from a grant; a job runs once"),
        })
    }

    pub(super) fn insert(&mut self, job: Job) {
        let key = job.opener.key;
        if let Stage::Queued(_) = job.stage {
            self.queues.entry(job.opener.caller.key).or_default().push_back(key);
        } else {
            self.expiries.insert((job.expires, key));
        }
        self.list(&job);
        self.open.insert(key, job);
    }

    pub(super) fn remove(&mut self, key: &JobKey) -> Option<Job> {
        self.unlist(key);
        let job = self.open.remove(key)?;
        self.expiries.remove(&(job.expires, *key));
        Some(job)
    }

    pub(super) fn end(&mut self, key: JobKey, state: JobState) {
        self.remove(&key);
        self.ended.insert(key, state);
    }

    pub(super) fn hash<const N: usize>(&self, fields: &[&[u8]]) -> [u8; N] {
        let tag = hmac::sign(&self.secret, &fields.concat());
        std::array::from_fn(|index| tag.as_ref()[index])
    }
}
