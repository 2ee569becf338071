//! Lists a universal circuit's gates in an order in which they can run.

use hushgate_netlist::{Gate, Operation};

use crate::{Class, Router};

/// What a gate's programming bits decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Set: the pair's first pole sends through half 1, and its second through half 0.
    Departure { router: u32, pair: u32 },
    /// Set: the pair's first pole receives from half 1, and its second from half 0.
    Arrival { router: u32, pair: u32 },
    /// Set: the pair's second pole receives from its first.
    Shortcut { router: u32, pair: u32 },
    /// A pole's truth table, with root router 0 as operand `a`.
    Table { pole: u32 },
    /// Takes no programming.
    Copy,
}

/// Visits the poles in order: each pulls its operands out of the routers, then pushes its value in.
/// The recursion is kept as a stack of tasks, so that it can stop after any gate.
pub struct Topology {
    class: Class,
    tasks: Vec<Task>,
    /// The slots of values that were pulled and not yet used.
    pulled: Vec<u32>,
    /// By router: the slot of what its current pair's first pole sent.
    sent: Vec<u32>,
    /// By router: the slot of what arrived for its current pair's second pole.
    arrived: Vec<u32>,
    free: Vec<u32>,
    unused: u32,
}

enum Task {
    Pole(u32),
    Table(u32),
    /// Gives one value to both of two routers, or to those of them that exist.
    Share([Option<Router>; 2], u32, u32),
    Push(Router, u32, u32),
    Pull(Router, u32),
    Arrive(Router, u32),
    Shortcut(Router, u32),
}

impl Topology {
    pub fn new(class: Class) -> Self {
        let routers = 2 * class.nodes().next_power_of_two() as usize;
        Self {
            class,
            tasks: vec![Task::Pole(0)],
            pulled: Vec::new(),
            sent: vec![0; routers],
            arrived: vec![0; routers],
            free: Vec::new(),
            unused: class.inputs() + class.outputs(),
        }
    }

    /// How many gates it lists.
    pub fn gates(class: Class) -> u32 {
        let totals = class.routers()[0].totals();
        let (tables, shares) = (class.gates() + class.outputs(), class.inputs() + class.gates());
        2 * (totals.switches + totals.copies) + tables + shares
    }

    /// A bound on the slots that they use.
    pub fn slots(class: Class) -> u32 {
        let in_flight = 2 * (class.nodes().ilog2() + 2);
        class.inputs() + class.outputs() + 2 * class.routers()[0].totals().waiting + in_flight
    }

    fn pole(&mut self, pole: u32) {
        let routers = self.class.routers();
        if pole + 1 < self.class.nodes() {
            self.tasks.push(Task::Pole(pole + 1));
        }
        if pole < self.class.inputs() {
            self.tasks.push(Task::Share(routers.map(Some), pole, pole));
        } else {
            self.tasks.push(Task::Table(pole));
            self.tasks.extend(routers.map(|router| Task::Pull(router, pole)).into_iter().rev());
        }
    }

    fn table(&mut self, pole: u32) -> (Gate, Role) {
        let (b, a) = (self.take_pulled(), self.take_pulled());
        self.free.push(b);
        let out = if pole < self.class.inputs() + self.class.gates() {
            self.tasks.push(Task::Share(self.class.routers().map(Some), pole, a));
            a
        } else {
            self.free.push(a);
            pole - self.class.gates()
        };
        (Gate::new(Operation::Table, a, b, out), Role::Table { pole })
    }

    fn share(&mut self, to: [Option<Router>; 2], pole: u32, slot: u32) -> Option<(Gate, Role)> {
        let Some(first) = to[0].or(to[1]) else {
            self.free.push(slot);
            return None;
        };
        self.tasks.push(Task::Push(first, pole, slot));
        let second = to[0].and(to[1])?;
        let copy = self.allocate();
        self.tasks.push(Task::Push(second, pole, copy));
        Some((Gate::copy(slot, copy), Role::Copy))
    }

    fn push(&mut self, router: Router, pole: u32, slot: u32) -> Option<(Gate, Role)> {
        let pair = pole / 2;
        if pole.is_multiple_of(2) {
            self.sent[router.id as usize] = slot;
            if pole + 1 < router.first_receiver {
                self.send_if_alone(router, pair);
            }
            return None;
        }
        let slots = [self.sent[router.id as usize], slot];
        for (taker, slot) in router.takers(pair).into_iter().zip(slots) {
            self.tasks.push(Task::Share([taker, None], pair, slot));
        }
        Some((swap(slots), Role::Departure { router: router.id, pair }))
    }

    /// The last sender may have no partner to be switched with. It then goes to both halves.
    fn send_if_alone(&mut self, router: Router, pair: u32) {
        if 2 * pair + 1 == router.senders {
            self.tasks.push(Task::Share(router.takers(pair), pair, self.sent[router.id as usize]));
        }
    }

    fn pull(&mut self, router: Router, pole: u32) {
        let pair = pole / 2;
        if pole % 2 == 1 {
            self.tasks.push(Task::Shortcut(router, pair));
        }
        if pair > 0 && (pole.is_multiple_of(2) || pole == router.first_receiver) {
            self.tasks.push(Task::Arrive(router, pole));
            let halves = [1, 0].into_iter().filter_map(|side| router.half(side));
            let holding = halves.filter(|half| pair < half.poles);
            self.tasks.extend(holding.map(|half| Task::Pull(half, pair)));
        }
    }

    fn arrive(&mut self, router: Router, pole: u32) -> Option<(Gate, Role)> {
        let pair = pole / 2;
        if 2 * pair + 1 == router.poles {
            return None;
        }
        let (second, first) = (self.take_pulled(), self.take_pulled());
        self.arrived[router.id as usize] = second;
        if pole.is_multiple_of(2) { &mut self.pulled } else { &mut self.free }.push(first);
        let role = Role::Arrival { router: router.id, pair };
        (pair < router.last_pair()).then(|| (swap([first, second]), role))
    }

    /// Completes the pull of a pair's second pole.
    fn shortcut(&mut self, router: Router, pair: u32) -> Option<(Gate, Role)> {
        let (sent, arrived) = (self.sent[router.id as usize], self.arrived[router.id as usize]);
        if router.poles == 2 {
            self.pulled.push(sent);
            return None;
        }
        self.send_if_alone(router, pair);
        if pair == 0 {
            let copy = self.allocate();
            self.pulled.push(copy);
            return Some((Gate::copy(sent, copy), Role::Copy));
        }
        self.pulled.push(arrived);
        let gate = Gate::new(Operation::Select, sent, arrived, arrived);
        (2 * pair < router.senders).then_some((gate, Role::Shortcut { router: router.id, pair }))
    }

    fn take_pulled(&mut self) -> u32 {
        self.pulled.pop().expect("each pull leaves a value")
    }

    fn allocate(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.unused += 1;
            self.unused - 1
        })
    }
}

impl Iterator for Topology {
    type Item = (Gate, Role);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let made = match self.tasks.pop()? {
                Task::Pole(pole) => {
                    self.pole(pole);
                    None
                }
                Task::Pull(router, pole) => {
                    self.pull(router, pole);
                    None
                }
                Task::Table(pole) => Some(self.table(pole)),
                Task::Share(to, pole, slot) => self.share(to, pole, slot),
                Task::Push(router, pole, slot) => self.push(router, pole, slot),
                Task::Arrive(router, pole) => self.arrive(router, pole),
                Task::Shortcut(router, pair) => self.shortcut(router, pair),
            };
            if made.is_some() {
                return made;
            }
        }
    }
}

fn swap([a, b]: [u32; 2]) -> Gate {
    Gate::new(Operation::Swap, a, b, a)
}
