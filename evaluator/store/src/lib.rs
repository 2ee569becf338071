//! The oblivious store: named objects on a disk whose traffic says nothing about them.
//!
//! The disk has two regions. Each [`Store::tick`] reads a fixed number of the old region's blocks,
//! in a fresh random order, and writes each re-encrypted to the next slot of the new one. Readers
//! take their chunks as these pass through the cache, and new blocks take the place of free ones.
//! No request steers a read, so the calls to the disk depend on the seed and the tick count alone.
//!
//! The crate does no I/O of its own. `docs/internals/store.md` gives the format and the reasons.

mod block;
mod cache;
mod catalog;
mod disk;
mod entry;
mod error;
mod geometry;
mod limits;
mod objects;
mod record;
mod recovery;
mod shuffle;
mod superblock;

use std::io;
use std::task::Poll;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;

pub use disk::{BLOCK_BYTES, Block, CHUNK_BYTES, Chunk, Disk};
pub use entry::{Entry, Lifetime, ObjectId};
pub use error::{DiskError, Error, GeometryError};
pub use geometry::Geometry;
pub use limits::{MAX_LABEL_BYTES, MAX_NAME_BYTES, MAX_OBJECTS};
pub use objects::{Change, Reader, Writer};
pub use superblock::{claim_of, claimed_bytes};

use objects::Objects;
use shuffle::Shuffle;

/// An open store. Only `open`, `tick` and `move_blocks` touch the disk, and nothing else waits.
pub struct Store {
    geometry: Geometry,
    shuffle: Shuffle,
    objects: Objects,
    random: ChaCha20Rng,
    /// What the tick that is under way has yet to move.
    blocks_left: u32,
    is_syncing: bool,
    stopped: bool,
}

impl Store {
    /// Formats a disk of zeros, or recovers the store on it; then reshuffles at full speed.
    ///
    /// `seed` must be secret and new at each boot. An existing store keeps its own size, whatever
    /// `geometry` says. A disk that is refused has not been written to.
    pub fn open(
        key: &[u8; 32],
        geometry: Geometry,
        seed: [u8; 32],
        disk: &mut dyn Disk,
    ) -> Result<Self, DiskError> {
        let mut random = ChaCha20Rng::from_seed(seed);
        let (keys, geometry) = superblock::open(key, geometry, random.random(), disk)?;
        let mut objects = Objects::new(&geometry);
        let repaired = recovery::recover(&keys, &geometry, random.random(), &mut objects, disk)?;
        // Should a seed ever repeat, a store that has moved on still gets new salts and serials.
        random.set_stream(repaired.epoch.number);
        let mut shuffle = Shuffle::after(repaired, keys, random.random());
        // At least one epoch, and two if need be, so that ticks always start in the first region.
        loop {
            for _ in 0..geometry.epoch_blocks() {
                shuffle.step(&mut objects, disk)?;
            }
            disk.sync()?;
            if shuffle.writes_first_region() {
                let (blocks_left, is_syncing, stopped) = (0, false, false);
                return Ok(Self {
                    geometry,
                    shuffle,
                    objects,
                    random,
                    blocks_left,
                    is_syncing,
                    stopped,
                });
            }
        }
    }

    /// A whole tick at once.
    pub fn tick(&mut self, disk: &mut dyn Disk) -> Result<(), DiskError> {
        self.move_blocks(true, u32::MAX, disk)
    }

    /// Moves up to `most` blocks of the tick that is under way or, if one `has_come`, of a new
    /// tick. For each there is a read, then a write, then a sync if the schedule has one. The ticks
    /// that come while a sync or an earlier tick lasts are skipped.
    ///
    /// A damaged block changes none of this. An I/O error stops the store until it is opened
    /// again, since what reached the disk is then unknown.
    pub fn move_blocks(
        &mut self,
        has_come: bool,
        most: u32,
        disk: &mut dyn Disk,
    ) -> Result<(), DiskError> {
        if std::mem::replace(&mut self.stopped, true) {
            return Err(DiskError::Stopped);
        }
        if has_come && (!self.is_syncing || self.poll_sync(disk)?) && self.blocks_left == 0 {
            self.blocks_left = self.geometry.blocks_per_tick();
        }
        for _ in 0..most.min(self.blocks_left) {
            if self.is_syncing {
                break;
            }
            self.objects.tidy();
            self.shuffle.step(&mut self.objects, disk)?;
            self.blocks_left -= 1;
            if self.shuffle.slots_written().is_multiple_of(self.geometry.sync_blocks()) {
                self.poll_sync(disk)?;
            }
        }
        self.stopped = false;
        Ok(())
    }

    /// Says whether the sync has ended.
    fn poll_sync(&mut self, disk: &mut dyn Disk) -> io::Result<bool> {
        self.is_syncing = disk.poll_sync()?.is_pending();
        if !self.is_syncing {
            self.objects.settle();
        }
        Ok(!self.is_syncing)
    }

    /// The geometry in use: that given to `open`, at the size of the store that it found.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The most chunks that a new object could have now.
    pub fn free_chunks(&self) -> u32 {
        self.objects.catalog.free_chunks()
    }

    pub fn find(&self, id: &ObjectId) -> Option<&Entry> {
        self.objects.catalog.current(id).map(|(_, object)| &object.entry)
    }

    /// An owner's objects, by name.
    pub fn list(&self, owner: &[u8; 32]) -> impl Iterator<Item = &Entry> {
        self.objects.catalog.list(*owner)
    }

    /// Reserves room for a new version of `id`, beside the old one.
    pub fn create(
        &mut self,
        id: ObjectId,
        label: &[u8],
        chunks: u32,
        lifetime: Lifetime,
    ) -> Result<Writer, Error> {
        if label.len() > MAX_LABEL_BYTES {
            return Err(Error::LabelTooLong);
        }
        let entry = Entry { id, label: label.to_vec(), chunks, lifetime, damaged: false };
        self.objects.create(self.random.random(), entry)
    }

    /// Takes the next chunk. After `Pending`, offer the same chunk again a tick later.
    pub fn append(&mut self, writer: &mut Writer, chunk: &Chunk) -> Poll<Result<(), Error>> {
        self.objects.append(writer, chunk)
    }

    /// Replaces the old version, all at once, at the moment when the change becomes durable.
    pub fn commit(&mut self, writer: Writer) -> Result<Change, Error> {
        self.objects.commit(writer)
    }

    /// Removes an object, at the moment when the change becomes durable.
    pub fn delete(&mut self, id: &ObjectId) -> Result<Change, Error> {
        self.objects.delete(id)
    }

    /// Starts to read the current version ahead, from its first chunk, until the reader is dropped.
    pub fn reader(&mut self, id: &ObjectId) -> Result<Reader, Error> {
        self.objects.reader(id)
    }

    /// Gives the reader's next chunk, once it has come by. The cache is shared evenly by readers.
    pub fn read(&mut self, reader: &mut Reader, chunk: &mut Chunk) -> Poll<Result<(), Error>> {
        self.objects.read(reader, chunk)
    }

    /// Makes `chunk` the reader's next. What was read ahead is kept only when going forwards.
    pub fn seek(&mut self, reader: &mut Reader, chunk: u32) {
        self.objects.seek(reader, chunk);
    }
}
