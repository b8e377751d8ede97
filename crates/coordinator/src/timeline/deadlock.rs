//! Says what each rank of a deadlocked job waits for.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Goal, RequestId, Site};
use smpi_mpi_core::message::{ContextId, Pattern};
use smpi_mpi_core::registry::RegistryRequest;

use super::Timeline;
use super::rank::{Pending, Rank, Team};
use super::waits::Awaited;

/// More requests or peers than this in one wait are counted, not listed.
const LISTED: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Stuck {
    pub process: ProcessId,
    /// The call in which it waits.
    pub site: Option<Site>,
    /// Such as "for a message from rank 1 with tag 7 on MPI_COMM_WORLD".
    pub purpose: String,
}

fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut items: Vec<String> = items.collect();
    if items.len() > LISTED + 1 {
        let rest = items.split_off(LISTED).len();
        items.push(format!("{rest} more"));
    }
    items.join(separator)
}

/// A communicator, as one of its ranks names it and its peers.
struct View<'a>(Option<&'a Team>, ProcessId);

impl<'a> View<'a> {
    fn new(rank: &'a Rank, process: ProcessId, context: ContextId) -> Self {
        let teams = rank
            .teams
            .iter()
            .filter(|(_, team)| team.context == context.public());
        Self(
            teams.min_by_key(|(id, _)| **id).map(|(_, team)| team),
            process,
        )
    }

    fn name(&self) -> String {
        match self.0 {
            Some(team) if !team.name.is_empty() => team.name.escape_debug().to_string(),
            Some(team) => format!("an unnamed communicator of {} ranks", team.members.size()),
            None => "a freed communicator".to_owned(),
        }
    }

    fn peer(&self, peer: ProcessId) -> String {
        let rank = self.0.and_then(|team| {
            let index = team.members.rank_of(peer)?;
            Some(index - team.split.filter(|split| index >= *split).unwrap_or(0))
        });
        match rank {
            _ if peer == self.1 => format!("rank {peer} (itself)"),
            Some(rank) if rank != peer.index() => {
                format!("rank {peer} (the communicator's rank {rank})")
            }
            _ => format!("rank {peer}"),
        }
    }

    fn message(&self, pattern: &Pattern) -> String {
        let source = pattern
            .source
            .map_or_else(|| "any rank".to_owned(), |source| self.peer(source));
        let tag = pattern
            .tag
            .map_or_else(|| "any tag".to_owned(), |tag| format!("tag {tag}"));
        format!("for a message from {source} with {tag} on {}", self.name())
    }
}

impl Timeline {
    pub(super) fn describe_deadlock(&self) -> Vec<Stuck> {
        let ranks = (0..).map(ProcessId).zip(&self.ranks);
        let waits = ranks
            .flat_map(|(process, rank)| rank.waits.iter().map(move |wait| (process, rank, wait)));
        waits
            .map(|(process, rank, wait)| Stuck {
                process,
                site: rank.sites.get(&wait.site).cloned(),
                purpose: self.describe(process, &wait.awaited),
            })
            .collect()
    }

    fn describe(&self, process: ProcessId, awaited: &Awaited) -> String {
        let view = |context: ContextId| View::new(&self.ranks[process.index()], process, context);
        let requests = |requests: &[RequestId], separator: &str| {
            list(
                requests
                    .iter()
                    .filter_map(|request| self.describe_request(process, *request)),
                separator,
            )
        };
        match awaited {
            Awaited::Goal {
                goal: Goal::All(all),
                ..
            } => requests(all, ", and "),
            Awaited::Goal {
                goal: Goal::Any(any),
                ..
            } => requests(any, ", or "),
            Awaited::Goal {
                goal: Goal::Probe(probe),
                ..
            } => view(probe.pattern.context).message(&probe.pattern),
            Awaited::RegistryReply { request, .. } => match &**request {
                &RegistryRequest::Lock { window, lock } => {
                    let holders = self
                        .registry
                        .holders(window, lock)
                        .map(|holder| format!("rank {holder}"));
                    format!("for a window lock held by {}", list(holders, ", "))
                }
                RegistryRequest::Finalize => "for the other ranks to finalize".to_owned(),
                RegistryRequest::Accept { port, .. } => {
                    format!("for a partner at the port {port:?}")
                }
                _ => "for the coordinator".to_owned(),
            },
        }
    }

    fn describe_request(&self, process: ProcessId, request: RequestId) -> Option<String> {
        let rank = &self.ranks[process.index()];
        let view = |context: ContextId| View::new(rank, process, context);
        Some(match rank.pending.get(&request)? {
            Pending::Receiving { pattern, .. } => view(pattern.context).message(pattern),
            Pending::Sending(key) => {
                let message = &self.messages[*key];
                let view = view(message.envelope.context);
                format!(
                    "for {} to receive {} bytes with tag {} on {}",
                    view.peer(message.to),
                    message.bytes,
                    message.envelope.tag,
                    view.name()
                )
            }
            Pending::Claimed(_) => {
                "for a probed message that it has not started to receive".to_owned()
            }
            Pending::Accessing(target) => format!("for a one-sided operation on rank {target}"),
            Pending::Collective(run) if run.next_round == 0 => {
                format!(
                    "for the other ranks to call {} on {}",
                    run.name,
                    view(run.context).name()
                )
            }
            Pending::Collective(run) => {
                let view = view(run.context);
                let round = run.next_round.saturating_sub(1);
                let mut peers: Vec<usize> = run
                    .schedule
                    .receives(round)
                    .chain(run.schedule.sends(round))
                    .map(|(peer, _)| peer)
                    .collect();
                peers.sort_unstable();
                peers.dedup();
                let peers = list(
                    peers
                        .into_iter()
                        .map(|peer| view.peer(run.members.process(peer))),
                    ", ",
                );
                format!("for a step of {} with {peers} on {}", run.name, view.name())
            }
        })
    }
}
