//! The software runtime's loader. It takes the disk key from the provider, as an enclave's loader
//! would, and becomes the evaluator that it finds in the image. It protects nothing from the host.

mod execute;
mod service;

use std::{convert::Infallible, env, fs, ops::ControlFlow, process::ExitCode, time::Duration};

use hushgate_link::{Address, Host, Listener, Node, SecretKey};
use hushgate_linux::{Arguments, Linux};
use hushgate_protocol::Hash;
use service::Unlocking;

struct Loader(Listener<Unlocking>);

fn main() -> ExitCode {
    let Err(cause) = load();
    eprintln!("loader: {cause}");
    ExitCode::FAILURE
}

fn load() -> Result<Infallible, String> {
    hushgate_linux::forbid_core_dumps();
    let arguments = Arguments::of_this_process()?;
    let listen = arguments.listen;
    let mut host =
        Linux::bind(listen).map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let measurement =
        Hash::of(&fs::read(&arguments.options.program).map_err(|error| error.to_string())?);
    let secret = SecretKey::generate();
    let service = Unlocking::new(secret.public(), measurement, arguments);
    let programs = host.run(&mut Loader(Listener::new(secret, service)), |loader| {
        loader.0.service.take_programs().map_or(ControlFlow::Continue(()), ControlFlow::Break)
    });
    execute::from_memory(&programs.linker, &programs.evaluator, env::args_os().skip(1))
        .map_err(|error| format!("the image's evaluator cannot be started: {error}"))
}

impl Node for Loader {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.0.tick(now, host);
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.0.receive(now, from, datagram, host);
    }

    fn next_tick(&self, now: Duration) -> Duration {
        self.0.next_tick(now)
    }

    fn work(&mut self, now: Duration, _: Duration, deadline: Duration) {
        self.0.service.now = now;
        self.0.serve(now);
        self.0.prepare(now, deadline);
    }
}
