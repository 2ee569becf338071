//! Hostile input for each parser. `make fuzz` and `make test` run these same bodies.

mod circuit_files;
mod image;
mod link;
mod manifest;
mod messages;
mod netlist;
mod requests;
#[allow(dead_code, unused_imports)]
#[path = "../../../evaluator/core/tests/simulated/support/mod.rs"]
mod simulated;
mod store;

pub struct Target {
    pub name: &'static str,
    /// Good inputs, to mutate.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Says whether the input was accepted. A panic is a finding.
    pub run: fn(&[u8]) -> bool,
    /// How many mutations fit into a fraction of a second.
    pub quick_runs: usize,
}

macro_rules! targets {
    ($($name:ident: $quick_runs:expr),*) => {
        &[$(Target {
            name: stringify!($name),
            seeds: $name::seeds,
            run: $name::run,
            quick_runs: $quick_runs,
        }),*]
    };
}

pub const TARGETS: &[Target] = targets!(
    circuit_files: 3000, image: 60, link: 300, manifest: 150, messages: 10_000, netlist: 2000,
    requests: 25, store: 300
);

/// Divides an input into parts. Unlike a length, it survives insertions.
const SEPARATOR: &[u8] = b"\xfe\xfd\xfc";
const MOST_PARTS: usize = 64;

fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    let next = move || {
        let bytes = rest?;
        let end = bytes.windows(SEPARATOR.len()).position(|window| window == SEPARATOR);
        rest = end.map(|end| &bytes[end + SEPARATOR.len()..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    };
    std::iter::from_fn(next).take(MOST_PARTS)
}

/// Copies as much of `bytes` as fits.
fn overlay(target: &mut [u8], bytes: &[u8]) {
    target.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
}
