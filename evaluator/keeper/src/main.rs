//! `/app/keeper`: a keeper, on Linux.

use std::{convert::Infallible, ops::ControlFlow, process::ExitCode};

use hushgate_keeper::Keeper;
use hushgate_keeping::Setting;
use hushgate_linux::{Attester, Linux, Memory, Options};

#[global_allocator]
static MEMORY: Memory = Memory::new();

fn main() -> ExitCode {
    // The host reads standard error, and a panic's message could quote a value.
    std::panic::set_hook(Box::new(|panic| eprintln!("keeper: failed at {:?}", panic.location())));
    let Err(cause) = serve();
    eprintln!("keeper: {cause}");
    ExitCode::FAILURE
}

fn serve() -> Result<Infallible, String> {
    hushgate_linux::forbid_core_dumps();
    let options = Options::of_this_process("--listen ADDRESS", &["--listen"])?;
    let (listen, (addresses, token)) = (options.parsed("--listen")?, options.keepers()?);
    let mut host =
        Linux::bind(listen).map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let attester = Attester::new(&options).map_err(|error| error.to_string())?;
    let (setting, machine) = (Setting { addresses, token }, Box::new(attester.clone()));
    let mut keeper = Keeper::new(setting, attester.measurement, machine, |it| attester.quote(it))
        .map_err(|error| format!("the host gave no quote: {error}"))?;
    let mut said = (0, 0);
    host.run(&mut keeper, |keeper| {
        MEMORY.release(&mut 100_000);
        if let standing @ (votes, copies) = keeper.standing()
            && std::mem::replace(&mut said, standing) != standing
        {
            eprintln!("keeper: votes for {votes} journals, and has a spare copy for {copies}");
        }
        ControlFlow::Continue(())
    })
}
