//! Requests that the program has freed before they completed.
//!
//! The program can learn by other means that such a receive is complete, and then reads its
//! buffer. So after every wait the owner collects the freed requests that have finished. That
//! costs nothing for those that have not, however many they are.

use super::waiting::{Patience, Quorum, Waiting};
use super::{Completion, Engine, State};
use crate::journal::{Outcome, Query, QuestionId, RequestId, Requests};

#[derive(Default)]
pub(super) struct Freed {
    /// The coordinator has not been told of these yet.
    unreported: Requests,
    /// These have been matched or have finished since they were last collected.
    pub progressed: Requests,
}

pub struct Reaping(Stage);

enum Stage {
    /// Which are complete in simulated time?
    Asked(QuestionId),
    /// The wait for those charges their receive overheads.
    Completing(Waiting, Requests),
    /// Those that are only matched get their data too, in no simulated time.
    Collecting(Waiting, Requests),
}

impl Engine {
    /// From now on, [`Self::poll_reaping`] hands the request out.
    pub fn free(&mut self, id: RequestId) {
        let Some(request) = self.requests.get_mut(&id) else {
            return;
        };
        request.freed = true;
        if self.journal.is_timed() {
            self.freed.unreported.push(id);
        }
        self.freed.progressed.push(id);
    }

    pub fn begin_reaping(&mut self) -> Reaping {
        Reaping(match self.journal.is_timed() {
            true => {
                let freed = std::mem::take(&mut self.freed.unreported);
                Stage::Asked(self.journal.ask(Query::Freed(freed)))
            }
            false => self.collect_freed(Requests::new()),
        })
    }

    /// Gives the freed requests that have finished, oldest first, and forgets them.
    pub fn poll_reaping(&mut self, reaping: &mut Reaping) -> Option<Vec<(RequestId, Completion)>> {
        loop {
            reaping.0 = match &mut reaping.0 {
                Stage::Asked(question) => {
                    let mut complete = match self.journal.take_answer(*question)?.outcome {
                        Outcome::Complete(complete) => complete,
                        _ => Requests::new(),
                    };
                    complete.retain(|id| self.requests.contains_key(id));
                    if complete.is_empty() {
                        self.collect_freed(complete)
                    } else {
                        let waiting = self.begin_wait(&complete, Quorum::Some, Patience::Glance);
                        Stage::Completing(waiting, complete)
                    }
                }
                Stage::Completing(waiting, complete) => {
                    self.poll_wait(waiting)?;
                    self.collect_freed(std::mem::take(complete))
                }
                Stage::Collecting(waiting, finished) => {
                    self.poll_wait(waiting)?;
                    let take = |&id: &RequestId| Some((id, self.take(id)?));
                    return Some(finished.iter().filter_map(take).collect());
                }
            }
        }
    }

    fn collect_freed(&mut self, mut finished: Requests) -> Stage {
        let is_timed = self.journal.is_timed();
        let is_finished = |id: &RequestId| match self.requests.get(id).map(|found| &found.state) {
            Some(State::Promised(_) | State::Matched(_)) => true,
            Some(State::Done(_)) => !is_timed,
            _ => false,
        };
        finished.extend(self.freed.progressed.drain(..).filter(is_finished));
        finished.sort_unstable();
        finished.dedup();
        Stage::Collecting(Waiting::for_data(finished.clone()), finished)
    }
}
