//! A disk in memory, for tests: it records its calls, and can fail, crash and be tampered with.

use std::io;
use std::ops::Range;
use std::task::Poll;

use hushgate_store::{BLOCK_BYTES, Block, Disk};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Read(u64),
    Write(u64),
    Sync,
}

#[derive(Clone, Default)]
pub struct MemoryDisk {
    /// What a read sees. A test may change it, as a host would.
    pub bytes: Vec<u8>,
    /// Every call that succeeded.
    pub calls: Vec<Call>,
    /// How many more writes and syncs succeed, if that is limited.
    pub fails_after: Option<usize>,
    /// For how many ticks a sync stays pending.
    pub sync_ticks: u32,
    ticks_synced: u32,
    /// What each unsynced write covered up, oldest first.
    unsynced: Vec<(Range<usize>, Box<Block>)>,
}

impl MemoryDisk {
    /// A file of zeros.
    pub fn new(file_bytes: u64) -> Self {
        Self::holding(vec![0; file_bytes as usize])
    }

    pub fn holding(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// The disk after a power cut: each unsynced write is kept, lost or torn, as `seed` decides.
    pub fn crashed(&self, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mishaps = [0.1, 0.5, 1.0][random.random_range(0..3)];
        let mut bytes = self.bytes.clone();
        for (range, before) in self.unsynced.iter().rev() {
            if random.random_bool(mishaps) {
                let torn: bool = random.random();
                let sectors = bytes[range.clone()].chunks_mut(SECTOR_BYTES);
                for (sector, before) in sectors.zip(before.chunks(SECTOR_BYTES)) {
                    if !torn || random.random() {
                        sector.copy_from_slice(before);
                    }
                }
            }
        }
        Self::holding(bytes)
    }

    fn range(&self, offset: u64) -> io::Result<Range<usize>> {
        let range = offset as usize..offset as usize + BLOCK_BYTES;
        (range.end <= self.bytes.len()).then_some(range).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    fn attempt(&mut self, call: Call) -> io::Result<()> {
        if let Some(left) = &mut self.fails_after {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("a simulated failure"))?;
        }
        self.calls.push(call);
        Ok(())
    }
}

impl Disk for MemoryDisk {
    fn read(&mut self, offset: u64, block: &mut Block) -> io::Result<()> {
        block.copy_from_slice(&self.bytes[self.range(offset)?]);
        self.calls.push(Call::Read(offset));
        Ok(())
    }

    fn write(&mut self, offset: u64, block: &Block) -> io::Result<()> {
        self.attempt(Call::Write(offset))?;
        self.bytes.resize(self.bytes.len().max(offset as usize + BLOCK_BYTES), 0);
        let range = self.range(offset)?;
        let mut before = Box::new(*block);
        before.swap_with_slice(&mut self.bytes[range.clone()]);
        self.unsynced.push((range, before));
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.attempt(Call::Sync)?;
        self.unsynced.clear();
        Ok(())
    }

    fn poll_sync(&mut self) -> Poll<io::Result<()>> {
        self.ticks_synced = (self.ticks_synced + 1) % (self.sync_ticks + 1);
        if self.ticks_synced == 0 { Poll::Ready(self.sync()) } else { Poll::Pending }
    }
}
