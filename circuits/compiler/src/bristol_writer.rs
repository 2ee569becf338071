//! Writes Bristol Fashion with XOR, AND and INV alone, which every tool reads.

use std::fmt::Write;

use hushgate_netlist::Port;

use crate::logic::{Logic, Node, Wire};

pub fn to_bristol(logic: &Logic) -> String {
    let mut gates = Gates::new(logic);
    for index in logic.live_gates() {
        let node = logic.nodes()[index as usize];
        let [a, b] = node.operands().expect("only gates are listed").map(|wire| gates.id(wire));
        let kind = if matches!(node, Node::And(..)) { Kind::And } else { Kind::Xor };
        gates.ids[index as usize][0] = Some(gates.add(kind, a, b));
    }

    // The format wants each output on a wire of its own, and those numbered last.
    let mut numbers = vec![None; gates.inputs];
    let mut outputs = Vec::new();
    for &wire in logic.output_wires() {
        let mut id = gates.id(wire);
        if id < gates.inputs || numbers.get(id).is_some_and(Option::is_some) {
            let inverse = gates.id(!wire);
            id = gates.add(Kind::Invert, inverse, inverse);
        }
        numbers.resize(gates.wires(), None);
        numbers[id] = Some(outputs.len());
        outputs.push(id);
    }
    numbers.resize(gates.wires(), None);
    let first_output = gates.wires() - outputs.len();
    let mut others = 0..;
    let numbers: Vec<usize> = numbers
        .into_iter()
        .filter_map(|output| output.map(|index| first_output + index).or_else(|| others.next()))
        .collect();

    let mut text = format!("{} {}\n", gates.list.len(), gates.wires());
    text += &format!("{}\n{}\n\n", widths(logic.inputs()), widths(logic.outputs()));
    for (&(kind, a, b), out) in gates.list.iter().zip(&numbers[gates.inputs..]) {
        let (a, b) = (numbers[a], numbers[b]);
        match kind {
            Kind::And => writeln!(text, "2 1 {a} {b} {out} AND"),
            Kind::Xor => writeln!(text, "2 1 {a} {b} {out} XOR"),
            Kind::Invert => writeln!(text, "1 1 {a} {out} INV"),
            Kind::Zero => writeln!(text, "1 1 0 {out} EQ"),
        }
        .expect("writing to a string cannot fail");
    }
    text
}

fn widths(ports: &[Port]) -> String {
    ports.iter().fold(ports.len().to_string(), |line, port| format!("{line} {}", port.bits))
}

#[derive(Clone, Copy)]
enum Kind {
    And,
    Xor,
    Invert,
    /// Only for a circuit that has no input to derive a constant from.
    Zero,
}

/// Gate `i` of the list drives the wire with id `inputs + i`.
struct Gates {
    inputs: usize,
    list: Vec<(Kind, usize, usize)>,
    /// For each node, the ids of its value and of its inverse.
    ids: Vec<[Option<usize>; 2]>,
}

impl Gates {
    fn new(logic: &Logic) -> Self {
        let mut ids = vec![[None; 2]; logic.nodes().len()];
        for (id, wire) in logic.input_wires().iter().enumerate() {
            ids[wire.node()][0] = Some(id);
        }
        Self { inputs: logic.input_wires().len(), list: Vec::new(), ids }
    }

    fn wires(&self) -> usize {
        self.inputs + self.list.len()
    }

    fn add(&mut self, kind: Kind, a: usize, b: usize) -> usize {
        self.list.push((kind, a, b));
        self.wires() - 1
    }

    /// Makes inverters and the constant when they are first needed.
    fn id(&mut self, wire: Wire) -> usize {
        let polarity = usize::from(wire.is_inverted());
        if let Some(id) = self.ids[wire.node()][polarity] {
            return id;
        }
        let id = if wire == Wire::ZERO {
            self.add(if self.inputs == 0 { Kind::Zero } else { Kind::Xor }, 0, 0)
        } else {
            let plain = self.id(!wire);
            self.add(Kind::Invert, plain, plain)
        };
        *self.ids[wire.node()][polarity].insert(id)
    }
}
