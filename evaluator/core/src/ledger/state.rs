//! What the ledger holds, and how an entry is applied to it. An ID runs once: what is left of an
//! ended job is a few dozen bytes.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use hushgate_link::PublicKey;
use hushgate_protocol::{Hash, manifest::Manifest, messages::JobState};
use ring::hmac;

use super::{
    entry::{Change, Entry, Event},
    grant::{Grant, Stored, stored},
    job::{Job, JobKey, Stage, has},
    members::Roles,
};
use crate::{
    program::{Content, Part},
    quotas::Caller,
};

#[derive(Clone, Default)]
pub struct State {
    /// Keys the short hashes below, so that nobody can make two of them collide.
    secret: Option<hmac::Key>,
    pub(super) keep: Duration,
    /// How many entries have been applied, and the time of the last.
    entries: u64,
    now: Duration,
    pub roles: Roles,
    pub(super) jobs: BTreeMap<JobKey, Job>,
    pub(super) ended: BTreeMap<JobKey, JobState>,
    /// By a hash of who gave which ports to which job: a hash of the bytes. The second is secret,
    /// so it must never order a table.
    pub(super) submitted: BTreeMap<[u8; 12], [u8; 12]>,
    /// They let jobs use an input while its owner is offline.
    pub(super) grants: BTreeMap<Stored, Grant>,
    /// The host can hold back a grant, or a copy of it, until it has been spent or revoked. So
    /// an ID that has stood or was revoked is never taken again.
    pub(super) used_ids: BTreeSet<(PublicKey, Hash)>,
    /// How many IDs of jobs and grants each key has used up. Without one, all members together.
    pub(super) id_counts: BTreeMap<Option<PublicKey>, u64>,
    pub(super) index: Index,
}

/// Ways to find jobs. Each follows from the jobs themselves.
#[derive(Clone, Default)]
pub(super) struct Index {
    /// Those that someone still waits for, by function and by who may list them: one member, or
    /// all named parties.
    pub listed: BTreeSet<(Rc<str>, Option<PublicKey>, JobKey)>,
    /// Each opener's jobs run one at a time, so that nobody can crowd out the others.
    pub queued: BTreeSet<(PublicKey, u64, JobKey)>,
    pub expiries: BTreeSet<(Duration, JobKey)>,
    pub loans: BTreeSet<(Stored, JobKey)>,
    /// Those that nobody waits for any more, oldest first, and the size of their outputs.
    pub settled: BTreeSet<(u64, JobKey)>,
    pub settled_bytes: usize,
}

impl Index {
    fn mark(&mut self, job: &Job, is_in: bool) {
        fn mark<T: Ord>(set: &mut BTreeSet<T>, item: T, is_in: bool) {
            _ = if is_in { set.insert(item) } else { set.remove(&item) };
        }
        let (seat, key, function) = (&job.opener, job.opener.key, &job.opener.function);
        match job.stage {
            Stage::Queued(_) | Stage::Running => {
                mark(&mut self.queued, (seat.caller.key, job.turn, key), is_in)
            }
            _ => mark(&mut self.expiries, (job.expires, key), is_in),
        }
        job.all_parts().filter_map(stored).for_each(|it| mark(&mut self.loans, (it, key), is_in));
        if let Some(bytes) = job.settled_bytes() {
            mark(&mut self.settled, (job.turn, key), is_in);
            self.settled_bytes =
                if is_in { self.settled_bytes + bytes } else { self.settled_bytes - bytes };
        } else if !function.is_one_time() {
            // The parties' list never has a member's job that is no business of theirs.
            let mut recipients = function.outputs.iter().flat_map(|port| &port.roles);
            let concerns_parties =
                job.is_gathering() || recipients.any(|it| Some(it) != function.group.as_ref());
            for viewer in seat.member.map(Some).into_iter().chain(concerns_parties.then_some(None))
            {
                mark(&mut self.listed, (function.name.clone(), viewer, key), is_in);
            }
        }
    }
}

impl State {
    pub fn new(manifest: &Manifest, secret: &[u8; 32]) -> Self {
        let secret = Some(hmac::Key::new(hmac::HMAC_SHA256, secret));
        let keep = Duration::from_secs(manifest.limits.keep_seconds);
        Self { secret, keep, roles: Roles::new(manifest), ..Self::default() }
    }

    pub fn apply(&mut self, Entry { at, event }: Entry) {
        (self.now, self.entries) = (at, self.entries + 1);
        match event {
            Event::Members(Some(group), keys) => {
                self.roles.members.extend(keys.into_iter().map(|key| (key, group.clone())))
            }
            Event::Members(None, keys) => {
                keys.iter().for_each(|key| _ = self.roles.members.remove(key))
            }
            Event::Granted(grant) => {
                let input = (grant.part.owner.key, grant.terms.receipt.name.clone());
                self.use_id(&grant.part.owner, grant.terms.id);
                self.end_grant(&input, false);
                self.grants.insert(input, *grant);
            }
            Event::Revoked(input) => self.end_grant(&input, true),
            Event::Released(input) => self.end_grant(&input, false),
            Event::IdsUsed(caller, ids) => ids.into_iter().for_each(|id| self.use_id(&caller, id)),
            Event::Job(key, changes) => {
                changes.into_iter().for_each(|change| self.change(key, change))
            }
        }
    }

    /// The jobs that have a stored input, each with that part.
    pub(super) fn loans<'a>(
        &'a self,
        input: &'a Stored,
    ) -> impl Iterator<Item = (&'a Job, &'a Part)> {
        let keys =
            self.index.loans.range((input.clone(), [0; 16])..=(input.clone(), [u8::MAX; 16]));
        let parts = keys
            .map(|(_, key)| &self.jobs[key])
            .flat_map(|job| job.all_parts().map(move |it| (job, it)));
        parts.filter(|(_, part)| stored(part).as_ref() == Some(input))
    }

    /// The entry in `submitted` for a part. The same bytes mean something else for ports in another
    /// order, or for another batch.
    pub(super) fn record_of(&self, key: &JobKey, part: &Part) -> ([u8; 12], [u8; 12]) {
        let ports: Vec<_> = part.ports.iter().flat_map(|port| port.to_le_bytes()).collect();
        let place: [u8; 12] = self.hash(&[key, &part.owner.key.0, &ports]);
        (place, self.hash(&[&place, &part.hash.0, &part.batch.unwrap_or(0).to_le_bytes()]))
    }

    pub(super) fn hash<const N: usize>(&self, fields: &[&[u8]]) -> [u8; N] {
        let tag = hmac::sign(self.secret.as_ref().expect("a state has one"), &fields.concat());
        std::array::from_fn(|index| tag.as_ref()[index])
    }

    fn use_id(&mut self, caller: &Caller, id: Hash) {
        if self.used_ids.insert((caller.key, id)) {
            self.count_id(caller);
        }
    }

    fn count_id(&mut self, caller: &Caller) {
        *self.id_counts.entry(Some(caller.key)).or_default() += 1;
        *self.id_counts.entry(None).or_default() += u64::from(caller.is_member);
    }

    /// A stream can be held open for long, and an opener can keep a queued job from ever starting.
    /// So neither outlives what it uses, unless that is one granted row, which a job has already.
    fn end_grant(&mut self, input: &Stored, is_revoked: bool) {
        self.grants.remove(input);
        let failure = |(job, part): (&Job, &Part)| match job.stage {
            Stage::Streaming(_) if part.is_granted => {
                Some((job.opener.key, broken_off("a grant that it used has ended")))
            }
            Stage::Queued(_) if is_revoked && (!part.is_granted || part.rows > 1) => {
                let cause = format!("{} revoked its input before the job started", part.owner.role);
                Some((job.opener.key, Change::Failed(cause)))
            }
            _ => None,
        };
        let failures: Vec<_> = self.loans(input).filter_map(failure).collect();
        failures.into_iter().for_each(|(key, change)| self.change(key, change));
    }

    fn change(&mut self, key: JobKey, change: Change) {
        let job = self.jobs.remove(&key).inspect(|job| self.index.mark(job, false));
        let mut job = match (change, job) {
            (Change::Opened(opener, charge), _) => {
                self.count_id(&opener.caller);
                Job::new(opener, self.now + self.keep, charge)
            }
            (Change::Ended(state), _) => return self.ended.extend([(key, state)]),
            (change, Some(job)) => self.changed(job, change),
            (_, None) => return,
        };
        if job.settled_bytes().is_some() {
            (job.turn, job.charge) = (self.entries, Vec::new());
        }
        self.index.mark(&job, true);
        self.jobs.insert(key, job);
    }

    fn changed(&mut self, mut job: Job, change: Change) -> Job {
        let (key, function) = (job.opener.key, job.opener.function.clone());
        match (change, &mut job.stage) {
            (Change::Given(part), _) => {
                self.submitted.extend([self.record_of(&key, &part)]);
                job.parts.push(part);
            }
            (Change::Offered(turn, part), _) => {
                let latest = job.replacements.entry(part.owner.role.clone()).or_default();
                let is_overtaken =
                    |it: &Part| has(std::slice::from_ref(it), &part.owner.role, &part.ports);
                latest.arrived.retain(|other| latest.turn == turn && !is_overtaken(other));
                (latest.turn, latest.is_done) = (turn, false);
                latest.arrived.push(part);
            }
            (Change::Exchanged(role), _) => {
                self.take_back(&mut job, &role);
                let latest = job.replacements.entry(role).or_default();
                latest.is_done = true;
                for part in std::mem::take(&mut latest.arrived) {
                    job = self.changed(job, Change::Given(part));
                }
            }
            (Change::Withdrawn(role), _) => {
                self.take_back(&mut job, &role);
                job.replacements.remove(&role);
                job.absent.insert(role.to_string());
            }
            (Change::Noted(detail), _) => job.detail = detail,
            (Change::Queued(start, granted, absent), _) => {
                for input in granted.iter().filter_map(stored) {
                    self.grants
                        .entry(input)
                        .and_modify(|grant| grant.spend(&job.opener, start.rows));
                }
                job.parts.retain(|part| !absent.iter().any(|role| part.is_of(role)));
                job.parts.extend(granted);
                job.absent.extend(absent);
                job.replacements.values_mut().for_each(|it| it.arrived.clear());
                (job.stage, job.turn, job.detail) =
                    (Stage::Queued(start), self.entries, String::new());
            }
            (Change::Started(charge), _) => {
                job.parts.iter_mut().for_each(|part| part.content = Content::Gone);
                job.charge.extend(charge);
                (job.stage, job.detail) = (Stage::Running, String::new());
            }
            (Change::Streaming(stream, charge), _) => {
                job.charge.extend(charge);
                job.stage = Stage::Streaming(stream);
            }
            (Change::SegmentGiven(hash, running), Stage::Streaming(stream)) => {
                stream.note(&function, &mut job.parts, hash, running);
            }
            (Change::SegmentRun(outputs), Stage::Streaming(stream)) => {
                stream.add_outputs(&outputs);
                if stream.evaluated_rows == stream.whole.rows {
                    stream.whole.hash = stream.running.clone().finish().into();
                    self.submitted.extend([self.record_of(&key, &stream.whole)]);
                    let outputs = std::mem::take(&mut stream.outputs);
                    return self.changed(job, Change::Finished(outputs));
                }
            }
            (Change::Finished(outputs), _) => {
                let unserved =
                    function.outputs.iter().flat_map(|port| port.roles.clone()).collect();
                (job.stage, job.expires) =
                    (Stage::Done { outputs, unserved }, self.now + self.keep);
                job.parts.clear();
            }
            (Change::Failed(cause), _) => {
                job.expires = job.expires.max(self.now) + self.keep;
                (job.stage, job.detail) = (Stage::Failed, cause);
                (job.parts, job.replacements) = Default::default();
            }
            (Change::Delivered(role), Stage::Done { unserved, .. }) => _ = unserved.remove(&*role),
            _ => unreachable!("an entry is decided for the stage that its job is in"),
        }
        job
    }

    /// The same bytes are then no repeat any more.
    fn take_back(&mut self, job: &mut Job, role: &str) {
        for part in job.parts.extract_if(.., |part| part.is_of(role)) {
            self.submitted.remove(&self.record_of(&job.opener.key, &part).0);
        }
    }
}

/// The job fails. Were it cancelled or expired, its parties would take their inputs for unused.
pub(super) fn broken_off(cause: &str) -> Change {
    Change::Failed(format!(
        "its stream was broken off, as {cause}. Its sender may have read outputs by then, so count \
         the other inputs as used"
    ))
}
