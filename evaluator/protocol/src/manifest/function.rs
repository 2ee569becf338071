//! A function is four things that vary apart: its ports, program, policy and placement.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Placement, Policy, Port, Program, Run, Table,
    placement::{self, KEY_BYTES, KEY_PORT, ONE_TIME_MEMORY},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub inputs: Vec<Port>,
    /// Without any, the parties give different inputs of the same rows.
    #[serde(default)]
    pub tables: Vec<Table>,
    pub outputs: Vec<Port>,
    /// The most rows that a job's outputs have.
    pub max_rows: u64,
    pub program: Program,
    #[serde(default)]
    pub policy: Policy,
    #[serde(default)]
    pub placement: Placement,
}

impl Function {
    pub fn is_row_wise(&self) -> bool {
        self.tables.is_empty()
    }

    pub fn involves(&self, role: &str) -> bool {
        self.is_recipient(role) || self.inputs.iter().any(|port| port.has(role))
    }

    pub fn is_recipient(&self, role: &str) -> bool {
        self.outputs.iter().any(|port| port.has(role))
    }

    /// The roles that give an input.
    pub fn owners(&self) -> BTreeSet<&str> {
        self.slots().map(|(role, _)| role).collect()
    }

    /// Everything that a job needs: who gives it, and to which input.
    pub fn slots(&self) -> impl Iterator<Item = (&str, usize)> {
        let inputs = self.inputs.iter().enumerate();
        inputs.flat_map(|(index, port)| port.roles.iter().map(move |role| (role.as_str(), index)))
    }

    /// The function whose jobs carry this one's: itself, unless they take tokens or ciphertexts.
    pub fn carrier(&self) -> Self {
        let mut carrier = Self { placement: self.placement.clone(), ..Self::default() };
        match (&self.placement, placement::two_parties(&self.inputs, &self.outputs)) {
            (Placement::OneTime {}, Some(parties @ [_, receiver])) => {
                let chosen = self.inputs.iter().filter(|port| port.has(receiver));
                carrier.max_rows = chosen.map(|port| u64::from(port.bits)).sum();
                (carrier.inputs, carrier.outputs) = placement::token_ports(parties);
                let circuit = ONE_TIME_MEMORY.parse().expect("it is 64 hex digits");
                carrier.program.finish = Some(Run { circuit, reads: Vec::new() });
            }
            (Placement::Fhe { .. }, _) => {
                let key = Port::untyped(KEY_PORT, 8 * KEY_BYTES as u32, &self.inputs[0].roles[0]);
                carrier.inputs =
                    self.inputs.iter().map(placement::encrypted).chain([key]).collect();
                carrier.outputs = self.outputs.iter().map(placement::encrypted).collect();
                (carrier.max_rows, carrier.program) = (1, self.program.clone());
            }
            _ => return self.clone(),
        }
        carrier
    }
}
