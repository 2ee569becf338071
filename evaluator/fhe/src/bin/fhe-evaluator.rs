//! `/app/evaluator`, with homomorphic evaluation.

fn main() -> std::process::ExitCode {
    hushgate_evaluator::main(Some(hushgate_fhe::load))
}
