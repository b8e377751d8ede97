//! Collective operations as schedules.
#![allow(dead_code)]

mod call;
mod execution;
mod hierarchy;
mod schedule;

use std::sync::Arc;

pub use call::{Collective, Operands};
pub use execution::{Exchange, Execution, Progress};
pub use hierarchy::Hierarchy;
pub use schedule::Schedule;

use crate::{ErrorClass, Result};

/// Where a rank stands in its team. An intercommunicator's team is both groups, one after the
/// other, and `split` is the size of the first.
pub struct Place<'a> {
    pub rank: usize,
    pub size: usize,
    pub split: Option<usize>,
    pub hierarchy: &'a dyn Fn() -> Arc<Hierarchy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    /// The messages that the simulated network carries. Such a schedule cannot be executed.
    Time,
    /// The messages that really move the data.
    Data,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Algorithms {
    simgrid: bool,
}

impl Algorithms {
    pub fn simgrid() -> Self {
        Self { simgrid: true }
    }

    pub fn choose(&mut self, collective: &str, algorithm: &str) -> Result<(), String> {
        Err(format!("{collective} has no algorithm {algorithm}"))
    }
}

pub fn schedule(
    call: &Collective,
    _blocking: bool,
    _place: &Place,
    _algorithms: &Algorithms,
    _plane: Plane,
) -> Result<Schedule> {
    Err(ErrorClass::UnsupportedOperation.because(call.name()))
}
