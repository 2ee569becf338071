//! A block of gates that is ready to run.

use hushgate_netlist::{GateBlock, Header};

use crate::generate::{Executable, generate};
use crate::lanes::{Lanes, Path};
use crate::{Error, interpreter};

/// The blocks of one circuit, some of which may still be on disk.
pub trait Blocks {
    fn get(&self, index: usize) -> Option<&Block>;
}

pub struct Block {
    gates: GateBlock,
    code: Option<Executable>,
}

impl Block {
    /// Checks a block of the file. This takes a few microseconds.
    pub fn load(header: &Header, bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self { gates: GateBlock::parse(header, bytes)?, code: None })
    }

    /// Translates the block to machine code, which pays when it is run many times but takes too
    /// long for a tick. Gives `false`, and leaves the block to the interpreter, where it cannot.
    pub fn generate_code(&mut self) -> bool {
        self.code = self.code.take().or_else(|| generate(&self.gates.gates));
        self.code.is_some()
    }

    /// The memory held, generated code included.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.gates.gates)
            + self.code.as_ref().map_or(0, Executable::memory_bytes)
    }

    /// Runs the gates on one group of rows, and estimates the nanoseconds that took.
    pub(crate) fn run(&self, path: Path, programming: &[u8], slots: &mut [Lanes]) -> u64 {
        let gates = self.gates.gates.len() as u64;
        // Slots that outgrow the second-level cache make every gate wait for memory.
        let wait = if size_of_val(slots) > 512 << 10 { 2 * gates } else { 0 };
        if let (Path::Generated, Some(code)) = (path, &self.code) {
            code.run(slots);
            return gates.div_ceil(3) + wait;
        }
        path.run(
            #[inline(always)]
            || interpreter::run(&self.gates, programming, slots),
        );
        2 * gates + wait
    }
}
