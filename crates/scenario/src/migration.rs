//! Gives the flags of an older recording the meaning that they had when it was made.

use smpi_mpi_core::time::Span;

use crate::units::Bandwidth;
use crate::{Net, NetworkArgs};

/// Each preset's name, nanoseconds and gigabits per second.
const VERSION_1_PRESETS: [(&str, u64, f64); 6] = [
    ("1gbe", 100_000, 1.0),
    ("10gbe", 25_000, 10.0),
    ("100gbe", 2_000, 100.0),
    ("infiniband", 1_200, 190.0),
    ("cloud", 15_000, 100.0),
    ("wan", 25_000_000, 8.0),
];

impl NetworkArgs {
    /// In version 1, a preset is only a latency and a bandwidth, and SimGrid's selectors `mpich`
    /// and `ompi` stand for our own choice by size. Links are always shared exactly.
    pub fn migrate_from_version_1(&mut self) {
        (self.version_1_selectors, self.exact_sharing) = (true, true);
        let mut presets = VERSION_1_PRESETS.into_iter();
        let named = presets.find(|(name, ..)| self.net == Some(Net::Preset((*name).into())));
        if let Some((_, nanos, gigabits)) = named {
            self.net = None;
            self.latency.get_or_insert(Span::from_nanos(nanos));
            self.bandwidth.get_or_insert(Bandwidth(gigabits * 1.25e8));
        }
    }

    /// Whether a flag names one of those selectors, which then has today's meaning.
    pub(crate) fn names_a_selector(&self) -> bool {
        (self.cfg.iter().chain(&self.collective)).any(|text| {
            let text = text.to_lowercase();
            text.contains("mpich") || text.contains("ompi")
        })
    }
}
