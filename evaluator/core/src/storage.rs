//! The oblivious store as the rest of the core sees it: sealed byte streams, by owner and name.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
    task::Poll,
    time::Duration,
};

use hushgate_link::{PublicKey, Ticker, random_bytes};
use hushgate_protocol::{
    manifest,
    messages::{Code, Refusal},
    sealing::Seal,
};
use hushgate_store::{
    CHUNK_BYTES, Change, Chunk, Disk, Error, Geometry, Lifetime, ObjectId, Reader, Store, Writer,
};
use ring::digest;

use crate::work::{Budget, Pieces, Step, spend};

const UNSEAL_NANOSECONDS: usize = 5000;
const DIGEST_NANOSECONDS: usize = 4000;
/// To read, decrypt, encrypt and write one block.
const BLOCK_NANOSECONDS: u128 = 4000;

/// The default is that of a deployment without a store.
#[derive(Clone, Default)]
pub struct Storage(Option<Rc<RefCell<Ticking>>>);

struct Ticking {
    store: Store,
    disk: Box<dyn Disk>,
    ticker: Ticker,
    /// That of `ticker`.
    period: Duration,
    fault: Option<String>,
}

impl Storage {
    pub fn open(
        key: &[u8; 32],
        terms: &manifest::Store,
        mut disk: Box<dyn Disk>,
    ) -> Result<Self, Refusal> {
        let geometry = Geometry::new(terms.bytes, terms.memory_bytes, terms.tick())
            .map_err(|error| Code::Invalid.because(error))?
            .with_blocks_per_tick(terms.blocks_per_tick());
        let store = Store::open(key, geometry, random_bytes(), &mut *disk)
            .map_err(|error| Code::Failed.because(error))?;
        let period = terms.idle_tick();
        let ticker = Ticker::new(period, Duration::ZERO);
        Ok(Self(Some(Rc::new(RefCell::new(Ticking { store, disk, ticker, period, fault: None })))))
    }

    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub fn set_period(&self, period: Duration, now: Duration) {
        let ticking = self.0.as_ref().map(|it| it.borrow_mut());
        if let Some(mut ticking) = ticking.filter(|it| it.period != period) {
            (ticking.ticker, ticking.period) = (Ticker::new(period, now), period);
        }
    }

    pub fn next_tick(&self) -> Duration {
        self.0.as_ref().map_or(Duration::MAX, |it| it.borrow().ticker.due())
    }

    /// Takes up to half of the time until the links are due. The tick's other blocks follow them.
    pub fn tick(&self, now: Duration, links_due: Duration) {
        let has_come = self.0.as_ref().is_some_and(|it| it.borrow_mut().ticker.fire(now));
        let blocks = links_due.saturating_sub(now).as_nanos() / 2 / BLOCK_NANOSECONDS;
        self.move_blocks(has_come, blocks.clamp(1, u32::MAX.into()) as u32);
    }

    /// Out of step with the clock, so only for boot.
    pub fn tick_now(&self) {
        self.move_blocks(true, u32::MAX);
    }

    fn move_blocks(&self, has_come: bool, most: u32) {
        let Some(ticking) = &self.0 else { return };
        let Ticking { store, disk, fault, .. } = &mut *ticking.borrow_mut();
        if let Err(error) = store.move_blocks(has_come, most, &mut **disk) {
            fault
                .get_or_insert_with(|| format!("{error}; its operator must restart the evaluator"));
        }
    }

    pub fn fault(&self) -> Option<String> {
        self.0.as_ref()?.borrow().fault.clone()
    }

    /// Jobs that need no store go on after its disk has failed.
    pub fn store(&self) -> Result<RefMut<'_, Store>, Refusal> {
        match (&self.0, self.fault()) {
            (None, _) => Err(Code::Forbidden.because(
                "this deployment has no store; send inputs with their job, \
                 or have the provider set store.size",
            )),
            (_, Some(fault)) => Err(Code::Failed.because(fault)),
            (Some(ticking), None) => Ok(RefMut::map(ticking.borrow_mut(), |it| &mut it.store)),
        }
    }

    /// Ends once the change would survive a crash.
    pub fn settled(&self, change: &Change) -> Step<()> {
        self.store()?;
        ready(change.poll())
    }
}

pub fn object(owner: &PublicKey, name: &str) -> Result<ObjectId, Refusal> {
    ObjectId::new(owner.0, name).map_err(refusal)
}

pub fn refusal(error: Error) -> Refusal {
    match error {
        // How much is free would show what the others store.
        Error::Full { needed, .. } => Code::Limit.because(format!(
            "the store is full: it has no room for {} bytes; delete something, or have the store enlarged",
            u64::from(needed) * CHUNK_BYTES as u64
        )),
        Error::TooManyObjects => Code::Limit.because(error),
        Error::Busy => Code::Busy.because(error),
        Error::NotFound => Code::NotFound.because(error),
        _ => Code::Failed.because(error),
    }
}

fn ready(poll: Poll<Result<(), Error>>) -> Step<()> {
    match poll {
        Poll::Pending => Ok(None),
        Poll::Ready(outcome) => outcome.map(Some).map_err(refusal),
    }
}

/// A new version of an object, on its way in.
pub struct Deposit {
    storage: Storage,
    writer: Option<Writer>,
    chunk: Box<Chunk>,
    filled: usize,
    change: Option<Change>,
}

impl Deposit {
    pub fn begin(
        storage: &Storage,
        id: ObjectId,
        label: &[u8],
        bytes: u64,
        lifetime: Lifetime,
    ) -> Result<Self, Refusal> {
        let chunks = bytes.div_ceil(CHUNK_BYTES as u64).try_into().unwrap_or(u32::MAX);
        let writer = Some(storage.store()?.create(id, label, chunks, lifetime).map_err(refusal)?);
        Ok(Self {
            storage: storage.clone(),
            writer,
            chunk: Box::new([0; _]),
            filled: 0,
            change: None,
        })
    }

    /// Says how many of the bytes there was room for.
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize, Refusal> {
        let mut rest = bytes;
        while !rest.is_empty() && (self.filled < CHUNK_BYTES || self.flush()?) {
            let (now, later) = rest.split_at(rest.len().min(CHUNK_BYTES - self.filled));
            self.chunk[self.filled..][..now.len()].copy_from_slice(now);
            self.filled += now.len();
            rest = later;
        }
        Ok(bytes.len() - rest.len())
    }

    /// Ends once the new version has replaced the old.
    pub fn finish(&mut self) -> Step<()> {
        if (self.filled == 0 || self.flush()?)
            && let Some(writer) = self.writer.take()
        {
            self.change = Some(self.storage.store()?.commit(writer).map_err(refusal)?);
        }
        self.change.as_ref().map_or(Ok(None), |change| self.storage.settled(change))
    }

    fn flush(&mut self) -> Result<bool, Refusal> {
        let Some(writer) = &mut self.writer else { return Ok(false) };
        let is_taken = ready(self.storage.store()?.append(writer, &self.chunk))?.is_some();
        if is_taken {
            self.chunk.fill(0);
            self.filled = 0;
        }
        Ok(is_taken)
    }
}

/// An object, and the inner key that the provider does not have.
pub struct Sealed {
    pub storage: Storage,
    pub id: ObjectId,
    pub seal: Seal,
    /// What to call it in an error.
    pub description: String,
}

/// One reading of a sealed object from its start.
pub struct Unsealer {
    sealed: Rc<Sealed>,
    reader: Option<Reader>,
    fetched: Vec<u8>,
    index: u64,
    /// Of what has been read, for a caller that compares two readings.
    pub digest: Option<digest::Context>,
}

impl Unsealer {
    pub fn new(sealed: Rc<Sealed>) -> Self {
        Self { sealed, reader: None, fetched: Vec::new(), index: 0, digest: None }
    }

    /// Reads on until `target` has `length` bytes, and says whether it has. The rest of the last
    /// chunk stays in `spare`.
    pub fn fill(
        &mut self,
        spare: &mut Pieces,
        target: &mut Vec<u8>,
        length: usize,
        budget: &mut Budget,
    ) -> Result<bool, Refusal> {
        while !spare.fill(target, length, budget) {
            if *budget == 0 {
                return Ok(false);
            }
            let chunk = self.next_chunk().map_err(|cause| {
                cause.error.because(format!("{} cannot be read: {cause}", self.sealed.description))
            })?;
            let Some(chunk) = chunk else { return Ok(false) };
            if let Some(digest) = &mut self.digest {
                digest.update(&chunk);
                spend(budget, DIGEST_NANOSECONDS);
            }
            spare.push(chunk);
            spend(budget, UNSEAL_NANOSECONDS);
        }
        Ok(true)
    }

    fn next_chunk(&mut self) -> Step<Vec<u8>> {
        let forged = || {
            Code::Failed
                .because("it was changed on disk, or is not the version that the key is for")
        };
        let Sealed { storage, id, seal, .. } = &*self.sealed;
        let mut store = storage.store()?;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            empty => match store.reader(id) {
                Err(Error::Busy) => return Ok(None),
                opened => empty.insert(opened.map_err(refusal)?),
            },
        };
        let length = seal.chunk_bytes(self.index).ok_or_else(forged)?;
        while self.fetched.len() < length {
            let mut chunk = [0; CHUNK_BYTES];
            if ready(store.read(reader, &mut chunk))?.is_none() {
                return Ok(None);
            }
            self.fetched.extend_from_slice(&chunk);
        }
        let plain =
            seal.open(self.index, self.fetched.drain(..length).collect()).ok_or_else(forged)?;
        self.index += 1;
        Ok(Some(plain))
    }
}

#[cfg(test)]
mod tests {
    use hushgate_memory_disk::MemoryDisk;
    use hushgate_protocol::Hash;

    use super::*;

    /// The outer key lets the provider put any content under any name while the evaluator runs.
    #[test]
    fn the_provider_cannot_change_a_streamed_circuit() {
        let terms = manifest::Store { bytes: 100_000, ..Default::default() };
        let storage = Storage::open(&[1; 32], &terms, Box::new(MemoryDisk::new(1 << 20))).unwrap();
        let (id, gates) = (object(&PublicKey([0; 32]), "circuit").unwrap(), [7; 10_000]);
        let seal = |key| Seal::new(&[key; 32], Hash::default(), gates.len() as u64);
        let read_back = |content: &[u8]| {
            let length = content.len() as u64;
            let mut deposit =
                Deposit::begin(&storage, id.clone(), &[], length, Lifetime::Volatile)?;
            let mut written = 0;
            while written < content.len() || deposit.finish()?.is_none() {
                written += deposit.write(&content[written..])?;
                storage.tick_now();
            }
            let sealed = Sealed {
                storage: storage.clone(),
                id: id.clone(),
                seal: seal(2),
                description: "it".into(),
            };
            let (mut unsealer, mut spare, mut read) =
                (Unsealer::new(Rc::new(sealed)), Pieces::default(), Vec::new());
            while !unsealer.fill(&mut spare, &mut read, gates.len(), &mut { Budget::MAX })? {
                storage.tick_now();
            }
            Ok::<_, Refusal>(read)
        };
        let mut good = seal(2).seal(0, &gates);
        assert_eq!(read_back(&good).unwrap(), gates);
        assert!(
            read_back(&seal(3).seal(0, &gates)).unwrap_err().message.contains("changed on disk")
        );
        good[9000] ^= 1;
        assert!(read_back(&good).unwrap_err().message.contains("changed on disk"));
    }
}
