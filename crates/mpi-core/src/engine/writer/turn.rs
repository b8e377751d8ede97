//! Whether a rank may apply an atomic operation now, without asking for its turn.

use crate::journal::Entry;

#[derive(Default)]
pub(super) struct AtomicTurn {
    /// The simulation stands at this rank, whose entries since the last answer took no time.
    granted: bool,
    /// Every other rank waits, and this one has done nothing since that could release one.
    alone: bool,
    /// Atomic operations that have not really taken effect at their targets yet.
    unapplied: usize,
}

impl AtomicTurn {
    pub fn is_held(&self) -> bool {
        self.granted || self.alone
    }

    pub fn grant(&mut self) {
        self.granted = true;
    }

    pub fn set_alone(&mut self, alone: bool) {
        self.alone = alone;
    }

    pub fn note_entry(&mut self, entry: &Entry) {
        self.granted &= matches!(
            entry,
            Entry::Access { .. } | Entry::Define(_) | Entry::Fact(_)
        );
        self.alone &= !entry.may_release_others();
    }

    pub fn begin_operation(&mut self) {
        self.unapplied += 1;
    }

    pub fn end_operation(&mut self) {
        self.unapplied -= 1;
    }

    /// The next entries would let the simulation give another rank its turn too early.
    pub fn holds_journal_back(&self) -> bool {
        self.unapplied > 0
    }
}
