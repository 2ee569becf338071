//! Builds the state again from the journal's records, under the manifest that is now in force.
//!
//! A record with another tag than the present one gives only locked items, in jobs that wait.
//! So whatever was forged, a job starts only by the usual decisions, once its owners have resumed.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use hushgate_journal::{Blob, Id, Key};
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::Placement,
    messages::{JobState, Terms},
    sealing::Item,
};

use super::{
    book::Ledger,
    entry::{Change, Event},
    grant::Grant,
    job::{Job, Replacement, Seat, Share, Stage},
    records::{Fact, JobRecord, PartRecord, Record, StageRecord, Subject, Tag},
    saving::SHORT_BYTES,
    state::broken_off,
};
use crate::{
    function::{Function, Functions},
    program::{Content, Part},
    quotas::Caller,
    storage::Storage,
    vault::{Held, Kept, Vault},
    work::{Pieces, at_once},
};

pub struct Restoring<'a> {
    pub functions: &'a Functions,
    pub storage: &'a Storage,
    pub blobs: BTreeMap<Id, Rc<Blob>>,
    pub tag: Tag,
}

/// Jobs share the part that a grant gave them.
type Opened = BTreeMap<Id, Part>;

impl Restoring<'_> {
    /// Gives the number of the last page of facts.
    pub fn restore(&self, ledger: &mut Ledger, values: BTreeMap<Key, Vec<u8>>) -> u64 {
        let (mut page, mut jobs, mut spent, mut opened) =
            (0, Vec::new(), Vec::new(), Opened::new());
        for (key, value) in values {
            let mut rest = &value[..];
            while let Ok((record, after)) = postcard::take_from_bytes(rest) {
                rest = after;
                // Under any other key, a later change would not take its place.
                let is_at = |ledger: &Ledger, subject| ledger.key_of(&subject) == key;
                match record {
                    Record::Time(time, last) if is_at(ledger, Subject::Time) => {
                        (ledger.epoch, page) =
                            (time.min(Duration::from_secs(1 << 40)), last.min(1 << 60));
                    }
                    Record::Job(job) => {
                        let own = ledger.job_key(&job.function, &job.id, job.member);
                        jobs.extend(is_at(ledger, Subject::Job(own)).then_some(job));
                    }
                    Record::Grant { tag, held, rows_left, epsilon_left } => {
                        let grant = self
                            .grant(ledger, tag, held, &mut opened)
                            .map(|it| it.with_left(rows_left, epsilon_left));
                        let grant = grant.filter(|it| {
                            is_at(
                                ledger,
                                Subject::Grant(it.part.owner.key, it.terms.receipt.name.clone()),
                            )
                        });
                        grant
                            .into_iter()
                            .for_each(|grant| ledger.commit(Event::Granted(grant.into())));
                    }
                    Record::Member(key, group) if is_at(ledger, Subject::Member(key)) => {
                        ledger.commit(Event::Members(Some(group), vec![key]));
                    }
                    Record::Count(key, count) if is_at(ledger, Subject::Count(key)) => {
                        spent.push(Event::Counted(key, count.min(1 << 60)));
                    }
                    Record::Note(tag, held) if tag == self.tag => {
                        if let Some((kept, plain)) =
                            self.kept(tag, held).and_then(|it| open(&ledger.vault, &it))
                            && let Item::Note { name } = &kept.label.item
                        {
                            ledger.commit(Event::Noted(name.clone(), plain, Some(kept.clone())));
                        }
                    }
                    Record::Sealer(key, sealer) => ledger.commit(Event::Sealer(key, sealer)),
                    Record::Fact(fact @ Fact::Spent(..)) => spent.push(Event::Fact(fact)),
                    Record::Fact(fact) => ledger.commit(Event::Fact(fact)),
                    _ => {}
                }
            }
        }
        spent.into_iter().for_each(|event| ledger.commit(event));
        let jobs =
            Vec::from_iter(jobs.into_iter().filter_map(|it| self.job(ledger, *it, &mut opened)));
        let ends = Vec::from_iter(jobs.into_iter().filter_map(|(job, end)| {
            let key = job.opener.key;
            ledger.commit(Event::Restored(job.into()));
            Some((key, end?))
        }));
        ledger.forget_changes();
        ends.into_iter().for_each(|(key, end)| ledger.change(key, [end]));
        page
    }

    fn kept(&self, tag: Tag, (id, wrapped): Held) -> Option<Kept> {
        Kept::read(self.blobs.get(&id)?, wrapped.filter(|_| tag == self.tag))
    }

    /// Without the ports and the batch, which are each job's own. If it is locked it has no content.
    fn part(
        &self,
        ledger: &Ledger,
        kept: Kept,
        owner: &Caller,
        function: Option<&Function>,
        opened: &mut Opened,
    ) -> Option<Part> {
        if let Some(part) = opened.get(&kept.blob.id).filter(|_| !kept.is_locked()) {
            return Some(part.clone());
        }
        let Some((kept, plain)) = open(&ledger.vault, &kept) else {
            return Part::locked(owner, kept.into());
        };
        let charge = ledger.quotas.hold(owner, plain.len() as u64).unwrap_or_default();
        let sums = function.and_then(|it| it.terms.program.only_sums());
        let part =
            Part { charge, ..Part::unsealed(owner, kept.clone(), plain, sums, self.storage)? };
        Some(opened.entry(kept.blob.id).or_insert(part).clone())
    }

    fn grant(&self, ledger: &Ledger, tag: Tag, held: Held, opened: &mut Opened) -> Option<Grant> {
        let kept = self.kept(tag, held)?;
        let owner = ledger.caller(&PublicKey(kept.label.owner)).ok().filter(|it| !it.is_member)?;
        let hashes = kept.label.purpose.terms.clone();
        let part = self.part(ledger, kept, &owner, None, opened)?;
        let mut grant = Grant::new(Terms::clone(part.terms.as_ref()?), part);
        for (name, hash) in grant.terms.clone().functions.iter().zip(hashes) {
            _ = self.functions.get(name).filter(|it| it.hash.0 == hash).map(|it| grant.fit(it));
        }
        Some(grant).filter(|it| !it.ports.is_empty())
    }

    /// The job, and what ends it if it cannot go on.
    fn job(
        &self,
        ledger: &Ledger,
        record: JobRecord,
        opened: &mut Opened,
    ) -> Option<(Job, Option<Change>)> {
        let JobRecord { tag, id, member, opener: caller, stage, .. } = record;
        let (key, is_own) = (ledger.job_key(&record.function, &id, member), tag == self.tag);
        let current = self.functions.get(&record.function).filter(|it| it.hash.0 == record.terms);
        let function = current.cloned().unwrap_or_else(|| {
            let shares = if let StageRecord::Done(shares, _) = &stage { &shares[..] } else { &[] };
            Function::retired(
                &record.function,
                Hash(record.terms),
                shares.iter().map(|it| &*it.0.role),
            )
            .into()
        });
        (!ledger.ended.contains_key(&key)
            && current.is_none_or(|it| it.group.is_some() == member.is_some()))
        .then_some(())?;
        let charge = ledger.quotas.open_job(&caller).unwrap_or_default();
        let expires = record.expires.min(ledger.now() + 2 * ledger.keep);
        let mut job =
            Job::new(Seat { key, function: function.clone(), id, member, caller }, expires, charge);
        (job.absent, job.detail) = (record.absent, record.detail);
        let mut part = |it: PartRecord| {
            let whole = it.held.and_then(|held| {
                self.part(ledger, self.kept(tag, held)?, &it.owner, Some(&function), opened)
            });
            let part = whole.unwrap_or_else(|| Part::new(&it.owner, Vec::new(), it.rows, None));
            Part { ports: it.ports, batch: it.batch, is_granted: it.is_granted, ..part }
        };
        let parts = Vec::from_iter(record.parts.into_iter().map(&mut part));
        let is_whole = |it: &Part| !matches!(it.content, Content::Gone);
        job.submissions = if is_own { record.submissions } else { Vec::new() };
        let mut end = None;
        match stage {
            StageRecord::Failed => job.stage = Stage::Failed,
            StageRecord::Done(shares, ran_here) => {
                let share = |(recipient, held, is_served): (Caller, Option<Held>, bool)| {
                    let kept = self.kept(tag, held?)?;
                    let is_long = kept.blob.bytes > SHORT_BYTES;
                    let (kept, rows) = open(&ledger.vault, &kept)
                        .map_or((kept.into(), None), |it| (it.0, Some(it.1)));
                    Some(Share { recipient, rows, kept: Some(kept), is_long, is_served })
                };
                let shares = Vec::from_iter(shares.into_iter().filter_map(share));
                let bytes = shares.iter().filter_map(|it| Some(it.kept.as_ref()?.blob.bytes)).max();
                job.charge.extend(
                    ledger
                        .quotas
                        .hold_outputs(&job.opener.caller, bytes.unwrap_or(0), 0)
                        .unwrap_or_default(),
                );
                end = shares.is_empty().then_some(Change::Ended(JobState::Released));
                job.stage = Stage::Done { shares, ran_here: ran_here && is_own };
            }
            // Only its sender had given anything, and can simply send it again.
            StageRecord::Streaming if parts.is_empty() => end = Some(Change::Forgotten),
            StageRecord::Streaming => end = Some(broken_off("the evaluator has restarted")),
            _ if !is_own && matches!(function.placement, Placement::Ring { .. }) => {
                end = Some(Change::Failed(
                    "the finishing enclave's keepers were lost, and no sum was released".into(),
                ));
            }
            StageRecord::Queued(rows) if is_own => {
                (job.stage, job.parts) = (Stage::Queued(rows), parts)
            }
            _ => {
                for (role, turn, is_done, arrived) in
                    record.replacements.into_iter().filter(|_| is_own)
                {
                    let arrived = arrived.into_iter().map(&mut part).filter(is_whole).collect();
                    job.replacements.insert(role, Replacement { turn, arrived, is_done });
                }
                let rest: Vec<_>;
                (job.parts, rest) = parts.into_iter().partition(is_whole);
                // A part that never reached the disk was never acknowledged.
                job.submissions
                    .retain(|it| rest.iter().all(|part| ledger.place_of(&key, part) != it.0));
                job.locked =
                    rest.into_iter().filter(|it| it.kept.is_some() && !it.is_granted).collect();
            }
        }
        Some((job, end))
    }
}

fn open(vault: &Vault, kept: &Kept) -> Option<(Rc<Kept>, Pieces)> {
    at_once(vault.open(kept, vault.key_to(kept)?, &vault.platforms))
}
