//! Decides who is a member, which grants stand, and which IDs are used up.

use std::collections::BTreeSet;

use hushgate_link::PublicKey;
use hushgate_protocol::{Hash, require, sealing::Item};

use super::{
    book::Ledger,
    entry::Event,
    grant::{Grant, Stored},
};
use crate::{
    function::{Functions, amended},
    quotas::{Caller, over_limit},
    work::Outcome,
};

impl Ledger {
    /// Adds all of the keys or none.
    pub(crate) fn enrol(&mut self, group: &str, mut keys: Vec<PublicKey>) -> Outcome {
        let (group, most) = (self.roles.group(group)?, self.quotas.limits.members);
        for Caller { key, role, .. } in keys.iter().filter_map(|key| self.roles.identify(key)) {
            require!(role == group, Conflict, "the key {key} already belongs to {role}");
        }
        keys.retain(|key| !self.roles.members.contains_key(key));
        if (self.roles.members.len() + keys.len()) as u64 > most {
            return Err(over_limit("members", most, keys.len() as u64));
        }
        self.check_room(128 * keys.len() as u64, 8)?;
        self.commit(Event::Members(Some(group), keys));
        Ok(())
    }

    pub(crate) fn expel(&mut self, group: &str, mut keys: Vec<PublicKey>) -> Outcome {
        let group = self.roles.group(group)?;
        keys.retain(|key| self.roles.members.get(key) == Some(&group));
        self.commit(Event::Members(None, keys));
        Ok(())
    }

    /// Seals a grant for the journal, unless it is sealed. Its functions must still be in force.
    pub(crate) fn keep_grant(&mut self, grant: &mut Grant, functions: &Functions) -> Outcome {
        let hash = |name: &String| {
            let function = functions.get(name).ok_or_else(|| amended(name))?;
            function.check_terms(grant.terms.reviewed.get(name).copied()).map(|()| function.hash.0)
        };
        let hashes = grant.terms.functions.iter().map(hash).collect::<Outcome<_>>()?;
        self.keep(&mut grant.part, Item::Grant { id: grant.terms.id }, hashes)
    }

    /// Puts a grant in the place of its input's last one. A repeat changes nothing, unless it
    /// unlocks that one, which then has what it had left.
    pub(crate) fn stand(&mut self, mut grant: Grant, functions: &Functions) -> Outcome {
        self.keep_grant(&mut grant, functions)?;
        let (owner, name) = (&grant.part.owner, &grant.terms.receipt.name);
        if let Some(same) =
            self.grants.get(&(owner.key, name.clone())).filter(|it| it.terms.id == grant.terms.id)
        {
            if same.is_locked() {
                let rows_used_by = same.rows_used_by.clone();
                let grant =
                    Grant { rows_used_by, ..grant.with_left(same.rows_left, same.epsilon_left) };
                self.commit(Event::Granted(grant.into()));
                self.recheck_from = Some(Default::default());
            }
            return Ok(());
        }
        for ((_, other), its) in
            self.grants.iter().filter(|((key, other), _)| *key == owner.key && other != name)
        {
            let function = grant.overlap(its).unwrap_or_default();
            require!(
                function.is_empty(),
                Conflict,
                "your stored input {other} is granted to {function} already, and a job can take \
                 only one of the two; revoke {other}, or give each its own jobs with `jobs=`"
            );
        }
        self.check_unused(&grant).and(self.check_ids(owner, 1))?;
        self.commit(Event::Granted(grant.into()));
        self.recheck_from = Some(Default::default());
        Ok(())
    }

    pub(crate) fn check_unused(&self, Grant { part, terms, .. }: &Grant) -> Outcome {
        let is_new = !self.has_used(&part.owner, terms.id);
        require!(is_new, Gone, "this grant was replaced or revoked while it was on its way");
        Ok(())
    }

    /// It takes effect whatever else is refused.
    pub(crate) fn revoke(&mut self, input: &Stored) {
        self.touch();
        self.commit(Event::Revoked(input.clone()));
    }

    /// Ends the grant of an input that is about to go, unless a job would then fail to read it.
    pub(crate) fn release(&mut self, input @ (_, name): &Stored) -> Outcome {
        self.check_not_given(input)?;
        require!(
            self.loans(input).all(|(_, part)| part.rows == 1),
            Conflict,
            "a job has started on your grant of {name}, and would fail without it; revoke the \
             grant, which ends those that are not yet running, and then repeat this"
        );
        if self.grants.contains_key(input) {
            self.commit(Event::Released(input.clone()));
        }
        Ok(())
    }

    /// Refuses while a job that the owner gave the input to has not ended.
    pub(crate) fn check_not_given(&self, input @ (_, name): &Stored) -> Outcome {
        let given = self.loans(input).filter(|(_, part)| !part.is_granted).take(10);
        let jobs: BTreeSet<_> = given
            .map(|(job, _)| format!("{}/{}", job.opener.function.name, job.opener.id))
            .collect();
        require!(
            jobs.is_empty(),
            Conflict,
            "you gave {name} to job {}, which still has it; cancel that job, replace your input to \
             it or let it finish, and then repeat this",
            Vec::from_iter(jobs).join(", ")
        );
        Ok(())
    }

    pub fn has_used(&self, caller: &Caller, id: Hash) -> bool {
        self.used_ids.contains(&(caller.key, id))
    }

    /// Each is remembered for good, so it counts as a job's ID does.
    pub fn use_ids(&mut self, caller: &Caller, mut ids: BTreeSet<Hash>) -> Outcome {
        ids.retain(|id| !self.has_used(caller, *id));
        if !ids.is_empty() {
            self.check_ids(caller, ids.len() as u64)?;
            self.commit(Event::IdsUsed(caller.clone(), Vec::from_iter(ids)));
        }
        Ok(())
    }

    pub(super) fn check_ids(&self, caller: &Caller, count: u64) -> Outcome {
        self.quotas.check_memory(0)?;
        self.check_room(72 * count, if caller.is_member { 2 } else { 8 })?;
        let limits = self.quotas.limits;
        let of_all = caller.is_member.then_some((None, "group_jobs", limits.group_jobs));
        for (key, name, limit) in
            [(Some(caller.key), "jobs", limits.jobs)].into_iter().chain(of_all)
        {
            if self.id_counts.get(&key).unwrap_or(&0) + count > limit {
                return Err(over_limit(name, limit, count));
            }
        }
        Ok(())
    }
}
