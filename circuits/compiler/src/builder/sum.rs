//! Sums of products: all the bits go into columns by weight, then each column is added up.

use std::collections::VecDeque;

use crate::{Logic, Wire};

const FULL_ADDER_GATES: usize = 5;

#[derive(Clone, Debug)]
pub struct Integer {
    pub wires: Vec<Wire>,
    /// Two's complement: the top wire has a negative weight.
    pub signed: bool,
}

/// `wire` times plus or minus two to the `position`.
#[derive(Clone, Copy)]
struct Digit {
    wire: Wire,
    position: usize,
    negative: bool,
}

/// The low `width` bits of the sum of each pair's product.
pub fn dot(logic: &mut Logic, pairs: &[(Integer, Integer)], width: usize) -> Vec<Wire> {
    let mut columns = Columns::new(width);
    for (a, b) in pairs {
        let (left, right) = (a.digits(), b.digits());
        for x in &left {
            for y in right.iter().filter(|y| x.position + y.position < width) {
                columns.add(Digit {
                    wire: logic.and(x.wire, y.wire),
                    position: x.position + y.position,
                    negative: x.negative != y.negative,
                });
            }
        }
    }
    columns.add_up(logic)
}

/// Roughly the gates that [`dot`] would add, so that a huge one can be refused unbuilt.
pub fn dot_cost(pairs: &[(Integer, Integer)]) -> usize {
    let products = pairs.iter().map(|(a, b)| a.digits().len() * b.digits().len());
    products.sum::<usize>() * FULL_ADDER_GATES
}

impl Integer {
    /// A constant is respelled with digits of both signs if that takes fewer: 255 is 256 - 1.
    fn digits(&self) -> Vec<Digit> {
        let negative = |position| self.signed && position + 1 == self.wires.len();
        let plain: Vec<Digit> = (self.wires.iter().enumerate())
            .filter(|&(_, &wire)| wire != Wire::ZERO)
            .map(|(position, &wire)| Digit { wire, position, negative: negative(position) })
            .collect();
        if plain.iter().any(|digit| digit.wire != Wire::ONE) {
            return plain;
        }
        let sign = self.signed && self.wires.last() == Some(&Wire::ONE);
        let bit = |position| self.wires.get(position).map_or(sign, |&wire| wire == Wire::ONE);
        let (mut sparse, mut carry) = (Vec::new(), false);
        for position in 0..=self.wires.len() {
            if bit(position) != carry {
                carry = bit(position + 1);
                sparse.push(Digit { wire: Wire::ONE, position, negative: carry });
            }
        }
        if sparse.len() < plain.len() { sparse } else { plain }
    }
}

struct Columns {
    wires: Vec<Vec<Wire>>,
    /// A constant to add, as a signed count for each column.
    ones: Vec<i64>,
}

impl Columns {
    fn new(width: usize) -> Self {
        Self { wires: vec![Vec::new(); width + 1], ones: vec![0; width + 1] }
    }

    fn add(&mut self, Digit { wire, position, negative }: Digit) {
        // -x is !x - 1.
        self.ones[position] -= i64::from(negative);
        let wire = wire.inverted_if(negative);
        match wire.as_constant() {
            Some(value) => self.ones[position] += i64::from(value),
            None => self.wires[position].push(wire),
        }
    }

    /// Lower columns never depend on higher ones, so dropping top bits later drops their gates.
    fn add_up(mut self, logic: &mut Logic) -> Vec<Wire> {
        (0..self.wires.len() - 1).map(|position| self.add_column(logic, position)).collect()
    }

    fn add_column(&mut self, logic: &mut Logic, position: usize) -> Wire {
        let mut queue = self.without_repeats(position);
        self.ones[position + 1] += self.ones[position] >> 1;
        if self.ones[position] & 1 == 1 {
            queue.push_front(Wire::ONE);
        }
        // An even column needs one half adder. It comes first, where a constant makes it free.
        if queue.len().is_multiple_of(2) {
            queue.push_front(Wire::ZERO);
        }
        loop {
            let a = queue.pop_front().expect("the length is odd");
            let (Some(b), Some(c)) = (queue.pop_front(), queue.pop_front()) else { return a };
            let (sum, carry) = full_adder(logic, a, b, c);
            queue.push_back(sum);
            self.add(Digit { wire: carry, position: position + 1, negative: false });
        }
    }

    /// x + x is x in the next column, and x + !x is 1. This halves the cost of a square.
    fn without_repeats(&mut self, position: usize) -> VecDeque<Wire> {
        let mut wires = std::mem::take(&mut self.wires[position]);
        wires.sort_unstable();
        let mut distinct = VecDeque::with_capacity(wires.len() + 2);
        for wire in wires {
            match distinct.pop_back_if(|last: &mut Wire| last.node() == wire.node()) {
                Some(last) if last == wire => self.wires[position + 1].push(wire),
                Some(_) => self.ones[position] += 1,
                None => distinct.push_back(wire),
            }
        }
        distinct
    }
}

fn full_adder(logic: &mut Logic, a: Wire, b: Wire, c: Wire) -> (Wire, Wire) {
    let differ = logic.xor(a, b);
    let carry = match a.as_constant() {
        Some(false) => logic.and(b, c),
        Some(true) => logic.or(b, c),
        None => logic.mux(differ, c, a),
    };
    (logic.xor(differ, c), carry)
}
