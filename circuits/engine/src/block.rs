//! A block of gates that is ready to run.

use hushgate_netlist::{GateBlock, Header};

use crate::lanes::{Lanes, Path};
use crate::{Error, interpreter};

/// The blocks of one circuit, some of which may still be on disk.
pub trait Blocks {
    fn get(&self, index: usize) -> Option<&Block>;
}

pub struct Block {
    gates: GateBlock,
}

impl Block {
    /// Checks a block of the file. This takes a few microseconds.
    pub fn load(header: &Header, bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self { gates: GateBlock::parse(header, bytes)? })
    }

    /// Translates the block to machine code, which pays when it is run many times but takes too
    /// long for a tick. Gives `false`, and leaves the block to the interpreter, where it cannot.
    pub fn generate_code(&mut self) -> bool {
        false
    }

    /// The memory held, generated code included.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.gates.gates)
    }

    /// Runs the gates on one group of rows, and estimates the nanoseconds that took.
    pub(crate) fn run(&self, path: Path, programming: &[u8], slots: &mut [Lanes]) -> u64 {
        path.run(
            #[inline(always)]
            || interpreter::run(&self.gates, programming, slots),
        );
        2 * self.gates.gates.len() as u64
    }
}
