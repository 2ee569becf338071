//! The few x86-64 instructions that generated code is made of.

use hushgate_netlist::HOT_SLOTS;

use crate::lanes::Lanes;

pub const REGISTERS: usize = 16;

/// `rdi`, which points at slot zero.
const ARGUMENT: u8 = 7;
/// The other caller-saved registers. Each points at the middle of eight hot slots, which then take
/// one byte of offset and not four. Fetching code is what limits the speed.
const HOT_POINTERS: [u8; HOT_SLOTS as usize / 8] = [0, 1, 2, 6, 8, 9, 10, 11];

/// A vector register, or a slot at a fixed offset from the function's argument.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(usize),
    Slot(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Opcode {
    Load = 0x6f,
    Store = 0x7f,
    And = 0xdb,
    /// `!first & second`
    NotAnd = 0xdf,
    Or = 0xeb,
    Xor = 0xef,
    Equal = 0x76,
}

/// A System V function of one argument. It touches only scratch registers and `slots` slots.
pub struct Assembler {
    code: Vec<u8>,
    slots: usize,
    first_hot_slot: usize,
}

impl Assembler {
    pub fn new(first_hot_slot: usize) -> Self {
        const LEA: u8 = 0x8d;
        let mut code = Vec::new();
        for (index, pointer) in HOT_POINTERS.into_iter().enumerate() {
            code.extend([0x48 | pointer >> 3 << 2, LEA, 0x80 | (pointer & 7) << 3 | ARGUMENT]);
            code.extend(offset(first_hot_slot + 8 * index + 4));
        }
        Self { code, slots: 0, first_hot_slot }
    }

    /// `register = first <opcode> second`. A load or a store has 0 as `first`.
    pub fn emit(&mut self, opcode: Opcode, register: usize, first: usize, second: Operand) {
        let (mode, base, offset, offset_bytes) = match second {
            Operand::Register(other) => (0xc0, other as u8, [0; 4], 0),
            Operand::Slot(slot) => {
                self.slots = self.slots.max(slot + 1);
                let hot = slot.wrapping_sub(self.first_hot_slot);
                match HOT_POINTERS.get(hot / 8) {
                    // Flipping the top bit takes off the pointer's 128 bytes.
                    Some(&pointer) => (0x40, pointer, [offset(hot % 8)[0] ^ 0x80; 4], 1),
                    None => (0x80, ARGUMENT, offset(slot), 4),
                }
            }
        };
        // The VEX prefix stores its register bits inverted. Its low bits say 256-bit integers.
        let (register, first) = (register as u8, first as u8);
        let (high_bit, tail) = (!register << 4 & 0x80, (!first & 15) << 3 | 0b101);
        if base < 8 {
            self.code.extend([0xc5, high_bit | tail]);
        } else {
            self.code.extend([0xc4, high_bit | 0x41, tail]);
        }
        self.code.extend([opcode as u8, mode | (register & 7) << 3 | base & 7]);
        self.code.extend(&offset[..offset_bytes]);
    }

    /// The code, which wipes the vector registers as it returns, and how many slots it needs.
    pub fn finish(mut self) -> (Vec<u8>, usize) {
        const VZEROALL_RET: [u8; 4] = [0xc5, 0xfc, 0x77, 0xc3];
        self.code.extend(VZEROALL_RET);
        (self.code, self.slots)
    }
}

fn offset(slot: usize) -> [u8; 4] {
    i32::try_from(slot * size_of::<Lanes>()).expect("slots have 20 bits").to_le_bytes()
}
