//! Reads a journal at boot. Each pass reads every block that was ever written, in order, so the
//! host does not learn how many are live.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use hushgate_store::Disk;
use serde_bytes::ByteBuf;

use crate::{
    Blob, Error, Head, Id, Journal, Key,
    block::{self, Page, Ring, ZEROS},
    contents::{Effect, Line},
    writer::Frame,
};

/// More than any crash leaves unsynced. So many empty blocks in a row are the end.
const TORN_BLOCKS: u64 = 256;

/// Batches that the keepers hold, by number.
pub type Batches = Vec<(u64, ByteBuf)>;

pub struct Recovered {
    pub journal: Journal,
    pub records: BTreeMap<Key, Vec<u8>>,
    /// Those that records refer to, and that are whole.
    pub blobs: BTreeMap<Id, Rc<Blob>>,
}

/// By hash: each block's slot, and its page without fragments.
type Found = BTreeMap<[u8; 32], (u64, Page)>;
/// The block in which a record was last put, its bytes, and its blobs.
type Records = BTreeMap<Key, (u64, Vec<u8>, Vec<(Id, u32)>)>;

impl Journal {
    /// Goes on from what the keepers hold. Without that, it takes the newest blocks that are whole,
    /// which anyone with the store's key could have written.
    pub fn recover(
        disk: Box<dyn Disk>,
        key: &[u8; 32],
        kept: Option<(Head, &Batches)>,
    ) -> Result<Recovered, Error> {
        let (mut ring, mut found, mut end) = (Ring::open(disk, key)?, Found::new(), 0);
        for slot in 0.. {
            match ring.read(slot)? {
                ZEROS if slot >= end + TORN_BLOCKS => break,
                ZEROS => {}
                block => {
                    let page = ring.unseal(block).map(|it| Page { fragments: Vec::new(), ..it });
                    found.extend(page.map(|page| (block::hash(&block), (slot, page))));
                    end = slot + 1;
                }
            }
        }
        let chain = match kept {
            Some((head, _)) => chain(&found, head.hash).ok_or(Error::Stale)?,
            None => newest_chain(&found)?,
        };
        let last = chain.last().map(|hash| (*hash, &found[hash]));
        let head = last.map(|(hash, (_, it))| Head { number: it.number, hash, batch: it.batch });
        let mut journal = Self::new(ring, head.unwrap_or_default());
        journal.boot = found.values().map(|it| it.1.boot.saturating_add(1)).max().unwrap_or(0);
        (journal.slot, journal.slots) = last.map_or((0, 0), |(_, it)| (it.0 + 1, it.1.slots));
        let chain = chain.into_iter().map(|hash| (found[&hash].0, hash)).collect();
        journal.load(&chain, end, kept.map_or(&Vec::new(), |it| it.1))
    }

    /// Blobs that have died can fill most of the ring, so they are sorted out before any is read.
    fn load(mut self, chain: &Chain, end: u64, recent: &Batches) -> Result<Recovered, Error> {
        let mut written = Records::new();
        self.replay(chain, end, |block, line| note(&mut written, block, line))?;
        let (mut records, mut chunks) = (written.clone(), BTreeMap::new());
        let mut wanted = BTreeSet::from_iter(written.values().flat_map(|it| it.2.clone()));
        let lines = |bytes| postcard::from_bytes::<Vec<Line>>(bytes).map_err(|_| Error::Damaged);
        for line in recent
            .iter()
            .map(|it| lines(&it.1))
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
        {
            match &line {
                Line::Put(.., holds) => wanted.extend(holds),
                Line::Chunk(id, index, bytes) => {
                    _ = chunks.insert((*id, *index), (None, bytes.to_vec()))
                }
                _ => {}
            }
            note(&mut records, 0, line);
        }
        let wanted = BTreeMap::from_iter(wanted);
        self.replay(chain, end, |block, line| match line {
            Line::Chunk(id, index, bytes) if wanted.contains_key(&id) => {
                chunks.insert((id, index), (Some(block), bytes.into_vec()));
            }
            _ => {}
        })?;

        let (mut blobs, mut effects) = (BTreeMap::new(), Vec::new());
        for (id, count) in wanted {
            let found = (0..count).map(|index| chunks.remove(&(id, index)));
            let Some((ages, all)) = found.collect::<Option<(Vec<_>, Vec<_>)>>() else { continue };
            let bytes = all.iter().map(|chunk| chunk.len() as u64).sum();
            let blob = Blob::new(id, count, bytes, Box::new(move |it| all[it as usize].clone()));
            self.contents.admit(&blob);
            blob.place.set(Some((recent.last().map_or(0, |it| it.0), 0)));
            let chunk =
                |(age, index): (Option<u64>, _)| Some((age?, Effect::Chunk(blob.clone(), index)));
            effects.extend(ages.into_iter().zip(0..).filter_map(chunk));
            blobs.insert(id, blob);
        }
        let put = |key, bytes, holds: Vec<(Id, u32)>| {
            let holds = holds.iter().filter_map(|it| blobs.get(&it.0).cloned()).collect();
            Effect::Put(self.contents.record(key, bytes, holds))
        };
        effects.extend(written.into_iter().map(|(key, it)| (it.0, put(key, it.1, it.2))));
        for (number, bytes) in recent {
            let effect = |line| match line {
                Line::Put(key, bytes, holds) => Some(put(key, bytes.into_vec(), holds)),
                Line::Append(key, bytes) => Some(Effect::Append(key, bytes.into_vec())),
                Line::Delete(key) => Some(Effect::Delete(key)),
                Line::Chunk(id, index, _) => Some(Effect::Chunk(blobs.get(&id)?.clone(), index)),
            };
            let effects = lines(bytes)?.into_iter().filter_map(effect).collect();
            self.batches.push_back(Frame {
                batch: Some(*number),
                bytes: bytes.to_vec().into(),
                effects,
            });
            self.last_batch = *number;
        }
        self.confirm(Head::default(), self.last_batch);
        effects.sort_by_key(|it| it.0);
        effects.into_iter().for_each(|(block, effect)| self.contents.apply(block, effect));
        let records = records.into_iter().map(|(key, it)| (key, it.1)).collect();
        Ok(Recovered { journal: self, records, blobs })
    }

    /// Gives each whole frame's lines, with the block in which it began. The host can answer a
    /// second read otherwise than the first, so each block is checked again.
    fn replay(
        &mut self,
        chain: &Chain,
        end: u64,
        mut take: impl FnMut(u64, Line),
    ) -> Result<(), Error> {
        let (mut chain, mut frame) = (chain.iter().peekable(), None);
        // The chain may run over the ring's end.
        for slot in (0..end).chain(0..end) {
            let block = self.ring.read(slot)?;
            let Some((_, hash)) = chain.next_if(|it| it.0 == slot) else { continue };
            let page = self.ring.unseal(block).filter(|_| block::hash(&block) == *hash);
            let Page { number, fragments, .. } = page.ok_or(Error::Damaged)?;
            for (is_first, is_last, piece) in fragments {
                if is_first {
                    frame = Some((number, Vec::new()));
                }
                frame.iter_mut().for_each(|(_, bytes)| bytes.extend_from_slice(&piece));
                if let Some((began, bytes)) = frame.take_if(|_| is_last) {
                    let lines: Vec<_> = postcard::from_bytes(&bytes).map_err(|_| Error::Damaged)?;
                    lines.into_iter().for_each(|line| take(began, line));
                }
            }
        }
        // Blocks that the host has moved would otherwise be passed over.
        chain.next().map_or(Ok(()), |_| Err(Error::Damaged))
    }
}

/// The slots and hashes of the blocks that hold all that is live, oldest first.
type Chain = Vec<(u64, [u8; 32])>;

fn chain(found: &Found, head: [u8; 32]) -> Option<Vec<[u8; 32]>> {
    let (mut hashes, Page { span, number, .. }) = (vec![head], &found.get(&head)?.1);
    ((1..=*number).contains(span) && *number < 1 << 62).then_some(())?;
    while (hashes.len() as u64) < *span {
        let Page { previous, number, .. } = found[hashes.last()?].1;
        // A forged number would later make genuine blocks pass for dead ones.
        found.get(&previous).filter(|it| Some(it.1.number) == number.checked_sub(1))?;
        hashes.push(previous);
    }
    hashes.reverse();
    Some(hashes)
}

fn newest_chain(found: &Found) -> Result<Vec<[u8; 32]>, Error> {
    let mut heads = Vec::from_iter(found);
    heads.sort_by_key(|(_, (_, page))| Reverse((page.boot, page.number)));
    let whole = heads.iter().take(2 * TORN_BLOCKS as usize).find_map(|it| chain(found, *it.0));
    // A power cut during the very first writes leaves blocks, and none was acknowledged.
    let is_new = heads.iter().all(|(_, (_, page))| page.number <= TORN_BLOCKS);
    whole.or(is_new.then(Vec::new)).ok_or(Error::Damaged)
}

fn note(records: &mut Records, block: u64, line: Line) {
    match line {
        Line::Put(key, bytes, holds) => _ = records.insert(key, (block, bytes.into_vec(), holds)),
        Line::Append(key, bytes) => {
            records
                .entry(key)
                .or_insert((block, Vec::new(), Vec::new()))
                .1
                .extend(bytes.into_vec());
        }
        Line::Delete(key) => _ = records.remove(&key),
        Line::Chunk(..) => {}
    }
}
