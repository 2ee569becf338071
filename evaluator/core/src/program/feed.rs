//! Where rows come from, and how they are fed to a circuit.

use std::{rc::Rc, sync::Arc};

use hushgate_engine::Input;
use hushgate_netlist::Header;
use rand_chacha::{ChaCha20Rng, rand_core::RngCore};

use super::part::{Content, Value};
use crate::{
    request::Request,
    storage::objects::Unsealer,
    work::{Budget, Outcome, Pieces},
};

const BYTES_AT_ONCE: usize = 4096;

pub enum Source {
    /// Every row is this one.
    Value(Value),
    Rows(Pieces),
    Stored(Box<Unsealer>),
    Arriving(Rc<Request>),
    Random(Box<ChaCha20Rng>),
    /// Padding, such as the table of a party that the job was closed without.
    Zeros,
}

impl Source {
    pub fn of(content: Content) -> Self {
        match content {
            Content::Value(value) => Self::Value(value),
            Content::Rows(rows) => Self::Rows(Rc::unwrap_or_clone(rows)),
            Content::Stored(sealed) => Self::Stored(Unsealer::new(sealed).into()),
            Content::Sums(_) | Content::Gone => unreachable!("these have no rows to read"),
        }
    }

    /// Reads on, and is ready once `target` has `length` bytes.
    pub fn fill(
        &mut self,
        target: &mut Vec<u8>,
        length: usize,
        budget: &mut Budget,
    ) -> Option<Outcome> {
        target.reserve_exact(length - target.len());
        match self {
            Self::Value(row) => target.extend(row.iter().take(length - target.len())),
            Self::Rows(rows) => _ = rows.fill(target, length, budget),
            Self::Stored(unsealer) => return unsealer.fill(target, length, budget),
            Self::Arriving(request) => _ = request.fill(target, length, budget),
            Self::Random(_) | Self::Zeros => {
                while let start = target.len()
                    && start < length
                    && *budget > 0
                {
                    target.resize(length.min(start + BYTES_AT_ONCE), 0);
                    if let Self::Random(random) = self {
                        random.fill_bytes(&mut target[start..]);
                    }
                    *budget = budget.saturating_sub(2 * (target.len() - start) as u64);
                }
            }
        }
        (target.len() == length).then_some(Ok(()))
    }
}

/// Packed rows of some of a circuit's inputs, side by side.
pub struct Feed {
    /// The index of each port, and its offset in a row.
    ports: Vec<(usize, usize)>,
    /// Zero for a value that serves all rows.
    pub stride: usize,
    pub source: Source,
    chunk: Vec<u8>,
}

impl Feed {
    pub fn new(header: &Header, ports: impl IntoIterator<Item = usize>, source: Source) -> Self {
        let mut end = 0;
        let place = |port: usize| {
            let start = end;
            end += header.inputs[port].bytes();
            (port, start)
        };
        let ports = ports.into_iter().map(place).collect();
        let stride = if let Source::Value(_) = source { 0 } else { end };
        Self { ports, stride, source, chunk: Vec::new() }
    }

    /// Is ready once it has a chunk of `rows`.
    pub fn gather(&mut self, rows: usize, budget: &mut Budget) -> Option<Outcome> {
        self.source.fill(&mut self.chunk, rows * self.stride, budget)
    }

    pub fn take_chunk(&mut self) -> impl Iterator<Item = (usize, Input)> {
        let (bytes, stride) = match &self.source {
            Source::Value(value) => (value.clone(), 0),
            _ => (Arc::new(std::mem::take(&mut self.chunk)), self.stride),
        };
        self.ports
            .iter()
            .map(move |&(port, offset)| (port, Input { bytes: bytes.clone(), offset, stride }))
    }
}
