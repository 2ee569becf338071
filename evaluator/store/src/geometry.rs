//! A store's sizes and rates, all of which are public.

use std::{num::NonZeroU16, time::Duration};

use crate::{BLOCK_BYTES, CHUNK_BYTES, GeometryError, block::Content, disk::SUPERBLOCK_COPIES};

const MAX_USABLE_BYTES: u64 = 1 << 40;
/// The shuffle keeps what each slot of both regions holds, and the order of its reads.
const MAP_BYTES_PER_SLOT: u64 = (2 * size_of::<Content>() + size_of::<u32>()) as u64;
const MIN_FRAMES: u32 = 16;
const SYNC_PERIOD: Duration = Duration::from_millis(250);
/// One slot in this many stays free in a full store, for new blocks.
const FREE_SHARE: u32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Blocks in each of the two regions.
    slots: u32,
    memory_bytes: u64,
    tick: Duration,
    blocks_per_tick: u32,
}

impl Geometry {
    /// A store for `usable_bytes` of content, whose cache and maps take at most `memory_bytes`.
    pub fn new(
        usable_bytes: u64,
        memory_bytes: u64,
        tick: Duration,
    ) -> Result<Self, GeometryError> {
        if !(1..=MAX_USABLE_BYTES).contains(&usable_bytes) {
            return Err(GeometryError::Size);
        }
        if !(Duration::from_micros(10)..=Duration::from_secs(1)).contains(&tick) {
            return Err(GeometryError::Tick);
        }
        let chunks = usable_bytes.div_ceil(CHUNK_BYTES as u64) as u32;
        // Each object also takes one block for its record.
        let blocks = chunks + chunks.div_ceil(64);
        Self { slots: 0, memory_bytes, tick, blocks_per_tick: 1 }
            .with_slots(blocks + blocks.div_ceil(FREE_SHARE - 1))
    }

    /// The file does not depend on this, so a store opens with any number.
    pub fn with_blocks_per_tick(self, blocks: NonZeroU16) -> Self {
        Self { blocks_per_tick: blocks.get().into(), ..self }
    }

    pub(crate) fn with_slots(self, slots: u32) -> Result<Self, GeometryError> {
        let resized = Self { slots, ..self };
        if resized.capacity() == 0 {
            return Err(GeometryError::Size);
        }
        let least = resized.map_bytes() + u64::from(MIN_FRAMES) * CHUNK_BYTES as u64;
        if self.memory_bytes < least { Err(GeometryError::Memory(least)) } else { Ok(resized) }
    }

    /// The length of the file to preallocate, with zeros.
    pub fn file_bytes(&self) -> u64 {
        (SUPERBLOCK_COPIES + 2 * u64::from(self.slots)) * BLOCK_BYTES as u64
    }

    /// The content of the largest object that an empty store takes.
    pub fn usable_bytes(&self) -> u64 {
        u64::from(self.capacity() - 1) * CHUNK_BYTES as u64
    }

    pub fn cache_bytes(&self) -> u64 {
        u64::from(self.frames()) * CHUNK_BYTES as u64
    }

    /// What the cache and the maps take together; less than the budget for a small store.
    pub fn memory_bytes(&self) -> u64 {
        self.cache_bytes() + self.map_bytes()
    }

    /// Whether the cache holds everything, so that no read ever waits.
    pub fn fits_in_cache(&self) -> bool {
        self.frames() == self.capacity()
    }

    pub fn tick(&self) -> Duration {
        self.tick
    }

    pub fn blocks_per_tick(&self) -> u32 {
        self.blocks_per_tick
    }

    pub fn epoch_blocks(&self) -> u32 {
        self.slots
    }

    /// Rounded up: a tick can end one epoch and begin the next.
    pub fn epoch_ticks(&self) -> u32 {
        self.slots.div_ceil(self.blocks_per_tick)
    }

    pub fn epoch(&self) -> Duration {
        self.tick * self.slots / self.blocks_per_tick
    }

    pub fn sync_ticks(&self) -> u32 {
        (SYNC_PERIOD.as_nanos() / self.tick.as_nanos()).clamp(1, self.epoch_ticks().into()) as u32
    }

    /// A sync follows each multiple of this many blocks into an epoch, and the epoch's last block.
    pub fn sync_blocks(&self) -> u32 {
        self.sync_ticks() * self.blocks_per_tick
    }

    /// Blocks that objects may take.
    pub(crate) fn capacity(&self) -> u32 {
        self.slots - self.slots.div_ceil(FREE_SHARE)
    }

    /// Chunks that the cache holds.
    pub(crate) fn frames(&self) -> u32 {
        let affordable = (self.memory_bytes - self.map_bytes()) / CHUNK_BYTES as u64;
        affordable.min(self.capacity().into()) as u32
    }

    fn map_bytes(&self) -> u64 {
        u64::from(self.slots) * MAP_BYTES_PER_SLOT
    }
}
