//! What one party gives to one job.

use std::{rc::Rc, sync::Arc};

use hushgate_protocol::{Hash, manifest::Sum, messages::Terms};

use super::totals::Totals;
use crate::{
    quotas::{Caller, Charge},
    storage::{self, Storage, objects::Sealed},
    vault::{Kept, Purpose},
    work::{Budget, Pieces},
};

pub type Value = Arc<Vec<u8>>;

#[derive(Clone)]
pub enum Content {
    /// One row, which serves all of the job's rows.
    Value(Value),
    Rows(Rc<Pieces>),
    Stored(Rc<Sealed>),
    /// Rows that were added up as they arrived.
    Sums(Rc<Totals>),
    /// The job had it already, or its run has taken it; or it is locked, or was lost in a crash.
    Gone,
}

#[derive(Clone)]
pub struct Part {
    pub owner: Caller,
    /// Indices of the function's inputs, in the order in which a row holds them.
    pub ports: Vec<usize>,
    pub rows: u64,
    /// The rows that the job must have. A single row has none if a grant's budget limits them.
    pub batch: Option<u64>,
    pub content: Content,
    /// Equal for two parts only if their contents are. It is secret.
    pub hash: Hash,
    /// For a stored input: the terms on which it was given.
    pub terms: Option<Rc<Terms>>,
    /// And its key.
    pub key: [u8; 32],
    /// Its copy in the journal.
    pub kept: Option<Rc<Kept>>,
    /// Whether a standing grant gave it, and not a request of its owner's.
    pub is_granted: bool,
    pub charge: Charge,
}

impl Part {
    /// It has no content yet.
    pub fn new(owner: &Caller, ports: Vec<usize>, rows: u64, batch: Option<u64>) -> Self {
        let (owner, (hash, terms, key, kept, is_granted, charge)) =
            (owner.clone(), Default::default());
        Self {
            owner,
            ports,
            rows,
            batch,
            content: Content::Gone,
            hash,
            terms,
            key,
            kept,
            is_granted,
            charge,
        }
    }

    /// One that is read from the store when its job runs.
    pub fn stored(owner: &Caller, key: &[u8; 32], terms: Terms, storage: &Storage) -> Option<Self> {
        let (receipt, storage) = (&terms.receipt, storage.clone());
        let (id, description) = (
            storage::object(&owner.key, &receipt.name).ok()?,
            format!("{}'s stored input", owner.role),
        );
        let content =
            Content::Stored(Sealed { storage, id, seal: receipt.seal(key), description }.into());
        let blank = Self::new(owner, Vec::new(), receipt.rows, None);
        Some(Self { content, hash: receipt.version, terms: Some(terms.into()), key: *key, ..blank })
    }

    pub(crate) fn purpose(&self, terms: Vec<[u8; 32]>) -> Purpose {
        let loan = self
            .terms
            .as_ref()
            .map(|it| serde_json::to_string(it).expect("terms have only text as keys"));
        Purpose {
            terms,
            ports: self.ports.clone(),
            rows: self.rows,
            batch: self.batch,
            loan,
            ..Purpose::default()
        }
    }

    /// All that is secret about it.
    pub(crate) fn plain(&self) -> Pieces {
        let mut plain = Pieces::from([self.hash.0, self.key].concat());
        match &self.content {
            Content::Value(value) => plain.append(&value.clone().into()),
            Content::Rows(rows) => plain.append(rows),
            Content::Sums(totals) => plain.push(totals.to_bytes()),
            Content::Stored(_) | Content::Gone => {}
        }
        plain
    }

    /// The reverse. `sums` are those of a function that keeps no rows.
    pub(crate) fn unsealed(
        owner: &Caller,
        kept: Rc<Kept>,
        mut plain: Pieces,
        sums: Option<&[Sum]>,
        storage: &Storage,
    ) -> Option<Self> {
        let mut take = |length: Option<usize>| {
            let (length, mut bytes) = (length.unwrap_or(plain.len()), Vec::new());
            plain.fill(&mut bytes, length, &mut { Budget::MAX }).then_some(bytes)
        };
        let (hash, key) =
            (Hash(take(Some(32))?.try_into().ok()?), take(Some(32))?.try_into().ok()?);
        let (rows, loan) = (kept.label.purpose.rows, kept.label.purpose.loan());
        let mut part = match loan {
            Some(terms) => Self::stored(owner, &key, terms, storage)?,
            None => Self::new(owner, Vec::new(), rows, None),
        };
        match sums {
            _ if part.is_stored_table() => {}
            Some(sums) if part.terms.is_none() => {
                part.content = Content::Sums(Totals::from_bytes(sums, &take(None)?)?.into())
            }
            _ if part.rows == 1 => part.content = Content::Value(take(None)?.into()),
            _ => part.content = Content::Rows(plain.into()),
        }
        Some(Self { hash, kept: Some(kept), ..part })
    }

    /// One whose key is not here.
    pub(crate) fn locked(owner: &Caller, kept: Rc<Kept>) -> Option<Self> {
        let (terms, blank) = (
            kept.label.purpose.loan().map(Rc::new),
            Self::new(owner, Vec::new(), kept.label.purpose.rows, None),
        );
        kept.is_locked().then(|| Self { terms, kept: Some(kept), ..blank })
    }

    /// A single row is read from the store at once, and then kept like any other input.
    pub fn is_stored_table(&self) -> bool {
        self.terms.is_some() && self.rows > 1
    }

    pub fn is_of(&self, role: &str) -> bool {
        *self.owner.role == *role
    }
}
