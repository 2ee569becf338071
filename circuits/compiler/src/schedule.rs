//! Orders gates so that values are used soon after they are made, while they are in registers.
//!
//! The outputs are made one by one, depth first. On the way, a gate that is ready jumps the queue
//! if that ends a value's life, or if both its operands were touched a moment ago.

use crate::Logic;

/// About how many gates a value lasts in a register.
const RECENT_GATES: u32 = 12;
/// Looking through the users of a popular value at each use would take quadratic time.
const MAX_USERS_SCANNED: usize = 16;

/// The gates that the outputs depend on.
pub fn schedule(logic: &Logic) -> Vec<u32> {
    let graph = Graph::new(logic);
    let mut states = graph.initial_states();
    let mut order = Vec::with_capacity(graph.users.len() / 2);
    let mut wanted = Vec::from_iter(logic.output_wires().iter().rev().map(|w| w.node() as u32));
    while let Some(gate) = wanted.pop() {
        if states[gate as usize].made {
            continue;
        }
        let [a, b] = graph.operands(gate);
        let missing = [b, a].into_iter().filter(|&operand| !states[operand as usize].made);
        if let Some(deepest) = missing.max_by_key(|&operand| states[operand as usize].depth) {
            wanted.extend([gate, deepest]);
            continue;
        }

        order.push(gate);
        let now = order.len() as u32;
        states[gate as usize].made = true;
        [a, b].iter().for_each(|&operand| states[operand as usize].uses_left -= 1);
        [a, b, gate]
            .iter()
            .for_each(|&node| states[node as usize].recent_until = now + RECENT_GATES);

        let is_cheap = |&&user: &&u32| {
            let [a, b] = graph.operands(user).map(|operand| states[operand as usize]);
            let ends_a_life = a.uses_left == 1 || b.uses_left == 1;
            let in_registers = now < a.recent_until.min(b.recent_until);
            a.made && b.made && (ends_a_life || in_registers)
        };
        for node in [a, b, gate] {
            let (users, on_last_use) = (graph.users(node), states[node as usize].uses_left == 1);
            if node == gate || on_last_use || users.len() <= MAX_USERS_SCANNED {
                let unmade = users.iter().rev().filter(|&&user| !states[user as usize].made);
                wanted.extend(unmade.filter(is_cheap));
            }
        }
    }
    order
}

#[derive(Clone, Copy)]
struct State {
    made: bool,
    depth: u32,
    uses_left: u32,
    recent_until: u32,
}

/// The logic, with the live gates that use each node.
struct Graph<'a> {
    logic: &'a Logic,
    /// Where each node's part of `users` starts.
    starts: Vec<u32>,
    users: Vec<u32>,
}

impl<'a> Graph<'a> {
    fn new(logic: &'a Logic) -> Self {
        let gates = logic.live_gates();
        let (starts, users) = (vec![0; logic.nodes().len() + 1], vec![0; 2 * gates.len()]);
        let mut graph = Self { logic, starts, users };
        for &gate in &gates {
            graph.operands(gate).iter().for_each(|&operand| graph.starts[operand as usize] += 1);
        }
        (1..graph.starts.len()).for_each(|node| graph.starts[node] += graph.starts[node - 1]);
        for &gate in gates.iter().rev() {
            for operand in graph.operands(gate) {
                graph.starts[operand as usize] -= 1;
                graph.users[graph.starts[operand as usize] as usize] = gate;
            }
        }
        graph
    }

    fn initial_states(&self) -> Vec<State> {
        let mut states: Vec<State> = Vec::with_capacity(self.logic.nodes().len());
        for (node, index) in self.logic.nodes().iter().zip(0..) {
            let below = node.operands().map(|wires| wires.map(|wire| states[wire.node()].depth));
            states.push(State {
                made: below.is_none(),
                depth: below.map_or(0, |[a, b]| 1 + a.max(b)),
                uses_left: self.users(index).len() as u32,
                recent_until: 0,
            });
        }
        states
    }

    fn operands(&self, gate: u32) -> [u32; 2] {
        let wires = self.logic.nodes()[gate as usize].operands().expect("it is a gate");
        wires.map(|wire| wire.node() as u32)
    }

    fn users(&self, node: u32) -> &[u32] {
        &self.users[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}
