//! What a rank does to the memory that it has put in windows.
//!
//! A copy of that memory follows each change that the library makes. Whatever else differs at the
//! start of a call, the program has stored since the last one.

use std::ops::Range;
use std::sync::Mutex;

use smpi_mpi_core::check::{Fact, OwnAccess};

use super::overlaps::{blocks_of, common, span_of};
use super::{Origin, is_on};
use crate::Daemon;
use crate::guest::other_process;
use crate::guest::watchpoint::Watchpoint;
use crate::mpi::buffer::Region;
use crate::mpi::lock;

/// The watch ends when it has read so many bytes, which keeps its cost near that of a rank's start.
const BUDGET: usize = 32 << 20;
/// What any reading and any reported range count, in such bytes.
const READING_COST: usize = 16 << 10;
const RANGE_COST: usize = 1 << 10;
const MOST_RANGES: usize = 4096;
const MOST_BYTES: usize = 4 << 20;
const MOST_COPIES: usize = 16;

struct Copy {
    start: usize,
    bytes: Vec<u8>,
}

impl Copy {
    fn addresses(&self) -> Range<usize> {
        self.start..self.start + self.bytes.len()
    }
}

struct LoadWatch {
    watchpoint: Watchpoint,
    address: usize,
    epoch: Origin,
}

struct Watch {
    copies: Vec<Copy>,
    spent: usize,
    /// While there is any, a change may be the library's.
    calls: usize,
    /// Not reported yet.
    stored: Vec<Range<usize>>,
    /// Another epoch is likely to reach the same byte.
    last_remote_write: usize,
    loads: Option<LoadWatch>,
}

static WATCH: Mutex<Watch> = Mutex::new(Watch {
    copies: Vec::new(),
    spent: 0,
    calls: 0,
    stored: Vec::new(),
    last_remote_write: 0,
    loads: None,
});

impl Watch {
    fn spend(&mut self, cost: usize) {
        self.spent += cost;
        if self.spent >= BUDGET {
            (self.copies, self.loads) = (Vec::new(), None);
        }
    }

    /// Brings the copies of these addresses up to date.
    fn read(&mut self, addresses: &Range<usize>, changes_are_stores: bool) {
        let mut cost = 0;
        self.copies.retain_mut(|copy| {
            let whole = copy.addresses();
            let Some(part) = common(&whole, addresses) else {
                return true;
            };
            cost += READING_COST + part.len();
            // Through the kernel, since the program may have freed the memory.
            let Ok(new) = other_process::read(std::process::id(), part.start, part.len()) else {
                return false;
            };
            let old = &mut copy.bytes[part.start - copy.start..][..new.len()];
            if changes_are_stores && *old != new {
                add_changes(&mut self.stored, part.start, old, &new);
            }
            match part == whole {
                true => copy.bytes = new,
                false => old.copy_from_slice(&new),
            }
            true
        });
        self.spend(cost);
    }
}

fn add_changes(ranges: &mut Vec<Range<usize>>, start: usize, old: &[u8], new: &[u8]) {
    let pairs = (start..).zip(old.iter().zip(new));
    for (address, _) in pairs.filter(|(_, (old, new))| old != new) {
        let is_full = ranges.len() == MOST_RANGES;
        match ranges.last_mut() {
            Some(last) if last.end == address => last.end += 1,
            _ if is_full => return,
            _ => ranges.push(address..address + 1),
        }
    }
}

fn tell(origin: &Origin, role: &str, writes: bool, addresses: &[Range<usize>]) {
    let Some(daemon) = Daemon::get().filter(|_| !addresses.is_empty()) else {
        return;
    };
    let addresses = addresses.iter().map(|it| it.start as i64..it.end as i64);
    daemon.add_fact_without_site(Fact::OwnAccess(Box::new(OwnAccess {
        site: origin.site(),
        role: role.into(),
        writes,
        addresses: addresses.collect(),
    })));
}

/// One of the program's MPI calls.
pub(super) struct Call;

impl Call {
    pub fn enter() -> Self {
        let mut watch = lock(&WATCH);
        watch.calls += 1;
        if watch.calls > 1 || watch.copies.is_empty() {
            return Self;
        }
        watch.read(&(0..usize::MAX), true);
        let stored = std::mem::take(&mut watch.stored);
        watch.spend(RANGE_COST * stored.len());
        let loads = (watch.loads.as_mut())
            .map(|it| (it.epoch.clone(), it.address, it.watchpoint.new_accesses()));
        drop(watch);
        let here = Origin::of_this_call();
        tell(&here, "has stored there before this call", true, &stored);
        if let Some((epoch, address, instructions)) = loads
            && !stored.iter().any(|it| it.contains(&address))
            && let Some(load) = epoch.first_nearby(instructions)
        {
            let byte = address..address + 1;
            tell(&load, "loads from there", false, &[byte]);
        }
        Self
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut watch = lock(&WATCH);
        watch.calls -= 1;
        if watch.calls == 0 {
            watch.read(&(0..usize::MAX), false);
            // Those were the library's, or a callback's.
            (watch.loads.as_mut()).map(|it| it.watchpoint.new_accesses());
        }
    }
}

pub fn expose(start: usize, size: usize) {
    if is_on() && (1..=MOST_BYTES).contains(&size) {
        let mut watch = lock(&WATCH);
        if watch.spent < BUDGET && watch.copies.len() < MOST_COPIES {
            let bytes = vec![0; size];
            watch.copies.push(Copy { start, bytes });
        }
    }
}

pub fn withdraw(start: usize) {
    if is_on() {
        let mut watch = lock(&WATCH);
        if let Some(index) = watch.copies.iter().rposition(|it| it.start == start) {
            let addresses = watch.copies.remove(index).addresses();
            watch.loads.take_if(|it| addresses.contains(&it.address));
        }
    }
}

/// Other processes may store to this one's memory from now on.
pub fn give_up() {
    lock(&WATCH).spend(BUDGET);
}

/// Carries out a one-sided operation that changes this region.
pub fn write_remotely<T>(region: &Region, write: impl FnOnce() -> T) -> T {
    if !is_on() {
        return write();
    }
    let (mut watch, span) = (lock(&WATCH), span_of(region));
    if watch.calls == 0 {
        watch.read(&span, true);
    }
    let result = write();
    watch.read(&span, false);
    watch.last_remote_write = span.start;
    result
}

/// The present call uses this buffer at once.
pub fn note_buffer(buffer: &Region, writes: bool) {
    let (mut watch, span) = (lock(&WATCH), span_of(buffer));
    if (watch.copies.iter()).any(|it| common(&it.addresses(), &span).is_some()) {
        let blocks = Vec::from_iter(blocks_of(buffer));
        watch.spend(READING_COST + RANGE_COST * blocks.len());
        drop(watch);
        let role = if writes { "writes" } else { "reads" };
        tell(&Origin::of_this_call(), role, writes, &blocks);
    }
}

/// The present call has opened this part of a window to other ranks.
pub fn begin_exposure(part: Range<usize>, asserts_no_put: bool) {
    let Some(daemon) = Daemon::get().filter(|_| is_on() && !part.is_empty()) else {
        return;
    };
    let (epoch, watch) = (Origin::of_this_call(), lock(&WATCH));
    if watch.copies.iter().all(|it| it.start != part.start) {
        return;
    }
    let address = Some(watch.last_remote_write).filter(|it| part.contains(it));
    let address = address.unwrap_or(part.start);
    drop(watch);
    if asserts_no_put {
        return tell(&epoch, "asserts MPI_MODE_NOPUT", false, &[part]);
    }
    let is_watched = |watch: &Watch| (watch.loads.iter()).any(|it| it.address == address);
    if !is_watched(&lock(&WATCH)) && daemon.grants_watchpoint(&epoch, 2) {
        let mut watch = lock(&WATCH);
        // The old one's register is free first.
        watch.loads = None;
        watch.loads = Watchpoint::set(address, true).map(|watchpoint| LoadWatch {
            watchpoint,
            address,
            epoch,
        });
    }
}
