//! Collective operations as schedules.
//!
//! Each algorithm is written once, as one rank's rounds of messages. The coordinator times such
//! a [`Schedule`], and a rank's [`Execution`] carries one out on the data.

mod algorithms;
mod by_size;
mod call;
mod data_plane;
mod execution;
mod family;
mod hierarchy;
mod inter;
mod intra;
mod library;
mod plan;
mod schedule;
mod segments;
mod select;
mod shapes;
mod simgrid;
#[cfg(test)]
mod tests;
mod tree_node;

use std::ops::Range;
use std::sync::Arc;

pub use algorithms::{Algorithms, ChoiceError};
pub use call::{Collective, Operands};
pub use execution::{Exchange, Execution, Progress};
pub use hierarchy::Hierarchy;
pub use library::{EagerLimits, Library, UnknownLibrary};
use plan::Plan;
pub use schedule::{LocalWork, Schedule};
use select::Selector;

use crate::Result;

/// Where a rank stands in its team. An intercommunicator's team is both groups, one after the
/// other, and `split` is the size of the first.
pub struct Place<'a> {
    pub rank: usize,
    pub size: usize,
    pub split: Option<usize>,
    /// Called often, so it should cache its result.
    pub hierarchy: &'a dyn Fn() -> Arc<Hierarchy>,
}

impl Place<'_> {
    /// The rank's own group, and the one with which it exchanges data.
    fn groups(&self) -> (Range<usize>, Range<usize>) {
        match self.split {
            None => (0..self.size, 0..self.size),
            Some(split) if self.rank < split => (0..split, split..self.size),
            Some(split) => (split..self.size, 0..split),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    /// The messages that the simulated network carries. Such a schedule cannot be executed.
    Time,
    /// The messages that really move the data. They may differ from the timed ones, but never
    /// make a rank depend on another that it does not wait for in simulated time.
    Data,
}

/// One rank's part in `call`.
pub fn schedule(
    call: &Collective,
    blocking: bool,
    place: &Place,
    algorithms: &Algorithms,
    plane: Plane,
) -> Result<Schedule> {
    let selector = Selector {
        algorithms,
        place,
        blocking,
        plane,
    };
    // Segments only change the timing, so real data is not cut.
    let plan = match plane {
        Plane::Time => Plan::new(place, false, None),
        Plane::Data => Plan::new(place, true, Some(segments::WHOLE)),
    };
    build(call, &selector, plan)
}

fn build(call: &Collective, selector: &Selector, mut plan: Plan) -> Result<Schedule> {
    call.check(selector.place)?;
    let output = match selector.place.split {
        None => intra::build(&mut plan, call, selector),
        Some(_) => inter::build(&mut plan, call)?,
    };
    let mut schedule = plan.finish(output);
    if selector.place.split.is_none() {
        schedule.data_path = data_plane::data_path(call, selector.place.size);
    }
    Ok(schedule)
}
