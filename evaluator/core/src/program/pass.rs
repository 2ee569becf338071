//! Rows on their way through one circuit, a chunk at a time. Neither the rows nor the gates need
//! to have arrived yet. The number of rows and the circuit are public.

use std::{
    collections::VecDeque,
    sync::{Arc, mpsc},
};

use hushgate_engine::{Evaluation, Input, LANES};
use hushgate_netlist::{Header, Port};
use hushgate_protocol::{
    messages::Code,
    sizes::{CHUNK_GROUPS, CHUNK_INPUT_BYTES, STREAMED_WORKING_BYTES},
};

use super::{
    circuit::{Circuit, Gates, Window},
    feed::Feed,
    totals::Totals,
};
use crate::work::{Budget, Outcome, Pieces, memory::Promise, pause, spend, until};

/// On the ticking thread a chunk's inputs are wiped in one go, so there must be fewer of them.
const SHORT_CHUNK_INPUT_BYTES: usize = 128 << 10;
/// Work is counted in gates on one group of rows, each about a nanosecond.
const WORTH_WORKERS: u64 = 30_000_000;
const WORKER_CHUNK: u64 = 8_000_000;

/// The rows of each output port.
pub type OutputRows = Vec<Pieces>;
/// The number of rows in a chunk, and those rows for each output port.
type Chunk = (usize, Vec<Vec<u8>>);

pub struct Pass<'a> {
    pub circuit: &'a Circuit,
    /// They cover each of the circuit's inputs once.
    pub feeds: &'a mut [Feed],
    pub rows: u64,
    /// If there are any, the outputs are added to them and not kept.
    pub totals: Option<&'a mut Totals>,
    /// The wires of an earlier pass through this circuit, whose memory is used again.
    pub wires: &'a mut Option<Evaluation>,
}

impl Pass<'_> {
    pub async fn run(mut self) -> Outcome<OutputRows> {
        let Circuit { header, gates, platform } = self.circuit;
        let work = self.rows.div_ceil(LANES as u64).saturating_mul(header.gates);
        let row_bytes = self.feeds.iter().map(|feed| feed.stride).sum::<usize>().max(1);
        let preferred = Evaluation::preferred_rows(header);
        let (for_workers, groups) = match gates {
            Gates::Streamed(_) => {
                (None, STREAMED_WORKING_BYTES / Evaluation::working_bytes(header, LANES))
            }
            Gates::Resident(gates) if platform.workers() > 0 && work >= WORTH_WORKERS => {
                (Some(gates), (preferred / LANES).max((WORKER_CHUNK / header.gates) as usize))
            }
            Gates::Resident(_) => {
                (None, preferred.min(SHORT_CHUNK_INPUT_BYTES / row_bytes) / LANES)
            }
        };
        let chunk_rows =
            groups.min(CHUNK_INPUT_BYTES / row_bytes / LANES).clamp(1, CHUNK_GROUPS) * LANES;
        let (most_away, mut left) = (2 * platform.workers().max(1), self.rows);
        let in_chunks = |count: usize| left.min((count * chunk_rows) as u64) as usize;
        let output_bytes: usize = header.outputs.iter().map(Port::bytes).sum();
        let working = match for_workers {
            None => Evaluation::working_bytes(header, in_chunks(1)) + in_chunks(2) * row_bytes,
            Some(_) => in_chunks(most_away) * (row_bytes + output_bytes),
        };
        let kept_rows = if self.totals.is_some() { 0 } else { left };
        let mut promise = Promise::new(working as u64 + kept_rows * output_bytes as u64);
        // Workers skip the chunks of a pass that has been dropped.
        let (presence, mut away) = (Arc::new(()), VecDeque::<mpsc::Receiver<Outcome<_>>>::new());
        let mut kept = vec![Pieces::default(); header.outputs.len()];
        while left > 0 || !away.is_empty() {
            let mut chunks = Vec::new();
            if let Some(outcome) = away.front().and_then(|worker| worker.try_recv().ok()) {
                away.pop_front();
                chunks = outcome?;
            } else if left == 0 || away.len() == most_away {
                pause().await;
            } else {
                let rows = left.min(chunk_rows as u64) as usize;
                let inputs = self.gather(rows).await?;
                left -= rows as u64;
                if let Some(gates) = for_workers {
                    let (sender, receiver) = mpsc::sync_channel(1);
                    let (header, gates, pass) =
                        (header.clone(), gates.clone(), Arc::downgrade(&presence));
                    platform.spawn(Box::new(move || {
                        _ = (pass.strong_count() > 0)
                            .then(|| sender.send(at_once(&header, &gates, rows, &inputs)));
                    }));
                    away.push_back(receiver);
                } else {
                    let wires = restart(self.wires, header, rows, &inputs)?;
                    self.circuit.evaluate(wires).await?;
                    chunks.push(take_outputs(wires, rows));
                }
            }
            for (rows, ports) in chunks {
                if let Some(totals) = &mut self.totals {
                    totals.add_rows(&ports, rows).await;
                } else {
                    promise.redeem((rows * output_bytes) as u64);
                    kept.iter_mut().zip(ports).for_each(|(port, rows)| port.push(rows));
                }
            }
        }
        Ok(kept)
    }

    /// All feeds are read side by side, so that none waits for another's disk.
    async fn gather(&mut self, rows: usize) -> Outcome<Vec<Input>> {
        until(|budget| {
            let attempts: Vec<_> =
                self.feeds.iter_mut().map(|feed| feed.gather(rows, budget)).collect();
            attempts.into_iter().collect::<Option<Outcome>>()
        })
        .await?;
        let mut inputs: Vec<_> = self.feeds.iter_mut().flat_map(Feed::take_chunk).collect();
        inputs.sort_by_key(|(port, _)| *port);
        spend(2000).await;
        Ok(inputs.into_iter().map(|(_, input)| input).collect())
    }
}

fn restart<'a>(
    wires: &'a mut Option<Evaluation>,
    header: &Arc<Header>,
    rows: usize,
    inputs: &[Input],
) -> Outcome<&'a mut Evaluation> {
    let started = match wires.take() {
        Some(mut used) => used.restart(rows, inputs).map(|()| used),
        None => Evaluation::new(header.clone(), rows, inputs),
    };
    Ok(wires.insert(started.map_err(|error| Code::Failed.because(error))?))
}

fn take_outputs(wires: &mut Evaluation, rows: usize) -> Chunk {
    (rows, wires.take_outputs().iter_mut().map(|port| std::mem::take(&mut **port)).collect())
}

/// A worker's task: no tick waits for it, so it needs no budget.
fn at_once(
    header: &Arc<Header>,
    gates: &Window,
    rows: usize,
    inputs: &[Input],
) -> Outcome<Vec<Chunk>> {
    let (mut wires, step) = (None, Evaluation::preferred_rows(header));
    let evaluate = |first: usize| {
        let inputs: Vec<_> = inputs.iter().map(|input| input.skip_rows(first)).collect();
        let wires = restart(&mut wires, header, step.min(rows - first), &inputs)?;
        wires.step(gates, &mut { Budget::MAX });
        Ok(take_outputs(wires, step.min(rows - first)))
    };
    let outputs = (0..rows).step_by(step).map(evaluate).collect();
    crate::wipe_stack();
    outputs
}
