//! The machine's files, quotes and threads, in the form that the core asks for.

use std::{
    cell::Cell,
    env,
    fs::{self, File},
    io,
    net::UdpSocket,
    os::fd::{AsRawFd, RawFd},
    rc::Rc,
    sync::mpsc,
};

use hushgate_core::{Cover, Disk, Platform, Source};
use hushgate_linux::{Arguments, Memory, Workers};
use hushgate_protocol::{Hash, evidence};

use crate::files::{ImageFile, StoreFile};

const MOST_WORKERS: usize = 64;

#[global_allocator]
static MEMORY: Memory = Memory::new();

pub struct Machine {
    arguments: Arguments,
    measurement: Hash,
    /// The thread that waits for quotes. Without one they are simulated.
    quoter: Option<Workers>,
    /// What may be allocated in all.
    memory: u64,
    workers: Workers,
    syncer: Option<Rc<Workers>>,
    socket: RawFd,
    store: Cell<RawFd>,
}

impl Machine {
    pub fn new(arguments: Arguments, socket: &UdpSocket) -> io::Result<Self> {
        let has_dcap =
            fs::read("/dev/attestation/attestation_type").is_ok_and(|it| it.starts_with(b"dcap"));
        // The host names the store, and what is written to one of Gramine's devices gets quoted.
        if has_dcap && !arguments.store.ends_with("store.img") {
            return Err(io::Error::other("in an enclave, the store's name must be store.img"));
        }
        // Read once: Gramine opens no file while a quote is being made, and that can hang.
        let measurement = if has_dcap {
            // The processor fills this in, and it begins with MRENCLAVE.
            let own = fs::read("/dev/attestation/my_target_info")?;
            Hash(*own.first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?)
        } else {
            Hash::of(&fs::read(&arguments.program)?)
        };
        let workers = setting("HUSHGATE_WORKERS")?.unwrap_or(0) as usize;
        // The rest is for the gaps between allocations.
        let memory = setting("HUSHGATE_MEMORY")?.map(|bytes| bytes / 8 * 7);
        hushgate_linux::reserve_memory(memory.unwrap_or(0) as usize);
        Ok(Self {
            arguments,
            measurement,
            quoter: has_dcap.then(Workers::for_waiting).transpose()?,
            memory: memory.unwrap_or(u64::MAX),
            workers: Workers::for_computing(workers.min(MOST_WORKERS))?,
            syncer: (workers > 0).then(Workers::for_waiting).transpose()?.map(Rc::new),
            socket: socket.as_raw_fd(),
            store: Cell::new(-1),
        })
    }

    pub fn is_simulated(&self) -> bool {
        self.quoter.is_none()
    }
}

fn setting(name: &str) -> io::Result<Option<u64>> {
    let number = env::var(name).ok().map(|text| text.parse()).transpose();
    number.map_err(|_| io::Error::other(format!("{name} is not a number")))
}

impl Platform for Machine {
    fn quote(&self, report_data: [u8; 64]) -> mpsc::Receiver<io::Result<Vec<u8>>> {
        let (sender, receiver) = mpsc::sync_channel(1);
        match &self.quoter {
            None => _ = sender.send(Ok(evidence::simulate(&self.measurement, &report_data))),
            Some(quoter) => quoter.run(Box::new(move || {
                let written = fs::write("/dev/attestation/user_report_data", report_data);
                _ = sender.send(written.and_then(|()| fs::read("/dev/attestation/quote")));
            })),
        }
        receiver
    }

    fn measurement(&self) -> io::Result<(Hash, bool)> {
        Ok((self.measurement, self.is_simulated()))
    }

    fn spare_memory(&self) -> u64 {
        self.memory.saturating_sub(MEMORY.in_use())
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

    fn set_cover(&self, cover: Cover) {
        self.workers.set_cover(cover);
    }

    fn cover(&self, is_on: bool) {
        self.workers.cover(is_on);
    }

    fn release_memory(&self, nanoseconds: &mut u64) {
        MEMORY.release(nanoseconds);
    }
}
