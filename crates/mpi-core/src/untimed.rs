//! Serves the registry to a plain MPI, which has no timeline.

use crate::ProcessId;
use crate::journal::{Answer, Entry, Notice, Outcome, Query};
use crate::registry::{Registry, Requester};
use crate::time::Moment;

impl Registry {
    /// Answers a plain MPI's requests in the order in which they come.
    pub fn serve_untimed(
        &mut self,
        process: ProcessId,
        entries: Vec<Entry>,
    ) -> Vec<(ProcessId, Notice)> {
        let replies = entries.into_iter().flat_map(|entry| match entry {
            Entry::Ask {
                query: Query::Registry(request),
                question,
            } => self.apply(Requester { process, question }, &request),
            _ => Vec::new(),
        });
        let answer = |question, reply| Answer {
            question,
            now: Moment::START,
            matches: Vec::new(),
            backlog: Vec::new(),
            outcome: Outcome::RegistryReply(reply),
        };
        replies
            .map(|(to, reply)| (to.process, Notice::Answer(answer(to.question, reply))))
            .collect()
    }
}
