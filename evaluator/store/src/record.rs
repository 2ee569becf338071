//! The block that gives a version its name, or removes a name. For each name the highest
//! sequence number wins.

use crate::block::{Fields, join};
use crate::{Chunk, Entry, Lifetime, MAX_LABEL_BYTES, ObjectId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A commit as first written. A crash may have lost chunks before it, and then it is void.
    Fresh = 0,
    /// A commit that was known to be durable. A chunk that is missing has been damaged.
    Settled = 1,
    Removal = 2,
}

pub struct Record {
    pub kind: Kind,
    pub sequence: u64,
    pub entry: Entry,
}

pub fn write(payload: &mut Chunk, kind: Kind, sequence: u64, entry: &Entry) {
    let name = entry.id.name().as_bytes();
    join(
        payload,
        &[
            &[kind as u8],
            &sequence.to_le_bytes(),
            &entry.chunks.to_le_bytes(),
            entry.id.owner(),
            &(name.len() as u32).to_le_bytes(),
            name,
            &(entry.label.len() as u32).to_le_bytes(),
            &entry.label,
        ],
    );
}

pub fn parse(payload: &Chunk) -> Option<Record> {
    let mut fields = Fields(payload);
    let [kind] = fields.array()?;
    let kind = *[Kind::Fresh, Kind::Settled, Kind::Removal].get(usize::from(kind))?;
    let (sequence, chunks, owner) = (fields.u64()?, fields.u32()?, fields.array()?);
    let length = fields.u32()? as usize;
    let id = ObjectId::new(owner, str::from_utf8(fields.bytes(length)?).ok()?).ok()?;
    let length = Some(fields.u32()? as usize).filter(|&length| length <= MAX_LABEL_BYTES)?;
    let label = fields.bytes(length)?.to_vec();
    let entry = Entry { id, label, chunks, lifetime: Lifetime::Durable, damaged: false };
    Some(Record { kind, sequence, entry })
}
