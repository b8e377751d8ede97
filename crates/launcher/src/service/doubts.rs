//! What the ranks saw their program do outside the simulation, as warnings for the summary.

use rustc_hash::FxHashMap;
use smpi_analysis::summary::Totals;
use smpi_mpi_core::ProcessId;
use smpi_proto::observation::{Nondeterminism, OwnSockets};

#[derive(Default)]
pub(super) struct Doubts {
    /// For each cause, the lowest rank that reported it.
    causes: [Option<ProcessId>; Nondeterminism::ALL.len()],
    /// For each address of the program's own sockets, the ranks that serve it and that reach it.
    served: FxHashMap<u64, Vec<ProcessId>>,
    reached: FxHashMap<u64, Vec<ProcessId>>,
}

/// What the rank did, and what the user should know if that may make the times wrong.
fn describe(cause: Nondeterminism) -> (&'static str, Option<&'static str>) {
    match cause {
        Nondeterminism::Threads => ("called MPI from several threads", None),
        Nondeterminism::TimedWait => ("waited in real time, and that moved its clock", None),
        Nondeterminism::RepeatedSleep => (
            "slept repeatedly without communicating, perhaps to wait for something outside MPI",
            None,
        ),
        Nondeterminism::EndlessSleep => (
            "slept for long without communicating",
            Some(
                "its further sleeps took no real time. If it waits for a file or another process, \
                 give --real-clocks",
            ),
        ),
        Nondeterminism::InterpreterLock => (
            "had threads that contended for Python's interpreter lock",
            None,
        ),
        Nondeterminism::SharedWindow => ("shared a window's memory with other ranks", None),
        Nondeterminism::SharedWindowSync => (
            "called MPI_Win_sync on a shared window",
            Some(
                "loads and stores there are not simulated, so a rank that spins on a flag sees it \
                 only at about the time of its writing",
            ),
        ),
    }
}

impl Doubts {
    pub fn add(&mut self, rank: ProcessId, cause: Nondeterminism) {
        let lowest = self.causes[cause as usize].get_or_insert(rank);
        *lowest = rank.min(*lowest);
    }

    pub fn add_sockets(&mut self, rank: ProcessId, sockets: OwnSockets) {
        for (ranks, addresses) in [
            (&mut self.served, sockets.served),
            (&mut self.reached, sockets.reached),
        ] {
            for address in addresses {
                ranks.entry(address).or_default().push(rank);
            }
        }
    }

    /// A rank, and another to whose socket it has connected or sent.
    fn linked_by_socket(&self) -> Option<(ProcessId, ProcessId)> {
        let pairs = self.reached.iter().filter_map(|(address, clients)| {
            let servers = self.served.get(address)?;
            let pairs = clients.iter().filter_map(|&client| {
                Some((client, *servers.iter().find(|&&server| server != client)?))
            });
            pairs.min()
        });
        pairs.min()
    }

    /// A plain MPI has no simulated times to doubt.
    pub fn qualify(&self, mut totals: Totals) -> Totals {
        if totals.simulated.is_none() {
            return totals;
        }
        let reported =
            Nondeterminism::ALL
                .into_iter()
                .zip(self.causes)
                .filter_map(|(cause, rank)| {
                    let (deed, consequence) = describe(cause);
                    Some((format!("rank {} {deed}", rank?), consequence))
                });
        let sockets = self.linked_by_socket().map(|(client, server)| {
            let consequence = "that traffic is not simulated: it takes no time, and is not counted";
            let deed =
                format!("rank {client} reached rank {server} over a socket of the program's own");
            (deed, Some(consequence))
        });
        for (deed, consequence) in sockets.into_iter().chain(reported) {
            totals
                .warnings
                .extend(consequence.map(|consequence| format!("{deed}; {consequence}")));
            totals.reproducible = false;
            totals.caveat.get_or_insert(deed);
        }
        totals
    }
}

pub fn note_absence_of_mpi(totals: &mut Totals) {
    if totals.simulated.is_some() {
        totals.reproducible = false;
        totals.caveat = Some("no rank called MPI".into());
        totals.warnings.push(
            "no rank called MPI_Init. Only MPI's messages cross the simulated network: traffic \
             over the program's own sockets, as in PyTorch's gloo and NCCL, is not simulated"
                .into(),
        );
    }
}
