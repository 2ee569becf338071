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
    let mut registers = Registers { held: [None; REGISTERS], now: 0, assembler };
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

#[derive(Clone, Copy)]
struct Held {
    slot: usize,
    next_use: NextUse,
    /// Memory lacks this value.
    dirty: bool,
}

struct Registers {
    held: [Option<Held>; REGISTERS],
    now: NextUse,
    assembler: Assembler,
}

impl Registers {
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

        self.expect(a, after_a);
        self.expect(b, after_b);
        let register = self.vacate();
        self.assembler.emit(opcode, register, first, second);
        self.held[register] = Some(Held { slot: out, next_use: after_out, dirty: true });
        self.expect(out, after_out);
    }

    fn find(&self, slot: usize) -> Option<usize> {
        self.held.iter().position(|held| held.is_some_and(|held| held.slot == slot))
    }

    fn load(&mut self, slot: usize) -> usize {
        self.find(slot).unwrap_or_else(|| {
            let register = self.vacate();
            self.assembler.emit(Opcode::Load, register, 0, Operand::Slot(slot));
            self.held[register] = Some(Held { slot, next_use: self.now, dirty: false });
            register
        })
    }

    fn all_ones(&mut self) -> usize {
        let register = self.vacate();
        self.assembler.emit(Opcode::Equal, register, register, Operand::Register(register));
        register
    }

    /// Notes when a slot is next read, and frees its register if this block will not.
    fn expect(&mut self, slot: usize, next_use: NextUse) {
        let Some(register) = self.find(slot) else { return };
        match (next_use, &mut self.held[register]) {
            (NEVER, held) => *held = None,
            (LATER_BLOCK, _) => self.evict(register),
            (_, held) => held.iter_mut().for_each(|held| held.next_use = next_use),
        }
    }

    /// A free register. Belady's rule picks the value to lose, with a bias against needing a store.
    fn vacate(&mut self) -> usize {
        let dispensability = |held: Option<Held>| {
            held.map_or(u32::MAX, |held| {
                u32::from(held.next_use.saturating_sub(self.now)) * if held.dirty { 1 } else { 3 }
            })
        };
        let registers = (0..REGISTERS).rev();
        let register = registers.max_by_key(|&index| dispensability(self.held[index])).unwrap_or(0);
        self.evict(register);
        register
    }

    fn evict(&mut self, register: usize) {
        if let Some(Held { slot, dirty: true, .. }) = self.held[register].take() {
            self.assembler.emit(Opcode::Store, register, 0, Operand::Slot(slot));
        }
    }
}
