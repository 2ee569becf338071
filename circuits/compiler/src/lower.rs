//! Gives each value a slot, and writes the netlist.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hushgate_netlist::{self as netlist, BlockWriter, Gate, Header, MAX_SLOTS, Operation};

use crate::logic::{Logic, Node, Wire};
use crate::schedule::schedule;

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

    (header.gates, header.slots) = (lowering.gates, lowering.slots);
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
    uses_left: u32,
}

struct Lowering<'a> {
    logic: &'a Logic,
    values: Vec<Value>,
    free: BinaryHeap<Reverse<u32>>,
    slots: u32,
    gates: u64,
    writer: BlockWriter,
    file: Vec<u8>,
}

impl<'a> Lowering<'a> {
    fn new(logic: &'a Logic, order: &[u32], file: Vec<u8>) -> Self {
        // An output's use is never counted off, so its slot is never freed.
        let unmade = |uses_left| Value { uses_left, ..Value::default() };
        let mut values: Vec<Value> = logic.uses(order).into_iter().map(unmade).collect();
        let mut slots = 0;
        for wire in logic.input_wires().iter().chain(logic.output_wires()) {
            values[wire.node()].slot.get_or_insert(slots);
            slots += 1;
        }
        let (free, writer) = Default::default();
        Self { logic, values, free, slots, gates: 0, writer, file }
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
        let out = self.values[index].slot.unwrap_or_else(|| self.allocate());
        self.values[index] = Value { slot: Some(out), inverted, ..self.values[index] };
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
        let value = &mut self.values[wire.node()];
        let slot = value.slot.expect("operands are scheduled first");
        value.uses_left -= 1;
        if value.uses_left == 0 {
            self.free.push(Reverse(slot));
        }
        (slot, value.inverted != wire.is_inverted())
    }

    fn allocate(&mut self) -> u32 {
        self.free.pop().map(|Reverse(slot)| slot).unwrap_or_else(|| {
            self.slots += 1;
            self.slots - 1
        })
    }

    fn emit(&mut self, operation: Operation, a: u32, b: u32, out: u32) {
        self.gates += 1;
        // Past the limit only the count goes on, for the error to name.
        if self.slots <= MAX_SLOTS {
            self.writer.write(Gate::new(operation, a, b, out), &mut self.file);
        }
    }
}
