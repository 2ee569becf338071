//! `/app/evaluator`: the core alone, with no ring and no homomorphic evaluation.

use hushgate_core::{Evaluator, plain_placements};

fn main() -> std::process::ExitCode {
    hushgate_evaluator::main(|provider, platform| {
        Evaluator::new(provider, platform, plain_placements)
    })
}
