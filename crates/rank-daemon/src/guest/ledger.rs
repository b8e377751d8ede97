//! Turns the CPU times of a rank's threads into the time that they would take side by side.
//!
//! Each thread has a clock, which advances by its work and jumps where it waits for others. The
//! journal has had all time up to `charged`.

mod regions;
#[cfg(test)]
mod tests;

use std::time::Duration;

use rustc_hash::FxHashMap;
use rustix::thread::Pid;
use slab::Slab;

use self::regions::Region;
pub(crate) use self::regions::RegionId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doing {
    Working,
    InCall,
    /// In the OpenMP runtime, until another thread does something.
    Waiting,
    /// In the OpenMP runtime, and about to go on.
    Released,
}

struct Thread {
    id: Pid,
    doing: Doing,
    /// Its CPU time when it was last counted.
    cpu: Duration,
    /// In a region, its lane's counts.
    clock: Duration,
    lane: Option<(RegionId, usize)>,
    work: Duration,
    /// Its work when its present chunk began, and when it took each lock that it holds.
    chunk_start: Duration,
    locks: Vec<(usize, Duration)>,
    tasks: u32,
    calls_mpi: bool,
}

/// What the threads have come to in the whole run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sums {
    pub work: Duration,
    /// That of OpenMP tasks and of threads outside OpenMP and MPI, whose waits are not seen.
    pub unfollowed: Duration,
    pub widest_team: usize,
}

#[derive(Default)]
pub(crate) struct Ledger {
    threads: Slab<Thread>,
    regions: Slab<Region>,
    /// The last clocks of threads that have ended ahead of `charged`, by their POSIX names.
    ended: FxHashMap<libc::pthread_t, Duration>,
    /// Threads that have been created, but have not started yet.
    starting: usize,
    pub charged: Duration,
    /// When the rank's cores would have done all the work so far.
    cores_free: Duration,
    /// Thousandths of a core. `None`: each thread has a core.
    pub millicores: Option<u32>,
    pub sums: Sums,
}

impl Ledger {
    pub fn entry_of(&mut self, id: Pid, cpu: impl FnOnce() -> Duration) -> usize {
        let known = self.threads.iter().find(|(_, thread)| thread.id == id);
        known.map(|(entry, _)| entry).unwrap_or_else(|| {
            self.threads.insert(Thread {
                id,
                doing: Doing::Working,
                cpu: cpu(),
                clock: self.charged,
                lane: None,
                work: Duration::ZERO,
                chunk_start: Duration::ZERO,
                locks: Vec::new(),
                tasks: 0,
                calls_mpi: false,
            })
        })
    }

    /// From the stopwatch, which has counted the only thread up to this CPU time.
    pub fn take_over(&mut self, cpu: Option<Duration>) {
        for (_, thread) in &mut self.threads {
            thread.doing = cpu.map_or(Doing::InCall, |_| Doing::Working);
            thread.cpu = cpu.unwrap_or_default();
        }
    }

    pub fn has_one_thread(&self) -> bool {
        self.threads.len() + self.starting == 1 && self.regions.is_empty()
    }

    /// The thread's CPU clock shows this.
    pub fn count(&mut self, entry: usize, cpu: Duration) {
        let thread = &mut self.threads[entry];
        let work = cpu.saturating_sub(thread.cpu);
        thread.cpu += work;
        if thread.doing != Doing::Working {
            return;
        }
        thread.work += work;
        self.sums.work += work;
        if thread.tasks > 0 || (thread.lane.is_none() && !thread.calls_mpi) {
            self.sums.unfollowed += work;
        }
        if let Some((region, _)) = thread.lane {
            self.regions[region.0].work += work;
        }
        self.cores_free += self.on_all_cores(work);
        *self.clock_mut(entry) += work;
    }

    /// The same for time that is no work.
    pub fn skip(&mut self, entry: usize, cpu: Duration) {
        self.threads[entry].cpu = cpu;
    }

    pub fn count_all(&mut self, cpu_time: impl Fn(Pid) -> Duration) {
        for entry in 0..self.threads.capacity() {
            if let Some(thread) = (self.threads.get(entry)).filter(|it| it.doing == Doing::Working)
            {
                self.count(entry, cpu_time(thread.id));
            }
        }
    }

    /// An OpenMP construct in one of the program's callbacks is part of the MPI call.
    pub fn turn_to(&mut self, entry: usize, doing: Doing) {
        let thread = &mut self.threads[entry];
        thread.calls_mpi |= doing == Doing::InCall;
        if thread.doing != Doing::InCall {
            thread.doing = doing;
        }
    }

    pub fn leave_call(&mut self, entry: usize) {
        let thread = &mut self.threads[entry];
        (thread.doing, thread.calls_mpi) = (Doing::Working, true);
    }

    /// `None` for a thread that the OpenMP runtime creates.
    pub fn origin_for_child(&mut self, entry: usize) -> Option<Duration> {
        self.starting += 1;
        let is_in_runtime = matches!(self.threads[entry].doing, Doing::Waiting | Doing::Released);
        (!is_in_runtime).then(|| self.clock(entry))
    }

    pub fn start(&mut self, entry: usize, origin: Option<Duration>) {
        self.starting = self.starting.saturating_sub(1);
        match origin {
            Some(clock) => self.threads[entry].clock = clock,
            None => self.turn_to(entry, Doing::Waiting),
        }
    }

    pub fn end(&mut self, entry: usize, name: libc::pthread_t) {
        let clock = self.clock(entry);
        let latest = self.ended.entry(name).or_default();
        *latest = clock.max(*latest);
        self.threads.remove(entry);
    }

    /// The thread has joined the one of that name.
    pub fn follow_ended(&mut self, entry: usize, name: libc::pthread_t) {
        let end = self.ended.remove(&name).unwrap_or_default();
        self.wait_until(entry, end.max(self.cores_free));
    }

    /// The thread has slept, and it is not known for whom.
    pub fn follow_all(&mut self, entry: usize) {
        if self.threads[entry].lane.is_none() {
            self.wait_until(entry, self.latest());
        }
    }

    /// When all the work so far would be done.
    pub fn latest(&self) -> Duration {
        let of_threads = self.threads.iter().map(|(_, thread)| thread.clock);
        let of_regions = self.regions.iter().map(|(_, it)| self.end_of_phase(it));
        (of_threads
            .chain(of_regions)
            .chain(self.ended.values().copied()))
        .fold(self.charged.max(self.cores_free), Duration::max)
    }

    /// How far the thread is ahead of the journal.
    pub fn lead_of(&self, entry: usize) -> Duration {
        self.clock(entry).saturating_sub(self.charged)
    }

    /// The thread cannot go on before the cores have done its work, and all that came before it.
    pub fn wait_for_cores(&mut self, entry: usize) {
        self.wait_until(entry, self.cores_free);
    }

    /// The least lead of the threads that may soon call MPI. `None` if there is no such thread.
    pub fn least_lead(&self, is_runnable: impl Fn(Pid) -> bool) -> Option<Duration> {
        if self.starting > 0 || self.regions.iter().any(|(_, it)| it.is_gathering()) {
            return Some(Duration::ZERO);
        }
        let may_call = |(_, thread): &(usize, &Thread)| match thread.doing {
            Doing::Working => is_runnable(thread.id),
            Doing::Released => true,
            Doing::InCall | Doing::Waiting => false,
        };
        let callers = self.threads.iter().filter(may_call);
        callers.map(|(entry, _)| self.lead_of(entry)).min()
    }

    pub fn waits_in_runtime(&self, id: Pid) -> bool {
        let waits = |(_, thread): (_, &Thread)| thread.id == id && thread.doing == Doing::Waiting;
        self.threads.iter().any(waits) && !self.regions.iter().any(|(_, it)| it.is_gathering())
    }

    /// Gives the time that the journal has not had yet. A thread that is behind stays so, since it
    /// may only be waiting for a real core.
    pub fn charge_all(&mut self) -> Duration {
        let latest = self.latest();
        latest - std::mem::replace(&mut self.charged, latest)
    }

    /// So much time has passed for every thread, whether or not it had work.
    pub fn charge(&mut self, span: Duration) {
        self.charged += span;
        let now = self.charged;
        self.ended.retain(|_, end| *end > now);
        self.for_each_clock(|clock| *clock = now.max(*clock));
    }

    /// Drops the work that is not charged.
    pub fn restart(&mut self) {
        let now = self.charged;
        self.ended.clear();
        self.for_each_clock(|clock| *clock = now);
        for (_, region) in &mut self.regions {
            region.begin_phase(now);
        }
    }

    fn for_each_clock(&mut self, change: impl FnMut(&mut Duration)) {
        let of_threads = self.threads.iter_mut().map(|(_, it)| &mut it.clock);
        let of_lanes = self.regions.iter_mut().flat_map(|(_, it)| &mut it.lanes);
        (of_threads.chain(of_lanes).chain([&mut self.cores_free])).for_each(change);
    }

    /// In integers, since this runs under the program's floating-point traps too.
    fn on_all_cores(&self, work: Duration) -> Duration {
        (self.millicores).map_or(Duration::ZERO, |millicores| work * 1000 / millicores)
    }

    fn wait_until(&mut self, entry: usize, moment: Duration) {
        let clock = self.clock_mut(entry);
        *clock = moment.max(*clock);
    }

    fn clock(&self, entry: usize) -> Duration {
        let thread = &self.threads[entry];
        (thread.lane).map_or(thread.clock, |(region, lane)| {
            self.regions[region.0].lanes[lane]
        })
    }

    fn clock_mut(&mut self, entry: usize) -> &mut Duration {
        let thread = &mut self.threads[entry];
        match thread.lane {
            Some((region, lane)) => &mut self.regions[region.0].lanes[lane],
            None => &mut thread.clock,
        }
    }
}
