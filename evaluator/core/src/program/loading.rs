//! Circuits on their way into memory or, if they do not fit, into the store.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    iter,
    rc::Rc,
    sync::Arc,
};

use hushgate_engine::{Block, Path};
use hushgate_image_reader::Image;
use hushgate_journal::Blob;
use hushgate_link::{PublicKey, random_bytes};
use hushgate_netlist::{BLOCK_BYTES, Header, Item, Parser};
use hushgate_protocol::{
    Hash,
    manifest::Store,
    messages::{Code, Refusal},
    require,
    sealing::{PLAIN_CHUNK_BYTES, Seal},
};
use hushgate_store::Lifetime;

use super::circuit::{Circuit, Gates, Window};
use crate::{
    Platform,
    storage::{
        self, Storage,
        objects::{Deposit, Sealed},
    },
    work::{Outcome, spend, until},
};

/// No party has this key, so nobody can list or replace what it owns in the store.
const NOBODY: PublicKey = PublicKey([0; 32]);
/// Loading can delay ticks. That shows only that the provider provisions.
const BLOCK_NANOSECONDS: usize = 30_000;
const GENERATE_NANOSECONDS: usize = 500_000;

fn failed(cause: impl ToString) -> Refusal {
    Code::Failed.because(cause)
}

pub struct Loader {
    pub platform: Rc<dyn Platform>,
    /// Absent for an amendment: the image is read only at boot.
    image: Option<Image>,
    /// Those that came over a link.
    pub files: BTreeMap<Hash, Rc<Blob>>,
    pub storage: Storage,
    /// What is left of the memory for circuits. Generated code gets what their gates leave.
    pub memory_left: u64,
    pub loaded: Vec<Rc<Circuit>>,
    /// Functions that have the same circuit share it.
    pub by_hash: BTreeMap<Hash, Rc<Circuit>>,
}

impl Loader {
    /// `by_hash` has the circuits that are in use already.
    pub fn new(
        platform: Rc<dyn Platform>,
        image: Option<Image>,
        storage: Storage,
        files: BTreeMap<Hash, Rc<Blob>>,
        terms: &Store,
        by_hash: BTreeMap<Hash, Rc<Circuit>>,
    ) -> Self {
        let resident = by_hash.values().filter(|it| matches!(it.gates, Gates::Resident(_)));
        let memory_left = terms
            .circuit_memory_bytes
            .saturating_sub(resident.map(|it| gate_bytes(&it.header)).sum());
        Self { platform, image, files, storage, memory_left, loaded: Vec::new(), by_hash }
    }

    pub fn has(&self, hash: &Hash) -> bool {
        self.by_hash.contains_key(hash) || self.files.contains_key(hash)
    }

    /// A whole file, once it has been found to have this hash.
    pub fn file(&self, hash: Hash) -> Result<Vec<u8>, String> {
        let pieces: io::Result<Vec<_>> = self.open(hash)?.collect();
        let content = pieces.map_err(|it| it.to_string())?.concat();
        check_hash(Hash::of(&content), hash).map(|()| content)
    }

    pub async fn circuit(&mut self, hash: Hash) -> Outcome<Rc<Circuit>> {
        if let Some(circuit) = self.by_hash.get(&hash) {
            return Ok(circuit.clone());
        }
        let pieces = self.open(hash).map_err(failed)?;
        let circuit = self.load(&format!("circuit {hash}"), pieces, Some(hash)).await?;
        Ok(self.by_hash.entry(hash).or_insert(circuit).clone())
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Pieces>, String> {
        if let Some(blob) = self.files.get(&hash).cloned() {
            return Ok(Box::new((0..blob.chunks).map(move |index| Ok(blob.chunk(index)))));
        }
        let image = self.image.as_ref().ok_or(format!("the file {hash} was not sent"))?;
        let mut file = image.open_file(&path(hash)).map_err(|it| it.to_string())?;
        Ok(Box::new(iter::from_fn(move || {
            let mut piece = Vec::with_capacity(BLOCK_BYTES);
            let read = file.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut piece);
            read.map(|length| (length > 0).then_some(piece)).transpose()
        })))
    }

    /// At boot the disk runs at full speed. Later it keeps to its clock.
    async fn on_disk<T>(&self, work: impl Future<Output = T>) -> T {
        if self.image.is_some() { self.storage.hurry(work) } else { work.await }
    }

    pub async fn load(
        &mut self,
        name: &str,
        file: impl Pieces,
        expected: Option<Hash>,
    ) -> Outcome<Rc<Circuit>> {
        let circuit = self.parse(file, expected).await;
        let circuit = Rc::new(circuit.map_err(|it| it.error.because(format!("{name}: {it}")))?);
        self.loaded.push(circuit.clone());
        Ok(circuit)
    }

    /// Translates blocks to machine code while memory lasts. Every circuit gets the code that it
    /// needs most before any gets a second kind.
    pub async fn generate_code(&mut self) {
        for &target in Path::best().targets() {
            for circuit in &self.loaded {
                let Gates::Resident(gates) = &circuit.gates else { continue };
                for block in &gates.blocks {
                    if self.memory_left == 0 {
                        return;
                    }
                    let before = block.memory_bytes();
                    block.generate_code(target);
                    let code_bytes = block.memory_bytes().saturating_sub(before) as u64;
                    self.memory_left = self.memory_left.saturating_sub(code_bytes);
                    spend(GENERATE_NANOSECONDS).await;
                }
            }
        }
    }

    async fn parse(&mut self, file: impl Pieces, expected: Option<Hash>) -> Outcome<Circuit> {
        let (mut parser, mut header, mut blocks, mut spill) =
            (Parser::new(), None, Vec::new(), None);
        for piece in file {
            parser.push(&piece.map_err(failed)?);
            while let Some(item) = parser.pull().map_err(failed)? {
                match (item, &header) {
                    (Item::Header(own), _) => {
                        let bytes = gate_bytes(&own);
                        match self.memory_left.checked_sub(bytes) {
                            Some(left) => self.memory_left = left,
                            None => spill = Some(Spill::begin(&self.storage, bytes)?),
                        }
                        header = Some(own);
                    }
                    (Item::Block { bytes, .. }, header) => {
                        let header = header.as_ref().expect("the header comes first");
                        match (Block::load(header, bytes).map_err(failed)?, &mut spill) {
                            (_, Some(spill)) => self.on_disk(spill.write(bytes)).await?,
                            (block, None) => blocks.push(block),
                        }
                    }
                }
            }
            spend(BLOCK_NANOSECONDS).await;
        }
        let actual = Hash(parser.finish().map_err(failed)?);
        check_hash(actual, expected.unwrap_or(actual)).map_err(failed)?;
        let gates = match spill {
            Some(spill) => Gates::Streamed(self.on_disk(spill.finish()).await?.into()),
            None => Gates::Resident(Arc::new(Window { first: 0, blocks })),
        };
        let header = header.expect("a whole file has a header");
        Ok(Circuit { header, gates, platform: self.platform.clone() })
    }
}

/// A netlist file, in pieces of about a block.
pub trait Pieces: Iterator<Item = io::Result<Vec<u8>>> {}
impl<T: Iterator<Item = io::Result<Vec<u8>>>> Pieces for T {}

fn gate_bytes(header: &Header) -> u64 {
    (0..header.blocks()).map(|index| header.block_bytes(index) as u64).sum()
}

fn path(hash: Hash) -> String {
    format!("/app/circuits/{hash}")
}

fn check_hash(actual: Hash, listed: Hash) -> Result<(), String> {
    let cause =
        || format!("the image's file has the hash {actual}, which the manifest does not list");
    (actual == listed).then_some(()).ok_or_else(cause)
}

/// Writes a circuit's blocks to the store, under a key that never leaves this boot.
struct Spill {
    sealed: Sealed,
    deposit: Deposit,
    unsealed: Vec<u8>,
    chunks: u64,
}

impl Spill {
    fn begin(storage: &Storage, bytes: u64) -> Outcome<Self> {
        require!(
            storage.exists(),
            Invalid,
            "it does not fit store.circuit_memory, and there is no store to stream it from; \
             raise that, or set store.size"
        );
        let name = Hash(random_bytes());
        let (id, seal) =
            (storage::object(&NOBODY, &name.to_string())?, Seal::new(&random_bytes(), name, bytes));
        let deposit =
            Deposit::begin(storage, id.clone(), &[], seal.sealed_bytes(), Lifetime::Volatile)?;
        let (storage, description) = (storage.clone(), "the streamed circuit".into());
        let sealed = Sealed { storage, id, seal, description };
        Ok(Self { sealed, deposit, unsealed: Vec::new(), chunks: 0 })
    }

    async fn write(&mut self, bytes: &[u8]) -> Outcome {
        self.unsealed.extend_from_slice(bytes);
        let count = self.unsealed.len() / PLAIN_CHUNK_BYTES;
        let whole = self.unsealed.drain(..count * PLAIN_CHUNK_BYTES);
        let sealed = self.sealed.seal.seal(self.chunks, whole.as_slice());
        self.chunks += count as u64;
        self.deposit.write(&sealed).await
    }

    async fn finish(mut self) -> Outcome<Sealed> {
        self.deposit.write(&self.sealed.seal.seal(self.chunks, &self.unsealed)).await?;
        self.deposit.flush().await?;
        let change = self.deposit.commit()?;
        until(|_| self.sealed.storage.settled(&change)).await.map(|()| self.sealed)
    }
}
