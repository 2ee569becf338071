//! Runs a block a gate at a time. Only the gates are public.

use hushgate_netlist::{GateBlock, Operation};

use crate::lanes::{Lanes, Vector};

/// Masks `[p, q, r]` that make `a & (b & p ^ q) ^ b & r` an XOR, AND, OR or AND-NOT. A few spare
/// instructions cost less than a mispredicted branch on each gate's kind.
static MASKS: [[Lanes; 3]; 4] = {
    let (no, yes) = (Lanes::ZERO, Lanes::ONES);
    [[no, yes, yes], [yes, no, no], [yes, yes, yes], [yes, yes, no]]
};

/// Runs each gate on every group of `width` slots in turn, which hides the wait for the gate before.
#[inline(always)]
pub fn run<V: Vector>(block: &GateBlock, programming: &[u8], groups: &mut [Lanes], width: usize) {
    let mut position = block.first_programming_bit;
    for gate in &block.gates {
        let (operation, [first, second, out]) = (gate.operation(), gate.slots());
        macro_rules! in_each_group {
            (|$slots:ident, $a:ident, $b:pat_param| $work:expr) => {{
                let mut rest = &mut *groups;
                while let Some(($slots, later)) = rest.split_at_mut_checked(width) {
                    let ($a, $b) = (V::load($slots[first]), V::load($slots[second]));
                    $work;
                    rest = later;
                }
            }};
        }
        if let Some(masks) = MASKS.get(operation as usize) {
            let (p, q, r) = (V::load(masks[0]), V::load(masks[1]), V::load(masks[2]));
            in_each_group!(|slots, a, b| slots[out] = a.and(b.and(p).xor(q)).xor(b.and(r)).store());
            continue;
        }
        match operation {
            Operation::Swap => {
                let cross: V = next_bit(programming, &mut position);
                in_each_group!(|slots, a, b| {
                    let difference = a.xor(b).and(cross);
                    slots[first] = a.xor(difference).store();
                    slots[second] = b.xor(difference).store();
                });
            }
            Operation::Select => {
                let take_a: V = next_bit(programming, &mut position);
                in_each_group!(|slots, a, b| slots[out] = select(take_a, a, b).store());
            }
            Operation::Table => {
                let mut table = [V::splat(0); 4];
                for entry in &mut table {
                    *entry = next_bit(programming, &mut position);
                }
                in_each_group!(|slots, a, b| {
                    let (set, clear) =
                        (select(b, table[3], table[2]), select(b, table[1], table[0]));
                    slots[out] = select(a, set, clear).store();
                });
            }
            _ => in_each_group!(|slots, a, _| slots[out] = a.xor(V::load(Lanes::ONES)).store()),
        }
    }
}

#[inline(always)]
fn next_bit<V: Vector>(programming: &[u8], position: &mut usize) -> V {
    let byte = programming[*position / 8] >> (*position % 8);
    *position += 1;
    V::broadcast(byte.into())
}

#[inline(always)]
fn select<V: Vector>(condition: V, if_set: V, if_clear: V) -> V {
    if_clear.xor(condition.and(if_set.xor(if_clear)))
}
