//! One job: gathering its parts, running, then holding its outputs.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use hushgate_link::PublicKey;
use hushgate_protocol::messages::{JobState, JobStatus};

use super::{records::Submissions, stream::Stream};
use crate::{
    function::Function,
    program::{Content, Part},
    quotas::{Caller, Charge},
    vault::Kept,
    work::{Outcome, Pieces},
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
    /// A request can be under way for long, and its function be amended meanwhile.
    pub fn check_in_force(&self) -> Outcome {
        self.function.check_terms(Some(self.function.hash))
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
    /// Parts that count for nothing until their owners resume.
    pub locked: Vec<Part>,
    /// By a hash of who gave which ports: a hash of the bytes. The second is secret, so it must
    /// never order a table.
    pub submissions: Submissions,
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

/// One recipient's outputs.
#[derive(Clone)]
pub struct Share {
    pub recipient: Caller,
    /// Absent while they are locked.
    pub rows: Option<Pieces>,
    pub kept: Option<Rc<Kept>>,
    /// Too long for the keepers, or for the room that there is. The journal has such outputs only until they are fetched.
    pub is_long: bool,
    pub is_served: bool,
}

#[derive(Clone)]
pub enum Stage {
    Gathering,
    /// With the number of its rows.
    Queued(u64),
    Running(u64),
    Streaming(Box<Stream>),
    Done {
        shares: Vec<Share>,
        ran_here: bool,
    },
    Failed,
}

impl Job {
    pub fn new(opener: Seat, expires: Duration, charge: Charge) -> Self {
        let (stage, (turn, parts, locked, submissions, detail, absent, replacements)) =
            (Stage::Gathering, Default::default());
        Self {
            opener,
            expires,
            stage,
            turn,
            parts,
            locked,
            submissions,
            charge,
            detail,
            absent,
            replacements,
        }
    }

    pub fn shares(&self) -> &[Share] {
        if let Stage::Done { shares, .. } = &self.stage { shares } else { &[] }
    }

    pub fn share_of(&self, key: &PublicKey) -> Option<&Share> {
        self.shares().iter().find(|it| it.recipient.key == *key)
    }

    pub fn locked_items(&self) -> impl Iterator<Item = &Rc<Kept>> {
        let (parts, shares) =
            (self.locked.iter().map(|it| &it.kept), self.shares().iter().map(|it| &it.kept));
        parts.chain(shares).flatten().filter(|kept| kept.is_locked())
    }

    /// The parts that a crash has taken from a queued job. It waits for the same bytes again.
    pub fn lost(&self) -> impl Iterator<Item = &Part> {
        let is_queued = matches!(self.stage, Stage::Queued(_));
        self.parts.iter().filter(move |it| is_queued && matches!(it.content, Content::Gone))
    }

    pub fn is_gathering(&self) -> bool {
        matches!(self.stage, Stage::Gathering)
    }

    /// Once nobody waits for it any more: the size of its outputs.
    pub fn settled_bytes(&self) -> Option<usize> {
        match &self.stage {
            Stage::Done { shares, .. } if shares.iter().all(|it| it.is_served) => {
                let longest = shares.iter().flat_map(|it| &it.rows).map(Pieces::len).max();
                Some(longest.unwrap_or(0) * shares.len().min(self.opener.function.outputs.len()))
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
            Stage::Queued(_) | Stage::Running(_) | Stage::Streaming(_) => {
                (JobState::Running, vec![])
            }
            Stage::Done { .. } => (JobState::Done, vec![]),
            Stage::Failed => (JobState::Failed, vec![]),
        };
        let lost = self.lost().next().map(|it| {
            format!(
                "a restart has cut {}'s command short, which must send the same input again",
                it.owner.role
            )
        });
        let detail = match self.replacements.get(role) {
            Some(it) if !it.is_done => "your replacement is not whole, so the earlier input stands",
            _ => lost.as_ref().unwrap_or(&self.detail),
        };
        let has_quorum = function.policy.quorum.is_some();
        let tells_who = has_quorum && !self.is_gathering() && function.is_recipient(role);
        let took_part = if tells_who { self.took_part() } else { Vec::new() };
        JobStatus { took_part, ..JobStatus::new(state, missing, detail) }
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
