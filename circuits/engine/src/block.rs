//! A block of gates that is ready to run.

use hushgate_netlist::{Gate, GateBlock, Header};

use crate::generate::{Executable, generate};
use crate::lanes::Lanes;
use crate::path::{Path, on_path};
use crate::{Error, interpreter};

/// The blocks of one circuit, some of which may still be on disk.
pub trait Blocks {
    fn get(&self, index: usize) -> Option<&Block>;
}

pub struct Block {
    gates: GateBlock,
    first_scratch_slot: usize,
    code: Option<Executable>,
}

impl Block {
    /// Checks a block of the file. This takes a few microseconds.
    pub fn load(header: &Header, bytes: &[u8]) -> Result<Self, Error> {
        let first_scratch_slot = header.first_scratch_slot() as usize;
        Ok(Self { gates: GateBlock::parse(header, bytes)?, first_scratch_slot, code: None })
    }

    /// Translates the block to machine code, which pays when it is run many times but takes too
    /// long for a tick. Gives `false`, and leaves the block to the interpreter, where it cannot.
    pub fn generate_code(&mut self) -> bool {
        self.code =
            self.code.take().or_else(|| generate(&self.gates.gates, self.first_scratch_slot));
        self.code.is_some()
    }

    pub fn gates(&self) -> &[Gate] {
        &self.gates.gates
    }

    /// The memory held, generated code included.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.gates.gates) + self.code_bytes()
    }

    pub fn code_bytes(&self) -> usize {
        self.code.as_ref().map_or(0, Executable::memory_bytes)
    }

    /// Runs the gates on each group of `width` slots, and estimates the nanoseconds that took.
    pub(crate) fn run(
        &self,
        path: Path,
        programming: &[u8],
        groups: &mut [Lanes],
        width: usize,
    ) -> u64 {
        let (gates, count) = (self.gates.gates.len() as u64, (groups.len() / width.max(1)) as u64);
        // Slots that outgrow the second-level cache make every gate wait for memory.
        let wait = if size_of_val(groups) > 512 << 10 { 2 * gates * count } else { 0 };
        if let (Path::Generated, Some(code)) = (path, &self.code) {
            groups.chunks_exact_mut(width.max(1)).for_each(|slots| code.run(slots));
            return (gates * count).div_ceil(3) + wait;
        }
        on_path!(path, interpreter::run(&self.gates, programming, groups, width));
        gates * (2 + count) + wait
    }
}
