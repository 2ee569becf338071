//! The journal's part of the file: a header, then the ring of sealed blocks.

use std::io::{self, ErrorKind};

use hushgate_store::{BLOCK_BYTES, Block, Disk};
use ring::{aead, digest, hmac};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Error;

const MAGIC: &[u8; 16] = b"hushgate journal";
const VERSION: u8 = 1;
const SALT_BYTES: usize = 16;
const TAG_START: usize = BLOCK_BYTES - 16;
/// For fragments, each of which also takes [`FRAGMENT_BYTES`].
pub const PAYLOAD_BYTES: usize = 3980;
pub const FRAGMENT_BYTES: usize = 4;
pub const ZEROS: Block = [0; BLOCK_BYTES];

/// Names the keepers that hold the journal's head.
pub type GroupId = [u8; 32];

/// A block, and with it all that came before. The default is that of an empty journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Head {
    pub number: u64,
    pub hash: [u8; 32],
    /// The last batch of changes that is whole by then.
    pub batch: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Page {
    /// Rises with each boot, so that what a crash has left behind never counts as newer.
    pub boot: u64,
    pub number: u64,
    pub previous: [u8; 32],
    pub batch: u64,
    /// How many blocks, up to this one, hold all that is live.
    pub span: u64,
    /// The length of the ring.
    pub slots: u64,
    /// Pieces of frames: whether each is its frame's first, whether the last, and its bytes.
    pub fragments: Vec<(bool, bool, ByteBuf)>,
}

/// Live records fill at most two fifths of the ring, so that rewriting them leaves time for others.
pub fn slots_for(usable_bytes: u64) -> u64 {
    (usable_bytes * 5).div_ceil(2 * PAYLOAD_BYTES as u64)
}

pub fn usable_bytes(slots: u64) -> u64 {
    slots * 2 * PAYLOAD_BYTES as u64 / 5
}

/// What the journal adds to the store's file.
pub fn file_bytes(usable_bytes: u64) -> u64 {
    (1 + slots_for(usable_bytes)) * BLOCK_BYTES as u64
}

/// The group that the header names. It is only a hint: the keepers' head decides.
pub fn group(disk: &mut dyn Disk) -> Result<Option<GroupId>, Error> {
    let Some(start) = hushgate_store::claimed_bytes(disk) else { return Ok(None) };
    match read(disk, start)?.strip_prefix(MAGIC) {
        Some([VERSION, group @ ..]) => Ok(group.first_chunk().copied()),
        Some([other, ..]) => Err(Error::Newer(*other)),
        _ => Ok(None),
    }
}

pub fn hash(block: &Block) -> [u8; 32] {
    let hash = digest::digest(&digest::SHA256, block);
    std::array::from_fn(|index| hash.as_ref()[index])
}

pub struct Ring {
    pub disk: Box<dyn Disk>,
    start: u64,
    key: hmac::Key,
    /// New at each boot, so that a rollback repeats no key.
    salts: hmac::Key,
}

impl Ring {
    pub fn open(mut disk: Box<dyn Disk>, key: &[u8; 32]) -> Result<Self, Error> {
        let start = hushgate_store::claimed_bytes(&mut *disk).ok_or(Error::Damaged)?;
        let [key, salts] = [key, &hushgate_link::random_bytes()]
            .map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret));
        Ok(Self { disk, start, key, salts })
    }

    pub fn name_group(&mut self, group: &GroupId) -> io::Result<()> {
        let (mut block, fields) = (ZEROS, [MAGIC.as_slice(), &[VERSION], group].concat());
        block[..fields.len()].copy_from_slice(&fields);
        self.disk.write(self.start, &block)
    }

    pub fn read(&mut self, slot: u64) -> io::Result<Block> {
        read(&mut *self.disk, self.start + (1 + slot) * BLOCK_BYTES as u64)
    }

    pub fn write(&mut self, slot: u64, block: &Block) -> io::Result<()> {
        self.disk.write(self.start + (1 + slot) * BLOCK_BYTES as u64, block)
    }

    pub fn seal(&self, page: &Page) -> Block {
        let (mut block, salt) = (ZEROS, hmac::sign(&self.salts, &page.number.to_le_bytes()));
        block[..SALT_BYTES].copy_from_slice(&salt.as_ref()[..SALT_BYTES]);
        let (key, nonce) = self.cipher(&block);
        let content = &mut block[SALT_BYTES..TAG_START];
        postcard::to_slice(page, content).expect("the payload leaves room for the other fields");
        let tag = key.seal_in_place_separate_tag(nonce, aead::Aad::empty(), content);
        block[TAG_START..].copy_from_slice(tag.expect("a block is short").as_ref());
        block
    }

    pub fn unseal(&self, mut block: Block) -> Option<Page> {
        let (key, nonce) = self.cipher(&block);
        let content = key.open_in_place(nonce, aead::Aad::empty(), &mut block[SALT_BYTES..]);
        postcard::from_bytes(content.ok()?).ok()
    }

    /// Each block has a key of its own.
    fn cipher(&self, block: &Block) -> (aead::LessSafeKey, aead::Nonce) {
        let key = hmac::sign(&self.key, &[MAGIC, &block[..SALT_BYTES]].concat());
        let key = aead::UnboundKey::new(&aead::AES_256_GCM, key.as_ref());
        let nonce = aead::Nonce::assume_unique_for_key([0; _]);
        (aead::LessSafeKey::new(key.expect("a tag has a key's length")), nonce)
    }
}

/// The file of an older store ends before the journal. What is missing reads as zeros.
fn read(disk: &mut dyn Disk, offset: u64) -> io::Result<Block> {
    let mut block = ZEROS;
    match disk.read(offset, &mut block) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(ZEROS),
        outcome => outcome.map(|()| block),
    }
}
