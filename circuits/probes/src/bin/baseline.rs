//! The design that the engine is measured against: a byte for each wire, and a switch on each gate
//! in file order. Prints the median seconds for one row, and the outputs for inputs of all ones.
//!
//! Usage: baseline BRISTOL_FASHION_FILE SECONDS

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// Small circuits are repeated, so that reading the clock is a negligible part of a sample.
const GATES_PER_SAMPLE: usize = 200_000;

enum Kind {
    Xor,
    And,
    Invert,
}

struct Gate {
    kind: Kind,
    a: u32,
    b: u32,
    out: u32,
}

struct Circuit {
    gates: Vec<Gate>,
    wires: Vec<u8>,
    inputs: usize,
    outputs: usize,
}

impl Circuit {
    fn parse(text: &str) -> Result<Self, Box<dyn Error>> {
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let mut sum_after_first = || -> Result<usize, Box<dyn Error>> {
            let words = lines.next().ok_or("the header is truncated")?.split_whitespace();
            Ok(words.skip(1).map(str::parse::<usize>).sum::<Result<_, _>>()?)
        };
        let (wires, inputs, outputs) = (sum_after_first()?, sum_after_first()?, sum_after_first()?);
        let mut gates = Vec::new();
        for line in lines {
            let (kind, ids) = match line.split_whitespace().collect::<Vec<_>>()[..] {
                [_, _, a, b, out, "XOR"] => (Kind::Xor, [a, b, out]),
                [_, _, a, b, out, "AND"] => (Kind::And, [a, b, out]),
                [_, _, a, out, "INV"] => (Kind::Invert, [a, a, out]),
                _ => return Err(format!("the baseline cannot run {line:?}").into()),
            };
            let [a, b, out] = ids.map(|id| id.parse().ok().filter(|&id| (id as usize) < wires));
            let ((a, b), out) = a.zip(b).zip(out).ok_or("a gate has a bad wire")?;
            gates.push(Gate { kind, a, b, out });
        }
        Ok(Self { gates, wires: vec![1; wires], inputs, outputs })
    }

    /// Bounds checks are left out, as a C compiler would leave them.
    #[allow(unsafe_code)]
    #[inline(never)]
    fn run(&mut self) {
        let wires = self.wires.as_mut_ptr();
        for gate in &self.gates {
            // SAFETY: `parse` checked every wire.
            unsafe {
                let a = *wires.add(gate.a as usize);
                *wires.add(gate.out as usize) = match gate.kind {
                    Kind::Xor => a ^ *wires.add(gate.b as usize),
                    Kind::And => a & *wires.add(gate.b as usize),
                    Kind::Invert => a ^ 1,
                };
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, path, seconds] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: baseline BRISTOL_FASHION_FILE SECONDS".into());
    };
    let mut circuit = Circuit::parse(&std::fs::read_to_string(path)?)?;
    let repeats = GATES_PER_SAMPLE.div_ceil(circuit.gates.len().max(1));
    let (duration, start, mut times) =
        (Duration::from_secs_f64(seconds.parse()?), Instant::now(), vec![]);
    while times.len() < 5 || start.elapsed() < duration {
        let before = ThreadTime::now();
        for _ in 0..repeats {
            circuit.wires[..circuit.inputs].fill(black_box(1));
            circuit.run();
        }
        times.push(before.elapsed());
    }
    times.sort();
    let outputs = &circuit.wires[circuit.wires.len() - circuit.outputs..];
    let outputs: String = outputs.iter().map(u8::to_string).collect();
    println!("{:e} {outputs}", times[times.len() / 2].as_secs_f64() / repeats as f64);
    Ok(())
}
