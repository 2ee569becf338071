//! Zeroed pages for the allocator, from memory that is mapped once, at the start.
//!
//! Gramine zeroes a mapping as it makes it, which for a job's buffers would take much of a tick.
#![allow(unsafe_code)]

use std::{
    ops::Range,
    ptr, slice,
    sync::{Mutex, MutexGuard, PoisonError},
};

const UNIT_BYTES: usize = 16 << 10;
/// Gramine loads programs at random places, so an enclave's free memory is in a few pieces.
const REGIONS: usize = 8;
const LEAST_REGION_BYTES: usize = 4 << 20;

static RESERVED: Mutex<[Option<Region>; REGIONS]> = Mutex::new([const { None }; REGIONS]);

/// Maps about `bytes` for all later use. Linux backs a page only once it is touched.
pub fn reserve(mut bytes: usize) {
    for place in lock(&RESERVED).iter_mut().filter(|place| place.is_none()) {
        let mut length = bytes;
        while place.is_none() && length >= LEAST_REGION_BYTES {
            *place = Region::new(length);
            if place.is_some() {
                bytes -= length;
            }
            length -= length / 8;
        }
    }
}

/// Null if there is no more memory. Past what was reserved, the host is asked for it.
pub fn take(length: usize) -> *mut u8 {
    let reserved = lock(&RESERVED).iter_mut().flatten().find_map(|region| region.take(length));
    reserved.unwrap_or_else(|| map(length))
}

/// # Safety
/// `block` must be from [`take`], with this length, all zeros again and out of use.
pub unsafe fn give_back(block: *mut u8, length: usize) {
    if !lock(&RESERVED).iter_mut().flatten().any(|region| region.give_back(block, length)) {
        // SAFETY: what lies in no region is a mapping of its own.
        unsafe { libc::munmap(block.cast(), length) };
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn map(length: usize) -> *mut u8 {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), length, access, kind, -1, 0) };
    if start == libc::MAP_FAILED { ptr::null_mut() } else { start.cast() }
}

struct Region {
    start: usize,
    /// A bit for each unit. These lie in the first units themselves.
    taken: &'static mut [u64],
}

impl Region {
    fn new(length: usize) -> Option<Self> {
        let words = length / UNIT_BYTES / 64;
        let start = ptr::NonNull::new(map(words * 64 * UNIT_BYTES))?.as_ptr();
        // SAFETY: the mapping is zeroed, aligned and never unmapped, and these bytes are taken below.
        let taken = unsafe { slice::from_raw_parts_mut(start.cast(), words) };
        let mut region = Self { start: start as usize, taken };
        region.take(words * size_of::<u64>());
        Some(region)
    }

    /// The first gap that is long enough.
    fn take(&mut self, length: usize) -> Option<*mut u8> {
        let (wanted, mut first, mut end) = (length.div_ceil(UNIT_BYTES), 0, 0);
        while end - first < wanted {
            let rest = self.taken.get(end / 64)? >> (end % 64);
            if rest & 1 == 0 {
                end += (rest.trailing_zeros() as usize).min(64 - end % 64);
            } else {
                end += rest.trailing_ones() as usize;
                first = end;
            }
        }
        self.flip(first..first + wanted);
        Some((self.start + first * UNIT_BYTES) as *mut u8)
    }

    /// Says whether the block was its own.
    fn give_back(&mut self, block: *mut u8, length: usize) -> bool {
        let first = block.addr().wrapping_sub(self.start) / UNIT_BYTES;
        let is_own = first < 64 * self.taken.len();
        if is_own {
            self.flip(first..first + length.div_ceil(UNIT_BYTES));
        }
        is_own
    }

    fn flip(&mut self, units: Range<usize>) {
        units.for_each(|unit| self.taken[unit / 64] ^= 1 << (unit % 64));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_gives_the_first_gap_that_a_plain_list_finds() {
        let mut region = Region::new(256 * UNIT_BYTES).unwrap();
        let (mut is_taken, mut held) = ([false; 256], Vec::new());
        is_taken[0] = true;
        for turn in 0..5000_usize {
            let random = turn.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
            let units = 1 + random % 90;
            let length = units * UNIT_BYTES - random % 2;
            let gap = is_taken.windows(units).position(|gap| !gap.contains(&true));
            let block = region.take(length);
            assert_eq!(block, gap.map(|first| (region.start + first * UNIT_BYTES) as *mut u8));
            if let Some((first, block)) = gap.zip(block) {
                is_taken[first..first + units].fill(true);
                held.push((first..first + units, block, length));
            } else {
                let (units, block, length) = held.swap_remove(random % held.len());
                is_taken[units].fill(false);
                assert!(region.give_back(block, length));
            }
        }
        assert!(!region.give_back(map(UNIT_BYTES), UNIT_BYTES));
    }
}
