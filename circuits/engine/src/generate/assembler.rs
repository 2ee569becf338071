//! The few x86-64 instructions that generated code is made of.

use crate::lanes::Lanes;

pub const REGISTERS: usize = 16;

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

/// A System V function of one argument. It touches only vector registers and `slots` slots.
#[derive(Default)]
pub struct Assembler {
    code: Vec<u8>,
    slots: usize,
}

impl Assembler {
    /// `register = first <opcode> second`. A load or a store has 0 as `first`.
    pub fn emit(&mut self, opcode: Opcode, register: usize, first: usize, second: Operand) {
        const RDI: u8 = 7;
        assert!(register < REGISTERS && first < REGISTERS);
        let (register, first) = (register as u8, first as u8);
        // The VEX prefix stores its register bits inverted. Its low bits say 256-bit integers.
        let (high_bit, tail) = (!register << 4 & 0x80, (!first & 15) << 3 | 0b101);
        match second {
            Operand::Register(8..) => self.code.extend([0xc4, high_bit | 0x41, tail]),
            _ => self.code.extend([0xc5, high_bit | tail]),
        }
        let mode = (register & 7) << 3;
        match second {
            Operand::Register(other) => {
                self.code.extend([opcode as u8, 0xc0 | mode | other as u8 & 7])
            }
            Operand::Slot(slot) => {
                let offset = i32::try_from(slot * size_of::<Lanes>()).expect("slots have 20 bits");
                self.code.extend([opcode as u8, 0x80 | mode | RDI]);
                self.code.extend(offset.to_le_bytes());
                self.slots = self.slots.max(slot + 1);
            }
        }
    }

    /// The code, which wipes the registers before it returns, and how many slots it needs.
    pub fn finish(mut self) -> (Vec<u8>, usize) {
        const VZEROALL_RET: [u8; 4] = [0xc5, 0xfc, 0x77, 0xc3];
        self.code.extend(VZEROALL_RET);
        (self.code, self.slots)
    }
}
