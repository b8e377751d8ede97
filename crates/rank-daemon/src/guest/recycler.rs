//! An allocator that keeps a few large blocks for the next messages.
//!
//! The C library hands large blocks back to the kernel, and faulting them in again costs more than
//! encrypting them. Its thresholds are the program's to set, not ours.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;

const LARGE: usize = 64 << 10;
const KEPT_BYTES: usize = 32 << 20;
const KEPT_BLOCKS: usize = 8;
/// So many sizes of block lie between two powers of two.
const SIZES_PER_DOUBLING: usize = 8;

/// The newest first. Nobody waits for the lock, which a child of `fork` may inherit held.
pub struct Recycler(Mutex<[Option<Block>; KEPT_BLOCKS]>);

struct Block(*mut u8, Layout);

// SAFETY: a block is memory that nothing else refers to.
unsafe impl Send for Block {}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the system allocated it with this layout.
        unsafe { System.dealloc(self.0, self.1) };
    }
}

fn is_recycled(layout: Layout) -> bool {
    (LARGE..=KEPT_BYTES).contains(&layout.size())
}

fn rounded(layout: Layout) -> Layout {
    if !is_recycled(layout) {
        return layout;
    }
    let step = (1 << layout.size().ilog2()) / SIZES_PER_DOUBLING;
    Layout::from_size_align(layout.size().next_multiple_of(step), layout.align()).unwrap_or(layout)
}

impl Recycler {
    pub const fn empty() -> Self {
        Self(Mutex::new([const { None }; KEPT_BLOCKS]))
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let mut kept = self.0.try_lock().ok()?;
        let fits = |slot: &Option<Block>| slot.as_ref().is_some_and(|block| block.1 == layout);
        let index = kept.iter().position(fits)?;
        kept[index..].rotate_left(1);
        Some(std::mem::ManuallyDrop::new(kept[KEPT_BLOCKS - 1].take()?).0)
    }

    fn keep(&self, block: Block) {
        let Ok(mut kept) = self.0.try_lock() else {
            return;
        };
        kept.rotate_right(1);
        kept[0] = Some(block);
        let mut total = 0;
        for slot in kept.iter_mut() {
            total += slot.as_ref().map_or(0, |block| block.1.size());
            slot.take_if(|_| total > KEPT_BYTES);
        }
    }
}

// SAFETY: every block comes from the system and goes back to it with the rounded layout, which is
// no smaller than the caller's. A kept block is handed out once.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let layout = rounded(layout);
        let kept = is_recycled(layout).then(|| self.take(layout)).flatten();
        // SAFETY: the caller's size is not zero.
        kept.unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's size is not zero.
        unsafe { System.alloc_zeroed(rounded(layout)) }
    }

    #[inline]
    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        let block = Block(address, rounded(layout));
        if is_recycled(layout) {
            self.keep(block);
        }
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block, and that the new layout is valid.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            System.realloc(address, rounded(layout), rounded(wanted).size())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(size: usize) -> Layout {
        Layout::from_size_align(size, 1).unwrap()
    }

    #[test]
    fn a_block_serves_a_similar_size_once() {
        let recycler = Recycler::empty();
        // SAFETY: each block is freed once, with its layout.
        unsafe {
            let first = recycler.alloc(bytes(1_000_000));
            recycler.dealloc(first, bytes(1_000_000));
            let [second, third] = [(); 2].map(|()| recycler.alloc(bytes(1_010_000)));
            assert_eq!(first, second);
            assert_ne!(second, third);
            recycler.dealloc(second, bytes(1_010_000));
            recycler.dealloc(third, bytes(1_010_000));
        }
    }

    #[test]
    fn what_is_kept_stays_bounded() {
        let recycler = Recycler::empty();
        for layout in (16..=26).flat_map(|power| [bytes(1 << power), bytes(3 << power)]) {
            // SAFETY: the block is freed once, with its layout.
            unsafe { recycler.dealloc(recycler.alloc(layout), layout) };
            let kept = recycler.0.lock().unwrap();
            let total: usize = kept.iter().flatten().map(|block| block.1.size()).sum();
            assert!((1..=KEPT_BYTES).contains(&total));
        }
    }
}
