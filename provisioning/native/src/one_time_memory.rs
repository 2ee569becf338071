//! The circuit of a one-time memory. A job has one row for each of the receiver's input wires. It
//! runs once, when all its rows are there, and in constant time: that is all that the memory must do.

use hushgate_netlist::{BlockWriter, Gate, Header, Operation};
use hushgate_protocol::manifest::{
    Port,
    placement::{LABEL_BITS, token_ports},
};

/// The netlist for one row. A token is the label of zero, the label of one and a share; the answer
/// is the chosen label and the share.
pub fn netlist() -> Vec<u8> {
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
    let (inputs, outputs) = token_ports([""; 2]);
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
