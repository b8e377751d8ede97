//! OpenMP's parallel regions. A region is a series of phases, each of which ends in a barrier.
//!
//! The real order of the threads says little when they outnumber the real cores. So a phase takes
//! the longest of three times that do not depend on it: that of its busiest lane, that for which
//! one lock is held, and that which its cores need for all the work.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Doing, Ledger};

/// A barrier of two threads with a core each, as measured. Larger teams and forks take longer.
pub(super) const BARRIER_COST: Duration = Duration::from_nanos(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RegionId(pub usize);

#[derive(Default)]
pub(super) struct Region {
    /// The clock of each of the team's threads, whether or not it has really started.
    pub lanes: Vec<Duration>,
    entered: usize,
    /// The lane of the forking thread in the region around this one.
    outer: Option<(RegionId, usize)>,
    // Of the present phase.
    start: Duration,
    pub work: Duration,
    locked: FxHashMap<usize, Duration>,
    arrived: usize,
}

impl Region {
    pub fn is_gathering(&self) -> bool {
        self.entered < self.lanes.len().max(1)
    }

    pub fn begin_phase(&mut self, start: Duration) {
        (self.start, self.work) = (start, Duration::ZERO);
        self.locked.clear();
        self.lanes.fill(start);
    }
}

impl Ledger {
    pub fn fork(&mut self, entry: usize) -> RegionId {
        self.turn_to(entry, Doing::Released);
        RegionId(self.regions.insert(Region {
            start: self.clock(entry),
            outer: self.threads[entry].lane,
            ..Region::default()
        }))
    }

    pub fn enter(&mut self, entry: usize, id: RegionId, lane: usize, size: usize) {
        let (region, thread) = (&mut self.regions[id.0], &mut self.threads[entry]);
        region.lanes.resize(size, region.start);
        region.entered += 1;
        (thread.lane, thread.chunk_start) = (Some((id, lane)), thread.work);
        self.sums.widest_team = self.sums.widest_team.max(size);
        self.turn_to(entry, Doing::Working);
    }

    /// At a barrier. After the last one, only the forking thread goes on.
    pub fn arrive(&mut self, entry: usize, is_last: bool) {
        self.turn_to(entry, Doing::Waiting);
        let thread = &mut self.threads[entry];
        thread.chunk_start = thread.work;
        let Some((id, _)) = thread.lane else { return };
        let region = &mut self.regions[id.0];
        region.arrived = (region.arrived + 1) % region.lanes.len();
        if region.arrived > 0 {
            return;
        }
        if !is_last {
            self.end_phase(id);
        }
        for (_, thread) in &mut self.threads {
            let goes_on = |(region, lane)| region == id && (lane == 0 || !is_last);
            if thread.doing == Doing::Waiting && thread.lane.is_some_and(goes_on) {
                thread.doing = Doing::Released;
            }
        }
    }

    pub fn join(&mut self, entry: usize, id: RegionId) {
        let end = self.end_phase(id);
        for (_, thread) in &mut self.threads {
            thread.lane.take_if(|(region, _)| *region == id);
        }
        self.threads[entry].lane = self.regions.remove(id.0).outer;
        self.wait_until(entry, end);
        self.turn_to(entry, Doing::Working);
    }

    /// A dynamic schedule would have given the chunk to the thread that was free first.
    pub fn end_chunk(&mut self, entry: usize) {
        self.turn_to(entry, Doing::Released);
        let thread = &mut self.threads[entry];
        let chunk = thread.work - std::mem::replace(&mut thread.chunk_start, thread.work);
        let Some((id, lane)) = thread.lane else {
            return;
        };
        let Region { lanes, start, .. } = &mut self.regions[id.0];
        let chunk = chunk.min(lanes[lane].saturating_sub(*start));
        lanes[lane] -= chunk;
        if let Some(first_free) = lanes.iter_mut().min() {
            *first_free += chunk;
        }
    }

    pub fn acquire(&mut self, entry: usize, lock: usize) {
        let thread = &mut self.threads[entry];
        thread.locks.push((lock, thread.work));
        self.turn_to(entry, Doing::Working);
    }

    pub fn release(&mut self, entry: usize, lock: usize) {
        self.turn_to(entry, Doing::Released);
        let thread = &mut self.threads[entry];
        if let Some(index) = thread.locks.iter().position(|(held, _)| *held == lock) {
            let held_for = thread.work - thread.locks.swap_remove(index).1;
            if let Some((id, _)) = thread.lane {
                *self.regions[id.0].locked.entry(lock).or_default() += held_for;
            }
        }
    }

    /// A task is taken for a chunk, whatever it depends on. It starts and ends in the runtime.
    pub fn begin_task(&mut self, entry: usize) {
        let thread = &mut self.threads[entry];
        (thread.tasks, thread.chunk_start) = (thread.tasks + 1, thread.work);
        self.turn_to(entry, Doing::Working);
    }

    pub fn end_task(&mut self, entry: usize) {
        self.end_chunk(entry);
        self.threads[entry].tasks -= 1;
        self.turn_to(entry, Doing::Waiting);
    }

    pub(super) fn end_of_phase(&self, region: &Region) -> Duration {
        let locked = region.locked.values().copied();
        let longest = locked.fold(self.on_all_cores(region.work), Duration::max);
        (region.lanes.iter().copied()).fold(region.start + longest, Duration::max)
    }

    fn end_phase(&mut self, id: RegionId) -> Duration {
        let region = &self.regions[id.0];
        let end = self.end_of_phase(region) + BARRIER_COST * u32::from(region.lanes.len() > 1);
        self.regions[id.0].begin_phase(end);
        end
    }
}
