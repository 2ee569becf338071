//! Sets the switches so that every operand reaches its pole.

use hushgate_universal::{Class, Role, Router};

use super::poles::Pole;

const DEPARTURE: u8 = 1;
const ARRIVAL: u8 = 2;
const SHORTCUT: u8 = 4;

/// A value's journey between two poles of one router.
#[derive(Clone, Copy)]
struct Edge {
    from: u32,
    to: u32,
}

/// For each router, the switches that are set in each of its pairs.
pub struct Settings(Vec<Vec<u8>>);

impl Settings {
    /// Also swaps the operands of poles, so that operand `s` is the one that root router `s` brings.
    pub fn route(class: Class, poles: &mut [Pole]) -> Self {
        // With a pole's two taps and two operands as a pair, this is the same task as in a router.
        let operands = poles.iter().flat_map(|pole| pole.operands).zip(0..);
        let edges: Vec<Edge> =
            operands.filter_map(|(tap, to)| Some(Edge { from: tap?, to })).collect();
        let sides = choose_sides(&edges, 2 * class.nodes(), None);
        let mut crossed = vec![false; poles.len()];
        for (edge, side) in edges.iter().zip(&sides) {
            crossed[edge.to as usize / 2] = *side != edge.to % 2;
        }
        poles.iter_mut().zip(crossed).filter(|(_, crossed)| *crossed).for_each(|(pole, _)| {
            pole.swap_operands();
        });

        let mut settings = Self(Vec::new());
        for (router, edges) in class.routers().into_iter().zip(deal(&edges, &sides)) {
            settings.route_through(router, edges);
        }
        settings
    }

    pub fn is_set(&self, switch: Role) -> bool {
        let (router, pair, flag) = match switch {
            Role::Departure { router, pair } => (router, pair, DEPARTURE),
            Role::Arrival { router, pair } => (router, pair, ARRIVAL),
            Role::Shortcut { router, pair } => (router, pair, SHORTCUT),
            Role::Table { .. } | Role::Copy => return false,
        };
        let pairs = self.0.get(router as usize);
        pairs.and_then(|pairs| pairs.get(pair as usize)).is_some_and(|flags| flags & flag != 0)
    }

    fn route_through(&mut self, router: Router, mut edges: Vec<Edge>) {
        let mut pairs = vec![0; router.poles.div_ceil(2) as usize];
        for edge in edges.extract_if(.., |edge| edge.from / 2 == edge.to / 2) {
            pairs[edge.to as usize / 2] |= SHORTCUT;
        }
        let unswitched = edges.iter().position(|edge| edge.to / 2 == router.last_pair());
        let sides = choose_sides(&edges, router.poles, unswitched);
        for (edge, &side) in edges.iter().zip(&sides) {
            for (pole, flag) in [(edge.from, DEPARTURE), (edge.to, ARRIVAL)] {
                pairs[pole as usize / 2] |= if pole % 2 == side { 0 } else { flag };
            }
        }
        let id = router.id as usize;
        self.0.resize(self.0.len().max(id + 1), Vec::new());
        self.0[id] = pairs;

        for (side, edges) in (0..).zip(deal(&edges, &sides)) {
            if !edges.is_empty() {
                self.route_through(router.half(side).expect("a half with edges exists"), edges);
            }
        }
    }
}

/// The edges of each half, between pairs.
fn deal(edges: &[Edge], sides: &[u32]) -> [Vec<Edge>; 2] {
    let mut halves = [Vec::new(), Vec::new()];
    for (edge, &side) in edges.iter().zip(sides) {
        halves[side as usize].push(Edge { from: edge.from / 2, to: edge.to / 2 });
    }
    halves
}

/// Gives different sides to any two edges that leave, or that enter, the same pair. Such edges form
/// paths and even cycles, so alternating along them works. Edge `unswitched` arrives uncrossed.
fn choose_sides(edges: &[Edge], poles: u32, unswitched: Option<usize>) -> Vec<u32> {
    let mut at_pole = vec![[None; 2]; poles.next_multiple_of(2) as usize];
    for (index, edge) in (0_u32..).zip(edges) {
        at_pole[edge.from as usize][0] = Some(index);
        at_pole[edge.to as usize][1] = Some(index);
    }
    let (mut sides, mut pending) = (vec![None; edges.len()], Vec::new());
    for first in unswitched.into_iter().chain(0..edges.len()) {
        pending.push((first, edges[first].to % 2));
        while let Some((index, side)) = pending.pop() {
            if sides[index].is_none() {
                sides[index] = Some(side);
                let Edge { from, to } = edges[index];
                let rivals = [at_pole[from as usize ^ 1][0], at_pole[to as usize ^ 1][1]];
                pending
                    .extend(rivals.into_iter().flatten().map(|rival| (rival as usize, 1 - side)));
            }
        }
    }
    sides.into_iter().flatten().collect()
}
