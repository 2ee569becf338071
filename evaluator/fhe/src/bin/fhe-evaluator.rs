//! `/app/evaluator`, with homomorphic evaluation. A deployment can have a ring as well.

use hushgate_fhe::placements;
use hushgate_ring::RingEvaluator;

fn main() -> std::process::ExitCode {
    hushgate_evaluator::main(|provider, platform| {
        RingEvaluator::new(provider, platform, placements)
    })
}
