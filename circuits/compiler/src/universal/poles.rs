//! Lays a function out as a row of poles, none of which feeds more than two others.

use hushgate_universal::Class;

use crate::logic::{Logic, Node, Wire};

/// Truth tables that give operand `a` and operand `b`. Entry `2a + b` is bit `2a + b`.
const OPERAND_TABLES: [u8; 2] = [0b1100, 0b1010];
const ALL_ENTRIES: u8 = 0b1111;

/// The default, a constant zero, is the padding.
#[derive(Clone, Copy, Default)]
pub struct Pole {
    /// The taps that feed it. Pole `p` has taps `2p` and `2p + 1`, and each feeds once.
    pub operands: [Option<u32>; 2],
    pub table: u8,
}

impl Pole {
    pub fn swap_operands(&mut self) {
        self.operands.reverse();
        self.table = self.table & 0b1001 | (self.table & 0b0100) >> 1 | (self.table & 0b0010) << 1;
    }
}

/// The function's gates, and a copy for each use of a value after its second.
pub fn gates_needed(logic: &Logic) -> usize {
    let gates = logic.live_gates();
    let uses = logic.uses(&gates);
    gates.len() + uses[1..].iter().map(|uses| uses.saturating_sub(2) as usize).sum::<usize>()
}

/// `logic` must fit `class`.
pub fn place(logic: &Logic, class: Class) -> Vec<Pole> {
    let gates = logic.live_gates();
    let mut row = Row {
        poles: vec![Pole::default(); class.inputs() as usize],
        next_tap: vec![0; logic.nodes().len()],
        uses_left: logic.uses(&gates),
    };
    for (pole, wire) in (0..).zip(logic.input_wires()) {
        row.next_tap[wire.node()] = 2 * pole;
    }
    for gate in gates {
        let node = logic.nodes()[gate as usize];
        let wires = node.operands().expect("only gates are listed");
        let [a, b] = [0, 1].map(|side| table_of(wires[side], OPERAND_TABLES[side]));
        let table = if matches!(node, Node::And(..)) { a & b } else { a ^ b };
        let operands = wires.map(|wire| row.tap(wire));
        row.next_tap[gate as usize] = row.add(Pole { operands, table });
    }

    let output = |&wire: &Wire| {
        let tap = row.tap(wire);
        let plain = if tap.is_some() { OPERAND_TABLES[0] } else { 0 };
        Pole { operands: [tap, None], table: table_of(wire, plain) }
    };
    let outputs: Vec<Pole> = logic.output_wires().iter().map(output).collect();
    row.poles.resize((class.inputs() + class.gates()) as usize, Pole::default());
    row.poles.extend(outputs);
    row.poles.resize(class.nodes() as usize, Pole::default());
    row.poles
}

fn table_of(wire: Wire, plain: u8) -> u8 {
    if wire.is_inverted() { plain ^ ALL_ENTRIES } else { plain }
}

struct Row {
    poles: Vec<Pole>,
    next_tap: Vec<u32>,
    uses_left: Vec<u32>,
}

impl Row {
    /// Gives the new pole's first tap.
    fn add(&mut self, pole: Pole) -> u32 {
        self.poles.push(pole);
        2 * (self.poles.len() as u32 - 1)
    }

    /// A free tap with the wire's node on it. A last tap that more users need feeds a copy.
    fn tap(&mut self, wire: Wire) -> Option<u32> {
        let node = wire.as_constant().is_none().then_some(wire.node())?;
        let mut tap = self.next_tap[node];
        if tap % 2 == 1 && self.uses_left[node] > 1 {
            tap = self.add(Pole { operands: [Some(tap), None], table: OPERAND_TABLES[0] });
        }
        self.next_tap[node] = tap + 1;
        self.uses_left[node] -= 1;
        Some(tap)
    }
}
