//! Lets gates run out of order, each as soon as its operands are there.
//!
//! Every write to a slot gets a new cell, so a gate never waits for a slot's earlier readers. A
//! ciphertext is freed with its last cell, and the window bounds how many there are.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

use hushgate_netlist::{Gate, Operation};
use tfhe::boolean::prelude::{BinaryBooleanGates, Ciphertext, ServerKey};

/// How far past the first unfinished gate others may start.
pub const WINDOW_GATES: usize = 1024;

type Cell = Arc<OnceLock<Ciphertext>>;

#[derive(Clone)]
pub struct Task {
    operation: Operation,
    operands: [Cell; 2],
    out: Cell,
}

impl Task {
    pub fn run(self, key: &ServerKey) {
        let [a, b] = self.operands.each_ref().map(|cell| cell.get().expect("the task was ready"));
        self.out.get_or_init(|| apply(key, self.operation, a, b));
    }
}

pub fn apply(key: &ServerKey, operation: Operation, a: &Ciphertext, b: &Ciphertext) -> Ciphertext {
    match operation {
        Operation::Xor => key.xor(a, b),
        Operation::And => key.and(a, b),
        Operation::Or if std::ptr::eq(a, b) => a.clone(),
        Operation::Or => key.or(a, b),
        Operation::AndNot => key.and(a, &key.not(b)),
        Operation::Not => key.not(a),
        Operation::Swap | Operation::Select | Operation::Table => {
            unreachable!("a manifest's circuit has no programming")
        }
    }
}

pub struct Dataflow {
    gates: Arc<[Gate]>,
    issued: usize,
    slots: Vec<Cell>,
    /// The gates from the first unfinished one on, and whether each has been taken.
    window: VecDeque<(Task, bool)>,
}

impl Dataflow {
    pub fn new(gates: Arc<[Gate]>, inputs: Vec<Ciphertext>, slot_count: usize) -> Self {
        let mut slots: Vec<Cell> = inputs.into_iter().map(|it| Arc::new(it.into())).collect();
        slots.resize(slot_count, Arc::new(Ciphertext::Trivial(false).into()));
        let mut dataflow = Self { gates, issued: 0, slots, window: VecDeque::new() };
        dataflow.advance();
        dataflow
    }

    /// Drops the gates that have run, and takes in as many new ones.
    pub fn advance(&mut self) {
        while self.window.pop_front_if(|(task, _)| task.out.get().is_some()).is_some() {}
        for gate in self.gates[self.issued..].iter().take(WINDOW_GATES - self.window.len()) {
            let [a, b, out] = gate.slots();
            let operation = gate.operation();
            let b = if operation == Operation::Not { a } else { b };
            let operands = [a, b].map(|slot| self.slots[slot].clone());
            self.slots[out] = Cell::default();
            self.window
                .push_back((Task { operation, operands, out: self.slots[out].clone() }, false));
            self.issued += 1;
        }
    }

    pub fn take(&mut self) -> Option<Task> {
        let (task, is_taken) = self.window.iter_mut().find(|entry| is_ready(entry))?;
        *is_taken = true;
        Some(task.clone())
    }

    pub fn ready_count(&self) -> usize {
        self.window.iter().filter(|entry| is_ready(entry)).count()
    }

    /// What the slots hold in the end, once every gate has run.
    pub fn result(&self) -> Option<impl Iterator<Item = &Ciphertext>> {
        self.window.is_empty().then(|| self.slots.iter().filter_map(|cell| cell.get()))
    }
}

fn is_ready((task, is_taken): &(Task, bool)) -> bool {
    !is_taken && task.operands.iter().all(|cell| cell.get().is_some())
}
