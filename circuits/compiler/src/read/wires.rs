//! The numbered wires of a file that sets each wire before using it.

use hashbrown::HashMap;
use hushgate_netlist::{MAX_GATES, MAX_SLOTS, Port};

use super::Fault;
use super::text::Line;
use crate::{Logic, Wire};

/// Memory follows the size of the file, whatever numbers it uses.
pub struct Wires {
    dense: Vec<Option<Wire>>,
    dense_limit: usize,
    sparse: HashMap<i64, Option<Wire>>,
}

impl Wires {
    pub fn new(text: &str) -> Self {
        Self { dense: Vec::new(), dense_limit: text.len() / 4, sparse: HashMap::new() }
    }

    pub fn find(&self, id: i64) -> Option<Wire> {
        match usize::try_from(id) {
            Ok(index) if index < self.dense_limit => *self.dense.get(index)?,
            _ => *self.sparse.get(&id)?,
        }
    }

    pub fn get(&self, line: Line, id: i64) -> Result<Wire, Fault> {
        self.find(id).ok_or_else(|| {
            line.fault(format!("wire {id} is used before it is set: a loop, or a missing gate"))
        })
    }

    pub fn get_all(&self, line: Line, ids: &[i64]) -> Result<Vec<Wire>, Fault> {
        ids.iter().map(|&id| self.get(line, id)).collect()
    }

    pub fn set(&mut self, line: Line, id: i64, wire: Wire) -> Result<(), Fault> {
        let place = match usize::try_from(id) {
            Ok(index) if index < self.dense_limit => {
                self.dense.resize(self.dense.len().max(index + 1), None);
                &mut self.dense[index]
            }
            _ => self.sparse.entry(id).or_default(),
        };
        match place.replace(wire) {
            None => Ok(()),
            Some(_) => Err(line.fault(format!("wire {id} is set twice"))),
        }
    }

    /// Makes the next input port, unless it would be empty.
    pub fn input(&mut self, logic: &mut Logic, line: Line, ids: &[i64]) -> Result<(), Fault> {
        if ids.is_empty() {
            return Ok(());
        }
        let port = Port::plain(format!("in{}", logic.inputs().len()), ids.len() as u32);
        ids.iter().zip(logic.input(port)).try_for_each(|(&id, wire)| self.set(line, id, wire))
    }
}

/// Makes the next output port, unless it would be empty.
pub fn output(logic: &mut Logic, wires: &[Wire]) {
    if !wires.is_empty() {
        logic.output(
            Port::plain(format!("out{}", logic.outputs().len()), wires.len() as u32),
            wires,
        );
    }
}

/// Refuses a header's claims before any memory is spent on them.
pub fn check_claims(line: usize, gates: u64, port_wires: u64) -> Result<(), Fault> {
    let claims =
        [(gates, MAX_GATES, "gates"), (port_wires, MAX_SLOTS.into(), "input and output wires")];
    match claims.into_iter().find(|(found, limit, _)| found > limit) {
        None => Ok(()),
        Some((found, limit, what)) => {
            Err(Fault::at(line, format!("the header claims {found} {what}; the limit is {limit}")))
        }
    }
}
