//! The one-time memory, as a job with one row for each of the receiver's input wires.
//!
//! A job runs once, when all its rows are there, and the engine runs it in constant time. That is
//! all that a one-time memory must do.

use hushgate_netlist::{BlockWriter, Gate, Header, Operation};

use super::{port, sole_role};
use crate::{
    Hash,
    manifest::{Function, Port},
};

const LABEL_BITS: u32 = 128;

pub(super) fn check(function: &Function) -> Result<(), String> {
    if function.private.as_ref().is_some_and(|private| private.commitment.is_some()) {
        return Err("nobody could check a commitment to a one-time program; leave it out".into());
    }
    parties(function).map(drop).ok_or_else(|| {
        "a one-time program has two parties: both give inputs, and one receives all outputs".into()
    })
}

/// The sender and the receiver.
fn parties(function: &Function) -> Option<(&str, &str)> {
    let receiver = sole_role(&function.outputs)?;
    let sender = sole_role(function.inputs.iter().filter(|port| !port.has(receiver)))?;
    function.inputs.iter().any(|port| port.has(receiver)).then_some((sender, receiver))
}

pub(super) fn carrier(function: &Function) -> Function {
    let (sender, receiver) = parties(function).expect("the manifest was checked");
    let chosen = function.inputs.iter().filter(|port| port.has(receiver));
    let (inputs, outputs) = ports(sender, receiver);
    Function {
        circuit: Some(Hash::of(&memory())),
        inputs,
        outputs,
        max_rows: chosen.map(|port| u64::from(port.bits)).sum(),
        private: None,
        ..function.clone()
    }
}

fn ports(sender: &str, receiver: &str) -> (Vec<Port>, Vec<Port>) {
    let inputs = vec![port("token", 3 * LABEL_BITS, sender), port("choice", 1, receiver)];
    (inputs, vec![port("answer", 2 * LABEL_BITS, receiver)])
}

/// The netlist for one row. A token is the label of zero, the label of one and a share; the answer
/// is the chosen label and the share.
pub fn memory() -> Vec<u8> {
    let (choice, answer) = (3 * LABEL_BITS, 3 * LABEL_BITS + 1);
    let for_bit = |bit| {
        let [zero, one, share] = [0, 1, 2].map(|part| part * LABEL_BITS + bit);
        let label = answer + bit;
        [
            Gate::new(Operation::Xor, zero, one, label),
            Gate::new(Operation::And, label, choice, label),
            Gate::new(Operation::Xor, label, zero, label),
            Gate::copy(share, label + LABEL_BITS),
        ]
    };
    let gates: Vec<_> = (0..LABEL_BITS).flat_map(for_bit).collect();
    let (inputs, outputs) = ports("", "");
    let header = Header {
        inputs: inputs.iter().map(Port::to_netlist).collect(),
        outputs: outputs.iter().map(Port::to_netlist).collect(),
        gates: gates.len() as u64,
        slots: answer + 2 * LABEL_BITS,
        programmed: false,
    };
    let (mut file, mut writer) = (header.to_bytes(), BlockWriter::default());
    gates.into_iter().for_each(|gate| writer.write(gate, &mut file));
    file
}
