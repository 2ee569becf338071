//! Runs jobs on the evaluator's workers. The ticking thread only starts them and looks in: every
//! large allocation, and so every wipe, is a worker's.

use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use hushgate_core::{Platform, program::Value};
use hushgate_netlist::{Gate, Header};
use hushgate_protocol::manifest::placement::{CIPHERTEXT_BYTES, KEY_PORT};
use tfhe::boolean::prelude::ServerKey;

use crate::{
    dataflow::{Dataflow, Task, WINDOW_GATES},
    format::{self, KeyId},
    keys,
};

/// After this many gates a worker goes back to the queue that it shares with ordinary jobs.
const GATES_PER_TURN: usize = 16;
/// What the allocator and a cell add to a ciphertext.
const OVERHEAD_BYTES: usize = 872;

/// Each output port's bytes, in short pieces.
pub type Outputs = Vec<Vec<Vec<u8>>>;

/// The bytes of one input, within a part.
#[derive(Clone)]
pub struct Span(pub Value, pub Range<usize>);

impl Span {
    pub fn bytes(&self) -> &[u8] {
        &self.0[self.1.clone()]
    }
}

/// Prepares a circuit at boot, unless running it could take more than `memory_bytes`.
pub fn load(header: Arc<Header>, gates: Vec<Gate>, memory_bytes: u64) -> Result<Loaded, String> {
    // Each gate in the window adds one value to those that the slots held before it.
    let copies = header.first_scratch_slot() - header.first_output_slot();
    let ciphertexts = (header.slots + copies) as usize + WINDOW_GATES;
    let needed = keys::EXPANSION_BYTES
        + ciphertexts * (CIPHERTEXT_BYTES + OVERHEAD_BYTES)
        + size_of_val(&*gates);
    if needed as u64 > memory_bytes {
        return Err(format!("it needs {needed} bytes, and fhe_memory is {memory_bytes}"));
    }
    let circuit = Circuit { header, gates: gates.into(), last_key: Mutex::default() };
    Ok(Loaded(Arc::new(circuit)))
}

/// A function has one owner, so it runs one job at a time.
pub struct Loaded(Arc<Circuit>);

struct Circuit {
    header: Arc<Header>,
    gates: Arc<[Gate]>,
    /// Expanding a key takes as long as dozens of gates.
    last_key: Mutex<Option<(Span, Arc<ServerKey>)>>,
}

impl Loaded {
    pub fn start(&self, inputs: Vec<Span>) -> Job {
        let state = State { stage: Stage::Waiting(inputs), workers: 0, wanted: 1 };
        Job { circuit: self.0.clone(), state: Arc::new(Mutex::new(state)) }
    }
}

impl Circuit {
    fn prepare(&self, inputs: &[Span]) -> Result<Running, String> {
        let refused = |name: &str, cause| format!("input {name} is refused: {cause}");
        let (key, values) = inputs.split_last().expect("the key is the last input");
        let id = keys::id_of(key.bytes()).map_err(|cause| refused(KEY_PORT, cause))?;
        let mut wires = Vec::new();
        for (port, value) in self.header.inputs.iter().zip(values) {
            let read = format::read_value(value.bytes(), port.bits as usize, &id);
            wires.extend(read.map_err(|cause| refused(&port.name, cause))?);
        }
        let dataflow = Dataflow::new(self.gates.clone(), wires, self.header.slots as usize);
        Ok(Running { id, key: self.expanded(key), dataflow })
    }

    fn expanded(&self, key: &Span) -> Arc<ServerKey> {
        let mut last = lock(&self.last_key);
        // Another key goes first, since the budget has room for one.
        let same = last.take().filter(|(own, _)| own.bytes() == key.bytes());
        let expanded = same.map_or_else(|| Arc::new(keys::expand(key.bytes())), |same| same.1);
        *last = Some((key.clone(), expanded.clone()));
        expanded
    }

    fn outputs(&self, running: &Running) -> Option<Outputs> {
        let mut wires = running.dataflow.result()?.skip(self.header.first_output_slot() as usize);
        let ports = self.header.outputs.iter().map(|port| {
            let own = wires.by_ref().take(port.bits as usize).map(format::write_wire);
            [format::VALUE.header(&running.id)].into_iter().chain(own).collect()
        });
        Some(ports.collect())
    }
}

#[derive(Clone)]
pub struct Job {
    circuit: Arc<Circuit>,
    state: Arc<Mutex<State>>,
}

struct State {
    stage: Stage,
    /// Those at work or in the queue.
    workers: usize,
    /// How many more could find something to do.
    wanted: usize,
}

enum Stage {
    Waiting(Vec<Span>),
    Running(Running),
    Ended(Result<Outputs, String>),
}

struct Running {
    id: KeyId,
    key: Arc<ServerKey>,
    dataflow: Dataflow,
}

impl Job {
    /// Gives the workers what they can do, and never waits for them.
    pub fn poll(&mut self, platform: &dyn Platform) -> Result<Option<Outputs>, String> {
        let Ok(mut state) = self.state.try_lock() else { return Ok(None) };
        if let Stage::Ended(outcome) = &mut state.stage {
            return std::mem::replace(outcome, Ok(Vec::new())).map(Some);
        }
        while state.wanted > 0 && state.workers < platform.workers() {
            (state.wanted, state.workers) = (state.wanted - 1, state.workers + 1);
            let job = self.clone();
            platform.spawn(Box::new(move || job.take_turn()));
        }
        Ok(None)
    }

    fn take_turn(&self) {
        for gates_left in (0..=GATES_PER_TURN).rev() {
            let Some((task, key)) = self.next(gates_left > 0) else { break };
            task.run(&key);
        }
    }

    /// Takes note of the gates that have run. Without a task in return, the turn is over.
    fn next(&self, wants_more: bool) -> Option<(Task, Arc<ServerKey>)> {
        let State { stage, workers, wanted } = &mut *lock(&self.state);
        if let Stage::Waiting(inputs) = stage {
            let prepared = self.circuit.prepare(inputs);
            *stage = prepared.map_or_else(|cause| Stage::Ended(Err(cause)), Stage::Running);
        }
        let Stage::Running(running) = stage else { return None };
        running.dataflow.advance();
        if let Some(outputs) = self.circuit.outputs(running) {
            *stage = Stage::Ended(Ok(outputs));
            return None;
        }
        let task = wants_more.then(|| running.dataflow.take()).flatten();
        *wanted = running.dataflow.ready_count();
        *workers -= usize::from(task.is_none());
        task.map(|task| (task, running.key.clone()))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the evaluator")
}
