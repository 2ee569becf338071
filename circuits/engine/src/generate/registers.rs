//! Keeps values in registers, so that most gates need neither a load nor a store.

use hushgate_netlist::{Gate, Operation};

use super::assembler::{Assembler, Opcode, Operand, REGISTERS};

/// The index of the gate that next reads a value, or one of the two constants below.
type NextUse = u16;
/// The slot is overwritten before it is read.
const NEVER: NextUse = NextUse::MAX;
/// The block is done with the value, but a later one may need it.
const LATER_BLOCK: NextUse = NEVER - 1;

pub fn translate(gates: &[Gate], assembler: Assembler) -> Assembler {
    let mut registers = Registers::new(assembler);
    for (index, (&gate, next_uses)) in gates.iter().zip(next_uses(gates)).enumerate() {
        registers.now = index as NextUse;
        registers.gate(gate, next_uses);
    }
    registers.assembler
}

/// For each gate, when the values in its three slots are next read.
fn next_uses(gates: &[Gate]) -> Vec<[NextUse; 3]> {
    let slots = gates.iter().flat_map(|gate| gate.slots());
    let mut accesses: Vec<u64> =
        slots.zip(0..).map(|(slot, at)| (slot as u64) << 16 | at).collect();
    accesses.sort_unstable();
    let mut next_uses = vec![[LATER_BLOCK; 3]; gates.len()];
    for pair in accesses.windows(2).filter(|pair| pair[0] >> 16 == pair[1] >> 16) {
        let (this, next) = (pair[0] as u16, pair[1] as u16);
        next_uses.as_flattened_mut()[usize::from(this)] =
            if next % 3 == 2 { NEVER } else { next / 3 };
    }
    next_uses
}

/// A register that holds nothing has this slot.
const EMPTY: u32 = u32::MAX;

/// What each register holds, in arrays that can be searched without branching.
struct Registers {
    slots: [u32; REGISTERS],
    next_uses: [NextUse; REGISTERS],
    /// Memory lacks the value.
    dirty: [bool; REGISTERS],
    now: NextUse,
    assembler: Assembler,
}

impl Registers {
    fn new(assembler: Assembler) -> Self {
        let (slots, next_uses) = ([EMPTY; REGISTERS], [NEVER; REGISTERS]);
        Self { slots, next_uses, dirty: [false; REGISTERS], now: 0, assembler }
    }

    fn gate(&mut self, gate: Gate, [after_a, after_b, after_out]: [NextUse; 3]) {
        let [a, b, out] = gate.slots();
        let opcode = match gate.operation() {
            Operation::Xor | Operation::Not => Opcode::Xor,
            Operation::And => Opcode::And,
            Operation::Or => Opcode::Or,
            Operation::AndNot => Opcode::NotAnd,
            _ => unreachable!("programmed gates are interpreted"),
        };
        // Only the second operand can be in memory, and it is a byte shorter in a low register.
        let a_goes_first = opcode != Opcode::NotAnd
            && match (self.find(a), self.find(b)) {
                (None, None) => after_a < after_b,
                (in_a, in_b) => in_a > in_b,
            };
        let (first, second) = match gate.operation() {
            Operation::Not => (self.all_ones(), a),
            _ if a_goes_first => (self.load(a), b),
            _ => (self.load(b), a),
        };
        let second = self.find(second).map_or(Operand::Slot(second), Operand::Register);

        self.expect(self.find(a), after_a);
        self.expect(self.find(b), after_b);
        let register = self.vacate();
        self.assembler.emit(opcode, register, first, second);
        (self.slots[register], self.dirty[register]) = (out as u32, true);
        self.expect(Some(register), after_out);
    }

    fn find(&self, slot: usize) -> Option<usize> {
        let holds = |register: usize| u16::from(self.slots[register] == slot as u32) << register;
        let found = (0..REGISTERS).fold(0, |found, register| found | holds(register));
        found.checked_ilog2().map(|register| register as usize)
    }

    fn load(&mut self, slot: usize) -> usize {
        self.find(slot).unwrap_or_else(|| {
            let register = self.vacate();
            self.assembler.emit(Opcode::Load, register, 0, Operand::Slot(slot));
            (self.slots[register], self.next_uses[register]) = (slot as u32, self.now);
            register
        })
    }

    fn all_ones(&mut self) -> usize {
        let register = self.vacate();
        self.assembler.emit(Opcode::Equal, register, register, Operand::Register(register));
        register
    }

    /// Notes when a register's value is next read, and frees it if this block will not.
    fn expect(&mut self, register: Option<usize>, next_use: NextUse) {
        let Some(register) = register else { return };
        self.next_uses[register] = next_use;
        self.dirty[register] &= next_use != NEVER;
        if next_use >= LATER_BLOCK {
            self.evict(register);
        }
    }

    /// A free register. Belady's rule picks the value to lose, with a bias against needing a store.
    fn vacate(&mut self) -> usize {
        let rank = |register: usize| {
            let wait = usize::from(self.next_uses[register] - self.now);
            wait * (3 - 2 * usize::from(self.dirty[register])) * REGISTERS
                + (REGISTERS - 1 - register)
        };
        let best = || REGISTERS - 1 - (0..REGISTERS).map(rank).fold(0, usize::max) % REGISTERS;
        let register = self.slots.iter().position(|&slot| slot == EMPTY).unwrap_or_else(best);
        self.evict(register);
        register
    }

    fn evict(&mut self, register: usize) {
        let slot = std::mem::replace(&mut self.slots[register], EMPTY);
        if std::mem::take(&mut self.dirty[register]) {
            self.assembler.emit(Opcode::Store, register, 0, Operand::Slot(slot as usize));
        }
    }
}
