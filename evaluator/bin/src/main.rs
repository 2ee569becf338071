//! `/app/evaluator`, without homomorphic evaluation.

fn main() -> std::process::ExitCode {
    hushgate_evaluator::main(None)
}
