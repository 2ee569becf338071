//! What a worker computes while it has no job. A core that is busy delays the ticks otherwise than
//! one that is idle, so the gaps between datagrams would show which it is. Nothing here is secret.

use std::{hint::black_box, rc::Rc, sync::Arc};

use hushgate_engine::{Evaluation, Input, Progress};
use hushgate_netlist::{Header, Port};
use hushgate_protocol::sizes::COVER_BYTES;
use rand_chacha::{
    ChaCha8Rng,
    rand_core::{RngCore, SeedableRng},
};

use super::circuit::{Circuit, Gates, Window};
use crate::platform::Cover;

/// A job's task waits no longer than this.
const STEP_NANOSECONDS: u64 = 20_000;
const TABLE_BYTES: usize = COVER_BYTES[0];
const STEP_BYTES: usize = 128 << 10;

/// The largest of the deployment's own circuits, on made-up rows. The engine takes constant time,
/// so that is the very work of a job. Without one, it is passes over a table, as a query makes.
pub fn cover(circuits: &[Rc<Circuit>]) -> Cover {
    let fitting = circuits.iter().filter_map(|circuit| match &circuit.gates {
        Gates::Resident(gates) if working_bytes(&circuit.header) <= COVER_BYTES[1] => {
            Some((circuit.header.clone(), gates.clone()))
        }
        _ => None,
    });
    match fitting.max_by_key(|(header, _)| header.gates) {
        Some((header, gates)) => Box::new(move || Box::new(evaluating(&header, gates.clone()))),
        None => Box::new(|| Box::new(sweeping())),
    }
}

fn working_bytes(header: &Header) -> usize {
    Evaluation::working_bytes(header, Evaluation::preferred_rows(header))
}

fn evaluating(header: &Arc<Header>, gates: Arc<Window>) -> impl FnMut() + use<> {
    let rows = Evaluation::preferred_rows(header);
    let bytes = Arc::new(made_up(rows + header.inputs.iter().map(Port::bytes).sum::<usize>()));
    // Rows overlap, and one programming serves them all.
    let stride = |port| usize::from(port < header.data_inputs().len());
    let input = |port| Input { bytes: bytes.clone(), offset: 0, stride: stride(port) };
    let inputs: Vec<_> = (0..header.inputs.len()).map(input).collect();
    let mut evaluation = Evaluation::new(header.clone(), rows, &inputs);
    move || {
        if let Ok(evaluation) = &mut evaluation
            && evaluation.step(&*gates, &mut { STEP_NANOSECONDS }) == Progress::Done
        {
            _ = evaluation.restart(rows, &inputs);
        }
    }
}

fn sweeping() -> impl FnMut() {
    let (mut table, mut start) = (made_up(TABLE_BYTES), 0);
    move || {
        let (lower, upper) = table.split_at_mut(TABLE_BYTES / 2);
        for (low, high) in lower[start..start + STEP_BYTES].iter_mut().zip(&mut upper[start..]) {
            (*low, *high) = (*high, *low ^ *high);
        }
        black_box(&mut table);
        start = (start + STEP_BYTES) % (TABLE_BYTES / 2);
    }
}

fn made_up(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    ChaCha8Rng::from_seed([0; 32]).fill_bytes(&mut bytes);
    bytes
}
