//! The blocked threads other than the one that waits for the sockets.

use std::sync::{Arc, Condvar};

use smpi_mpi_core::journal::QuestionId;

/// Each with the answer that it needs, if nothing else can end its wait.
#[derive(Default)]
pub(crate) struct BlockedThreads(Vec<(Arc<Condvar>, Option<QuestionId>)>);

impl BlockedThreads {
    pub fn add(&mut self, needs: Option<QuestionId>) -> Arc<Condvar> {
        let condition = Arc::<Condvar>::default();
        self.0.push((condition.clone(), needs));
        condition
    }

    pub fn remove(&mut self, condition: &Arc<Condvar>) {
        self.0.retain(|(other, _)| !Arc::ptr_eq(other, condition));
    }

    /// Wakes those whose wait may have ended.
    pub fn wake(&self, is_answered: impl Fn(QuestionId) -> bool) {
        for (condition, needs) in &self.0 {
            if needs.is_none_or(&is_answered) {
                condition.notify_one();
            }
        }
    }

    pub fn wake_longest(&self) {
        if let Some((condition, _)) = self.0.first() {
            condition.notify_one();
        }
    }
}
