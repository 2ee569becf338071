//! What the journal holds: short records by key, and the long blobs that they refer to.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    rc::{Rc, Weak},
};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// What a record or a chunk takes beside its bytes.
const OVERHEAD_BYTES: u64 = 48;

pub type Key = [u8; 16];
pub type Id = [u8; 16];
/// Gives a blob's chunk, and always the same bytes for it.
pub type Source = Box<dyn Fn(u32) -> Vec<u8>>;

pub enum Change {
    /// The record keeps these blobs in the journal.
    Put(Key, Vec<u8>, Vec<Rc<Blob>>),
    Append(Key, Vec<u8>),
    Delete(Key),
}

/// It is written again and again for as long as anything holds it, a record or its caller.
pub struct Blob {
    pub id: Id,
    pub chunks: u32,
    pub bytes: u64,
    pub source: RefCell<Source>,
    /// Present once it is on its way to the disk.
    pub(crate) room: RefCell<Option<Room>>,
    /// Once it is whole: the batch that has it, and otherwise the block with its last chunk.
    pub(crate) place: Cell<Option<(u64, u64)>>,
}

impl Blob {
    pub fn new(id: Id, chunks: u32, bytes: u64, source: Source) -> Rc<Self> {
        let (source, (room, place)) = (source.into(), Default::default());
        Rc::new(Self { id, chunks, bytes, source, room, place })
    }

    pub fn chunk(&self, index: u32) -> Vec<u8> {
        self.source.borrow()(index)
    }
}

/// Counts as used until it is dropped.
pub(crate) struct Room(Rc<Cell<u64>>, u64);

impl Drop for Room {
    fn drop(&mut self) {
        self.0.update(|used| used - self.1);
    }
}

pub(crate) struct Record {
    key: Key,
    pub bytes: RefCell<Vec<u8>>,
    holds: Vec<Rc<Blob>>,
    room: RefCell<Room>,
}

/// One change as it is written. Those of one frame take effect together.
#[derive(Serialize, Deserialize)]
pub(crate) enum Line {
    /// With each blob's ID and number of chunks.
    Put(Key, ByteBuf, Vec<(Id, u32)>),
    Append(Key, ByteBuf),
    Delete(Key),
    Chunk(Id, u32, ByteBuf),
}

/// The same in memory.
pub(crate) enum Effect {
    Put(Rc<Record>),
    Append(Key, Vec<u8>),
    Delete(Key),
    Chunk(Rc<Blob>, u32),
}

impl Effect {
    pub fn line(&self) -> Line {
        match self {
            Self::Put(record) => {
                let holds = record.holds.iter().map(|blob| (blob.id, blob.chunks)).collect();
                Line::Put(record.key, record.bytes.borrow().clone().into(), holds)
            }
            Self::Append(key, bytes) => Line::Append(*key, bytes.clone().into()),
            Self::Delete(key) => Line::Delete(*key),
            Self::Chunk(blob, index) => Line::Chunk(blob.id, *index, blob.chunk(*index).into()),
        }
    }
}

pub(crate) enum Written {
    Record(Weak<Record>),
    Chunk(Weak<Blob>, u32),
}

impl Written {
    /// What writes it once more, unless it has died.
    pub fn again(&self) -> Option<Effect> {
        match self {
            Self::Record(record) => record.upgrade().map(Effect::Put),
            Self::Chunk(blob, index) => blob.upgrade().map(|blob| Effect::Chunk(blob, *index)),
        }
    }
}

/// What the blocks that are written so far hold.
#[derive(Default)]
pub(crate) struct Contents {
    pub live: BTreeMap<Key, Rc<Record>>,
    /// Oldest first, each with the block in which its frame began.
    pub ages: VecDeque<(u64, Written)>,
    pub used: Rc<Cell<u64>>,
}

impl Contents {
    pub fn record(&self, key: Key, bytes: Vec<u8>, holds: Vec<Rc<Blob>>) -> Rc<Record> {
        let room = self.room(bytes.len() as u64 + 20 * holds.len() as u64 + OVERHEAD_BYTES);
        Rc::new(Record { key, bytes: bytes.into(), holds, room: room.into() })
    }

    /// Says whether the blob is new to the journal.
    pub fn admit(&self, blob: &Blob) -> bool {
        let is_new = blob.room.borrow().is_none();
        let bytes = blob.bytes + u64::from(blob.chunks) * OVERHEAD_BYTES;
        blob.room.borrow_mut().get_or_insert_with(|| self.room(bytes));
        is_new
    }

    pub fn apply(&mut self, block: u64, effect: Effect) {
        match effect {
            Effect::Put(record) => {
                self.ages.push_back((block, Written::Record(Rc::downgrade(&record))));
                self.live.insert(record.key, record);
            }
            Effect::Append(key, bytes) => match self.live.get(&key) {
                Some(record) => {
                    let longer = self.room(record.room.borrow().1 + bytes.len() as u64);
                    record.room.replace(longer);
                    record.bytes.borrow_mut().extend(bytes);
                }
                None => self.apply(block, Effect::Put(self.record(key, bytes, Vec::new()))),
            },
            Effect::Delete(key) => _ = self.live.remove(&key),
            Effect::Chunk(blob, index) => {
                self.ages.push_back((block, Written::Chunk(Rc::downgrade(&blob), index)));
            }
        }
    }

    fn room(&self, bytes: u64) -> Room {
        self.used.update(|used| used + bytes);
        Room(self.used.clone(), bytes)
    }
}
