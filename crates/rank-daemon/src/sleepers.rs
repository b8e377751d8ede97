//! The blocked threads other than the one that waits for the sockets.

use std::sync::{Arc, Condvar};

use smpi_mpi_core::journal::QuestionId;

/// Each with the answer that it needs, if nothing else can end its wait.
#[derive(Default)]
pub(crate) struct Sleepers(Vec<(Arc<Condvar>, Option<QuestionId>)>);

impl Sleepers {
    pub fn add(&mut self, needs: Option<QuestionId>) -> Arc<Condvar> {
        let bell = Arc::<Condvar>::default();
        self.0.push((bell.clone(), needs));
        bell
    }

    pub fn remove(&mut self, bell: &Arc<Condvar>) {
        self.0.retain(|(other, _)| !Arc::ptr_eq(other, bell));
    }

    /// Wakes those whose wait may have ended.
    pub fn wake(&self, is_answered: impl Fn(QuestionId) -> bool) {
        for (bell, needs) in &self.0 {
            if needs.is_none_or(&is_answered) {
                bell.notify_one();
            }
        }
    }

    pub fn wake_longest(&self) {
        if let Some((bell, _)) = self.0.first() {
            bell.notify_one();
        }
    }
}
