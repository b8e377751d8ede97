//! The memory that pending operations have, and that the program must leave alone meanwhile.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::Hasher;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHasher;

use super::{Class, Origin, is_on, report};
use crate::guest::other_process;
use crate::mpi::buffer::Region;
use crate::mpi::{Buffer, lock};

/// These keep the cost of a call in bounds. Past them a mistake is missed, and never invented.
const MOST_HASHED_BYTES: usize = 64 << 20;
const MOST_COMPARED: usize = 64;
const MOST_BLOCKS: usize = 4096;

const CHUNK_BYTES: usize = 64 << 10;
const PAGE_BYTES: usize = 4096;

struct Use {
    region: Region,
    writes: bool,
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
}

static PENDING: Mutex<Pending> = Mutex::new(Pending {
    uses: [BTreeMap::new(), BTreeMap::new()],
    serial: 0,
});

/// One operation's claim. Each part has its key, whether it writes, and a hash of its contents.
pub struct Lease(Vec<((usize, u64), bool, Option<u64>)>);

impl Use {
    fn new(buffer: &Buffer, writes: bool, origin: &Origin) -> Self {
        Self {
            region: buffer.region().clone(),
            writes,
            origin: origin.clone(),
            is_shared: Cell::new(false),
            blocks: OnceLock::new(),
        }
    }

    fn span(&self) -> Range<usize> {
        let span = self.region.layout().span();
        self.region.start()..self.region.start() + span.end.abs_diff(span.start) as usize
    }

    fn blocks(&self) -> &[Range<usize>] {
        self.blocks.get_or_init(|| {
            let (layout, base) = (self.region.layout(), self.region.base());
            let block = |(offset, length)| {
                base.wrapping_add(offset as usize)
                    ..base.wrapping_add(offset as usize) + length as usize
            };
            let mut blocks =
                Vec::from_iter(layout.blocks(0..layout.size()).take(MOST_BLOCKS).map(block));
            blocks.sort_unstable_by_key(|block| block.start);
            blocks
        })
    }

    fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        if !meet(&self.span(), &other.span()) {
            return false;
        }
        let (mut ours, mut theirs) = (self.blocks(), other.blocks());
        while let ([a, our_rest @ ..], [b, their_rest @ ..]) = (ours, theirs) {
            match a.end <= b.end {
                _ if meet(a, b) => return true,
                true => ours = our_rest,
                false => theirs = their_rest,
            }
        }
        false
    }

    fn role(&self) -> &'static str {
        if self.writes {
            "writes to it"
        } else {
            "reads it"
        }
    }
}

pub fn overlap(first: &Buffer, second: &Buffer) -> bool {
    let origin = Origin::of_this_call();
    Use::new(first, false, &origin).overlaps(&Use::new(second, true, &origin))
}

pub fn is_readable(address: usize) -> bool {
    let error = other_process::read(std::process::id(), address, 1).err();
    error.and_then(|error| error.raw_os_error()) != Some(libc::EFAULT)
}

/// The kernel reads what crosses a page, since a receive may claim more memory than there is.
fn hash(region: &Region) -> Option<u64> {
    let (mut hasher, size) = (FxHasher::default(), region.size().min(MOST_HASHED_BYTES));
    let is_in_one_page = region.start() % PAGE_BYTES + size <= PAGE_BYTES;
    for start in (0..size).step_by(CHUNK_BYTES) {
        let length = CHUNK_BYTES.min(size - start);
        hasher.write(&match region.layout().is_contiguous() && !is_in_one_page {
            true => other_process::read(std::process::id(), region.start() + start, length).ok()?,
            false => region.pack_part(start..start + length).ok()?,
        });
    }
    Some(hasher.finish())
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
    let uses = (buffers.filter(|(buffer, _)| buffer.size() > 0))
        .map(|(buffer, writes)| Use::new(buffer, writes, &origin));
    claim(uses.collect(), lasts(origin.function()))
}

fn claim(uses: Vec<Use>, lasts: bool) -> Option<Box<Lease>> {
    let mut pending = lock(&PENDING);
    let conflict = uses.iter().find_map(|new| {
        let kinds = pending.uses[usize::from(!new.writes)..].iter();
        let mut earlier =
            kinds.flat_map(|uses| uses.range(..(new.span().end, 0)).rev().take(MOST_COMPARED));
        let (_, old) = earlier.find(|(_, old)| old.overlaps(new))?;
        old.is_shared.set(true);
        Some([
            (old.origin.clone(), old.role()),
            (new.origin.clone(), new.role()),
        ])
    });
    let mut insert = |new: Use| {
        pending.serial += 1;
        let part = (
            (new.span().start, pending.serial),
            new.writes,
            hash(&new.region),
        );
        pending.uses[usize::from(new.writes)].insert(part.0, new);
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
    pub fn end(self) {
        let pending = lock(&PENDING);
        let changed = self.0.iter().find_map(|(key, writes, before)| {
            let used = pending.uses[usize::from(*writes)]
                .get(key)
                .filter(|it| !it.is_shared.get())?;
            (before.is_some() && hash(&used.region) != *before)
                .then(|| (used.origin.clone(), used.writes))
        });
        drop(pending);
        if let Some((origin, writes)) = changed {
            let kind = if writes { "receive" } else { "send" };
            let text =
                || format!("the program changes a {kind} buffer while its operation is pending");
            let sides = [
                (&origin, "starts the operation"),
                (&Origin::of_this_call(), "completes it"),
            ];
            report(Class::Buffer, text, &sides);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pending = lock(&PENDING);
        for (key, writes, _) in &self.0 {
            pending.uses[usize::from(*writes)].remove(key);
        }
    }
}
