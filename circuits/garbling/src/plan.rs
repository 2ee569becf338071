//! A netlist as stages of XORs and independent ANDs, so that the cipher gets many blocks at once.
//!
//! Table rows are numbered in the netlist's order, so the stages are no part of the file's format.

use hushgate_netlist::{Gate, GateBlock, Header, Operation, Port};

use crate::Error;

/// Gates move only among this many blocks of the netlist, which keeps few labels alive.
const WINDOW_BLOCKS: usize = 8;

pub struct Plan {
    pub(crate) header: Header,
    pub(crate) is_senders: Vec<bool>,
    /// Covers the netlist and who owns which input.
    pub(crate) fingerprint: [u8; 32],
    pub(crate) stages: Vec<Stage>,
    pub(crate) sender_slots: Vec<u32>,
    pub(crate) receiver_slots: Vec<u32>,
    pub(crate) outputs: Vec<Wire>,
    pub(crate) table_rows: usize,
    slots: usize,
}

/// Its fields run in this order.
#[derive(Default)]
pub struct Stage {
    /// `[a, b, out]`
    pub xors: Vec<[u32; 3]>,
    /// The sender knows both inputs: no table.
    pub known: Vec<And>,
    /// The sender knows the second input: one row.
    pub halves: Vec<And>,
    /// Two rows.
    pub wholes: Vec<And>,
}

pub struct And {
    pub inputs: [Wire; 2],
    pub out: u32,
    pub row: u32,
}

/// A value or its inverse. The index is a node's while planning, and a slot's afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wire(u32);

impl Wire {
    const ZERO: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize >> 1
    }

    pub fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl Plan {
    /// `is_senders` says of each input port whether the sender fixes it.
    pub fn new(netlist: &[u8], is_senders: &[bool]) -> Result<Self, Error> {
        let (header, blocks) = hushgate_netlist::split(netlist)?;
        if is_senders.len() != header.inputs.len() || !is_senders.contains(&false) {
            return Err(Error::Owners);
        }
        let mut graph = Graph::default();
        graph.node(true, 0);
        let owners = header.inputs.iter().zip(is_senders);
        let owners = owners.flat_map(|(port, &known)| (0..port.bits).map(move |_| known));
        let inputs: Vec<_> = owners.map(|known| (graph.node(known, 0), known)).collect();
        let (data, programming) = inputs.split_at(header.first_output_slot() as usize);

        let mut wires: Vec<_> = data.iter().map(|input| input.0).collect();
        wires.resize(header.slots as usize, Wire::ZERO);
        for (index, bytes) in blocks.enumerate() {
            if index % WINDOW_BLOCKS == 0 {
                graph.floor = graph.stages.len().saturating_sub(1) as u32;
            }
            let block = GateBlock::parse(&header, bytes)?;
            let mut bits = programming[block.first_programming_bit..].iter().map(|input| input.0);
            let mut next_bit = || bits.next().expect("the block was checked");
            block.gates.iter().for_each(|&gate| graph.gate(gate, &mut wires, &mut next_bit));
        }

        let mut slots =
            Slots { of_node: vec![None; graph.nodes.len()], free: Vec::new(), count: 0 };
        let outputs = header.first_output_slot() as usize..header.first_scratch_slot() as usize;
        let outputs = wires[outputs].iter().map(|&wire| slots.read(wire)).collect();
        graph.stages.iter_mut().rev().for_each(|stage| slots.assign(stage));
        let [sender_slots, receiver_slots] = [true, false].map(|owner| {
            let own = inputs.iter().filter(|input| input.1 == owner);
            own.map(|input| slots.of(input.0.index() as u32)).collect()
        });
        let owners = is_senders.iter().map(|&it| u8::from(it));
        let identity: Vec<_> = hushgate_netlist::hash(netlist).into_iter().chain(owners).collect();
        Ok(Self {
            header,
            is_senders: is_senders.into(),
            fingerprint: hushgate_netlist::hash(&identity),
            stages: graph.stages,
            sender_slots,
            receiver_slots,
            outputs,
            table_rows: graph.table_rows as usize,
            slots: slots.count as usize,
        })
    }

    /// The most labels that either side holds at once.
    pub fn live_labels(&self) -> usize {
        self.slots
    }

    pub fn table_bytes(&self) -> usize {
        self.table_rows * size_of::<crate::Word>()
    }

    /// The sender's input ports, or else the receiver's.
    pub fn ports_of_sender(&self, is_senders: bool) -> impl Iterator<Item = &Port> {
        let ports = self.header.inputs.iter().zip(&self.is_senders);
        ports.filter(move |(_, own)| **own == is_senders).map(|(port, _)| port)
    }
}

struct Node {
    is_known: bool,
    /// The first stage that can read it.
    ready: u32,
}

/// Puts each gate in the earliest stage that its inputs and its window allow.
#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    stages: Vec<Stage>,
    floor: u32,
    table_rows: u32,
}

impl Graph {
    fn gate(&mut self, gate: Gate, wires: &mut [Wire], next_bit: &mut impl FnMut() -> Wire) {
        let [first, second, out] = gate.slots();
        let (a, b) = (wires[first], wires[second]);
        wires[out] = match gate.operation() {
            Operation::Xor => self.xor(a, b),
            Operation::And => self.and(a, b),
            Operation::Or => self.and(a.not(), b.not()).not(),
            Operation::AndNot => self.and(a, b.not()),
            Operation::Not => a.not(),
            Operation::Select => self.select(next_bit(), a, b),
            Operation::Table => {
                let [neither, only_b, only_a, both] = [(); 4].map(|()| next_bit());
                let (with_a, without_a) =
                    (self.select(b, both, only_a), self.select(b, only_b, neither));
                self.select(a, with_a, without_a)
            }
            Operation::Swap => {
                let difference = self.xor(a, b);
                let change = self.and(difference, next_bit());
                (wires[first], wires[second]) = (self.xor(a, change), self.xor(b, change));
                return;
            }
        };
    }

    fn select(&mut self, condition: Wire, then: Wire, otherwise: Wire) -> Wire {
        let difference = self.xor(then, otherwise);
        let change = self.and(difference, condition);
        self.xor(otherwise, change)
    }

    fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        let (stage, [knows_a, knows_b]) = self.place(a, b);
        let out = self.node(knows_a && knows_b, stage);
        self.stages[stage as usize].xors.push([a, b, out].map(|wire| wire.index() as u32));
        if a.is_inverted() != b.is_inverted() { out.not() } else { out }
    }

    fn and(&mut self, a: Wire, b: Wire) -> Wire {
        if a == b {
            return a;
        }
        let (stage, known) = self.place(a, b);
        let out = self.node(known == [true; 2], stage + 1);
        let stage = &mut self.stages[stage as usize];
        let (list, inputs, rows) = match known {
            [true, true] => (&mut stage.known, [a, b], 0),
            [false, true] => (&mut stage.halves, [a, b], 1),
            [true, false] => (&mut stage.halves, [b, a], 1),
            [false, false] => (&mut stage.wholes, [a, b], 2),
        };
        list.push(And { inputs, out: out.index() as u32, row: self.table_rows });
        self.table_rows += rows;
        out
    }

    /// The stage of a gate with these inputs, and which of them the sender knows.
    fn place(&mut self, a: Wire, b: Wire) -> (u32, [bool; 2]) {
        let [a, b] = [a, b].map(|wire| &self.nodes[wire.index()]);
        let stage = self.floor.max(a.ready).max(b.ready);
        self.stages.resize_with(self.stages.len().max(stage as usize + 1), Stage::default);
        (stage, [a.is_known, b.is_known])
    }

    fn node(&mut self, is_known: bool, ready: u32) -> Wire {
        self.nodes.push(Node { is_known, ready });
        Wire(u32::try_from(2 * (self.nodes.len() - 1)).expect("there are under 2^31 wires"))
    }
}

/// Going backwards, a node takes a slot at its last use and frees it where it is made.
struct Slots {
    of_node: Vec<Option<u32>>,
    free: Vec<u32>,
    count: u32,
}

impl Slots {
    fn assign(&mut self, stage: &mut Stage) {
        let ands = stage.known.iter_mut().chain(&mut stage.halves).chain(&mut stage.wholes);
        for gate in ands.rev() {
            gate.out = self.write(gate.out);
            gate.inputs = gate.inputs.map(|wire| self.read(wire));
        }
        for [a, b, out] in stage.xors.iter_mut().rev() {
            *out = self.write(*out);
            (*a, *b) = (self.of(*a), self.of(*b));
        }
    }

    fn of(&mut self, node: u32) -> u32 {
        *self.of_node[node as usize].get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            })
        })
    }

    fn read(&mut self, wire: Wire) -> Wire {
        Wire(self.of(wire.index() as u32) << 1 | u32::from(wire.is_inverted()))
    }

    fn write(&mut self, node: u32) -> u32 {
        let slot = self.of(node);
        self.free.push(slot);
        slot
    }
}
