//! The evaluator's allocator. It wipes all that is freed, since secrets pass through libraries that
//! do not, and it keeps that work and its calls to the host from showing in the ticks.
//!
//! Blocks come from a heap that never shrinks, so steady work asks the host for nothing. A very long
//! block that the ticking thread frees is wiped piece by piece, in [`Memory::release`].
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::Cell,
    ptr,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use dlmalloc::Dlmalloc;

use crate::pages::{self, lock};

const PAGE_BYTES: usize = 4096;
const HEAP_STEP_BYTES: usize = 1 << 20;
/// What the heap adds to a block, for its header and alignment.
const OVERHEAD_BYTES: usize = 24;
/// This many zeros, as for a connection's buffers, are pages of their own, which nobody has to
/// touch. A heap block of this size is set off from a page's start, to tell it from those.
const LARGE_BYTES: usize = 128 << 10;
const SET_OFF_BYTES: usize = 64;
/// Wiping more than this at once could delay a tick.
const WIPED_AT_ONCE_BYTES: usize = 2 << 20;
const PIECE_BYTES: usize = 64 << 10;
const PIECE_NANOSECONDS: u64 = 8000;
/// If more blocks than this wait to be wiped, whoever frees one more wipes it at once.
const WAITING_BLOCKS: usize = 8;

thread_local! {
    static WIPES_AT_ONCE: Cell<bool> = const { Cell::new(false) };
}

/// For a worker. What it left to the ticking thread would show in the ticks, cover work or not.
pub fn wipe_at_once_on_this_thread() {
    WIPES_AT_ONCE.set(true);
}

pub struct Memory {
    heap: Mutex<Dlmalloc<Pages>>,
    waiting: Mutex<[Option<Freed>; WAITING_BLOCKS]>,
    in_use: AtomicUsize,
}

#[derive(Clone, Copy)]
struct Freed {
    address: usize,
    layout: Layout,
    unwiped_bytes: usize,
}

impl Memory {
    #[expect(clippy::new_without_default, reason = "it is made only as a static")]
    pub const fn new() -> Self {
        let heap = Mutex::new(Dlmalloc::new_with_allocator(Pages));
        Self { heap, waiting: Mutex::new([None; WAITING_BLOCKS]), in_use: AtomicUsize::new(0) }
    }

    /// The bytes that are allocated and not freed.
    pub fn in_use(&self) -> u64 {
        self.in_use.load(Relaxed) as u64
    }

    /// Works on the blocks that wait to be wiped until `nanoseconds` are spent, by estimate.
    pub fn release(&self, nanoseconds: &mut u64) {
        for place in &mut *lock(&self.waiting) {
            while let Some(freed) = place.as_mut().filter(|_| *nanoseconds > 0) {
                let (block, piece) =
                    (freed.address as *mut u8, PIECE_BYTES.min(freed.unwiped_bytes));
                freed.unwiped_bytes -= piece;
                *nanoseconds = nanoseconds.saturating_sub(PIECE_NANOSECONDS);
                // SAFETY: the block was freed with this layout, and is given back once.
                unsafe {
                    libc::explicit_bzero(block.add(freed.unwiped_bytes).cast(), piece);
                    if let Some(wiped) = place.take_if(|freed| freed.unwiped_bytes == 0) {
                        self.give_back(block, wiped.layout);
                    }
                }
            }
        }
    }

    fn take_from_heap(&self, layout: Layout) -> *mut u8 {
        let (size, align, set_off) = in_heap(layout);
        // SAFETY: the alignment is a power of two, and the block is longer than `set_off`.
        unsafe {
            let start = lock(&self.heap).malloc(size, align);
            if start.is_null() { start } else { start.add(set_off) }
        }
    }

    /// # Safety
    /// `block` must be from this allocator, with this layout, wiped and out of use.
    unsafe fn give_back(&self, block: *mut u8, layout: Layout) {
        let (size, align, set_off) = in_heap(layout);
        // SAFETY: as the caller promises. A large block at a page's start has pages of its own.
        unsafe {
            if is_large(layout) && block.addr().is_multiple_of(PAGE_BYTES) {
                pages::give_back(block, layout.size());
            } else {
                lock(&self.heap).free(block.sub(set_off), size, align);
            }
        }
    }

    fn counted(&self, block: *mut u8, layout: Layout) -> *mut u8 {
        if !block.is_null() {
            self.in_use.fetch_add(layout.size() + OVERHEAD_BYTES, Relaxed);
        }
        block
    }
}

// SAFETY: the heap and the pages give exclusive blocks, and each goes back to where it came from.
unsafe impl GlobalAlloc for Memory {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut block = self.take_from_heap(layout);
        if block.is_null() {
            self.release(&mut { u64::MAX });
            block = self.take_from_heap(layout);
        }
        self.counted(block, layout)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let zeros = if is_large(layout) { pages::take(layout.size()) } else { ptr::null_mut() };
        if !zeros.is_null() {
            return self.counted(zeros, layout);
        }
        // SAFETY: the caller's promises are those of `alloc`, and the block has that size.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.in_use.fetch_sub(layout.size() + OVERHEAD_BYTES, Relaxed);
        if layout.size() > WIPED_AT_ONCE_BYTES
            && !WIPES_AT_ONCE.get()
            && let Some(place) = lock(&self.waiting).iter_mut().find(|place| place.is_none())
        {
            *place = Some(Freed { address: block as usize, layout, unwiped_bytes: layout.size() });
            return;
        }
        // SAFETY: the caller has given up this block, which has this layout.
        unsafe {
            libc::explicit_bzero(block.cast(), layout.size());
            self.give_back(block, layout);
        }
    }
}

fn is_large(layout: Layout) -> bool {
    layout.size() >= LARGE_BYTES && layout.align() <= SET_OFF_BYTES
}

/// The size and alignment to ask of the heap, and where the block starts within that.
fn in_heap(layout: Layout) -> (usize, usize, usize) {
    if is_large(layout) {
        (layout.size() + SET_OFF_BYTES, 2 * SET_OFF_BYTES, SET_OFF_BYTES)
    } else {
        (layout.size(), layout.align(), 0)
    }
}

/// Where the heap gets its memory. It gives none back.
struct Pages;

// SAFETY: `alloc` gives fresh pages of the length that it reports, and all else declines.
unsafe impl dlmalloc::Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let length = size.next_multiple_of(HEAP_STEP_BYTES);
        (pages::take(length), length, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn used_and_freed(memory: &Memory, bytes: usize) -> *mut u8 {
        let layout = Layout::from_size_align(bytes, 32).unwrap();
        // SAFETY: the block has this layout, and is written only before it is freed.
        unsafe {
            let block = memory.alloc(layout);
            block.write_bytes(0xa5, bytes);
            memory.dealloc(block, layout);
            block
        }
    }

    fn is_wiped(block: *mut u8, bytes: usize) -> bool {
        // SAFETY: the heap keeps its pages. Only a free block's ends hold the heap's own notes.
        let left = unsafe { std::slice::from_raw_parts(block, bytes) };
        left[64..bytes - 64].iter().all(|&byte| byte == 0)
    }

    #[test]
    fn a_short_block_is_wiped_at_once() {
        let memory = Memory::new();
        for bytes in [9000, WIPED_AT_ONCE_BYTES] {
            assert!(is_wiped(used_and_freed(&memory, bytes), bytes));
        }
        assert_eq!(memory.in_use(), 0);
    }

    #[test]
    fn a_long_block_is_wiped_piece_by_piece_and_then_used_again() {
        let (memory, bytes) = (Memory::new(), 32 << 20);
        let block = used_and_freed(&memory, bytes);
        memory.release(&mut 1);
        assert!(is_wiped(block.wrapping_add(bytes - PIECE_BYTES), PIECE_BYTES));
        assert!(!is_wiped(block.wrapping_add(bytes - 2 * PIECE_BYTES), PIECE_BYTES));
        memory.release(&mut { u64::MAX });
        assert!(is_wiped(block, bytes));
        assert_eq!(used_and_freed(&memory, bytes), block);
    }

    #[test]
    fn a_worker_leaves_no_wiping_to_the_ticking_thread() {
        let (workers, (sender, receiver)) =
            (crate::Workers::for_computing(1).unwrap(), std::sync::mpsc::channel());
        let bytes = 2 * WIPED_AT_ONCE_BYTES;
        let task = move || _ = sender.send(is_wiped(used_and_freed(&Memory::new(), bytes), bytes));
        workers.run(Box::new(task));
        assert!(receiver.recv().unwrap());
    }

    #[test]
    fn few_blocks_can_wait() {
        let (memory, bytes) = (Memory::new(), WIPED_AT_ONCE_BYTES + 1);
        let blocks = [(); WAITING_BLOCKS + 1].map(|()| used_and_freed(&memory, bytes));
        assert_eq!(blocks.iter().position(|&block| is_wiped(block, bytes)), Some(WAITING_BLOCKS));
    }
}
