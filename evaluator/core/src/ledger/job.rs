//! One job: gathering its parts, running, then holding its outputs.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use hushgate_link::{PublicKey, http::Response};
use hushgate_protocol::messages::{self, JobState, JobStatus};

use super::stream::Stream;
use crate::{
    function::Function,
    program::{OutputRows, Part},
    quotas::{Caller, Charge},
};

/// Stands for a function, a member and an ID.
pub type JobKey = [u8; 16];

/// A caller's place in one job. Having one means that the caller takes part in it.
#[derive(Clone)]
pub struct Seat {
    pub key: JobKey,
    pub function: Rc<Function>,
    pub id: String,
    pub member: Option<PublicKey>,
    pub caller: Caller,
}

impl Seat {
    /// All rows of the caller's first output, then of its second, and so on.
    pub fn share_of(&self, outputs: &OutputRows, wants_confirmation: bool) -> Response {
        let own =
            self.function.outputs.iter().zip(outputs).filter(|it| it.0.has(&self.caller.role));
        let body = own.flat_map(|(_, rows)| rows.shared()).collect();
        Response { body, wants_confirmation, ..messages::binary(Vec::new()) }
    }
}

#[derive(Clone)]
pub struct Job {
    /// Whoever came first pays for the job's place and its outputs.
    pub opener: Seat,
    pub expires: Duration,
    pub stage: Stage,
    /// Its place in the queue or, once it has settled, among those that have.
    pub turn: u64,
    pub parts: Vec<Part>,
    pub charge: Charge,
    /// Why it is not moving on, if that is not plain.
    pub detail: String,
    /// The parties that have withdrawn, or that it was closed without.
    pub absent: BTreeSet<String>,
    /// By role, the latest replacement.
    pub replacements: BTreeMap<Rc<str>, Replacement>,
}

#[derive(Clone, Default)]
pub struct Replacement {
    pub turn: u64,
    /// They wait here until they cover all that their role has given.
    pub arrived: Vec<Part>,
    pub is_done: bool,
}

#[derive(Clone, Copy)]
pub struct Start {
    pub rows: u64,
    /// Of the job's random bits. It is secret.
    pub seed: [u8; 32],
}

#[derive(Clone)]
pub enum Stage {
    Gathering,
    Queued(Start),
    Running,
    Streaming(Box<Stream>),
    Done { outputs: OutputRows, unserved: BTreeSet<String> },
    Failed,
}

impl Job {
    pub fn new(opener: Seat, expires: Duration, charge: Charge) -> Self {
        let (stage, (turn, parts, detail, absent, replacements)) =
            (Stage::Gathering, Default::default());
        Self { opener, expires, stage, turn, parts, charge, detail, absent, replacements }
    }

    pub fn is_gathering(&self) -> bool {
        matches!(self.stage, Stage::Gathering)
    }

    /// Once nobody waits for it any more: the size of its outputs.
    pub fn settled_bytes(&self) -> Option<usize> {
        match &self.stage {
            Stage::Done { outputs, unserved } if unserved.is_empty() => {
                Some(outputs.iter().map(|it| it.len()).sum())
            }
            Stage::Failed => Some(0),
            _ => None,
        }
    }

    /// With those of replacements that are not whole yet.
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().chain(self.replacements.values().flat_map(|it| &it.arrived))
    }

    pub fn took_part(&self) -> Vec<String> {
        let owners = self.opener.function.owners().into_iter();
        owners.filter(|role| !self.absent.contains(*role)).map(String::from).collect()
    }

    /// As `role` is to see it.
    pub fn status(&self, role: &str) -> JobStatus {
        let function = &self.opener.function;
        let (state, missing) = match self.stage {
            Stage::Gathering => (JobState::Waiting, missing(function, &self.parts)),
            Stage::Queued(_) | Stage::Running | Stage::Streaming(_) => (JobState::Running, vec![]),
            Stage::Done { .. } => (JobState::Done, vec![]),
            Stage::Failed => (JobState::Failed, vec![]),
        };
        let detail = match self.replacements.get(role) {
            Some(it) if !it.is_done => "your replacement is not whole, so the earlier input stands",
            _ => &self.detail,
        };
        let has_quorum = function.policy.quorum.is_some();
        let tells_who = has_quorum && !self.is_gathering() && function.is_recipient(role);
        let took_part = if tells_who { self.took_part() } else { Vec::new() };
        JobStatus { state, missing, detail: detail.into(), took_part }
    }
}

/// The roles whose inputs are not all among `parts`.
pub fn missing(function: &Function, parts: &[Part]) -> Vec<String> {
    let absent = function.slots().filter(|(role, port)| !has(parts, role, &[*port]));
    absent.map(|(role, _)| role).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
}

/// Whether `role` has given any of these ports.
pub fn has(parts: &[Part], role: &str, ports: &[usize]) -> bool {
    parts.iter().any(|part| part.is_of(role) && part.ports.iter().any(|it| ports.contains(it)))
}
