//! The variables of the tool interface, `MPI_T`. Tools depend on their names, so those never change.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};

use smpi_mpi_core::journal::{Pacing, Settings};

use crate::Daemon;

/// Operations that this process has started, and the bytes that it gave them.
pub(super) struct Tally {
    operations: AtomicU64,
    bytes: AtomicU64,
}

pub(super) static MESSAGES: Tally = Tally::new();
pub(super) static COLLECTIVES: Tally = Tally::new();

impl Tally {
    const fn new() -> Self {
        Self {
            operations: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        }
    }

    pub fn count(&self, bytes: usize) {
        self.operations.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}

pub struct Entry<T> {
    pub name: &'static str,
    pub description: &'static str,
    pub facts: T,
}

/// A control variable. It is read-only, since the ranks and the coordinator must agree on it.
pub enum Setting {
    Number(fn(&Settings) -> u64),
    /// One of [`PACINGS`].
    Pacing,
}

impl Setting {
    /// `None` until the process has joined its job, which is when it learns the settings.
    pub fn read(&self) -> Option<u64> {
        let settings = Daemon::get()?.settings();
        match self {
            Self::Number(read) => Some(read(&settings)),
            Self::Pacing => (0..)
                .zip(PACINGS)
                .find(|(_, it)| it.1 == settings.pacing)
                .map(|it| it.0),
        }
    }
}

pub const PACINGS: [(&str, Option<Pacing>); 4] = [
    ("none", None),
    ("run_ahead", Some(Pacing::RunAhead)),
    ("lockstep", Some(Pacing::Lockstep)),
    ("wall", Some(Pacing::Wall)),
];

pub static CONTROL: &[Entry<Setting>] = &[
    Entry {
        name: "smpi_eager_limit",
        description: "A standard send of fewer bytes than this completes at once (--eager-limit).",
        facts: Setting::Number(|settings| settings.eager_limit),
    },
    Entry {
        name: "smpi_measures_compute",
        description: "1 if computing takes simulated time, and 0 if not (--compute).",
        facts: Setting::Number(|settings| settings.measure_compute.into()),
    },
    Entry {
        name: "smpi_pacing",
        description: "How ranks keep step with the simulation (--net none, --lockstep, --clock).",
        facts: Setting::Pacing,
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableClass {
    Counter,
    Aggregate,
}

/// A performance variable: a total that only grows.
pub struct Total {
    pub class: VariableClass,
    read: fn() -> u64,
}

/// Measures how much a total grows while the meter is started.
pub struct Meter {
    total: fn() -> u64,
    value: u64,
    /// While it is started, the total up to which `value` has counted.
    counted: Option<u64>,
}

impl Meter {
    pub fn new(total: &Total) -> Self {
        Self {
            total: total.read,
            value: 0,
            counted: None,
        }
    }

    pub fn start(&mut self) {
        self.counted.get_or_insert_with(self.total);
    }

    pub fn stop(&mut self) {
        self.read();
        self.counted = None;
    }

    pub fn read(&mut self) -> u64 {
        if let Some(counted) = &mut self.counted {
            let total = (self.total)();
            self.value = self
                .value
                .wrapping_add(total - mem::replace(counted, total));
        }
        self.value
    }

    /// Returns the value before.
    pub fn replace(&mut self, value: u64) -> u64 {
        self.read();
        mem::replace(&mut self.value, value)
    }

    pub fn reset(&mut self) {
        self.replace(0);
    }
}

pub static PERFORMANCE: &[Entry<Total>] = &[
    Entry {
        name: "smpi_messages",
        description: "Point-to-point sends that this process has started.",
        facts: Total {
            class: VariableClass::Counter,
            read: || MESSAGES.operations.load(Ordering::Relaxed),
        },
    },
    Entry {
        name: "smpi_message_bytes",
        description: "Bytes in the point-to-point sends that this process has started.",
        facts: Total {
            class: VariableClass::Aggregate,
            read: || MESSAGES.bytes.load(Ordering::Relaxed),
        },
    },
    Entry {
        name: "smpi_collectives",
        description: "Collective operations that this process has started.",
        facts: Total {
            class: VariableClass::Counter,
            read: || COLLECTIVES.operations.load(Ordering::Relaxed),
        },
    },
    Entry {
        name: "smpi_collective_bytes",
        description: "Bytes that this process has given to collective operations.",
        facts: Total {
            class: VariableClass::Aggregate,
            read: || COLLECTIVES.bytes.load(Ordering::Relaxed),
        },
    },
];

/// How many of the control and of the performance variables it holds, from the first on.
pub struct Category {
    pub control: usize,
    pub performance: usize,
}

pub static CATEGORIES: &[Entry<Category>] = &[
    Entry {
        name: "smpi_simulation",
        description: "How the job is being simulated.",
        facts: Category {
            control: CONTROL.len(),
            performance: 0,
        },
    },
    Entry {
        name: "smpi_traffic",
        description: "What this process has sent.",
        facts: Category {
            control: 0,
            performance: PERFORMANCE.len(),
        },
    },
];
