//! The only datagrams that are not WireGuard's. They are hints: nothing authenticates them.

use crate::PublicKey;

/// Questions and answers have this one size, so an answer amplifies nothing.
const BYTES: usize = 64;
const MAGIC: &[u8; 9] = b"hushgate\x01";

/// Ties an answer to the question or handshake that caused it.
pub type Token = [u8; 16];

/// Why a handshake leads to no link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the evaluator is not provisioned, so it admits only its provider; ask the provider to run `hushgate provision`"
    )]
    Unprovisioned,
    #[error(
        "the evaluator does not admit this key: it is not its provider's, a party's or a current member's"
    )]
    Stranger,
    #[error("the evaluator is busy, retry: it has reached its limit of links")]
    Busy,
    #[error(
        "this key has reached its limit of {0} links, one for each command that runs; wait for one to end, or run `hushgate connect`, whose link all commands share"
    )]
    LinksForKey(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hello {
    Question,
    Answer(PublicKey),
    Refused(Refusal),
}

impl Hello {
    pub fn encode(self, token: &Token) -> Vec<u8> {
        let (kind, key) = match self {
            Self::Question => (0, [0; 32]),
            Self::Answer(key) => (1, key.0),
            Self::Refused(Refusal::Unprovisioned) => (2, [0; 32]),
            Self::Refused(Refusal::Stranger) => (3, [0; 32]),
            Self::Refused(Refusal::Busy) => (4, [0; 32]),
            Self::Refused(Refusal::LinksForKey(limit)) => (4, [limit; 32]),
        };
        let mut datagram = [MAGIC.as_slice(), &[kind], token, &key].concat();
        datagram.resize(BYTES, 0);
        datagram
    }

    pub fn decode(datagram: &[u8]) -> Option<(Self, Token)> {
        let (kind, rest) = datagram.get(..BYTES)?.strip_prefix(MAGIC)?.split_first()?;
        let (token, rest) = rest.split_first_chunk()?;
        let hello = match kind {
            0 => Self::Question,
            1 => Self::Answer(PublicKey(*rest.first_chunk()?)),
            2 => Self::Refused(Refusal::Unprovisioned),
            3 => Self::Refused(Refusal::Stranger),
            4 => Self::Refused(match *rest.first()? {
                0 => Refusal::Busy,
                limit => Refusal::LinksForKey(limit),
            }),
            _ => return None,
        };
        Some((hello, *token))
    }
}
