//! The journal while it runs. How many blocks it writes, and when, never depends on what they hold.

use std::{
    collections::VecDeque,
    rc::{Rc, Weak},
    time::Duration,
};

use hushgate_link::Ticker;
use hushgate_store::Block;

use crate::{
    Blob, Change, Error, GroupId, Head,
    block::{self, FRAGMENT_BYTES, PAYLOAD_BYTES, Page, Ring},
    contents::{Contents, Effect},
};

/// So that sealing and writing them delays no link's tick.
const BLOCKS_PER_ROUND: usize = 16;
const FORGOTTEN_PER_BLOCK: usize = 1024;

/// Lines that take effect together. Only those of a batch of changes have a number.
pub(crate) struct Frame {
    pub batch: Option<u64>,
    pub bytes: Rc<Vec<u8>>,
    pub effects: Vec<Effect>,
}

impl Frame {
    fn new(batch: Option<u64>, effects: Vec<Effect>) -> Self {
        let lines = Vec::from_iter(effects.iter().map(Effect::line));
        let bytes = postcard::to_allocvec(&lines).expect("all lengths are known").into();
        Self { batch, bytes, effects }
    }
}

struct Writing {
    frame: Frame,
    done: usize,
    began: u64,
    /// The oldest block that is needed until this frame is whole.
    needs: u64,
}

pub struct Journal {
    pub(crate) ring: Ring,
    pub(crate) contents: Contents,
    pub(crate) boot: u64,
    pub(crate) slot: u64,
    pub(crate) slots: u64,
    pub(crate) batches: VecDeque<Frame>,
    pub(crate) last_batch: u64,
    wanted_slots: u64,
    /// Blobs that take turns, each with its next chunk.
    staged: VecDeque<(Weak<Blob>, u32)>,
    writing: Option<Writing>,
    /// The bytes of old records that are to be rewritten before any more of new ones.
    owed: usize,
    sealed: Head,
    unwritten: Vec<(u64, Block)>,
    /// The blocks that the tick under way has yet to seal, or none between ticks.
    left: Option<u64>,
    pace: (Duration, u64, Ticker),
    synced: Head,
    /// The batches that the keepers may lack.
    unkept: VecDeque<(u64, Rc<Vec<u8>>)>,
    /// The last batch, and the last block, that the keepers have.
    kept: (u64, u64),
    /// The last batch within the keepers' head. A successor overwrites the blocks after that.
    safe: u64,
}

impl Journal {
    pub(crate) fn new(ring: Ring, head: Head) -> Self {
        let (contents, batches, staged, writing, unwritten, unkept) = Default::default();
        let second = Duration::from_secs(1);
        Self {
            ring,
            contents,
            boot: 0,
            slot: 0,
            slots: 0,
            batches,
            last_batch: head.batch,
            wanted_slots: 0,
            staged,
            writing,
            owed: 0,
            sealed: head,
            unwritten,
            left: None,
            pace: (second, 1, Ticker::new(second, Duration::ZERO)),
            synced: head,
            unkept,
            kept: (head.batch, head.number),
            safe: head.batch,
        }
    }

    /// A ring that has gone round grows when it next comes to its end. It never shrinks.
    pub fn resize(&mut self, usable_bytes: u64) {
        self.wanted_slots = block::slots_for(usable_bytes).max(self.slots);
        if self.sealed.number <= self.slots {
            self.slots = self.wanted_slots;
        }
    }

    pub fn is_growing(&self) -> bool {
        self.slots < self.wanted_slots
    }

    pub fn usable_bytes(&self) -> u64 {
        block::usable_bytes(self.slots)
    }

    pub fn free_bytes(&self) -> u64 {
        self.usable_bytes().saturating_sub(self.contents.used.get())
    }

    /// Queues changes that take effect together, and gives their number. Blobs that are not
    /// [staged](Self::stage) go with them.
    pub fn commit(&mut self, changes: Vec<Change>) -> u64 {
        let (number, mut effects) = (self.last_batch + 1, Vec::new());
        for change in changes {
            let effect = match change {
                Change::Put(key, bytes, holds) => {
                    for blob in holds.iter().filter(|blob| self.contents.admit(blob)) {
                        effects.extend((0..blob.chunks).map(|it| Effect::Chunk(blob.clone(), it)));
                        blob.place.set(Some((number, 0)));
                    }
                    Effect::Put(self.contents.record(key, bytes, holds))
                }
                Change::Append(key, bytes) => Effect::Append(key, bytes),
                Change::Delete(key) => Effect::Delete(key),
            };
            effects.push(effect);
        }
        let frame = Frame::new(Some(number), effects);
        self.unkept.push_back((number, frame.bytes.clone()));
        self.batches.push_back(frame);
        self.last_batch = number;
        number
    }

    /// Starts to write a long blob, in the room that batches leave.
    pub fn stage(&mut self, blob: &Rc<Blob>) {
        if self.contents.admit(blob) {
            self.staged.push_back((Rc::downgrade(blob), 0));
        }
    }

    pub fn last_batch(&self) -> u64 {
        self.last_batch
    }

    /// Whether the batch would survive a crash of the evaluator.
    pub fn is_kept(&self, batch: u64) -> bool {
        batch <= self.kept.0
    }

    /// Whether it would also survive the loss of the keepers.
    pub fn is_safe(&self, batch: u64) -> bool {
        batch <= self.safe
    }

    pub fn has_safe(&self, blob: &Blob) -> bool {
        blob.place.get().is_some_and(|(batch, block)| self.is_safe(batch) && block <= self.kept.1)
    }

    /// What the keepers are to hold: the last block that is on disk, and the batches after it.
    pub fn news(&self) -> (Head, impl Iterator<Item = &(u64, Rc<Vec<u8>>)>) {
        (self.synced, self.unkept.iter().filter(|it| it.0 > self.synced.batch))
    }

    /// A majority of the keepers has this head, and all batches up to this one.
    pub fn confirm(&mut self, head: Head, batch: u64) {
        self.kept = (self.kept.0.max(batch).max(head.batch), self.kept.1.max(head.number));
        self.safe = self.safe.max(head.batch);
        while self.unkept.pop_front_if(|it| it.0 <= self.kept.0).is_some() {}
    }

    /// For an evaluator without keepers.
    pub fn confirm_all(&mut self) {
        self.confirm(self.synced, self.last_batch);
    }

    /// Writes all that waits, out of step with the clock, and names the group that gets the head.
    pub fn found(&mut self, group: &GroupId) -> Result<Head, Error> {
        self.ring.name_group(group)?;
        while self.sealed.batch < self.last_batch || !self.staged.is_empty() || self.is_midway() {
            for _ in 0..BLOCKS_PER_ROUND {
                self.seal_next()?;
            }
            self.write()?;
            self.ring.disk.sync()?;
            self.synced = self.sealed;
            self.confirm(self.synced, 0);
        }
        Ok(self.synced)
    }

    /// Each tick is `blocks` writes and a sync. The ticks that come meanwhile are skipped.
    pub fn set_pace(&mut self, period: Duration, blocks: u64, now: Duration) {
        if (self.pace.0, self.pace.1) != (period, blocks) {
            self.pace = (period, blocks, Ticker::new(period, now));
        }
    }

    /// Seals the blocks that are due by `deadline`, so that when they leave says nothing of them.
    pub fn prepare(&mut self, deadline: Duration) -> Result<(), Error> {
        if self.pace.2.fire(deadline) {
            self.left.get_or_insert(self.pace.1.min(self.lead() / 2));
        }
        // The blocks from the keepers' head backwards must stay, so it never gets far ahead.
        while let Some(left @ 1..) = self.left
            && self.unwritten.len() < BLOCKS_PER_ROUND
            && self.sealed.number < self.kept.1 + self.lead()
        {
            self.seal_next()?;
            self.left = Some(left - 1);
        }
        Ok(())
    }

    /// Does what the host can see.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.write()?;
        if self.left == Some(0) && self.ring.disk.poll_sync()?.is_ready() {
            (self.synced, self.left) = (self.sealed, None);
        }
        Ok(())
    }

    /// Whether a blob's last chunk is only partly sealed.
    fn is_midway(&self) -> bool {
        let is_new =
            |it: &Effect| matches!(it, Effect::Chunk(blob, _) if blob.place.get().is_none());
        self.writing.iter().flat_map(|it| &it.frame.effects).any(is_new)
    }

    fn lead(&self) -> u64 {
        self.slots / 8
    }

    fn write(&mut self) -> Result<(), Error> {
        let mut blocks = self.unwritten.drain(..);
        Ok(blocks.try_for_each(|(slot, block)| self.ring.write(slot, &block))?)
    }

    fn seal_next(&mut self) -> Result<(), Error> {
        if self.slot >= self.slots {
            self.slots = self.wanted_slots;
            self.slot %= self.slots;
        }
        let (number, previous) = (self.sealed.number + 1, self.sealed.hash);
        let mut page =
            Page { boot: self.boot, number, previous, slots: self.slots, ..Page::default() };
        let (mut room, mut may_forget) = (PAYLOAD_BYTES, FORGOTTEN_PER_BLOCK);
        while room > FRAGMENT_BYTES
            && let Some(mut writing) =
                self.writing.take().or_else(|| self.next_frame(number, room, &mut may_forget))
        {
            let rest = &writing.frame.bytes[writing.done..];
            let piece = &rest[..rest.len().min(room - FRAGMENT_BYTES)];
            page.fragments.push((
                writing.done == 0,
                piece.len() == rest.len(),
                piece.to_vec().into(),
            ));
            (writing.done, room) =
                (writing.done + piece.len(), room - FRAGMENT_BYTES - piece.len());
            if writing.done < writing.frame.bytes.len() {
                self.writing = Some(writing);
            } else {
                self.finish(writing, number);
            }
        }
        (page.batch, page.span) = (self.sealed.batch, self.span(number));
        if page.span + self.lead() > self.slots {
            return Err(Error::Full);
        }
        let block = self.ring.seal(&page);
        self.sealed = Head { number, hash: block::hash(&block), batch: page.batch };
        self.unwritten.push((self.slot, block));
        self.slot += 1;
        Ok(())
    }

    fn span(&self, number: u64) -> u64 {
        let oldest = self.contents.ages.front().map(|it| it.0);
        number + 1
            - oldest
                .into_iter()
                .chain(self.writing.as_ref().map(|it| it.needs))
                .min()
                .unwrap_or(number)
    }

    /// Changes go first while the live blocks fill under half the ring, and never from two thirds.
    fn next_frame(&mut self, number: u64, room: usize, may_forget: &mut usize) -> Option<Writing> {
        let ages = &mut self.contents.ages;
        while *may_forget > 0 && ages.pop_front_if(|it| it.1.again().is_none()).is_some() {
            *may_forget -= 1;
        }
        let (span, began) = (self.span(number), number);
        if span <= self.slots / 2 {
            self.owed = 0;
        }
        let may_change = self.owed == 0 && span < self.slots * 2 / 3;
        if let Some(frame) = may_change.then(|| self.next_change()).flatten() {
            self.owed = frame.bytes.len();
            return Some(Writing { frame, done: 0, began, needs: began });
        }
        let (needs, mut effects, mut bytes) = (self.contents.ages.front()?.0, Vec::new(), 0);
        while bytes < room.min(PAYLOAD_BYTES / 4)
            && *may_forget > 0
            && let Some((_, written)) = self.contents.ages.pop_front_if(|it| it.0 < number)
        {
            let effect = written.again();
            *may_forget -= usize::from(effect.is_none());
            bytes += match &effect {
                Some(Effect::Put(record)) => record.bytes.borrow().len(),
                Some(_) => PAYLOAD_BYTES,
                None => 0,
            };
            effects.extend(effect);
        }
        let frame = Some(Frame::new(None, effects)).filter(|it| !it.effects.is_empty())?;
        self.owed = self.owed.saturating_sub(frame.bytes.len());
        Some(Writing { frame, done: 0, began, needs })
    }

    fn next_change(&mut self) -> Option<Frame> {
        self.batches.pop_front().or_else(|| {
            let (blob, index) = std::iter::from_fn(|| self.staged.pop_front())
                .find_map(|(blob, index)| Some((blob.upgrade()?, index)))?;
            if index + 1 < blob.chunks {
                self.staged.push_back((Rc::downgrade(&blob), index + 1));
            }
            Some(Frame::new(None, vec![Effect::Chunk(blob, index)]))
        })
    }

    fn finish(&mut self, Writing { frame, began, .. }: Writing, number: u64) {
        self.sealed.batch = frame.batch.unwrap_or(self.sealed.batch);
        for effect in frame.effects {
            if let Effect::Chunk(blob, index) = &effect
                && index + 1 == blob.chunks
            {
                blob.place.update(|place| place.or(Some((0, number))));
            }
            self.contents.apply(began, effect);
        }
    }
}
