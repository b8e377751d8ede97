//! The part of a run that an analysis covers, and a clock that runs only in that part.

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;
use smpi_coordinator::timeline::{Observer, TraceEvent};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::Entry;
use smpi_mpi_core::time::{Moment, Span};
use smpi_scenario::units::parse_time;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Region")]
pub struct RegionArgs {
    /// Analyse only what happens from this simulated time on
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub from: Option<Span>,

    /// Analyse only what happens before this simulated time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub until: Option<Span>,
}

impl RegionArgs {
    pub fn is_given(self) -> bool {
        self.from.or(self.until).is_some()
    }

    /// For the run whose times these are.
    pub fn region(self) -> Result<Region> {
        let (from, until) = (
            self.from.unwrap_or_default(),
            self.until.unwrap_or(Span::MAX),
        );
        ensure!(from < until, "--from {from} is not before --until {until}");
        Ok(Region {
            bounds: [from, until].map(|time| Bound::At(Moment(time.0))),
            is_partial: self.is_given(),
            ..Region::default()
        })
    }

    /// `play` shows the run whose times these are to a count.
    pub(crate) fn region_by_progress(
        self,
        play: impl Fn(Count) -> Result<Count>,
    ) -> Result<Region> {
        let mut region = self.region()?;
        for (bound, time) in region.bounds.iter_mut().zip([self.from, self.until]) {
            if let Some(time) = time {
                let end = Moment::START + time;
                let (counts, last) = Default::default();
                let count = play(Count { end, counts, last })?;
                *bound = Bound::after(count.counts, end - count.last);
            }
        }
        Ok(region)
    }
}

/// Whether a replay has this entry on every machine.
fn marks_progress(entry: &Entry) -> bool {
    use Entry::*;
    matches!(
        entry,
        Send { .. } | Receive { .. } | Collective { .. } | Access { .. } | Wait { .. }
    )
}

/// Counts each rank's entries before a moment.
pub(crate) struct Count {
    end: Moment,
    counts: Vec<u64>,
    last: Moment,
}

impl Observer for Count {
    fn observe(&mut self, now: Moment, event: &TraceEvent) {
        if let TraceEvent::Entry(process, entry) = event
            && now < self.end
            && marks_progress(entry)
        {
            (self.counts).resize(self.counts.len().max(process.index() + 1), 0);
            self.counts[process.index()] += 1;
            self.last = now;
        }
    }
}

#[derive(Clone)]
enum Bound {
    At(Moment),
    /// So long after each rank has got through so many more entries.
    After {
        entries: Vec<u64>,
        missing: u64,
        delay: Span,
    },
}

impl Bound {
    fn after(entries: Vec<u64>, delay: Span) -> Self {
        match entries.iter().sum() {
            0 => Self::At(Moment::START + delay),
            missing => Self::After {
                entries,
                missing,
                delay,
            },
        }
    }

    fn moment(&self) -> Moment {
        match self {
            Self::At(moment) => *moment,
            Self::After { .. } => Moment::END,
        }
    }

    fn note_progress(&mut self, now: Moment, process: ProcessId) {
        if let Self::After {
            entries,
            missing,
            delay,
        } = self
            && let Some(left @ 1..) = entries.get_mut(process.index())
        {
            (*left, *missing) = (*left - 1, *missing - 1);
            if *missing == 0 {
                *self = Self::At(now + *delay);
            }
        }
    }
}

#[derive(Clone)]
pub struct Region {
    bounds: [Bound; 2],
    /// The ranks that have switched profiling on. `None` until one calls `MPI_Pcontrol`.
    profiling: Option<FxHashSet<ProcessId>>,
    has_been_switched_on: bool,
    pub is_partial: bool,
    /// The simulation's clock and the region's, at the last event.
    last: Moment,
    elapsed: Moment,
}

impl Default for Region {
    fn default() -> Self {
        Self {
            bounds: [Moment::START, Moment::END].map(Bound::At),
            profiling: None,
            has_been_switched_on: false,
            is_partial: false,
            last: Moment::START,
            elapsed: Moment::START,
        }
    }
}

impl Region {
    fn is_switched_on(&self) -> bool {
        self.profiling.as_ref().is_none_or(|on| !on.is_empty())
    }

    /// At the last event.
    pub fn is_open(&self) -> bool {
        let [from, until] = self.bounds.each_ref().map(Bound::moment);
        self.is_switched_on() && (from..until).contains(&self.last)
    }

    /// The region's clock at about the time of the last event, or later.
    pub fn clock_at(&self, moment: Moment) -> Moment {
        let [from, until] = self.bounds.each_ref().map(Bound::moment);
        let [then, now] = [self.last, moment].map(|it| it.max(from).min(until.max(from)));
        match self.is_switched_on() {
            true => Moment((self.elapsed.0 + now.0).saturating_sub(then.0)),
            false => self.elapsed,
        }
    }

    /// True if the region's clock starts over, because the program says where its region begins.
    pub fn follow(&mut self, now: Moment, event: &TraceEvent) -> bool {
        (self.elapsed, self.last) = (self.clock_at(now), now);
        match *event {
            TraceEvent::Entry(process, &Entry::Profiling(is_on)) => {
                let ranks = self.profiling.get_or_insert_default();
                _ = if is_on {
                    ranks.insert(process)
                } else {
                    ranks.remove(&process)
                };
                self.is_partial = true;
                if is_on && !std::mem::replace(&mut self.has_been_switched_on, true) {
                    self.elapsed = Moment::START;
                    return true;
                }
            }
            TraceEvent::Entry(process, entry) if marks_progress(entry) => {
                (self.bounds.iter_mut()).for_each(|bound| bound.note_progress(now, process));
            }
            _ => {}
        }
        false
    }

    /// In a run that ends then.
    pub fn length(&self, end: Moment) -> Span {
        self.clock_at(end) - Moment::START
    }

    pub fn warning(&self, end: Moment) -> Option<String> {
        (self.is_partial && self.length(end) == Span::ZERO).then(|| {
            format!(
                "--from, --until and MPI_Pcontrol leave nothing of the run, which ends at {end}"
            )
        })
    }
}

impl Observer for Region {
    fn observe(&mut self, now: Moment, event: &TraceEvent) {
        self.follow(now, event);
    }
}
