//! Cuts a file into its header and blocks.

use std::slice::Chunks;
use std::sync::Arc;

use ring::digest::{Context, SHA256};

use crate::{BLOCK_BYTES, Error, Hash, Header, to_hash};

/// The header and the unchecked blocks of a file that is whole in memory.
pub fn split(file: &[u8]) -> Result<(Header, Chunks<'_, u8>), Error> {
    let (header, length) = Header::parse(file)?;
    let blocks = &file[length..];
    let expected = 8 * (header.gates as usize + header.blocks());
    match blocks.len() {
        found if found < expected => Err(Error::Truncated),
        found if found > expected => Err(Error::TrailingBytes),
        _ => Ok((header, blocks.chunks(BLOCK_BYTES))),
    }
}

#[derive(Debug)]
pub enum Item<'a> {
    Header(Arc<Header>),
    /// The bytes are unchecked until they are loaded.
    Block {
        index: usize,
        bytes: &'a [u8],
    },
}

/// Parses and hashes a stream. After each [`push`](Self::push), [`pull`](Self::pull) until it gives
/// `None`: the parser then holds less than one header or block.
pub struct Parser {
    digest: Context,
    buffer: Vec<u8>,
    pulled: usize,
    header: Option<Arc<Header>>,
    next_block: usize,
}

impl Default for Parser {
    fn default() -> Self {
        Self::new()
    }
}

impl Parser {
    pub fn new() -> Self {
        let digest = Context::new(&SHA256);
        Self { digest, buffer: Vec::new(), pulled: 0, header: None, next_block: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.digest.update(bytes);
        self.buffer.drain(..std::mem::take(&mut self.pulled));
        self.buffer.extend_from_slice(bytes);
    }

    pub fn pull(&mut self) -> Result<Option<Item<'_>>, Error> {
        let unread = &self.buffer[self.pulled..];
        let Some(header) = &self.header else {
            let (header, length) = match Header::parse(unread) {
                Err(Error::Truncated) => return Ok(None),
                parsed => parsed?,
            };
            self.pulled += length;
            return Ok(Some(Item::Header(self.header.insert(Arc::new(header)).clone())));
        };
        let index = self.next_block;
        if index == header.blocks() {
            return if unread.is_empty() { Ok(None) } else { Err(Error::TrailingBytes) };
        }
        Ok(unread.get(..header.block_bytes(index)).map(|bytes| {
            self.pulled += bytes.len();
            self.next_block += 1;
            Item::Block { index, bytes }
        }))
    }

    /// The file's hash, if all of it was pushed and pulled.
    pub fn finish(self) -> Result<Hash, Error> {
        if self.header.is_none_or(|header| self.next_block < header.blocks()) {
            return Err(Error::Truncated);
        }
        if self.pulled < self.buffer.len() {
            return Err(Error::TrailingBytes);
        }
        Ok(to_hash(self.digest.finish()))
    }
}
