//! The machine's files, quotes and threads, in the form that the core asks for.

use std::{
    cell::Cell,
    env,
    fs::{self, File},
    io,
    net::UdpSocket,
    os::fd::{AsRawFd, RawFd},
    rc::Rc,
};

use hushgate_core::{Disk, Platform, Source, homomorphic::Load};
use hushgate_linux::{Arguments, Workers};
use hushgate_protocol::{Hash, evidence};

use crate::files::{ImageFile, StoreFile};

const MOST_WORKERS: usize = 64;

pub struct Machine {
    arguments: Arguments,
    /// The hash of this program, where no hardware measures it.
    simulated_measurement: Option<Hash>,
    workers: Workers,
    syncer: Option<Rc<Workers>>,
    homomorphic: Option<Load>,
    socket: RawFd,
    store: Cell<RawFd>,
}

impl Machine {
    pub fn new(
        arguments: Arguments,
        socket: &UdpSocket,
        homomorphic: Option<Load>,
    ) -> io::Result<Self> {
        let has_dcap =
            fs::read("/dev/attestation/attestation_type").is_ok_and(|it| it.starts_with(b"dcap"));
        let program = (!has_dcap).then(|| fs::read(&arguments.program)).transpose()?;
        let workers = env::var("HUSHGATE_WORKERS").map_or(Ok(0), |count| count.parse::<usize>());
        let workers = workers.map_err(|_| io::Error::other("HUSHGATE_WORKERS is not a number"))?;
        Ok(Self {
            arguments,
            simulated_measurement: program.as_deref().map(Hash::of),
            workers: Workers::for_computing(workers.min(MOST_WORKERS))?,
            syncer: (workers > 0).then(Workers::for_waiting).transpose()?.map(Rc::new),
            homomorphic,
            socket: socket.as_raw_fd(),
            store: Cell::new(-1),
        })
    }

    pub fn is_simulated(&self) -> bool {
        self.simulated_measurement.is_some()
    }
}

impl Platform for Machine {
    fn quote(&self, report_data: &[u8; 64]) -> io::Result<Vec<u8>> {
        if let Some(measurement) = &self.simulated_measurement {
            return Ok(evidence::simulate(measurement, report_data));
        }
        fs::write("/dev/attestation/user_report_data", report_data)?;
        fs::read("/dev/attestation/quote")
    }

    fn measurement(&self) -> io::Result<(Hash, bool)> {
        if let Some(measurement) = self.simulated_measurement {
            return Ok((measurement, true));
        }
        // The processor fills this in, and it begins with MRENCLAVE.
        let own = fs::read("/dev/attestation/my_target_info")?;
        Ok((Hash(*own.first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?), false))
    }

    fn open_image(&self) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(ImageFile(File::open(&self.arguments.image)?)))
    }

    fn open_store(&self) -> io::Result<Box<dyn Disk>> {
        let file = File::options().read(true).write(true).open(&self.arguments.store)?;
        self.store.set(file.as_raw_fd());
        Ok(Box::new(StoreFile::new(file, self.syncer.clone())))
    }

    fn confine(&self) -> io::Result<()> {
        // The library operating systems have no seccomp, so only the software runtime asks for it.
        if env::var_os("HUSHGATE_SECCOMP").is_none() {
            return Ok(());
        }
        hushgate_linux::confine(self.socket, self.store.get())
    }

    fn workers(&self) -> usize {
        self.workers.count
    }

    fn spawn(&self, task: Box<dyn FnOnce() + Send>) {
        self.workers.run(task);
    }

    fn homomorphic(&self) -> Option<Load> {
        self.homomorphic
    }
}
