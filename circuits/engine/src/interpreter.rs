//! Runs a block a gate at a time. Only the gates are public.

use hushgate_netlist::{GateBlock, Operation};

use crate::lanes::Lanes;

/// Masks `[p, q, r]` that make `a & (b & p ^ q) ^ b & r` an XOR, AND, OR or AND-NOT. A few spare
/// instructions cost less than a mispredicted branch on each gate's kind.
static MASKS: [[Lanes; 3]; 4] = {
    let (no, yes) = (Lanes::ZERO, Lanes::ONES);
    [[no, yes, yes], [yes, no, no], [yes, yes, yes], [yes, yes, no]]
};

#[inline(always)]
pub fn run(block: &GateBlock, programming: &[u8], slots: &mut [Lanes]) {
    let mut position = block.first_programming_bit;
    let mut next_bit = || {
        let byte = programming[position / 8] >> (position % 8);
        position += 1;
        Lanes::broadcast(byte.into())
    };
    for gate in &block.gates {
        let [first, second, out] = gate.slots();
        let (a, b) = (slots[first], slots[second]);
        let operation = gate.operation();
        if let Some(&[p, q, r]) = MASKS.get(operation as usize) {
            slots[out] = (a & ((b & p) ^ q)) ^ (b & r);
            continue;
        }
        match operation {
            Operation::Swap => {
                let difference = (a ^ b) & next_bit();
                slots[first] = a ^ difference;
                slots[second] = b ^ difference;
            }
            Operation::Select => slots[out] = select(next_bit(), a, b),
            Operation::Table => {
                let table = [next_bit(), next_bit(), next_bit(), next_bit()];
                slots[out] =
                    select(a, select(b, table[3], table[2]), select(b, table[1], table[0]));
            }
            _ => slots[out] = a ^ Lanes::ONES,
        }
    }
}

#[inline(always)]
fn select(condition: Lanes, if_set: Lanes, if_clear: Lanes) -> Lanes {
    if_clear ^ (condition & (if_set ^ if_clear))
}
