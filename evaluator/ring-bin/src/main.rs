//! `/app/evaluator` of a deployment with a ring. Unlike the default one, it can verify quotes.

use hushgate_ring::{RingEvaluator, placements};

fn main() -> std::process::ExitCode {
    hushgate_evaluator::main(|provider, platform| {
        RingEvaluator::new(provider, platform, placements)
    })
}
