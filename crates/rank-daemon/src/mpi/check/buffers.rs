//! The memory that pending operations have, and that the program must leave alone meanwhile.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::Hasher;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::{Class, Origin, is_on, overlaps, own_memory, report};
use crate::Daemon;
use crate::guest::other_process;
use crate::guest::watchpoint::Watchpoint;
use crate::mpi::buffer::Region;
use crate::mpi::{Buffer, lock};

/// These keep the cost of a call in bounds. Past them a mistake is missed, and never invented.
const MOST_HASHED_BYTES: usize = 64 << 20;
const MOST_COMPARED: usize = 64;

const CHUNK_BYTES: usize = 64 << 10;
const PAGE_BYTES: usize = 4096;

struct Use {
    region: Region,
    writes: bool,
    is_in_place: bool,
    origin: Origin,
    /// Another operation uses it too, and what that does to it is the same mistake.
    is_shared: Cell<bool>,
    /// Sorted.
    blocks: OnceLock<Vec<Range<usize>>>,
}

struct Pending {
    /// Those that read and those that write, by their first address and a serial number.
    uses: [BTreeMap<(usize, u64), Use>; 2],
    serial: u64,
    /// The widest span that any has had.
    longest: usize,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending {
    uses: [BTreeMap::new(), BTreeMap::new()],
    serial: 0,
    longest: 0,
});

/// One operation's claim.
pub struct Lease(SmallVec<[Part; 1]>);

struct Part {
    key: (usize, u64),
    writes: bool,
    hash: Option<u64>,
    /// On its first byte.
    watchpoint: Option<Watchpoint>,
}

impl Use {
    fn new(buffer: &Buffer, writes: bool, origin: &Origin) -> Self {
        Self {
            region: buffer.region().clone(),
            writes,
            is_in_place: buffer.is_in_place(),
            origin: origin.clone(),
            is_shared: Cell::new(false),
            blocks: OnceLock::new(),
        }
    }

    fn span(&self) -> Range<usize> {
        overlaps::span_of(&self.region)
    }

    fn blocks(&self) -> &[Range<usize>] {
        self.blocks.get_or_init(|| {
            let mut blocks = Vec::from_iter(overlaps::blocks_of(&self.region));
            blocks.sort_unstable_by_key(|block| block.start);
            blocks
        })
    }

    fn overlaps(&self, other: &Self) -> bool {
        overlaps::common(&self.span(), &other.span()).is_some()
            && overlaps::meet(self.blocks(), other.blocks())
    }

    fn hash(&self) -> Option<u64> {
        let (region, mut hasher) = (&self.region, FxHasher::default());
        let (first, size) = (region.start(), region.size().min(MOST_HASHED_BYTES));
        let crosses_pages = region.is_contiguous() && first % PAGE_BYTES + size > PAGE_BYTES;
        if region.is_contiguous() && !(crosses_pages && self.writes) {
            if crosses_pages && ![first, first + size - 1].into_iter().all(is_readable) {
                return None;
            }
            // SAFETY: it lies in one page of a buffer, or a send has read it and it is still mapped.
            hasher.write(unsafe { std::slice::from_raw_parts(first as *const u8, size) });
            return Some(hasher.finish());
        }
        for start in (0..size).step_by(CHUNK_BYTES) {
            let length = CHUNK_BYTES.min(size - start);
            hasher.write(&match crosses_pages {
                // A receive may claim more memory than there is.
                true => other_process::read(std::process::id(), first + start, length).ok()?,
                false => region.pack_part(start..start + length).ok()?,
            });
        }
        Some(hasher.finish())
    }

    fn role(&self) -> &'static str {
        if self.writes {
            "writes to it"
        } else {
            "reads it"
        }
    }
}

pub fn is_readable(address: usize) -> bool {
    let error = other_process::read(std::process::id(), address, 1).err();
    error.and_then(|error| error.raw_os_error()) != Some(libc::EFAULT)
}

/// Checks an operation's buffers against those of pending ones. One that `lasts` beyond its call
/// gets a lease on them.
#[inline]
pub fn lease<'a, 'b: 'a>(
    reads: impl IntoIterator<Item = &'a Buffer<'b>>,
    writes: impl IntoIterator<Item = &'a Buffer<'b>>,
    lasts: impl FnOnce(&str) -> bool,
) -> Option<Box<Lease>> {
    if !is_on() {
        return None;
    }
    let origin = Origin::of_this_call();
    let buffers =
        (reads.into_iter().map(|it| (it, false))).chain(writes.into_iter().map(|it| (it, true)));
    let uses = (buffers.filter(|(buffer, _)| buffer.size() > 0 && buffer.region().is_ordinary()))
        .map(|(buffer, writes)| Use::new(buffer, writes, &origin));
    let uses = SmallVec::<[Use; 1]>::from_iter(uses);
    if uses.is_empty() {
        return None;
    }
    let apart = uses.iter().filter(|it| !it.is_in_place);
    if let Some(text) = overlaps::within_operation(apart.map(|it| (&it.region, it.writes))) {
        report(Class::Buffer, || text.into(), &[(&origin, "")]);
    }
    // A receive writes only once its message has come, which may order it after other ranks.
    for read in uses.iter().filter(|it| !it.writes) {
        own_memory::note_buffer(&read.region, false);
    }
    claim(uses, lasts(origin.function()))
}

fn claim(uses: SmallVec<[Use; 1]>, lasts: bool) -> Option<Box<Lease>> {
    let mut pending = lock(&PENDING);
    let conflict = uses.iter().find_map(|new| {
        let kinds = pending.uses[usize::from(!new.writes)..].iter();
        let span = new.span();
        let nearby = (span.start.saturating_sub(pending.longest), 0)..(span.end, 0);
        let mut earlier =
            kinds.flat_map(|uses| uses.range(nearby.clone()).rev().take(MOST_COMPARED));
        let (_, old) = earlier.find(|(_, old)| old.overlaps(new))?;
        old.is_shared.set(true);
        Some([
            (old.origin.clone(), old.role()),
            (new.origin.clone(), new.role()),
        ])
    });
    let mut insert = |new: Use| {
        pending.serial += 1;
        pending.longest = pending.longest.max(new.span().len());
        // A vector instruction may read the gaps between the program's own data.
        let is_watched = new.region.is_contiguous()
            && Daemon::get().is_some_and(|it| it.grants_watchpoint(&new.origin, 1));
        let part = Part {
            key: (new.span().start, pending.serial),
            writes: new.writes,
            hash: new.hash(),
            watchpoint: is_watched
                .then(|| Watchpoint::set(new.region.start(), new.writes))
                .flatten(),
        };
        pending.uses[usize::from(new.writes)].insert(part.key, new);
        part
    };
    let lease =
        (lasts && conflict.is_none()).then(|| Lease(uses.into_iter().map(&mut insert).collect()));
    drop(pending);
    if let Some([(old, old_role), (new, new_role)]) = conflict {
        let text = || "two operations use the same memory, and the first is not complete".into();
        report(Class::Buffer, text, &[(&old, old_role), (&new, new_role)]);
    }
    lease.map(Box::new)
}

impl Lease {
    /// The operation is complete, and has not stored its result yet.
    pub fn end(mut self) {
        self.0.iter_mut().for_each(Part::end);
    }
}

impl Part {
    fn end(&mut self) {
        let accesses = self.watchpoint.take().map(|mut it| it.new_accesses());
        let pending = lock(&PENDING);
        let used = pending.uses[usize::from(self.writes)].get(&self.key);
        let Some(used) = used.filter(|it| !it.is_shared.get()) else {
            return;
        };
        let has_changed = self.hash.is_some() && used.hash() != self.hash;
        if !has_changed && accesses.as_ref().is_none_or(Vec::is_empty) {
            return;
        }
        let origin = used.origin.clone();
        drop(pending);
        let access = origin.first_nearby(accesses.unwrap_or_default());
        let deed = match (self.writes, has_changed) {
            (_, false) if access.is_none() => return,
            (true, false) => "touches a receive",
            (true, true) => "changes a receive",
            (false, _) => "writes to a send",
        };
        let end = Origin::of_this_call();
        let sides = [
            Some((&origin, "starts the operation")),
            access.as_ref().map(|it| (it, "uses the buffer")),
            Some((&end, "completes the operation")),
        ];
        let text = || format!("the program {deed} buffer while its operation is pending");
        report(
            Class::Buffer,
            text,
            &Vec::from_iter(sides.into_iter().flatten()),
        );
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pending = lock(&PENDING);
        for part in &self.0 {
            pending.uses[usize::from(part.writes)].remove(&part.key);
        }
    }
}
