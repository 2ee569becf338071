//! What one party gives to one job.

use std::rc::Rc;

use hushgate_protocol::Hash;

use crate::{access::Charge, evaluation::Content};

pub struct Part {
    pub role: Rc<str>,
    /// Indices of the function's inputs, in the order in which a row holds them.
    pub ports: Vec<usize>,
    pub rows: u64,
    /// The rows that the job must have. A single row has none if a grant's budget limits them.
    pub batch: Option<u64>,
    pub content: Content,
    pub charge: Rc<Charge>,
}

/// A whole submission. A repeat has no part.
pub struct Submission {
    pub ports: Vec<usize>,
    /// Equal for two submissions only if they mean the same. It is secret.
    pub fingerprint: Hash,
    pub part: Option<Part>,
}

impl Submission {
    /// The same bytes mean something else for ports in another order, or for another batch.
    pub fn new(ports: Vec<usize>, batch: Option<u64>, content: Hash, part: Option<Part>) -> Self {
        let mut fields = content.0.to_vec();
        fields.extend(batch.unwrap_or(0).to_le_bytes());
        fields.extend(ports.iter().flat_map(|port| port.to_le_bytes()));
        Self { ports, fingerprint: Hash::of(&fields), part }
    }
}
