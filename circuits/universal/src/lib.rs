//! The topology of universal circuits, after Liu, Yu, Zhang, Zhou and Hu (CRYPTO 2021).
//!
//! A function's inputs, gates and outputs become a row of *poles*. Each gate or output is a
//! programmable table with two operands, and each operand arrives through a [`Router`] of its own
//! from any earlier pole. All of this depends on the [`Class`] alone. The function is in the
//! programming, which the compiler makes and this crate never sees.

mod router;
mod topology;

use std::fmt;

use hushgate_netlist::{BLOCK_BYTES, BlockWriter, Header, PROGRAMMING_PORT, Port};

pub use router::Router;
pub use topology::{Role, Topology};

/// Keeps the wires that are in use at once within a netlist's slots.
pub const MAX_NODES: u32 = 200_000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a size class needs at least one input bit and one output bit")]
    Empty,
    #[error("a size class has at most {MAX_NODES} inputs, gates and outputs in all, not {0}")]
    TooLarge(u64),
    #[error("the ports have {inputs} input and {outputs} output bits, and the class is {class}")]
    Ports { class: Class, inputs: u64, outputs: u64 },
    #[error(transparent)]
    Netlist(#[from] hushgate_netlist::Error),
}

/// All that is public about a private function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    inputs: u32,
    outputs: u32,
    gates: u32,
}

impl Class {
    /// `inputs` and `outputs` count bits. `gates` includes the copies that cut fan-out to two.
    pub fn new(inputs: u32, outputs: u32, gates: u32) -> Result<Self, Error> {
        let nodes = u64::from(inputs) + u64::from(outputs) + u64::from(gates);
        if inputs == 0 || outputs == 0 {
            return Err(Error::Empty);
        }
        if nodes > MAX_NODES.into() {
            return Err(Error::TooLarge(nodes));
        }
        Ok(Self { inputs, outputs, gates })
    }

    /// The class of functions with these ports and up to `gates` gates.
    pub fn for_ports(inputs: &[Port], outputs: &[Port], gates: u32) -> Result<Self, Error> {
        let bits = |ports| u32::try_from(total_bits(ports)).unwrap_or(u32::MAX);
        Self::new(bits(inputs), bits(outputs), gates)
    }

    pub fn inputs(self) -> u32 {
        self.inputs
    }

    pub fn outputs(self) -> u32 {
        self.outputs
    }

    pub fn gates(self) -> u32 {
        self.gates
    }

    pub fn nodes(self) -> u32 {
        self.inputs + self.gates + self.outputs
    }

    pub fn switches(self) -> u32 {
        2 * self.routers()[0].totals().switches
    }

    /// One for each switch and four for each table.
    pub fn programming_bits(self) -> u32 {
        self.switches() + 4 * (self.gates + self.outputs)
    }

    pub fn programming_bytes(self) -> usize {
        self.programming_bits().div_ceil(8) as usize
    }

    /// The routers that deliver the tables' first and second operands.
    pub fn routers(self) -> [Router; 2] {
        [0, 1].map(|side| Router::root(side, self.nodes(), self.inputs, self.inputs + self.gates))
    }
}

impl fmt::Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { inputs, outputs, gates } = self;
        write!(out, "{inputs} input bits, {gates} gates and {outputs} output bits")
    }
}

/// The class's circuit as an ordinary netlist file, with the programming as a last input.
pub fn netlist(class: Class, inputs: &[Port], outputs: &[Port]) -> Result<Netlist, Error> {
    let bits = (total_bits(inputs), total_bits(outputs));
    if bits != (class.inputs.into(), class.outputs.into()) {
        return Err(Error::Ports { class, inputs: bits.0, outputs: bits.1 });
    }
    let header = Header {
        inputs: [inputs, &[Port::plain(PROGRAMMING_PORT, class.programming_bits())]].concat(),
        outputs: outputs.to_vec(),
        gates: Topology::gates(class).into(),
        slots: Topology::slots(class),
        programmed: true,
    };
    header.validate()?;
    Ok(Netlist {
        header,
        started: false,
        topology: Topology::new(class),
        writer: Default::default(),
    })
}

/// Yields the header's bytes, then each block's, in about a tenth of a millisecond apiece.
pub struct Netlist {
    header: Header,
    started: bool,
    topology: Topology,
    writer: BlockWriter,
}

impl Netlist {
    pub fn header(&self) -> &Header {
        &self.header
    }
}

impl Iterator for Netlist {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        if !std::mem::replace(&mut self.started, true) {
            return Some(self.header.to_bytes());
        }
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        for (gate, _) in self.topology.by_ref().take(hushgate_netlist::BLOCK_GATES) {
            self.writer.write(gate, &mut block);
        }
        (!block.is_empty()).then_some(block)
    }
}

fn total_bits(ports: &[Port]) -> u64 {
    ports.iter().map(|port| u64::from(port.bits)).sum()
}
