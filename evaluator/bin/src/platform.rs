//! The machine's files, quotes and threads, in the form that the core asks for.

use std::{
    cell::RefCell,
    env,
    fs::File,
    io,
    net::UdpSocket,
    os::fd::{AsRawFd, RawFd},
    rc::Rc,
    sync::{Arc, Weak, mpsc},
};

use hushgate_core::{Cover, Disk, Platform, Source};
use hushgate_keeping::{Setting, Surroundings};
use hushgate_linux::{Arguments, Attester, Memory, Workers};
use hushgate_protocol::Hash;

use crate::files::{ImageFile, StoreFile};

const MOST_WORKERS: usize = 64;

#[global_allocator]
static MEMORY: Memory = Memory::new();

pub struct Machine {
    arguments: Arguments,
    attester: Attester,
    keepers: Option<(Setting, Hash)>,
    /// The thread that waits for quotes. Without one they are simulated.
    quoter: Option<Workers>,
    /// What may be allocated in all.
    memory: u64,
    workers: Workers,
    syncer: Option<Rc<Workers>>,
    socket: RawFd,
    /// The store and the journal share it.
    store: RefCell<Weak<File>>,
}

impl Machine {
    pub fn new(arguments: Arguments, socket: &UdpSocket) -> io::Result<Self> {
        let attester = Attester::new(&arguments.options)?;
        let has_dcap = !attester.is_simulated();
        // The host names the store, and what is written to one of Gramine's devices gets quoted.
        if has_dcap && !arguments.store.ends_with("store.img") {
            return Err(io::Error::other("in an enclave, the store's name must be store.img"));
        }
        let (addresses, token) = arguments.options.keepers().map_err(io::Error::other)?;
        // An enclave's launch file sets it, and so it is part of the evaluator's own measurement.
        let pinned = env::var("HUSHGATE_KEEPER").ok().and_then(|text| text.parse().ok());
        if pinned.is_none() && !addresses.is_empty() {
            return Err(io::Error::other("HUSHGATE_KEEPER must be the keepers' measurement"));
        }
        let keepers =
            pinned.filter(|_| !addresses.is_empty()).map(|it| (Setting { addresses, token }, it));
        let workers = setting("HUSHGATE_WORKERS")?.unwrap_or(0) as usize;
        // The rest is for the gaps between allocations.
        let memory = setting("HUSHGATE_MEMORY")?.map(|bytes| bytes / 8 * 7);
        hushgate_linux::reserve_memory(memory.unwrap_or(0) as usize);
        Ok(Self {
            arguments,
            attester,
            keepers,
            quoter: has_dcap.then(Workers::for_waiting).transpose()?,
            memory: memory.unwrap_or(u64::MAX),
            workers: Workers::for_computing(workers.min(MOST_WORKERS))?,
            syncer: (workers > 0).then(Workers::for_waiting).transpose()?.map(Rc::new),
            socket: socket.as_raw_fd(),
            store: RefCell::default(),
        })
    }
}

fn setting(name: &str) -> io::Result<Option<u64>> {
    let number = env::var(name).ok().map(|text| text.parse()).transpose();
    number.map_err(|_| io::Error::other(format!("{name} is not a number")))
}

impl Platform for Machine {
    fn quote(&self, report_data: [u8; 64]) -> mpsc::Receiver<io::Result<Vec<u8>>> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let attester = self.attester.clone();
        let task = move || _ = sender.send(attester.quote(report_data));
        match &self.quoter {
            None => task(),
            Some(quoter) => quoter.run(Box::new(task)),
        }
        receiver
    }

    fn measurement(&self) -> Hash {
        self.attester.measurement
    }

    fn surroundings(&self) -> &dyn Surroundings {
        &self.attester
    }

    fn keepers(&self) -> Option<(Setting, Hash)> {
        self.keepers.clone()
    }

    fn tell(&self, news: &str) {
        eprintln!("evaluator: {news}");
    }

    fn spare_memory(&self) -> u64 {
        self.memory.saturating_sub(MEMORY.in_use())
    }

    fn open_image(&self, root_hash: Hash) -> io::Result<Box<dyn Source>> {
        let newest = &self.arguments.image;
        let earlier = newest.with_file_name("earlier").join(root_hash.to_string());
        Ok(Box::new(ImageFile(File::open(earlier).or_else(|_| File::open(newest))?)))
    }

    fn open_store(&self) -> io::Result<Box<dyn Disk>> {
        let open =
            || File::options().read(true).write(true).open(&self.arguments.store).map(Arc::new);
        let file = self.store.borrow().upgrade().map_or_else(open, Ok)?;
        self.store.replace(Arc::downgrade(&file));
        Ok(Box::new(StoreFile::new(file, self.syncer.clone())))
    }

    fn confine(&self) -> io::Result<()> {
        // The library operating systems have no seccomp, so only the software runtime asks for it.
        if env::var_os("HUSHGATE_SECCOMP").is_none() {
            return Ok(());
        }
        let store = self.store.borrow().upgrade().map_or(-1, |file| file.as_raw_fd());
        hushgate_linux::confine(self.socket, store)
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
