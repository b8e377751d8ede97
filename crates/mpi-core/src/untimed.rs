//! Serves the registry to a plain MPI, which has no timeline.

use crate::ProcessId;
use crate::journal::{Answer, Entry, Notice, Outcome, Query};
use crate::registry::{Petitioner, Registry};
use crate::time::Moment;

impl Registry {
    /// Answers a plain MPI's petitions in the order in which they come.
    pub fn serve_untimed(
        &mut self,
        process: ProcessId,
        entries: Vec<Entry>,
    ) -> Vec<(ProcessId, Notice)> {
        let rulings = entries.into_iter().flat_map(|entry| match entry {
            Entry::Ask {
                query: Query::Registry(petition),
                question,
            } => self.apply(Petitioner { process, question }, &petition),
            _ => Vec::new(),
        });
        let answer = |question, ruling| Answer {
            question,
            now: Moment::START,
            matches: Vec::new(),
            backlog: Vec::new(),
            outcome: Outcome::Ruling(ruling),
        };
        rulings
            .map(|(to, ruling)| (to.process, Notice::Answer(answer(to.question, ruling))))
            .collect()
    }
}
