//! What a rank did when, in a fixed number of slots that widen as the run goes on.

use std::ops::{AddAssign, Index, IndexMut};

use smpi_mpi_core::time::{Moment, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Computing,
    /// Waiting while all that it waits for is under way.
    Transferring,
    /// Waiting for a partner that has not got to its call yet.
    Waiting,
    /// Sleeping, reading the clock, or waiting for something other than MPI.
    Elsewhere,
}

impl Activity {
    pub const ALL: [Self; 4] = [
        Self::Computing,
        Self::Transferring,
        Self::Waiting,
        Self::Elsewhere,
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Breakdown([Span; 4]);

impl Breakdown {
    pub const NONE: Self = Self([Span::ZERO; 4]);

    pub fn total(&self) -> Span {
        self.0.iter().fold(Span::ZERO, |sum, part| sum + *part)
    }

    /// The part that does not depend on other ranks.
    pub fn own(&self) -> Span {
        self[Activity::Computing] + self[Activity::Elsewhere]
    }

    /// Rounded so that the parts still add up to the mean of the totals.
    pub fn mean<'a>(breakdowns: impl ExactSizeIterator<Item = &'a Self>) -> Self {
        let count = breakdowns.len().max(1) as u128;
        let mut sums = [0; 4];
        for breakdown in breakdowns {
            (0..4).for_each(|part| sums[part] += u128::from(breakdown.0[part].0));
        }
        let mut so_far = 0;
        Self(sums.map(|sum| {
            let before = so_far / count;
            so_far += sum;
            Span((so_far / count - before) as u64)
        }))
    }
}

impl Index<Activity> for Breakdown {
    type Output = Span;

    fn index(&self, activity: Activity) -> &Span {
        &self.0[activity as usize]
    }
}

impl IndexMut<Activity> for Breakdown {
    fn index_mut(&mut self, activity: Activity) -> &mut Span {
        &mut self.0[activity as usize]
    }
}

impl AddAssign for Breakdown {
    fn add_assign(&mut self, other: Self) {
        (0..4).for_each(|part| self.0[part] += other.0[part]);
    }
}

/// The histories of ranks that have got to the same moment have the same slots.
#[derive(Clone, Debug)]
pub struct History {
    pub total: Breakdown,
    pub slots: Vec<Breakdown>,
    most_slots: u64,
    /// A slot lasts two to this power of picoseconds.
    shift: u32,
}

impl History {
    pub(super) fn new(most_slots: u64) -> Self {
        Self {
            total: Breakdown::default(),
            slots: Vec::new(),
            most_slots,
            shift: 0,
        }
    }

    pub(super) fn add(&mut self, activity: Activity, Moment(mut from): Moment, Moment(to): Moment) {
        self.total[activity] += Span(to - from);
        while (to - 1) >> self.shift >= self.most_slots {
            let join = |pair: &[Breakdown]| {
                let mut joined = Breakdown::default();
                pair.iter().for_each(|slot| joined += *slot);
                joined
            };
            self.slots = self.slots.chunks(2).map(join).collect();
            self.shift += 1;
        }
        let last = ((to - 1) >> self.shift) as usize;
        self.slots
            .resize(self.slots.len().max(last + 1), Breakdown::default());
        while from < to {
            let end = (from | ((1 << self.shift) - 1)).saturating_add(1).min(to);
            self.slots[(from >> self.shift) as usize][activity] += Span(end - from);
            from = end;
        }
    }
}
