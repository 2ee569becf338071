//! A circuit as a graph of AND and XOR gates, in which inversion is free.

use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::Not;

use hashbrown::{DefaultHashBuilder, HashTable};
use hushgate_netlist::Port;

use crate::Error;

/// The value of a node of one [`Logic`], or its inverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wire(u32);

impl Wire {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn constant(value: bool) -> Self {
        Self(value.into())
    }

    pub fn as_constant(self) -> Option<bool> {
        (self.node() == 0).then_some(self.is_inverted())
    }

    pub fn inverted_if(self, invert: bool) -> Self {
        Self(self.0 ^ u32::from(invert))
    }

    pub(crate) fn node(self) -> usize {
        self.0 as usize / 2
    }

    pub(crate) fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    fn of(node: usize) -> Self {
        Self(u32::try_from(2 * node).expect("a circuit has fewer than two billion gates"))
    }
}

impl Not for Wire {
    type Output = Self;

    fn not(self) -> Self {
        self.inverted_if(true)
    }
}

/// Operands are earlier, distinct and not constant. Those of an XOR are not inverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Zero,
    Input,
    And(Wire, Wire),
    Xor(Wire, Wire),
}

impl Node {
    pub fn operands(self) -> Option<[Wire; 2]> {
        match self {
            Self::And(a, b) | Self::Xor(a, b) => Some([a, b]),
            Self::Zero | Self::Input => None,
        }
    }
}

/// Constants are folded and equal gates are shared as they are added.
#[derive(Clone, Debug)]
pub struct Logic {
    nodes: Vec<Node>,
    /// For each node, the first gate that has it as its later operand. Finding most gates here, and
    /// only the rest in `known`, saves a cache miss on each.
    first_users: Vec<Option<NonZeroU32>>,
    known: HashTable<u32>,
    hasher: DefaultHashBuilder,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    input_wires: Vec<Wire>,
    output_wires: Vec<Wire>,
}

impl Default for Logic {
    fn default() -> Self {
        Self::new()
    }
}

impl Logic {
    pub fn new() -> Self {
        Self {
            nodes: vec![Node::Zero],
            first_users: Vec::new(),
            known: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            input_wires: Vec::new(),
            output_wires: Vec::new(),
        }
    }

    /// Adds an input port, at any time, and gives its wires.
    pub fn input(&mut self, port: Port) -> Vec<Wire> {
        let first = self.nodes.len();
        self.nodes.resize(first + port.bits as usize, Node::Input);
        let wires: Vec<Wire> = (first..self.nodes.len()).map(Wire::of).collect();
        self.inputs.push(port);
        self.input_wires.extend(&wires);
        wires
    }

    /// Adds an output port, which must be as wide as `wires`.
    pub fn output(&mut self, port: Port, wires: &[Wire]) {
        assert_eq!(port.bits as usize, wires.len(), "output {:?} has the wrong width", port.name);
        self.outputs.push(port);
        self.output_wires.extend(wires);
    }

    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The wires of all input ports, in order.
    pub fn input_wires(&self) -> &[Wire] {
        &self.input_wires
    }

    /// The wires of all output ports, in order.
    pub fn output_wires(&self) -> &[Wire] {
        &self.output_wires
    }

    pub fn not(&self, a: Wire) -> Wire {
        !a
    }

    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        let (a, b) = (a.min(b), a.max(b));
        if a == Wire::ZERO || a == !b {
            Wire::ZERO
        } else if a == Wire::ONE || a == b {
            b
        } else {
            self.share(Node::And(a, b), b)
        }
    }

    pub fn or(&mut self, a: Wire, b: Wire) -> Wire {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        let invert = a.is_inverted() != b.is_inverted();
        let (a, b) = (Wire::of(a.node().min(b.node())), Wire::of(a.node().max(b.node())));
        let plain = if a == b {
            Wire::ZERO
        } else if a == Wire::ZERO {
            b
        } else {
            self.share(Node::Xor(a, b), b)
        };
        plain.inverted_if(invert)
    }

    pub fn mux(&mut self, condition: Wire, if_set: Wire, if_clear: Wire) -> Wire {
        let known = |wire: Wire, condition_is: bool| match wire.node() == condition.node() {
            true => Some((wire == condition) == condition_is),
            false => wire.as_constant(),
        };
        match (condition.as_constant(), known(if_set, true), known(if_clear, false)) {
            (Some(true), ..) => if_set,
            (Some(false), ..) => if_clear,
            (_, Some(true), _) => self.or(condition, if_clear),
            (_, Some(false), _) => self.and(!condition, if_clear),
            (_, _, Some(true)) => self.or(!condition, if_set),
            (_, _, Some(false)) => self.and(condition, if_set),
            _ => {
                let difference = self.xor(if_set, if_clear);
                let change = self.and(condition, difference);
                self.xor(if_clear, change)
            }
        }
    }

    /// The entry of `table` whose index has `inputs[i]` as bit `i`. Any table of two inputs takes
    /// one gate at most.
    pub fn lookup(&mut self, table: &[Wire], inputs: &[Wire]) -> Wire {
        assert_eq!(table.len(), 1 << inputs.len(), "the table has the wrong size");
        let Some((&highest, lower)) = inputs.split_last() else { return table[0] };
        let (clear, set) = table.split_at(table.len() / 2);
        let (if_clear, if_set) = (self.lookup(clear, lower), self.lookup(set, lower));
        self.mux(highest, if_set, if_clear)
    }

    /// Copies `other` in, fed by `inputs` (all its input wires, in order), and gives all its
    /// output wires.
    pub fn inline(&mut self, other: &Logic, inputs: &[Wire]) -> Vec<Wire> {
        assert_eq!(inputs.len(), other.input_wires.len(), "the wrong number of input wires");
        let mut copies = vec![Wire::ZERO; other.nodes.len()];
        for (wire, &input) in other.input_wires.iter().zip(inputs) {
            copies[wire.node()] = input;
        }
        let copy =
            |copies: &[Wire], wire: Wire| copies[wire.node()].inverted_if(wire.is_inverted());
        for index in other.live_gates() {
            copies[index as usize] = match other.nodes[index as usize] {
                Node::And(a, b) => self.and(copy(&copies, a), copy(&copies, b)),
                Node::Xor(a, b) => self.xor(copy(&copies, a), copy(&copies, b)),
                Node::Zero | Node::Input => unreachable!("only gates are listed"),
            };
        }
        other.output_wires.iter().map(|&wire| copy(&copies, wire)).collect()
    }

    /// The same gates behind other ports. Each new port lists its wires by their positions among
    /// all the old input (or output) wires. Every old input wire must be listed exactly once.
    pub fn rewire(
        &self,
        inputs: &[(Port, Vec<usize>)],
        outputs: &[(Port, Vec<usize>)],
    ) -> Result<Self, Error> {
        let (inputs_listed, input_wires) = pick(inputs, &self.input_wires)?;
        let (outputs_listed, output_wires) = pick(outputs, &self.output_wires)?;
        let mut uses = vec![0; self.input_wires.len()];
        inputs.iter().flat_map(|(_, wires)| wires).for_each(|&position| uses[position] += 1);
        if let Some(position) = uses.iter().position(|&count| count != 1) {
            let count = uses[position];
            return Err(Error::Ports(format!(
                "input wire {position} is in {count} ports, not one"
            )));
        }
        Ok(Self {
            inputs: inputs_listed,
            outputs: outputs_listed,
            input_wires,
            output_wires,
            ..self.clone()
        })
    }

    /// The gates that the outputs depend on, as Bristol Fashion counts them: ANDs, XORs and
    /// inverters.
    pub fn gates(&self) -> u64 {
        let gates = self.live_gates();
        let operands = gates.iter().filter_map(|&gate| self.nodes[gate as usize].operands());
        let mut needs_inverter = vec![false; self.nodes.len()];
        for wire in operands.flatten().chain(self.output_wires.iter().copied()) {
            needs_inverter[wire.node()] |= wire.is_inverted();
        }
        (gates.len() + needs_inverter[1..].iter().filter(|&&needed| needed).count()) as u64
    }

    /// How many inputs and gates are held, needed or not. Unlike [`gates`](Self::gates) it is free.
    pub fn size(&self) -> usize {
        self.nodes.len() - 1
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The gates that the outputs depend on, in the order they were added.
    pub(crate) fn live_gates(&self) -> Vec<u32> {
        let mut live = vec![false; self.nodes.len()];
        self.output_wires.iter().for_each(|wire| live[wire.node()] = true);
        let mut gates = Vec::new();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if let (true, Some([a, b])) = (live[index], node.operands()) {
                (live[a.node()], live[b.node()]) = (true, true);
                gates.push(index as u32);
            }
        }
        gates.reverse();
        gates
    }

    /// How often `gates` and the outputs use each node.
    pub(crate) fn uses(&self, gates: &[u32]) -> Vec<u32> {
        let mut uses = vec![0; self.nodes.len()];
        let operands = gates.iter().filter_map(|&gate| self.nodes[gate as usize].operands());
        for wire in operands.flatten().chain(self.output_wires.iter().copied()) {
            uses[wire.node()] += 1;
        }
        uses
    }

    fn share(&mut self, node: Node, later_operand: Wire) -> Wire {
        let Self { nodes, first_users, known, hasher, .. } = self;
        let new = NonZeroU32::new(nodes.len() as u32).expect("the constant is a node");
        first_users.resize(nodes.len(), None);
        let mut index = first_users[later_operand.node()].get_or_insert(new).get() as usize;
        if nodes.get(index).is_some_and(|first| *first != node) {
            let entry = known.entry(
                hasher.hash_one(node),
                |&index| nodes[index as usize] == node,
                |&index| hasher.hash_one(nodes[index as usize]),
            );
            index = *entry.or_insert(new.get()).get() as usize;
        }
        if index == nodes.len() {
            nodes.push(node);
        }
        Wire::of(index)
    }
}

fn pick(ports: &[(Port, Vec<usize>)], old: &[Wire]) -> Result<(Vec<Port>, Vec<Wire>), Error> {
    let mut wires = Vec::new();
    for (Port { name, bits, .. }, positions) in ports {
        if *bits as usize != positions.len() {
            let listed = positions.len();
            return Err(Error::Ports(format!("port {name:?} has {bits} bits but {listed} wires")));
        }
        for &position in positions {
            wires.push(*old.get(position).ok_or_else(|| {
                let count = old.len();
                Error::Ports(format!("port {name:?} lists wire {position}, but there are {count}"))
            })?);
        }
    }
    Ok((ports.iter().map(|(port, _)| port.clone()).collect(), wires))
}
