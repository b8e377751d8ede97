//! State that the whole job shares, and that must change in one agreed order: shared file pointers,
//! window locks, published names, ports, and who has finalized.
//!
//! The coordinator applies requests in simulated order. They take no simulated time themselves.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::group::MAX_PROCESSES;
use crate::identifiers::QuestionId;
use crate::message::ContextId;
use crate::samples::Samples;
use crate::time::Span;
use crate::{Group, ProcessId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RegistryRequest {
    /// Granted once every process has asked.
    Finalize,
    FetchAdd {
        counter: ContextId,
        delta: i64,
    },
    Swap {
        counter: ContextId,
        value: i64,
    },
    /// Adds the time, if there is one, to a loop's samples, and gives them.
    Sample {
        id: u64,
        time: Option<Span>,
    },
    /// Granted in the order of asking, among those that conflict.
    Lock {
        window: ContextId,
        lock: Lock,
    },
    Unlock {
        window: ContextId,
        target: Option<ProcessId>,
    },
    /// If the name is published already, changes nothing and gives its port.
    Publish {
        name: String,
        port: String,
    },
    /// Gives 1 if the name had that port.
    Unpublish {
        name: String,
        port: String,
    },
    Lookup {
        name: String,
    },
    /// Gives the number of the first new process.
    Spawn(Spawn),
    OpenPort {
        port: String,
    },
    /// Gives the callers that still queue at the port.
    ClosePort {
        port: String,
    },
    /// Queues at a port. Whoever takes the caller from the queue sends it a message.
    Connect {
        port: String,
        party: Party,
    },
    /// Takes the caller with this context out of the port's queue. Gives 1 if it was there.
    Withdraw {
        port: String,
        context: ContextId,
    },
    /// Waits for the port's next caller.
    Accept {
        port: String,
    },
}

impl RegistryRequest {
    pub fn may_be_part_of_a_poll(&self) -> bool {
        matches!(
            self,
            Self::Lock { .. } | Self::Unlock { .. } | Self::Lookup { .. } | Self::Connect { .. }
        )
    }
}

/// One side of a new intercommunicator, with the context that it proposes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Party {
    pub group: Group,
    pub context: ContextId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub root: ProcessId,
    pub party: Party,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spawn {
    pub parents: Party,
    pub programs: Vec<Program>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub count: u32,
    pub command: OsString,
    pub arguments: Vec<OsString>,
    pub directory: OsString,
    /// Environment variables to set, as names and values.
    pub variables: Vec<(OsString, OsString)>,
}

/// Processes that have their numbers, and that the launcher has to start.
#[derive(Clone, Debug)]
pub struct SpawnedWorld {
    pub world: Group,
    pub spawn: Spawn,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    /// `None` locks every target.
    pub target: Option<ProcessId>,
    pub exclusive: bool,
}

impl Lock {
    fn conflicts_with(&self, other: &Self) -> bool {
        let same_target =
            self.target.is_none() || other.target.is_none() || self.target == other.target;
        same_target && (self.exclusive || other.exclusive)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RegistryReply {
    Granted,
    Finalized,
    Number(i64),
    Samples(Samples),
    Text(Option<String>),
    /// `None`: the port is not open.
    Partner(Option<Caller>),
    Callers(Vec<Caller>),
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Requester {
    pub process: ProcessId,
    pub question: QuestionId,
}

#[derive(Debug, Default)]
struct WindowLocks {
    held: Vec<(ProcessId, Lock)>,
    wanted: VecDeque<(Requester, Lock)>,
}

/// At most one of the queues is in use.
#[derive(Debug, Default)]
struct Port {
    callers: VecDeque<Caller>,
    acceptors: VecDeque<Requester>,
}

#[derive(Debug)]
pub struct Registry {
    processes: usize,
    finalizing: Vec<Requester>,
    counters: BTreeMap<ContextId, i64>,
    samples: BTreeMap<u64, Samples>,
    locks: BTreeMap<ContextId, WindowLocks>,
    names: BTreeMap<String, String>,
    ports: BTreeMap<String, Port>,
    spawned_worlds: VecDeque<SpawnedWorld>,
}

impl Registry {
    pub fn new(processes: usize) -> Self {
        Self {
            processes,
            finalizing: Vec::new(),
            counters: BTreeMap::new(),
            samples: BTreeMap::new(),
            locks: BTreeMap::new(),
            names: BTreeMap::new(),
            ports: BTreeMap::new(),
            spawned_worlds: VecDeque::new(),
        }
    }

    /// Returns the replies that are now due. They may include some to earlier requests, and may
    /// lack the one to this request.
    pub fn apply(
        &mut self,
        requester: Requester,
        request: &RegistryRequest,
    ) -> Vec<(Requester, RegistryReply)> {
        let reply = match request {
            RegistryRequest::Finalize => {
                self.finalizing.push(requester);
                let released = if self.finalizing.len() == self.processes {
                    &self.finalizing[..]
                } else {
                    &[]
                };
                return released
                    .iter()
                    .map(|&requester| (requester, RegistryReply::Finalized))
                    .collect();
            }
            RegistryRequest::FetchAdd { counter, delta } => {
                self.update_counter(*counter, |old| old.wrapping_add(*delta))
            }
            RegistryRequest::Swap { counter, value } => self.update_counter(*counter, |_| *value),
            RegistryRequest::Sample { id, time } => {
                let samples = self.samples.entry(*id).or_default();
                time.inspect(|time| samples.add(*time));
                RegistryReply::Samples(*samples)
            }
            RegistryRequest::Lock { window, lock } => {
                self.locks
                    .entry(*window)
                    .or_default()
                    .wanted
                    .push_back((requester, *lock));
                return self.grant_locks(*window);
            }
            RegistryRequest::Unlock { window, target } => {
                let held = &mut self.locks.entry(*window).or_default().held;
                held.retain(|(holder, lock)| {
                    (*holder, lock.target) != (requester.process, *target)
                });
                let mut replies = self.grant_locks(*window);
                replies.push((requester, RegistryReply::Granted));
                return replies;
            }
            RegistryRequest::Publish { name, port } => {
                let earlier = self.names.get(name).cloned();
                self.names.entry(name.clone()).or_insert(port.clone());
                RegistryReply::Text(earlier)
            }
            RegistryRequest::Unpublish { name, port } => {
                let published = self.names.get(name) == Some(port);
                if published {
                    self.names.remove(name);
                }
                RegistryReply::Number(published.into())
            }
            RegistryRequest::Lookup { name } => RegistryReply::Text(self.names.get(name).cloned()),
            RegistryRequest::Spawn(spawn) => self.spawn(spawn),
            RegistryRequest::OpenPort { port } => {
                self.ports.insert(port.clone(), Port::default());
                RegistryReply::Granted
            }
            RegistryRequest::ClosePort { port }
            | RegistryRequest::Connect { port, .. }
            | RegistryRequest::Withdraw { port, .. }
            | RegistryRequest::Accept { port } => return self.use_port(requester, port, request),
        };
        vec![(requester, reply)]
    }

    pub fn processes(&self) -> usize {
        self.processes
    }

    pub fn poll_spawned_world(&mut self) -> Option<SpawnedWorld> {
        self.spawned_worlds.pop_front()
    }

    /// The processes whose locks keep this one from being granted.
    pub fn holders(&self, window: ContextId, lock: Lock) -> impl Iterator<Item = ProcessId> {
        let held = self
            .locks
            .get(&window)
            .into_iter()
            .flat_map(|locks| &locks.held);
        held.filter(move |(_, held)| held.conflicts_with(&lock))
            .map(|(holder, _)| *holder)
    }

    fn spawn(&mut self, spawn: &Spawn) -> RegistryReply {
        let (first, count) = (
            self.processes,
            spawn
                .programs
                .iter()
                .map(|program| program.count as usize)
                .sum(),
        );
        if first + count > MAX_PROCESSES {
            return RegistryReply::Refused(format!(
                "a job can have at most {MAX_PROCESSES} processes"
            ));
        }
        self.processes += count;
        self.spawned_worlds.push_back(SpawnedWorld {
            world: Group::consecutive(ProcessId(first as u32), count),
            spawn: spawn.clone(),
        });
        RegistryReply::Number(first as i64)
    }

    fn use_port(
        &mut self,
        requester: Requester,
        name: &str,
        request: &RegistryRequest,
    ) -> Vec<(Requester, RegistryReply)> {
        let Some(port) = self.ports.get_mut(name) else {
            return vec![(requester, RegistryReply::Partner(None))];
        };
        let mut replies = Vec::new();
        match request {
            RegistryRequest::Connect { party, .. } => {
                let (root, party) = (requester.process, party.clone());
                port.callers.push_back(Caller { root, party });
                replies.push((requester, RegistryReply::Granted));
            }
            RegistryRequest::Withdraw { context, .. } => {
                let mut callers = port.callers.iter();
                let place = callers.position(|caller| caller.party.context == *context);
                let withdrawn = place.and_then(|place| port.callers.remove(place));
                replies.push((requester, RegistryReply::Number(withdrawn.is_some().into())));
            }
            RegistryRequest::Accept { .. } => port.acceptors.push_back(requester),
            _ => {
                let Port { callers, acceptors } = std::mem::take(port);
                self.ports.remove(name);
                let refusals = acceptors
                    .into_iter()
                    .map(|other| (other, RegistryReply::Partner(None)));
                let own = (requester, RegistryReply::Callers(callers.into()));
                return refusals.chain([own]).collect();
            }
        }
        if let Some(acceptor) = port.acceptors.pop_front_if(|_| !port.callers.is_empty()) {
            replies.push((acceptor, RegistryReply::Partner(port.callers.pop_front())));
        }
        replies
    }

    fn update_counter(
        &mut self,
        counter: ContextId,
        update: impl FnOnce(i64) -> i64,
    ) -> RegistryReply {
        let old = self.counters.remove(&counter).unwrap_or(0);
        self.counters
            .extend(Some((counter, update(old))).filter(|(_, new)| *new != 0));
        RegistryReply::Number(old)
    }

    fn grant_locks(&mut self, window: ContextId) -> Vec<(Requester, RegistryReply)> {
        let WindowLocks { mut held, wanted } = self.locks.remove(&window).unwrap_or_default();
        let mut still_wanted: VecDeque<(Requester, Lock)> = VecDeque::new();
        let mut replies = Vec::new();
        for (requester, lock) in wanted {
            // A process that holds a lock skips the queue, since an earlier request may be waiting
            // for it to unlock.
            let may_pass = held.iter().any(|(holder, _)| *holder == requester.process);
            let queued = !may_pass
                && still_wanted
                    .iter()
                    .any(|(_, earlier)| earlier.conflicts_with(&lock));
            if queued || held.iter().any(|(_, held)| held.conflicts_with(&lock)) {
                still_wanted.push_back((requester, lock));
            } else {
                held.push((requester.process, lock));
                replies.push((requester, RegistryReply::Granted));
            }
        }
        if !held.is_empty() {
            self.locks.insert(
                window,
                WindowLocks {
                    held,
                    wanted: still_wanted,
                },
            );
        }
        replies
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_do_not_starve_a_writer() {
        let mut registry = Registry::new(4);
        let (window, target) = (ContextId(2), Some(ProcessId(0)));
        let mut granted = |process: u32, request: RegistryRequest| -> Vec<u32> {
            let requester = Requester {
                process: ProcessId(process),
                question: QuestionId(0),
            };
            registry
                .apply(requester, &request)
                .iter()
                .map(|(requester, _)| requester.process.0)
                .collect()
        };
        let lock = |target, exclusive| RegistryRequest::Lock {
            window,
            lock: Lock { target, exclusive },
        };
        assert_eq!(granted(0, lock(None, false)), [0]);
        assert_eq!(granted(1, lock(target, true)), []);
        assert_eq!(granted(2, lock(target, false)), []);
        assert_eq!(granted(3, lock(Some(ProcessId(1)), false)), [3]);
        assert_eq!(
            granted(
                0,
                RegistryRequest::Unlock {
                    window,
                    target: None
                }
            ),
            [1, 0]
        );
        assert_eq!(
            granted(1, RegistryRequest::Unlock { window, target }),
            [2, 1]
        );
    }
}
