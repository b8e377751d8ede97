//! The conditions under which a run's computing was measured, and the doubts that follow from them.

use serde::{Deserialize, Serialize};
use smpi_coordinator::timeline::Timeline;
use smpi_mpi_core::time::{Moment, Span};

/// Noise below this share of the simulated time gets no warning.
const NOTABLE_NOISE: f64 = 0.04;

/// A recording stores them under these names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measuring {
    /// Ranks outnumbered the real cores, and were not rehearsed.
    pub crowded: bool,
    /// The times are rehearsed ones.
    pub precise: bool,
    /// Threads computed side by side, as far as the simulated cores let them.
    pub threaded: bool,
    /// What may be wrong with the computing, on any network.
    pub doubts: Vec<String>,
}

impl Measuring {
    /// For the run that this timeline has played.
    pub fn warnings(&self, timeline: &Timeline) -> Vec<String> {
        let total = timeline.now() - Moment::START;
        let noise = (timeline.noise()).filter(|noise| is_notable(*noise, total));
        let noise = noise.map(|noise| {
            format!(
                "about {noise} of the simulated {total} ({:.0}%) may be noise in the measured \
                 computing, because the ranks outnumbered the real cores: --precise removes it",
                100.0 * noise.seconds() / total.seconds()
            )
        });
        let doubts = self.doubts.iter().filter(|_| timeline.measures_compute());
        noise.into_iter().chain(doubts.cloned()).collect()
    }
}

pub fn is_notable(noise: Span, total: Span) -> bool {
    noise > total.scaled(NOTABLE_NOISE)
}
