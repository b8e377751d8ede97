//! The variables that we offer. Their names are a promise.

use std::sync::atomic::{AtomicU64, Ordering};

use smpi_mpi_core::journal::{Pacing, Settings};

use crate::prelude::*;

/// Operations that this process has started, and the bytes that it gave them.
pub struct Tally {
    operations: AtomicU64,
    bytes: AtomicU64,
}

pub static MESSAGES: Tally = Tally::new();
pub static COLLECTIVES: Tally = Tally::new();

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

/// Fixed for the whole job by the launcher's flags.
pub enum Setting {
    Number(fn(&Settings) -> u64),
    /// One of [`PACINGS`].
    Pacing,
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

/// A total that only grows.
pub struct Total {
    pub class: i32,
    pub read: fn() -> u64,
}

pub static PERFORMANCE: &[Entry<Total>] = &[
    Entry {
        name: "smpi_messages",
        description: "Point-to-point sends that this process has started.",
        facts: Total {
            class: constants::T_PVAR_CLASS_COUNTER,
            read: || MESSAGES.operations.load(Ordering::Relaxed),
        },
    },
    Entry {
        name: "smpi_message_bytes",
        description: "Bytes in the point-to-point sends that this process has started.",
        facts: Total {
            class: constants::T_PVAR_CLASS_AGGREGATE,
            read: || MESSAGES.bytes.load(Ordering::Relaxed),
        },
    },
    Entry {
        name: "smpi_collectives",
        description: "Collective operations that this process has started.",
        facts: Total {
            class: constants::T_PVAR_CLASS_COUNTER,
            read: || COLLECTIVES.operations.load(Ordering::Relaxed),
        },
    },
    Entry {
        name: "smpi_collective_bytes",
        description: "Bytes that this process has given to collective operations.",
        facts: Total {
            class: constants::T_PVAR_CLASS_AGGREGATE,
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
