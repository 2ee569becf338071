//! A request's body. Padding and sealing happen as it is sent, so neither takes memory.

use std::io::{self, Read, Write};

use hushgate_protocol::sealing::{PLAIN_CHUNK_BYTES, Seal};
use zeroize::Zeroizing;

const CHUNKS_AT_ONCE: usize = 64;

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub content: &'a [u8],
    /// So many zeros follow the content.
    pub padding: u64,
    /// For the content and its padding together.
    pub seal: Option<&'a Seal>,
}

impl Body<'_> {
    pub fn bytes(&self) -> u64 {
        self.seal.map_or(self.content.len() as u64 + self.padding, Seal::sealed_bytes)
    }

    pub(crate) fn write_to(&self, sink: &mut impl Write) -> io::Result<()> {
        let mut zeros = io::repeat(0).take(self.padding);
        let Some(seal) = self.seal else {
            sink.write_all(self.content)?;
            return io::copy(&mut zeros, sink).map(drop);
        };
        let (mut plain, step) = (self.content.chain(zeros), CHUNKS_AT_ONCE * PLAIN_CHUNK_BYTES);
        let (mut piece, mut first) = (Zeroizing::new(Vec::with_capacity(step)), 0);
        while plain.by_ref().take(step as u64).read_to_end(&mut piece)? > 0 {
            sink.write_all(&seal.seal(first, &piece))?;
            first += CHUNKS_AT_ONCE as u64;
            piece.clear();
        }
        Ok(())
    }
}

impl<'a> From<&'a [u8]> for Body<'a> {
    fn from(content: &'a [u8]) -> Self {
        Self { content, padding: 0, seal: None }
    }
}

#[cfg(test)]
mod tests {
    use hushgate_protocol::Hash;

    use super::*;

    #[test]
    fn it_is_the_same_as_if_it_were_padded_and_sealed_whole() {
        let step = CHUNKS_AT_ONCE * PLAIN_CHUNK_BYTES;
        for (length, padding) in [(0, 5), (5, 0), (step, step), (step + 1, 2 * step + 4097)] {
            let content: Vec<_> = (0..length).map(|at| (at % 251) as u8 + 1).collect();
            let whole = [content.clone(), vec![0; padding]].concat();
            let seal = Seal::new(&[7; 32], Hash::default(), whole.len() as u64);
            for (seal, expected) in [(None, whole.clone()), (Some(&seal), seal.seal(0, &whole))] {
                let body = Body { content: &content, padding: padding as u64, seal };
                let mut sent = Vec::new();
                body.write_to(&mut sent).unwrap();
                assert!(sent == expected && body.bytes() == sent.len() as u64);
            }
        }
    }
}
