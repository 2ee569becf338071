//! Grants: an owner's key to a stored input, and the terms of its use. They live in memory only.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::{Rc, Weak},
    sync::Arc,
};

use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    messages::{Code, GrantStatus, Refusal, Terms},
};
use ring::digest;

use super::{Function, Offer, Part, Seat};
use crate::{
    access::{Caller, Charge, Quotas},
    evaluation::{Content, Value},
    storage::{Sealed, Unsealer},
    work::{Budget, Pieces, Step, Work, spend},
};

pub struct Grant {
    pub owner: Caller,
    pub terms: Terms,
    sealed: Rc<Sealed>,
    /// An input of one row is read once, and kept with its hash.
    value: Option<(Value, Hash)>,
    /// For each function that it fits, the inputs that it gives.
    ports: BTreeMap<String, Vec<usize>>,
    charge: Rc<Charge>,
    rows_used: u64,
    rows_used_by: BTreeMap<PublicKey, u64>,
    epsilon_left: Option<u64>,
}

impl Grant {
    pub fn new(owner: Caller, terms: Terms, sealed: Sealed, charge: Charge) -> Self {
        let (sealed, charge) = (Rc::new(sealed), Rc::new(charge));
        Self {
            owner,
            epsilon_left: terms.epsilon_millionths,
            terms,
            sealed,
            value: None,
            ports: BTreeMap::new(),
            charge,
            rows_used: 0,
            rows_used_by: BTreeMap::new(),
        }
    }

    /// The stored input as a part of this job, if the grant covers it. Every submission asks this
    /// of every grant, so the checks are made beforehand, in [`fit`](Self::fit).
    pub fn part(&self, function: &Function, job: &str) -> Option<Part> {
        let ports = self.ports.get(&function.name)?;
        self.terms.jobs.as_ref().is_none_or(|jobs| jobs.contains(job)).then(|| Part {
            role: self.owner.role.clone(),
            ports: ports.clone(),
            rows: self.terms.receipt.rows,
            batch: function.batch_of_table(self.terms.receipt.rows),
            content: match &self.value {
                Some((value, _)) => Content::Value(value.clone()),
                None => Content::Stored(self.sealed.clone()),
            },
            charge: self.charge.clone(),
        })
    }

    pub fn has_given(&self, part: &Part) -> bool {
        Rc::ptr_eq(&self.charge, &part.charge)
    }

    /// Checks that the stored input can be one of `function`'s, and notes which.
    pub fn fit(&mut self, function: &Function) -> Result<(), Refusal> {
        function.kind.check_stored()?;
        if self.epsilon_left.is_some() && function.epsilon().is_none() {
            return Err(Code::Invalid.because(format!(
                "{} adds no noise, so a grant of epsilon cannot cover it",
                function.name
            )));
        }
        let receipt = &self.terms.receipt;
        let names: Vec<_> = receipt.ports.iter().map(|port| port.name.clone()).collect();
        let ports = function.resolve(&self.owner.role, &names)?;
        for (stored, &index) in receipt.ports.iter().zip(&ports) {
            if stored.to_netlist() != function.signature.inputs[index].to_netlist() {
                return Err(Code::Invalid.because(format!(
                    "{} was stored with another length or type than function {} takes",
                    stored.name, function.name
                )));
            }
        }
        function.check(&Offer { role: &self.owner.role, ports: &ports, rows: receipt.rows })?;
        if let Some((_, hash)) = &self.value {
            function.kind.check_content(&ports, hash)?;
        }
        self.ports.insert(function.name.clone(), ports);
        Ok(())
    }

    /// A grant that is to stand must limit all that the function's jobs can use up.
    pub fn check_limits(&self, function: &Function) -> Result<(), Refusal> {
        let need = match (&function.group, function.epsilon()) {
            (Some(_), _) if self.terms.rows_per_member.is_none() => "`rows_per_member=`",
            (_, Some(_)) if self.epsilon_left.is_none() => "`epsilon=`",
            _ => return Ok(()),
        };
        Err(Code::Invalid.because(format!("a grant for {} needs {need}", function.name)))
    }

    /// A function in which both could give the same input to the same job.
    fn overlap<'a>(&'a self, other: &Self) -> Option<&'a str> {
        let jobs = self.terms.jobs.as_ref().zip(other.terms.jobs.as_ref());
        let shares_port = |(function, ports): &(&String, &Vec<usize>)| {
            other.ports.get(*function).is_some_and(|its| its.iter().any(|it| ports.contains(it)))
        };
        let (function, _) = self.ports.iter().find(shares_port)?;
        jobs.is_none_or(|(own, its)| !own.is_disjoint(its)).then_some(function)
    }

    pub fn check_budget(&self, seat: &Seat, rows: u64) -> Result<(), Refusal> {
        if self.epsilon_left.zip(seat.function.epsilon()).is_some_and(|(left, cost)| left < cost) {
            return Err(Code::Limit.because(format!(
                "the budget of {}'s grant is exhausted: it does not cover this job's epsilon",
                self.owner.role
            )));
        }
        let for_member =
            seat.member.as_ref().zip(self.terms.rows_per_member).map(|(member, most)| {
                (most - self.rows_used_by.get(member).unwrap_or(&0), "for this member")
            });
        let mut budgets = for_member.into_iter().chain([(self.rows_left(), "in total")]);
        // What is left is not said: it would show how much the others have computed.
        budgets.find(|(left, _)| *left < rows).map_or(Ok(()), |(_, whose)| {
            Err(Code::Limit.because(format!(
                "the budget of {}'s grant is exhausted {whose}: it does not cover this job's {rows} rows",
                self.owner.role
            )))
        })
    }

    pub fn spend(&mut self, seat: &Seat, rows: u64) {
        self.rows_used += rows;
        if let Some((left, cost)) = self.epsilon_left.as_mut().zip(seat.function.epsilon()) {
            *left -= cost;
        }
        if let Some(member) = seat.member {
            *self.rows_used_by.entry(member).or_default() += rows;
        }
    }

    pub fn status(&self) -> GrantStatus {
        let functions = self.terms.functions.iter().cloned().collect();
        GrantStatus {
            id: self.terms.id,
            functions,
            rows_left: self.rows_left(),
            epsilon_millionths_left: self.epsilon_left,
        }
    }

    fn rows_left(&self) -> u64 {
        self.terms.rows - self.rows_used
    }
}

/// The grants that let jobs use an input while its owner is offline: one for each input.
#[derive(Default)]
pub struct Grants {
    standing: BTreeMap<PublicKey, BTreeMap<String, Grant>>,
    /// The host can hold back a grant, or a copy of it, until it has been spent or revoked. So
    /// an ID that has stood or was revoked is never taken again.
    used_ids: BTreeSet<(PublicKey, Hash)>,
    /// By owner and input.
    loans: BTreeMap<(PublicKey, String), Vec<Loan>>,
}

/// Shows whether a job still has a stored input: each part holds its grant's charge.
struct Loan {
    /// For a grant that was for this job alone.
    job: Option<String>,
    charge: Weak<Charge>,
}

impl Grants {
    /// It is remembered for good, so it counts as a job's ID does.
    pub fn use_id(&mut self, owner: &Caller, id: Hash, quotas: &mut Quotas) -> Result<(), Refusal> {
        if !self.used_ids.contains(&(owner.key, id)) {
            quotas.use_job_id(owner)?;
        }
        self.used_ids.insert((owner.key, id));
        Ok(())
    }

    pub fn check_unused_id(&self, grant: &Grant) -> Result<(), Refusal> {
        match self.used_ids.contains(&(grant.owner.key, grant.terms.id)) {
            true => {
                Err(Code::Gone
                    .because("this grant was replaced or revoked while it was on its way"))
            }
            false => Ok(()),
        }
    }

    /// Puts a grant in the place of its input's last one. A repeat changes nothing.
    pub fn stand(&mut self, grant: Grant, quotas: &mut Quotas) -> Result<(), Refusal> {
        let (name, standing) = (grant.terms.receipt.name.clone(), self.of(grant.owner.key));
        if standing.get(&name).is_some_and(|it| it.terms.id == grant.terms.id) {
            return Ok(());
        }
        for (other, its) in standing.iter().filter(|(other, _)| **other != name) {
            if let Some(function) = grant.overlap(its) {
                return Err(Code::Conflict.because(format!(
                    "your stored input {other} is granted to {function} already, and a job can take \
                     only one of the two; revoke {other}, or give each its own jobs with `jobs=`"
                )));
            }
        }
        self.check_unused_id(&grant)?;
        self.use_id(&grant.owner, grant.terms.id, quotas)?;
        if grant.value.is_none() {
            self.lend(&grant, None);
        }
        self.of(grant.owner.key).insert(name, grant);
        Ok(())
    }

    pub fn lend(&mut self, grant: &Grant, seat: Option<&Seat>) {
        let input = (grant.owner.key, grant.terms.receipt.name.clone());
        let loans = self.loans.entry(input).or_default();
        loans.retain(|it| it.charge.strong_count() > 0);
        let job = seat.map(|seat| format!("{}/{}", seat.function.name, seat.id));
        loans.push(Loan { job, charge: Rc::downgrade(&grant.charge) });
    }

    /// Tells the parts that jobs have of a stored input, unless it is one row and was granted.
    pub fn lent(&self, owner: PublicKey, name: &str) -> impl Fn(&Part) -> bool + use<> {
        let loans = self.loans.get(&(owner, name.into())).into_iter().flatten();
        let charges: BTreeSet<_> = loans.map(|it| it.charge.as_ptr()).collect();
        move |part| charges.contains(&Rc::as_ptr(&part.charge))
    }

    /// Refuses while a job that the owner gave the input to has not ended.
    pub fn check_not_given(&self, owner: PublicKey, name: &str) -> Result<(), Refusal> {
        let loans = self.loans.get(&(owner, name.into())).into_iter().flatten();
        let jobs =
            loans.filter(|it| it.charge.strong_count() > 0).filter_map(|it| it.job.as_deref());
        match jobs.take(10).collect::<Vec<_>>().join(", ") {
            jobs if jobs.is_empty() => Ok(()),
            jobs => Err(Code::Conflict.because(format!(
                "you gave {name} to job {jobs}, which still has it; cancel that job, replace your \
                 input to it or let it finish, and then repeat this"
            ))),
        }
    }

    /// Ends the grant of an input that is about to go, unless a job would then fail to read it.
    pub fn release(&mut self, owner: PublicKey, name: &str) -> Result<(), Refusal> {
        self.check_not_given(owner, name)?;
        let (input, standing) = ((owner, name.into()), usize::from(self.has_table(owner, name)));
        let loans = self.loans.get(&input).into_iter().flatten();
        if loans.map(|it| it.charge.strong_count()).sum::<usize>() > standing {
            return Err(Code::Conflict.because(format!(
                "a job has started on your grant of {name}, and would fail without it; revoke the \
                 grant, which ends those that are not yet running, and then repeat this"
            )));
        }
        self.loans.remove(&input);
        self.of(owner).remove(name);
        Ok(())
    }

    fn has_table(&mut self, owner: PublicKey, name: &str) -> bool {
        self.of(owner).get(name).is_some_and(|grant| grant.value.is_none())
    }

    pub fn of(&mut self, owner: PublicKey) -> &mut BTreeMap<String, Grant> {
        self.standing.entry(owner).or_default()
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Grant> {
        self.standing.values_mut().flat_map(BTreeMap::values_mut)
    }
}

/// Reads the start of a granted input, or all of it if it is one row, so that a wrong key or a
/// damaged input is reported to its owner, not to whoever would have used it.
pub struct Opening {
    grant: Option<Grant>,
    unsealer: Unsealer,
    unsealed: Pieces,
    bytes: Vec<u8>,
    length: usize,
    digest: digest::Context,
}

impl Opening {
    pub fn new(grant: Grant) -> Self {
        let length = Self::held_bytes(&grant.terms) as usize;
        Self {
            unsealer: Unsealer::new(grant.sealed.clone()),
            grant: Some(grant),
            unsealed: Pieces::default(),
            bytes: Vec::with_capacity(length),
            length,
            digest: digest::Context::new(&digest::SHA256),
        }
    }

    pub fn held_bytes(terms: &Terms) -> u64 {
        if terms.receipt.rows == 1 { terms.receipt.plain_bytes() } else { 1 }
    }
}

impl Work for Opening {
    type Output = Grant;

    fn step(&mut self, budget: &mut Budget) -> Step<Grant> {
        let before = self.bytes.len();
        let is_whole =
            self.unsealer.fill(&mut self.unsealed, &mut self.bytes, self.length, budget)?;
        self.digest.update(&self.bytes[before..]);
        spend(budget, self.bytes.len() - before);
        let Some(mut grant) = self.grant.take_if(|_| is_whole) else { return Ok(None) };
        if grant.terms.receipt.rows == 1 {
            let value = Arc::new(std::mem::take(&mut self.bytes));
            grant.value = Some((value, self.digest.clone().finish().into()));
        }
        Ok(Some(grant))
    }
}
