//! Spares a long wait for any of many requests from checking them all after every event.
//! Ranks and the coordinator share this.

use rustc_hash::FxHashSet;

use crate::journal::RequestId;

/// Watching a request costs about as much as checking it this many times.
const CHECKS_BEFORE_WATCHING: u32 = 2;
/// So few requests are always checked.
const FEW_REQUESTS: usize = 16;

/// The requests that one rank's waits watch.
#[derive(Default)]
pub struct Watched {
    requests: FxHashSet<RequestId>,
    completions: u64,
}

impl Watched {
    pub fn note_complete(&mut self, request: RequestId) {
        if !self.requests.is_empty() && self.requests.remove(&request) {
            self.completions += 1;
        }
    }
}

/// The checks of one wait that have found nothing complete.
#[derive(Default)]
pub struct FailedChecks {
    count: u32,
    /// [`Watched::completions`] at the last of them, once the wait's requests are watched.
    completions: Option<u64>,
}

impl FailedChecks {
    /// Whether another check is certain to fail too.
    pub fn would_repeat(&self, watched: &Watched) -> bool {
        self.completions == Some(watched.completions)
    }

    pub fn add(&mut self, requests: &[RequestId], watched: &mut Watched) {
        self.count = self.count.saturating_add(1);
        if self.count > CHECKS_BEFORE_WATCHING && requests.len() > FEW_REQUESTS {
            watched.requests.extend(requests);
            self.completions = Some(watched.completions);
        }
    }
}
