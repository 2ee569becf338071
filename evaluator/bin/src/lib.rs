//! The core, on Linux.

mod files;
mod platform;

use std::{ops::ControlFlow, process::ExitCode, rc::Rc};

use hushgate_core::{Platform, Process};
use hushgate_link::PublicKey;
use hushgate_linux::{Arguments, Linux};
use hushgate_protocol::messages::Ending;
use platform::Machine;

/// Runs the program that `make` gives for the provider's key and this machine.
pub fn main<P: Process>(make: impl FnOnce(PublicKey, Rc<dyn Platform>) -> P) -> ExitCode {
    // The host reads standard error, and a panic's message could quote a value.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("evaluator: failed at {:?}", panic.location())
    }));
    serve(make).map_or_else(
        |cause| {
            eprintln!("evaluator: {cause}");
            ExitCode::FAILURE
        },
        |ending| ExitCode::from(ending as u8),
    )
}

fn serve<P: Process>(
    make: impl FnOnce(PublicKey, Rc<dyn Platform>) -> P,
) -> Result<Ending, String> {
    hushgate_linux::forbid_core_dumps();
    let arguments = Arguments::of_this_process()?;
    let (provider, listen) = (arguments.provider, arguments.listen);
    let mut host =
        Linux::bind(listen).map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let machine = Machine::new(arguments, host.socket()).map_err(|error| error.to_string())?;
    if machine.surroundings().is_simulated() {
        eprintln!(
            "evaluator: SIMULATION: there is no attested enclave, and nothing is protected from the host"
        );
    }
    let mut evaluator = make(provider, Rc::new(machine));
    Ok(host.run(&mut evaluator, |it| {
        it.ending().map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }))
}
