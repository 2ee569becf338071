//! Writing an object of the store, and reading a sealed one.

use std::rc::Rc;

use hushgate_protocol::{messages::Code, sealing::Seal};
use hushgate_store::{CHUNK_BYTES, Change, Error, Lifetime, ObjectId, Reader, Writer};
use ring::digest;

use super::{Storage, refusal};
use crate::work::{Budget, Outcome, Pieces, until};

const UNSEAL_NANOSECONDS: u64 = 5000;
const DIGEST_NANOSECONDS: u64 = 4000;

/// A new version of an object, on its way in.
pub struct Deposit {
    storage: Storage,
    writer: Writer,
    /// Less than a chunk.
    rest: Vec<u8>,
}

impl Deposit {
    pub fn begin(
        storage: &Storage,
        id: ObjectId,
        label: &[u8],
        bytes: u64,
        life: Lifetime,
    ) -> Outcome<Self> {
        let chunks = bytes.div_ceil(CHUNK_BYTES as u64).try_into().unwrap_or(u32::MAX);
        let writer = storage.store()?.create(id, label, chunks, life).map_err(refusal)?;
        Ok(Self { storage: storage.clone(), writer, rest: Vec::new() })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Outcome {
        self.rest.extend_from_slice(bytes);
        for chunk in self.rest.as_chunks().0 {
            until(|_| self.storage.attempt(|store| store.append(&mut self.writer, chunk))).await?;
        }
        self.rest.drain(..self.rest.len() / CHUNK_BYTES * CHUNK_BYTES);
        Ok(())
    }

    /// Writes the last chunk, filled up with zeros.
    pub async fn flush(&mut self) -> Outcome {
        self.rest.resize(self.rest.len().next_multiple_of(CHUNK_BYTES), 0);
        self.write(&[]).await
    }

    /// The new version then replaces the old, whatever becomes of the request.
    pub fn commit(self) -> Outcome<Change> {
        self.storage.store()?.commit(self.writer).map_err(refusal)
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
    pub sealed: Rc<Sealed>,
    reader: Option<Reader>,
    fetched: Vec<u8>,
    unsealed: Pieces,
    index: u64,
    /// Of what has been read, for a caller that compares two readings.
    pub digest: Option<digest::Context>,
}

impl Unsealer {
    pub fn new(sealed: Rc<Sealed>) -> Self {
        let (reader, fetched, unsealed, index, digest) = Default::default();
        Self { sealed, reader, fetched, unsealed, index, digest }
    }

    /// Reads on, and is ready once `target` has `length` bytes.
    pub fn fill(
        &mut self,
        target: &mut Vec<u8>,
        length: usize,
        budget: &mut Budget,
    ) -> Option<Outcome> {
        while !self.unsealed.fill(target, length, budget) {
            if let Err(cause) = (*budget > 0).then(|| self.unseal_next(budget).transpose())?? {
                let message = format!("{} cannot be read: {cause}", self.sealed.description);
                return Some(Err(cause.error.because(message)));
            }
        }
        Some(Ok(()))
    }

    fn unseal_next(&mut self, budget: &mut Budget) -> Outcome<Option<()>> {
        let forged = || {
            Code::Failed
                .because("it was changed on disk, or is not the version that the key is for")
        };
        let Sealed { storage, id, seal, .. } = &*self.sealed;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            empty => match storage.store()?.reader(id) {
                Err(Error::Busy) => return Ok(None),
                opened => empty.insert(opened.map_err(refusal)?),
            },
        };
        let length = seal.chunk_bytes(self.index).ok_or_else(forged)?;
        while self.fetched.len() < length {
            let mut chunk = [0; CHUNK_BYTES];
            let Some(outcome) = storage.attempt(|store| store.read(reader, &mut chunk)) else {
                return Ok(None);
            };
            outcome.map(|()| self.fetched.extend_from_slice(&chunk))?;
        }
        let plain =
            seal.open(self.index, self.fetched.drain(..length).collect()).ok_or_else(forged)?;
        let hashing = self.digest.as_mut().map(|digest| digest.update(&plain));
        *budget =
            budget.saturating_sub(UNSEAL_NANOSECONDS + hashing.map_or(0, |()| DIGEST_NANOSECONDS));
        self.unsealed.push(plain);
        self.index += 1;
        Ok(Some(()))
    }
}

#[cfg(test)]
mod tests {
    use hushgate_link::PublicKey;
    use hushgate_memory_disk::MemoryDisk;
    use hushgate_protocol::{Hash, manifest};

    use super::*;
    use crate::storage::object;

    /// The outer key lets the provider put any content under any name while the evaluator runs.
    #[test]
    fn the_provider_cannot_change_a_streamed_circuit() {
        let terms = manifest::Store { bytes: 100_000, ..Default::default() };
        let storage = Storage::open(&[1; 32], &terms, Box::new(MemoryDisk::new(1 << 20))).unwrap();
        let (id, gates) = (object(&PublicKey([0; 32]), "circuit").unwrap(), [7; 10_000]);
        let seal = |key| Seal::new(&[key; 32], Hash::default(), gates.len() as u64);
        let read_back = async |content: &[u8]| -> Outcome<Vec<u8>> {
            let length = content.len() as u64;
            let mut deposit =
                Deposit::begin(&storage, id.clone(), &[], length, Lifetime::Volatile)?;
            deposit.write(content).await?;
            deposit.flush().await?;
            let change = deposit.commit()?;
            until(|_| storage.settled(&change)).await?;
            let (storage, id, description) = (storage.clone(), id.clone(), "it".into());
            let sealed = Sealed { storage, id, seal: seal(2), description };
            let (mut unsealer, mut read) = (Unsealer::new(Rc::new(sealed)), Vec::new());
            until(|budget| unsealer.fill(&mut read, gates.len(), budget)).await.map(|()| read)
        };
        let mut good = seal(2).seal(0, &gates);
        assert_eq!(storage.hurry(read_back(&good)).unwrap(), gates);
        good[9000] ^= 1;
        for forged in [seal(3).seal(0, &gates), good] {
            assert!(
                storage.hurry(read_back(&forged)).unwrap_err().message.contains("changed on disk")
            );
        }
    }
}
