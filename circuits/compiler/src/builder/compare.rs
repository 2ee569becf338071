//! Comparison and division of unsigned words.

use crate::{Logic, Wire};

/// The same set of wires gives the same gates in any order.
pub fn all(logic: &mut Logic, wires: &[Wire]) -> Wire {
    let mut level = wires.to_vec();
    level.sort_unstable();
    level.dedup();
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| logic.and(pair[0], pair[pair.len() - 1])).collect();
    }
    level.pop().unwrap_or(Wire::ONE)
}

pub fn equal(logic: &mut Logic, a: &[Wire], b: &[Wire]) -> Wire {
    let same: Vec<Wire> = padded(a, b).map(|(a, b)| !logic.xor(a, b)).collect();
    all(logic, &same)
}

pub fn less(logic: &mut Logic, a: &[Wire], b: &[Wire]) -> Wire {
    padded(a, b).fold(Wire::ZERO, |borrow, (a, b)| next_borrow(logic, a, b, borrow))
}

/// The quotient and remainder, where the quotient is known to fit in `steps` bits.
pub fn divide(
    logic: &mut Logic,
    dividend: &[Wire],
    divisor: &[Wire],
    steps: usize,
) -> (Vec<Wire>, Vec<Wire>) {
    let (rest, start) = dividend.split_at(steps.min(dividend.len()));
    // Entry i tells whether the divisor has no bit set at i or above.
    let mut short = vec![Wire::ONE; divisor.len() + 2];
    for (position, &wire) in divisor.iter().enumerate().rev() {
        short[position] = logic.and(short[position + 1], !wire);
    }
    let (mut quotient, mut remainder) = (Vec::new(), start.to_vec());
    for &next in rest.iter().rev() {
        remainder.truncate(divisor.len());
        remainder.insert(0, next);
        let (mut borrow, mut changes) = (Wire::ZERO, Vec::new());
        for (a, b) in padded(&remainder, divisor).take(remainder.len()) {
            changes.push(logic.xor(b, borrow));
            borrow = next_borrow(logic, a, b, borrow);
        }
        let fits = logic.and(!borrow, short[remainder.len()]);
        for (wire, change) in remainder.iter_mut().zip(changes) {
            let applied = logic.and(fits, change);
            *wire = logic.xor(*wire, applied);
        }
        quotient.push(fits);
    }
    quotient.reverse();
    remainder.truncate(divisor.len());
    (quotient, remainder)
}

/// The borrow out of `a - b - borrow`.
fn next_borrow(logic: &mut Logic, a: Wire, b: Wire, borrow: Wire) -> Wire {
    for (known, x, y) in [(borrow, !a, b), (b, !a, borrow), (!a, b, borrow)] {
        match known.as_constant() {
            Some(false) => return logic.and(x, y),
            Some(true) => return logic.or(x, y),
            None => {}
        }
    }
    let differ = logic.xor(a, b);
    logic.mux(differ, b, borrow)
}

fn padded(a: &[Wire], b: &[Wire]) -> impl Iterator<Item = (Wire, Wire)> {
    let at = |word: &[Wire], position| word.get(position).copied().unwrap_or(Wire::ZERO);
    (0..a.len().max(b.len())).map(move |position| (at(a, position), at(b, position)))
}
