//! The messages. All are safe to lose, repeat and reorder.

use std::net::SocketAddr;

use hushgate_journal::{Batches, GroupId, Head};
use hushgate_link::PublicKey;
use hushgate_protocol::Hash;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Credential;

/// What a group is for. Its ID covers all fields, so none can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Charter {
    /// The public key by which parties know the evaluator.
    pub evaluator: [u8; 32],
    /// Only an evaluator with this measurement can found the group, or get its deposit.
    pub measurement: [u8; 32],
    /// The machines on which its keepers and evaluators may run, as the manifest has them.
    pub platforms: String,
}

impl Charter {
    pub fn id(&self) -> GroupId {
        Hash::of(&[b"hushgate keepers 1", &*encode(self)].concat()).0
    }
}

/// All that a group holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Deposit {
    /// The key of the one process that may extend the journal.
    pub holder: [u8; 32],
    pub secrets: ByteBuf,
    pub head: Head,
    /// The batches after the head, which lets an output leave without waiting for the disk.
    pub recent: Batches,
}

impl Deposit {
    pub fn digest(&self) -> [u8; 32] {
        Hash::of(&encode(self)).0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ask {
    /// Goes to one keeper only, or there could be two groups for one evaluator's key.
    Found(Charter, ByteBuf, Head),
    Look,
    /// Makes the caller the holder, if the deposit is still the one that it has looked at.
    Claim([u8; 32]),
    Advance(Head, Batches),
    Release,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Seen(Deposit),
    /// This keeper is in no such group.
    Unknown,
    /// This keeper does not lead its group, or an earlier message has yet to arrive.
    Retry,
    /// The group has nothing for this code on this machine.
    Refused(String),
    Superseded,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// It comes first on each link, and is answered in kind.
    Greeting(Credential),
    /// With the packets a second that the evaluator wants, and the other keepers that it knows.
    Evaluator { ask: Option<(GroupId, Ask)>, rate: u32, keepers: Vec<SocketAddr> },
    /// Raft's messages, each with its group.
    Keeper(Vec<(Charter, ByteBuf)>),
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub answer: Answer,
    /// How many of the group vote, and how many of those its leader hears from.
    pub voters: (usize, usize),
    pub keepers: Vec<(PublicKey, SocketAddr)>,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).expect("all lengths are known")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
