//! The host's two files.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    rc::Rc,
    sync::{Arc, mpsc},
    task::Poll,
};

use hushgate_core::{Disk, Source};
use hushgate_linux::Workers;

pub struct ImageFile(pub File);

impl Source for ImageFile {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }
}

pub struct StoreFile {
    file: Arc<File>,
    /// A sync takes many ticks. Without a thread to wait for it, the links miss them too.
    syncer: Option<Rc<Workers>>,
    outcomes: (mpsc::SyncSender<io::Result<()>>, mpsc::Receiver<io::Result<()>>),
    is_syncing: bool,
}

impl StoreFile {
    pub fn new(file: Arc<File>, syncer: Option<Rc<Workers>>) -> Self {
        Self { file, syncer, outcomes: mpsc::sync_channel(1), is_syncing: false }
    }
}

impl Disk for StoreFile {
    fn read(&mut self, offset: u64, block: &mut [u8; 4096]) -> io::Result<()> {
        self.file.read_exact_at(block, offset)
    }

    fn write(&mut self, offset: u64, block: &[u8; 4096]) -> io::Result<()> {
        self.file.write_all_at(block, offset)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn poll_sync(&mut self) -> Poll<io::Result<()>> {
        let Some(syncer) = &self.syncer else { return Poll::Ready(self.sync()) };
        if !self.is_syncing {
            let (file, outcome) = (self.file.clone(), self.outcomes.0.clone());
            syncer.run(Box::new(move || _ = outcome.send(file.sync_data())));
        }
        let outcome = self.outcomes.1.try_recv();
        self.is_syncing = outcome.is_err();
        outcome.map_or(Poll::Pending, Poll::Ready)
    }
}
