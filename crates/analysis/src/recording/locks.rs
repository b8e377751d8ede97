//! Gives each window lock a turn, which fixes its order among the locks that conflict with it.
//!
//! Locks that do not conflict stay free to overtake each other.

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::registry::Lock;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    Target(ProcessId),
    EveryTarget,
    /// Counts all locks of the window.
    Anywhere,
}

/// How many locks have been released: shared ones and exclusive ones.
#[derive(Default)]
pub(super) struct Releases(FxHashMap<(ContextId, Scope), [u64; 2]>);

impl Releases {
    pub fn add(&mut self, window: ContextId, lock: Lock) {
        let scope = lock.target.map_or(Scope::EveryTarget, Scope::Target);
        for scope in [scope, Scope::Anywhere] {
            self.0.entry((window, scope)).or_default()[usize::from(lock.exclusive)] += 1;
        }
    }

    pub fn conflicting(&self, window: ContextId, lock: Lock) -> u64 {
        let count = |scope| {
            let [shared, exclusive] = self.0.get(&(window, scope)).copied().unwrap_or_default();
            exclusive + if lock.exclusive { shared } else { 0 }
        };
        match lock.target {
            Some(target) => count(Scope::Target(target)) + count(Scope::EveryTarget),
            None => count(Scope::Anywhere),
        }
    }
}
