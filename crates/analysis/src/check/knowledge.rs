//! Vector clocks: which of each rank's steps are known to have happened before some point.

use std::sync::Arc;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::Site;

use super::Side;

/// A rank's own count is kept apart, so that its messages share the rest until it learns something.
#[derive(Clone, Default)]
pub(super) struct Knowledge {
    others: Option<Arc<Vec<u32>>>,
    owner: ProcessId,
    pub own: u32,
}

impl Knowledge {
    pub fn of(owner: ProcessId) -> Self {
        Self {
            owner,
            ..Self::default()
        }
    }

    fn others(&self) -> &[u32] {
        self.others.as_ref().map_or(&[], |steps| steps)
    }

    pub fn step_of(&self, process: ProcessId) -> u32 {
        let heard = self.others().get(process.index()).copied().unwrap_or(0);
        if process == self.owner {
            heard.max(self.own)
        } else {
            heard
        }
    }

    pub fn learn(&mut self, from: &Self) {
        let adds_no_others = from.others.is_none() || std::ptr::eq(self.others(), from.others());
        if adds_no_others && from.own <= self.step_of(from.owner) {
            return;
        }
        let steps = Arc::make_mut(self.others.get_or_insert_default());
        steps.resize(
            steps
                .len()
                .max(from.others().len())
                .max(from.owner.index() + 1),
            0,
        );
        for (known, heard) in steps.iter_mut().zip(from.others()) {
            *known = (*heard).max(*known);
        }
        steps[from.owner.index()] = steps[from.owner.index()].max(from.own);
    }
}

/// One call of one rank.
#[derive(Clone)]
pub(super) struct Caller {
    pub process: ProcessId,
    pub site: Arc<Site>,
}

impl Caller {
    pub fn side(&self, role: impl Into<String>) -> Side {
        Side::new(self.process, &self.site, role)
    }
}
