//! The program's mistakes that an ordinary run notices, as warnings.

use smpi_analysis::sources::{Sources, describe_source};
use smpi_analysis::text::counted;
use smpi_coordinator::timeline::{Participant, Timeline};
use smpi_mpi_core::ProcessId;

const ADVICE: &str = "`smpi check` says more";

#[derive(Default)]
pub(super) struct Mistakes {
    /// Some rank has gone on after an MPI error, or has tried to cancel a send.
    pub are_expected: bool,
    /// The lowest rank that has left a request at `MPI_Finalize`, and how many all have.
    unfinished: Option<(ProcessId, u64)>,
}

impl Mistakes {
    pub fn add_unfinished_request(&mut self, process: ProcessId) {
        let (lowest, count) = self.unfinished.get_or_insert((process, 0));
        (*lowest, *count) = (process.min(*lowest), *count + 1);
    }

    pub fn warnings(&self, timeline: &Timeline) -> Vec<String> {
        if self.are_expected {
            return Vec::new();
        }
        let mismatch = timeline.collective_mismatch().map(|pair| {
            let [first, second] = pair.map(describe);
            format!("the collectives do not match: {first}, and {second}")
        });
        let unreceived = timeline.unreceived();
        let first = unreceived
            .iter()
            .map(|(envelope, to)| (envelope.source, *to, envelope.tag))
            .min();
        let lost = first.map(|(from, to, tag)| {
            let messages = counted(unreceived.len() as u64, "message");
            format!("MPI_Finalize left {messages} that no rank received, such as one from rank {from} to rank {to} with tag {tag}")
        });
        let unfinished = self.unfinished.map(|(rank, count)| {
            format!(
                "MPI_Finalize left {} that no wait or test completed, such as one of rank {rank}",
                counted(count, "request")
            )
        });
        let warnings = [mismatch, lost, unfinished].into_iter().flatten();
        warnings
            .map(|warning| format!("{warning}. {ADVICE}"))
            .collect()
    }
}

fn describe(mut it: Participant) -> String {
    it.site
        .iter_mut()
        .for_each(|site| Sources::default().locate(site));
    let function = it.site.as_ref().map_or(it.name, |site| &site.function);
    let root = it.root.map(|root| format!(" with root {root}"));
    let place = (it.site.as_ref())
        .and_then(|site| Some(format!(" {}", describe_source(site.source.as_ref()?))));
    format!(
        "rank {} calls {function}{}{}",
        it.process,
        root.unwrap_or_default(),
        place.unwrap_or_default()
    )
}
