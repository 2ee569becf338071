//! Gives each value a slot, and writes the netlist.

use hushgate_netlist::{self as netlist, BlockWriter, Gate, Header, MAX_SLOTS, Operation};

use crate::logic::{Logic, Node, Wire};
use crate::schedule::schedule;
use crate::slots::Slots;

/// The canonical file. The same logic always gives the same bytes.
pub fn compile(logic: &Logic) -> Result<Vec<u8>, netlist::Error> {
    let port_wires = logic.input_wires().len() + logic.output_wires().len();
    let mut header = Header {
        inputs: logic.inputs().to_vec(),
        outputs: logic.outputs().to_vec(),
        gates: 0,
        slots: u32::try_from(port_wires).unwrap_or(u32::MAX),
        programmed: false,
    };
    header.validate()?;

    let order = schedule(logic);
    let mut lowering = Lowering::new(logic, &order, header.to_bytes());
    order.iter().for_each(|&gate| lowering.gate(gate as usize));
    lowering.outputs();

    (header.gates, header.slots) = (lowering.gates.into(), lowering.slots.count());
    header.validate()?;
    let (header, mut file) = (header.to_bytes(), lowering.file);
    file[..header.len()].copy_from_slice(&header);
    Ok(file)
}

#[derive(Clone, Copy, Default)]
struct Value {
    /// Its slot, once it is made. An output has one from the start.
    slot: Option<u32>,
    /// The slot holds the inverse. Choosing this freely makes inverters unnecessary.
    inverted: bool,
    /// The position of the last gate that reads it. An output is read after them all.
    last_use: u32,
}

struct Lowering<'a> {
    logic: &'a Logic,
    values: Vec<Value>,
    slots: Slots,
    gates: u32,
    writer: BlockWriter,
    file: Vec<u8>,
}

impl<'a> Lowering<'a> {
    fn new(logic: &'a Logic, order: &[u32], file: Vec<u8>) -> Self {
        let mut values = vec![Value::default(); logic.nodes().len()];
        for (&gate, position) in order.iter().zip(0..) {
            for wire in logic.nodes()[gate as usize].operands().into_iter().flatten() {
                values[wire.node()].last_use = position;
            }
        }
        logic.output_wires().iter().for_each(|wire| values[wire.node()].last_use = u32::MAX);
        let mut port_slots = 0;
        for wire in logic.input_wires().iter().chain(logic.output_wires()) {
            values[wire.node()].slot.get_or_insert(port_slots);
            port_slots += 1;
        }
        let (slots, writer) = (Slots::new(port_slots), BlockWriter::default());
        Self { logic, values, slots, gates: 0, writer, file }
    }

    fn gate(&mut self, index: usize) {
        let node = self.logic.nodes()[index];
        let [(a, invert_a), (b, invert_b)] =
            node.operands().expect("only gates are scheduled").map(|wire| self.consume(wire));
        let (operation, a, b, inverted) = match (node, invert_a, invert_b) {
            (Node::Xor(..), ..) => (Operation::Xor, a, b, invert_a != invert_b),
            (_, false, false) => (Operation::And, a, b, false),
            (_, false, true) => (Operation::AndNot, a, b, false),
            (_, true, false) => (Operation::AndNot, b, a, false),
            (_, true, true) => (Operation::Or, a, b, true),
        };
        let value = &mut self.values[index];
        let out = *value.slot.get_or_insert_with(|| self.slots.take(value.last_use - self.gates));
        value.inverted = inverted;
        self.emit(operation, a, b, out);
    }

    /// Fills the output slots that no gate wrote, and inverts those that need it.
    fn outputs(&mut self) {
        let first = self.logic.input_wires().len() as u32;
        for (out, &wire) in (first..).zip(self.logic.output_wires()) {
            let value = &mut self.values[wire.node()];
            let slot = value.slot.expect("an output has a slot");
            let invert = value.inverted != wire.is_inverted();
            // The constant's slot is never written before this, so it is zero.
            if invert {
                value.inverted ^= slot == out;
                self.emit(Operation::Not, slot, slot, out);
            } else if slot != out {
                self.emit(Operation::Or, slot, slot, out);
            }
        }
    }

    /// The slot of an operand, and whether it must be inverted.
    fn consume(&mut self, wire: Wire) -> (u32, bool) {
        let value = self.values[wire.node()];
        let slot = value.slot.expect("operands are scheduled first");
        if value.last_use == self.gates {
            self.slots.release(slot);
        }
        (slot, value.inverted != wire.is_inverted())
    }

    fn emit(&mut self, operation: Operation, a: u32, b: u32, out: u32) {
        self.gates += 1;
        // Past the limit only the count goes on, for the error to name.
        if self.slots.count() <= MAX_SLOTS {
            self.writer.write(Gate::new(operation, a, b, out), &mut self.file);
        }
    }
}
