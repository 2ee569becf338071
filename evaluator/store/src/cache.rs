//! The cache's memory, and each reader's share of it.

use std::sync::Weak;

use crate::{CHUNK_BYTES, Chunk};

/// Room for one chunk. It must be given back to [`Frames::release`].
pub struct Frame(u32);

pub struct Frames {
    bytes: Vec<u8>,
    free: Vec<Frame>,
}

impl Frames {
    pub fn new(count: u32) -> Self {
        let free = (0..count).rev().map(Frame).collect();
        Self { bytes: vec![0; count as usize * CHUNK_BYTES], free }
    }

    pub fn hold(&mut self, chunk: &Chunk) -> Option<Frame> {
        let frame = self.free.pop()?;
        self.bytes.as_chunks_mut().0[frame.0 as usize] = *chunk;
        Some(frame)
    }

    pub fn get(&self, frame: &Frame) -> &Chunk {
        &self.bytes.as_chunks().0[frame.0 as usize]
    }

    pub fn release(&mut self, frame: Option<Frame>) {
        self.free.extend(frame);
    }
}

/// A reader's read-ahead. Of the chunks that come by, it keeps those that are needed soonest.
///
/// It looks twice as far ahead as it can hold. So the room that the reader frees early in an epoch
/// goes to chunks that will not come by again until the next.
pub struct Window {
    pub serial: u64,
    pub reader: Weak<()>,
    /// Chunk `i`, from `next` on, has the place `i % ring.len()`.
    ring: Vec<Option<Frame>>,
    next: u32,
    /// No chunk at or past this is held.
    end: u32,
    held: u32,
}

impl Window {
    pub fn new(serial: u64, reader: Weak<()>, chunks: u32, largest_share: u32) -> Self {
        let ring = (0..chunks.clamp(1, 2 * largest_share)).map(|_| None).collect();
        Self { serial, reader, ring, next: 0, end: 0, held: 0 }
    }

    pub fn offer(&mut self, index: u32, chunk: &Chunk, share: u32, frames: &mut Frames) {
        let ahead = index.checked_sub(self.next);
        if ahead.is_none_or(|ahead| ahead as usize >= self.ring.len()) || self.at(index).is_some() {
            return;
        }
        let crowded = self.held >= share || frames.free.is_empty();
        if crowded && !self.release_last_after(index, frames) {
            return;
        }
        *self.at(index) = frames.hold(chunk);
        self.held += 1;
        self.end = self.end.max(index + 1);
    }

    /// The chunk that the reader needs next.
    pub fn first<'a>(&mut self, frames: &'a Frames) -> Option<&'a Chunk> {
        self.at(self.next).as_ref().map(|frame| frames.get(frame))
    }

    pub fn seek(&mut self, next: u32, frames: &mut Frames) {
        let backwards = next < self.next;
        for index in self.next..if backwards { self.end } else { self.end.min(next) } {
            self.release(index, frames);
        }
        self.end = if backwards { next } else { self.end.max(next) };
        self.next = next;
    }

    /// Gives back one frame if the share has shrunk.
    pub fn shrink_towards(&mut self, share: u32, frames: &mut Frames) {
        if self.held > share {
            self.release_last_after(self.next, frames);
        }
    }

    fn release_last_after(&mut self, index: u32, frames: &mut Frames) -> bool {
        while self.end > index + 1 {
            self.end -= 1;
            if self.release(self.end, frames) {
                return true;
            }
        }
        false
    }

    fn release(&mut self, index: u32, frames: &mut Frames) -> bool {
        let frame = self.at(index).take();
        let was_held = frame.is_some();
        self.held -= u32::from(was_held);
        frames.release(frame);
        was_held
    }

    fn at(&mut self, index: u32) -> &mut Option<Frame> {
        let place = index as usize % self.ring.len();
        &mut self.ring[place]
    }
}
