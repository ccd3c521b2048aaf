//! An allocator that a plugin may choose.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

const CAPACITY: usize = 128 << 10;
/// Blocks are aligned to this, and sized in multiples of it.
const GRAIN: usize = 16;
/// Freed blocks of fewer grains than this are used again. It covers the nodes of a JSON object.
const CLASSES: usize = 64;

// SAFETY: a plugin has one thread.
#[cfg(all(target_arch = "wasm32", not(target_feature = "atomics")))]
unsafe impl Sync for Arena {}

/// An allocator for short calls, which a plugin may choose. It serves the first 128 KiB from a fixed
/// block, with no `memory.grow` and little bookkeeping, and leaves the rest to Rust's own.
///
/// It is for one thread, so declare it for the sandbox alone:
///
/// ```
/// #[cfg(target_arch = "wasm32")]
/// #[global_allocator]
/// static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();
/// ```
// The bookkeeping comes first, to share a page with the first blocks.
#[repr(C)]
pub struct Arena {
    used: Cell<usize>,
    /// For each size in grains, a list of freed blocks, each of which starts with the next one's address.
    freed: [Cell<*mut u8>; CLASSES],
    blocks: Blocks,
}

#[repr(align(16))]
struct Blocks(UnsafeCell<MaybeUninit<[u8; CAPACITY]>>);

impl Arena {
    /// An arena with all of its room free.
    #[expect(clippy::new_without_default, reason = "it belongs in a static")]
    pub const fn new() -> Self {
        Self {
            used: Cell::new(0),
            freed: [const { Cell::new(null_mut()) }; CLASSES],
            blocks: Blocks(UnsafeCell::new(MaybeUninit::zeroed())),
        }
    }

    #[inline(always)]
    fn start(&self) -> *mut u8 {
        self.blocks.0.get().cast()
    }

    #[inline(always)]
    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start().addr()) < CAPACITY
    }
}

// SAFETY: each block is a range of the arena that nothing else has until it is freed, or the system's.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let grains = layout.size().div_ceil(GRAIN);
        if layout.align() <= GRAIN {
            if let Some(list) = self.freed.get(grains).filter(|list| !list.get().is_null()) {
                // SAFETY: `dealloc` wrote an address there.
                return list.replace(unsafe { list.get().cast::<*mut u8>().read() });
            }
            let used = self.used.get();
            if grains * GRAIN <= CAPACITY - used {
                self.used.set(used + grains * GRAIN);
                return self.start().wrapping_add(used);
            }
        }
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.holds(block) {
            // SAFETY: the system gave it.
            unsafe { System.dealloc(block, layout) }
        } else if let Some(list) = self.freed.get(layout.size().div_ceil(GRAIN)) {
            // SAFETY: it is aligned, at least a grain long, and ours again.
            unsafe { block.cast::<*mut u8>().write(list.replace(block)) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and the new size, and a new block is apart from the old.
        unsafe {
            if !self.holds(block) {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_content_through_reuse_growth_and_a_full_arena() {
        let arena = Arena::new();
        let mut live: Vec<(*mut u8, Layout, u8)> = Vec::new();
        let mut state = 1_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        let intact = |block: *mut u8, length, mark| {
            unsafe { std::slice::from_raw_parts(block, length) }.iter().all(|&byte| byte == mark)
        };
        let (mut inside, mut outside) = (0, 0);
        for step in 0..5000 {
            let (size, mark) = (1 + below(if step % 20 == 0 { 3000 } else { 300 }), step as u8);
            let (block, align) = if live.is_empty() || below(5) < 3 {
                let align = 1 << below(7);
                (unsafe { arena.alloc(Layout::from_size_align(size, align).unwrap()) }, align)
            } else {
                let (old, layout, mark) = live.swap_remove(below(live.len()));
                assert!(intact(old, layout.size(), mark));
                if below(2) == 0 {
                    unsafe { arena.dealloc(old, layout) };
                    continue;
                }
                let block = unsafe { arena.realloc(old, layout, size) };
                assert!(intact(block, size.min(layout.size()), mark));
                (block, layout.align())
            };
            assert_eq!(block.addr() % align, 0);
            if align <= GRAIN {
                *if arena.holds(block) { &mut inside } else { &mut outside } += size;
            }
            unsafe { block.write_bytes(mark, size) };
            live.push((block, Layout::from_size_align(size, align).unwrap(), mark));
        }
        assert!(inside > CAPACITY && outside > 0, "freed blocks were used again, and the arena filled");
        for (block, layout, mark) in live {
            assert!(intact(block, layout.size(), mark));
            unsafe { arena.dealloc(block, layout) };
        }
    }
}
