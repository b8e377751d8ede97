//! Folded memory: large allocations whose pages all map one small block, so that they hold garbage.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use rustix::param::page_size;

/// In a rank's environment: [`NEVER`], or the size from which `malloc` folds.
pub const VARIABLE: &str = "SMPI_FOLD_FROM";
pub const NEVER: &str = "never";

/// The library that stands in for `malloc` and `free`: its file name, and its contents.
pub const LIBRARY: (&str, &[u8]) = (
    "libsmpi-folding.so",
    include_bytes!(concat!(env!("OUT_DIR"), "/folding.so")),
);

const LEAST_BLOCK_BYTES: usize = 1 << 20;
/// Only the pages that are touched take memory.
const MOST_BLOCK_BYTES: usize = 1 << 36;
/// Half of what Linux gives a process by default. Blocks grow as they run out.
const MAPPINGS: usize = 1 << 15;

struct Allocation {
    size: usize,
    /// Sorted, and apart.
    folded: Vec<Range<usize>>,
    mappings: usize,
}

struct Folds {
    allocations: BTreeMap<usize, Allocation>,
    block: Option<OwnedFd>,
    mappings: usize,
    bytes: u64,
}

static FOLDS: Mutex<Folds> = Mutex::new(Folds {
    allocations: BTreeMap::new(),
    block: None,
    mappings: 0,
    bytes: 0,
});
static PEAK_BYTES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

/// `None` in the `free` that this very module has called.
fn with_folds<T>(action: impl FnOnce(&mut Folds) -> T) -> Option<T> {
    (!HOLDS_LOCK.replace(true)).then(|| {
        let result = action(&mut FOLDS.lock().unwrap_or_else(PoisonError::into_inner));
        HOLDS_LOCK.set(false);
        result
    })
}

#[inline]
pub(crate) fn peak_bytes() -> u64 {
    PEAK_BYTES.load(Ordering::Relaxed)
}

#[inline]
pub(crate) fn is_used() -> bool {
    peak_bytes() > 0
}

pub fn is_allowed() -> bool {
    std::env::var_os(VARIABLE).is_none_or(|value| value != NEVER)
}

fn folded_bytes(allocation: &Allocation) -> u64 {
    allocation.folded.iter().map(Range::len).sum::<usize>() as u64
}

/// Gives the address of `size` bytes, of which these ranges are folded. They must lie within it.
pub fn allocate(size: usize, mut ranges: Vec<Range<usize>>) -> io::Result<usize> {
    assert!(ranges.iter().all(|range| range.end <= size));
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        (next.start <= last.end)
            .then(|| last.end = last.end.max(next.end))
            .is_some()
    });
    let (access, flags) = (
        ProtFlags::READ | ProtFlags::WRITE,
        MapFlags::PRIVATE | MapFlags::NORESERVE,
    );
    // SAFETY: the kernel chooses the address.
    let base = unsafe { mmap_anonymous(std::ptr::null_mut(), size.max(1), access, flags) }?
        .expose_provenance();
    let mut allocation = Allocation {
        size,
        folded: ranges,
        mappings: 0,
    };
    let add = |folds: &mut Folds| {
        let folded = folds.fold(base, &mut allocation);
        folds.mappings += allocation.mappings;
        folds.bytes += folded_bytes(&allocation);
        PEAK_BYTES.fetch_max(folds.bytes, Ordering::Relaxed);
        folds.allocations.insert(base, allocation);
        folded
    };
    let folded = with_folds(add).unwrap_or(Err(io::ErrorKind::Deadlock.into()));
    if folded.is_err() {
        // SAFETY: nobody has the address yet.
        unsafe { free(base) };
    }
    folded.map(|()| base)
}

impl Folds {
    fn fold(&mut self, base: usize, allocation: &mut Allocation) -> io::Result<()> {
        let block = match &mut self.block {
            Some(block) => block,
            none => none.insert(memfd_create("smpi-folded", MemfdFlags::CLOEXEC)?),
        };
        let affordable = (MAPPINGS.saturating_sub(self.mappings) / 4).max(1);
        let step = (allocation.size / affordable)
            .next_power_of_two()
            .clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES);
        if rustix::fs::fstat(&*block)?.st_size < step as i64 {
            ftruncate(&*block, step as u64)?;
        }
        let (page, access) = (page_size(), ProtFlags::READ | ProtFlags::WRITE);
        for range in &allocation.folded {
            let end = range.end / page * page;
            for start in (range.start.next_multiple_of(page)..end).step_by(step) {
                let (place, flags) = (
                    (base + start) as *mut c_void,
                    MapFlags::SHARED | MapFlags::FIXED,
                );
                // SAFETY: the pages belong to the new allocation.
                unsafe { mmap(place, step.min(end - start), access, flags, &*block, 0) }?;
                allocation.mappings += 1;
            }
        }
        Ok(())
    }
}

/// Whether [`allocate`] has given this address.
pub fn is_allocation(address: usize) -> bool {
    with_folds(|folds| folds.allocations.contains_key(&address)) == Some(true)
}

/// False if [`allocate`] has not given this address.
///
/// # Safety
/// Nothing uses the allocation any more.
pub unsafe fn free(address: usize) -> bool {
    let remove = |folds: &mut Folds| {
        let allocation = folds.allocations.remove(&address)?;
        folds.mappings -= allocation.mappings;
        folds.bytes -= folded_bytes(&allocation);
        Some(allocation.size)
    };
    let size = with_folds(remove).flatten();
    // SAFETY: the caller's promise.
    size.map(|size| unsafe { munmap(address as *mut c_void, size.max(1)) })
        .is_some()
}

/// The folded parts of these bytes, counted from `start`.
pub(crate) fn parts_within(start: usize, length: usize) -> Vec<Range<usize>> {
    let find = |folds: &mut Folds| {
        let (base, allocation) = folds.allocations.range(..=start).next_back()?;
        let (first, ranges) = (start - base, &allocation.folded);
        let later = ranges[ranges.partition_point(|it| it.end <= first)..].iter();
        let parts = later.map(|it| it.start.saturating_sub(first)..length.min(it.end - first));
        Some(parts.take_while(|part| !part.is_empty()).collect())
    };
    with_folds(find).flatten().unwrap_or_default()
}
