//! Tracks which recorded choices still bind a rank.
//!
//! If a replay comes to a standstill while one does, the program need not have a deadlock: a live
//! run would be free to choose otherwise.

use smpi_mpi_core::journal::{Entry, Goal, RequestId};
use smpi_mpi_core::message::Tag;

use super::Record;

/// No message has it, so a receive that asks for it lasts until it is cancelled.
pub(super) const NO_TAG: Tag = Tag::MIN;

#[derive(Default)]
pub(super) struct BindingChoices {
    /// A choice has been played, but not yet the record that it concerns.
    announced: bool,
    /// The last record is a wait that stands for a poll, a `Waitany` or the order of threads.
    in_chosen_wait: bool,
    /// Receives that are held to one sender, or to being cancelled. Some may be complete.
    receives: Vec<RequestId>,
    /// How many of those were left when the complete ones were last removed.
    kept: usize,
}

impl BindingChoices {
    /// Call it for each record, as it is played.
    pub fn note(&mut self, record: &Record) {
        self.in_chosen_wait = false;
        match record {
            Record::Choice => self.announced = true,
            Record::Entry(Entry::Receive {
                request, pattern, ..
            }) => {
                let is_pinned = std::mem::take(&mut self.announced) && pattern.source.is_some();
                if is_pinned || pattern.tag == Some(NO_TAG) {
                    self.receives.push(*request);
                }
            }
            Record::Entry(Entry::Wait { goal, .. }) => {
                let is_open = matches!(goal, Goal::Any(_));
                self.in_chosen_wait = std::mem::take(&mut self.announced) && !is_open;
            }
            // After an `MPI_Cancel` that failed, the choice shows only in the next wait.
            Record::Entry(_) | Record::ReceiveResult(..) | Record::Reading | Record::Concurrent => {
            }
            _ => self.announced = false,
        }
    }

    /// Whether the next wait is a chosen one.
    pub fn is_announced(&self) -> bool {
        self.announced
    }

    /// Call it only when all noted records have been played.
    pub fn forget_complete(&mut self, is_pending: impl Fn(RequestId) -> bool) {
        // Waiting until the list has doubled keeps the cost constant for each receive.
        if self.receives.len() > 2 * self.kept {
            self.receives.retain(|request| is_pending(*request));
            self.kept = self.receives.len();
        }
    }

    pub fn any(&self, is_pending: impl Fn(RequestId) -> bool) -> bool {
        self.in_chosen_wait || self.receives.iter().any(|request| is_pending(*request))
    }
}
