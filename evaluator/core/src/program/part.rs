//! What one party gives to one job.

use std::{rc::Rc, sync::Arc};

use hushgate_protocol::{Hash, messages::Terms};

use super::totals::Totals;
use crate::{
    quotas::{Caller, Charge},
    storage::objects::Sealed,
    work::Pieces,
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
    /// The job had it already, or its run has taken it.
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
    /// Whether a standing grant gave it, and not a request of its owner's.
    pub is_granted: bool,
    pub charge: Charge,
}

impl Part {
    /// It has no content yet.
    pub fn new(owner: &Caller, ports: Vec<usize>, rows: u64, batch: Option<u64>) -> Self {
        let (owner, (hash, terms, is_granted, charge)) = (owner.clone(), Default::default());
        Self { owner, ports, rows, batch, content: Content::Gone, hash, terms, is_granted, charge }
    }

    pub fn is_of(&self, role: &str) -> bool {
        *self.owner.role == *role
    }
}
