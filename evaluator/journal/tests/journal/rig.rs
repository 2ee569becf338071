//! A journal with a disk, keepers and a workload, and a map that says what it should hold.

use std::{cell::RefCell, collections::BTreeMap, io, iter, rc::Rc, task::Poll, time::Duration};

use hushgate_journal::{Batches, Blob, Change, Error, Head, Id, Journal, Key, Recovered};
use hushgate_memory_disk::MemoryDisk;
use hushgate_store::{BLOCK_BYTES, Block, Disk, Geometry, Store};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const KEY: [u8; 32] = [9; 32];
pub const GROUP: [u8; 32] = [3; 32];
/// A ring of 64 blocks, far below what a manifest allows, so that it goes round often.
pub const USABLE_BYTES: u64 = 101_000;
pub const SLOTS: u64 = 64;
const TICK: Duration = Duration::from_millis(10);
const BLOCKS_PER_TICK: u64 = 4;
const RECORDS: u8 = 24;

/// By key: a record's bytes, and the blobs that it holds.
pub type Contents = BTreeMap<Key, (Vec<u8>, Vec<Id>)>;
/// What keepers hold.
pub type Deposit = (Head, Batches);

#[derive(Clone, Default)]
pub struct SharedDisk {
    pub now: Rc<RefCell<MemoryDisk>>,
    /// While present, it gets the disk as it is after each write.
    pub history: Rc<RefCell<Option<Vec<MemoryDisk>>>>,
}

impl SharedDisk {
    pub fn new(disk: MemoryDisk) -> Self {
        Self { now: Rc::new(disk.into()), ..Self::default() }
    }
}

impl Disk for SharedDisk {
    fn read(&mut self, offset: u64, block: &mut Block) -> io::Result<()> {
        self.now.borrow_mut().read(offset, block)
    }

    fn write(&mut self, offset: u64, block: &Block) -> io::Result<()> {
        self.now.borrow_mut().write(offset, block)?;
        self.history.borrow_mut().iter_mut().for_each(|it| it.push(self.now.borrow().clone()));
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.now.borrow_mut().sync()
    }

    fn poll_sync(&mut self) -> Poll<io::Result<()>> {
        self.now.borrow_mut().poll_sync()
    }
}

/// A small store, whose file ends where the journal begins.
pub fn empty_disk() -> MemoryDisk {
    let geometry = Geometry::new(4000, 1 << 20, TICK).unwrap();
    let mut disk = MemoryDisk::new(geometry.file_bytes());
    Store::open(&KEY, geometry, [0; 32], &mut disk).unwrap();
    MemoryDisk::holding(disk.bytes)
}

/// Where a slot of the ring lies in the file.
pub fn place(slot: u64) -> std::ops::Range<usize> {
    let start = empty_disk().bytes.len() + (1 + slot as usize) * BLOCK_BYTES;
    start..start + BLOCK_BYTES
}

pub fn recover(disk: &MemoryDisk, deposit: Option<&Deposit>) -> Result<Recovered, Error> {
    Journal::recover(Box::new(disk.clone()), &KEY, deposit.map(|it| (it.0, &it.1)))
}

/// A blob's content follows from its ID, whose first byte is the number of its chunks.
pub fn chunk(id: Id, index: u32) -> Vec<u8> {
    let length = if index + 1 < id[0].into() { 4096 } else { 1 + 16 * usize::from(id[1]) };
    (0..length).map(|at| id[at % 16] ^ index as u8 ^ (at / 16) as u8).collect()
}

pub fn blob(id: Id) -> Rc<Blob> {
    let bytes = (0..id[0].into()).map(|index| chunk(id, index).len() as u64).sum();
    Blob::new(id, id[0].into(), bytes, Box::new(move |index| chunk(id, index)))
}

/// The contents after each batch.
type History = Vec<Rc<Contents>>;

/// What the journal has been given, and what it has said of it.
#[derive(Clone, Default)]
pub struct Promises {
    history: History,
    /// Those of earlier boots, each with the last batch that its successor found. The disk alone
    /// may still give one of them, until a later batch is safe.
    abandoned: Vec<(u64, History)>,
    pub kept: u64,
    pub safe: u64,
    /// The long blobs that were not reported safe.
    pub unsafe_blobs: Vec<Id>,
}

impl Promises {
    /// All of the batches up to one of at least `least` must be there, and nothing of later ones.
    pub fn check(&self, found: &Recovered, least: u64) -> History {
        let batch = found.journal.last_batch();
        assert!(batch >= least, "batch {least} was promised, and {batch} is the last");
        let last = |history: &[Rc<Contents>]| history.last().cloned().unwrap_or_default();
        let abandoned = self.abandoned.iter().filter(|it| it.0 >= least).map(|it| &it.1);
        let history = iter::once(&self.history)
            .chain(abandoned)
            .filter_map(|it| it.get(..batch as usize))
            .find(|it| last(it).iter().map(|(key, it)| (key, &it.0)).eq(&found.records))
            .unwrap_or_else(|| panic!("the records are not those of batch {batch}"));
        for id in last(history).values().flat_map(|it| &it.1) {
            let is_excused = self.unsafe_blobs.contains(id);
            assert!(found.blobs.contains_key(id) || is_excused, "a blob is lost");
        }
        for (&id, blob) in &found.blobs {
            let is_whole = (0..id[0].into()).all(|index| blob.chunk(index) == chunk(id, index));
            assert!(is_whole && blob.chunks == u32::from(id[0]), "a blob has changed");
        }
        history.into()
    }
}

pub struct Rig {
    pub journal: Journal,
    pub disk: SharedDisk,
    pub deposit: Deposit,
    pub promises: Promises,
    pub random: ChaCha8Rng,
    /// Those that records hold.
    blobs: BTreeMap<Id, Rc<Blob>>,
    now: Duration,
}

impl Rig {
    pub fn new(seed: u64) -> Self {
        let mut rig = Self::boot(empty_disk(), None, &Promises::default(), seed);
        rig.found();
        rig
    }

    /// Checks what it finds. Without a deposit it must be [founded](Self::found) next.
    pub fn boot(
        disk: MemoryDisk,
        deposit: Option<&Deposit>,
        promises: &Promises,
        seed: u64,
    ) -> Self {
        let disk = SharedDisk::new(disk);
        let kept = deposit.map(|it| (it.0, &it.1));
        let found = Journal::recover(Box::new(disk.clone()), &KEY, kept).unwrap();
        let least = if deposit.is_some() { promises.kept } else { promises.safe };
        let (history, kept) = (promises.check(&found, least), found.journal.last_batch());
        let mut promises = Promises { kept, ..promises.clone() };
        promises.abandoned.push((kept, std::mem::replace(&mut promises.history, history)));
        let Recovered { mut journal, blobs, .. } = found;
        journal.resize(USABLE_BYTES);
        journal.set_pace(TICK, BLOCKS_PER_TICK, Duration::ZERO);
        let (deposit, random) =
            (deposit.cloned().unwrap_or_default(), ChaCha8Rng::seed_from_u64(seed));
        Self { journal, disk, deposit, promises, random, blobs, now: Duration::ZERO }
    }

    /// As the provider's boot does, it writes one batch at once, and gives new keepers the head.
    pub fn found(&mut self) {
        self.commit(vec![Change::Put([u8::MAX; 16], b"root".into(), Vec::new())]);
        self.deposit = (self.journal.found(&GROUP).unwrap(), Vec::new());
        self.take_promises();
    }

    pub fn copy_of_disk(&self) -> MemoryDisk {
        self.disk.now.borrow().clone()
    }

    pub fn commit(&mut self, changes: Vec<Change>) {
        let mut state =
            self.promises.history.last().map(|it| Contents::clone(it)).unwrap_or_default();
        for change in &changes {
            match change {
                Change::Put(key, bytes, holds) => {
                    self.blobs.extend(holds.iter().map(|it| (it.id, it.clone())));
                    state.insert(*key, (bytes.clone(), holds.iter().map(|it| it.id).collect()));
                }
                Change::Append(key, bytes) => state.entry(*key).or_default().0.extend(bytes),
                Change::Delete(key) => _ = state.remove(key),
            }
        }
        self.blobs.retain(|id, _| state.values().any(|it| it.1.contains(id)));
        self.promises.history.push(state.into());
        self.journal.commit(changes);
    }

    /// A batch of a few changes, which fill the journal as far as it allows.
    pub fn change_something(&mut self) {
        let mut room = self.journal.free_bytes();
        let changes =
            (0..self.random.random_range(1..4)).map(|_| self.some_change(&mut room)).collect();
        self.commit(changes);
    }

    fn some_change(&mut self, room: &mut u64) -> Change {
        let (key, kind) =
            ([self.random.random_range(0..RECORDS); 16], self.random.random_range(0..10));
        let most = [1, 200, 200, 6000][self.random.random_range(0..4)];
        let mut bytes = vec![0; self.random.random_range(0..most)];
        self.random.fill(&mut bytes[..]);
        let mut id: Id = self.random.random();
        id[0] = if kind == 0 { 2 + id[0] % 4 } else { 1 };
        let needed = bytes.len() as u64 + if kind < 2 { 4200 * u64::from(id[0]) } else { 0 } + 100;
        let Some(left) = room.checked_sub(needed) else { return Change::Delete(key) };
        *room = left;
        match kind {
            0 => {
                let long = blob(id);
                self.journal.stage(&long);
                self.promises.unsafe_blobs.push(id);
                Change::Put(key, bytes, vec![long])
            }
            1 => Change::Put(key, bytes, vec![blob(id)]),
            2 => Change::Put(key, bytes, self.blobs.values().take(2).cloned().collect()),
            3..6 => Change::Put(key, bytes, Vec::new()),
            6..9 => Change::Append(key, bytes),
            _ => Change::Delete(key),
        }
    }

    /// The disk's part of a round.
    pub fn write(&mut self) {
        self.now += TICK;
        self.journal.prepare(self.now).unwrap();
        self.journal.tick().unwrap();
        self.take_promises();
    }

    /// The keepers' part: they take the news, and confirm it.
    pub fn keep(&mut self) {
        let ((head, batches), recent) = (self.journal.news(), &mut self.deposit.1);
        recent.extend(batches.map(|(number, bytes)| (*number, bytes.to_vec().into())));
        recent.retain(|it| it.0 > head.batch);
        self.deposit.0 = head;
        self.journal.confirm(head, recent.last().map_or(0, |it| it.0));
        self.take_promises();
    }

    pub fn tick(&mut self) {
        self.write();
        self.keep();
    }

    /// Ticks until all is safe.
    pub fn settle(&mut self) {
        let is_safe = |rig: &Self| {
            let has_blobs = rig.blobs.values().all(|blob| rig.journal.has_safe(blob));
            has_blobs && rig.journal.is_safe(rig.journal.last_batch())
        };
        let has_settled = (0..1000).any(|_| {
            self.tick();
            is_safe(self)
        });
        assert!(has_settled, "the journal is stuck");
    }

    fn take_promises(&mut self) {
        let (journal, promises) = (&self.journal, &mut self.promises);
        while journal.is_kept(promises.kept + 1) {
            promises.kept += 1;
        }
        while journal.is_safe(promises.safe + 1) {
            promises.safe += 1;
        }
        promises
            .unsafe_blobs
            .retain(|id| self.blobs.get(id).is_none_or(|it| !journal.has_safe(it)));
    }
}
