//! A small MPI-like language, and a rank that runs it on an engine.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use smpi_mpi_core::collective::{Collective, Hierarchy, Operands};
use smpi_mpi_core::engine::{
    Asking, ClockReading, Completion, Engine, Patience, Payload, Probing, Quorum, Reaping,
    Returning, Roster, Skipping, Target, Waiting,
};
use smpi_mpi_core::journal::{Definition, Lane, RequestId, Settings, TeamId};
use smpi_mpi_core::message::{ContextId, Pattern, SendMode};
use smpi_mpi_core::reducer::Reducer;
use smpi_mpi_core::registry::{Lock, RegistryRequest};
use smpi_mpi_core::time::{Moment, Span};
use smpi_mpi_core::{Group, ProcessId};

const WINDOW: ContextId = ContextId(8);

#[derive(Clone, Debug)]
pub enum Op {
    Compute(u64),
    Sleep(u64),
    Send {
        to: u32,
        context: u64,
        tag: i64,
        bytes: usize,
        mode: SendMode,
    },
    Receive(Pattern),
    Allreduce(u64),
    Reduce {
        root: usize,
        count: u64,
    },
    Bcast {
        root: usize,
        bytes: usize,
    },
    /// Swaps the rank's number into the target's window, in simulated order.
    Swap(u32),
    /// The same in real order, for when no other rank can be at that window.
    LoneSwap(u32),
    /// On the newest request, or on all.
    Wait {
        all: bool,
        quorum: Quorum,
        patience: Patience,
    },
    /// Polls the newest request until it completes, or this many times.
    Spin(u32),
    SpinUntil(Moment),
    Probe {
        pattern: Pattern,
        claims: bool,
        patience: Patience,
    },
    Cancel,
    /// Frees the newest request.
    Free,
    /// Collects the freed requests that have finished.
    Reap,
    Clock,
    /// From now on, other ranks can change this one's memory.
    AddWindow,
    AskRegistry(RegistryRequest),
    Announce(RegistryRequest),
}

pub fn pattern(context: u64, source: Option<u32>, tag: Option<i64>) -> Pattern {
    Pattern {
        context: ContextId(context),
        source: source.map(ProcessId),
        tag,
    }
}

pub fn locked(target: u32, exclusive: bool) -> [Op; 4] {
    let target_id = Some(ProcessId(target));
    [
        Op::AskRegistry(RegistryRequest::Lock {
            window: WINDOW,
            lock: Lock {
                target: target_id,
                exclusive,
            },
        }),
        if exclusive {
            Op::LoneSwap(target)
        } else {
            Op::Swap(target)
        },
        WAIT,
        Op::Announce(RegistryRequest::Unlock {
            window: WINDOW,
            target: target_id,
        }),
    ]
}

pub const WAIT: Op = Op::Wait {
    all: false,
    quorum: Quorum::All,
    patience: Patience::Block,
};
pub const WAIT_ALL: Op = Op::Wait {
    all: true,
    quorum: Quorum::All,
    patience: Patience::Block,
};

enum Blocked {
    Wait(Waiting, Vec<RequestId>),
    Probe(Probing),
    Cancel(Asking, RequestId),
    Reaping(Reaping),
    Clock(ClockReading),
    RegistryReply(Asking),
    Turn(Option<Asking>, u32),
    Skip(Skipping),
}

struct Cell(Vec<u8>);

impl Target for Cell {
    fn apply(&mut self, _: &[u8], data: &[u8]) -> Vec<u8> {
        std::mem::replace(&mut self.0, data.to_vec())
    }
}

pub struct Rank {
    pub engine: Engine,
    /// Everything that the program has seen.
    pub seen: Vec<String>,
    roster: Roster,
    hierarchy: Arc<Hierarchy>,
    ops: VecDeque<Op>,
    current: Op,
    blocked: Option<Blocked>,
    returning: Option<Returning>,
    requests: Vec<RequestId>,
    serial: u8,
    lanes: i64,
}

impl Rank {
    pub fn new(rank: usize, hosts: &[u32], settings: Settings, ops: &[Op]) -> Self {
        let size = hosts.len();
        let mut engine = Engine::new(ProcessId(rank as u32), settings);
        let (id, context, members) = (
            TeamId(0),
            ContextId(0),
            Group::consecutive(ProcessId(0), size),
        );
        engine.journal.define(Definition::Team {
            id,
            context,
            members: members.clone(),
            split: None,
        });
        engine.expose(WINDOW, Some(Box::new(Cell(Vec::new()))));
        let ops = ops
            .iter()
            .cloned()
            .chain([
                WAIT_ALL,
                Op::Clock,
                Op::AskRegistry(RegistryRequest::Finalize),
            ])
            .collect();
        let roster = Roster {
            id,
            context,
            members,
            rank,
            split: None,
        };
        Self {
            engine,
            seen: Vec::new(),
            roster,
            hierarchy: Arc::new(Hierarchy::new(hosts.iter().copied())),
            ops,
            current: Op::Clock,
            blocked: None,
            returning: None,
            requests: Vec::new(),
            serial: 0,
            lanes: 0,
        }
    }

    /// False if the rank can do nothing now.
    pub fn step(&mut self) -> bool {
        if let Some(mut blocked) = self.blocked.take() {
            let ended = self.retry(&mut blocked).is_some();
            self.blocked = match blocked {
                _ if !ended => Some(blocked),
                Blocked::Wait(..) | Blocked::Probe(_) => {
                    self.engine.journal.begin_skip().map(Blocked::Skip)
                }
                _ => None,
            };
            return ended;
        }
        let returning = self.returning.take();
        let returning = returning.unwrap_or_else(|| self.engine.begin_return());
        if self.engine.poll_return(&returning).is_none() {
            self.returning = Some(returning);
            return false;
        }
        let Some(op) = self.ops.pop_front() else {
            return false;
        };
        self.current = op.clone();
        self.blocked = self.start(op);
        true
    }

    fn payload(&mut self, bytes: usize) -> Vec<u8> {
        self.serial = self.serial.wrapping_add(1);
        vec![self.serial.wrapping_mul(8) + self.roster.rank as u8; bytes]
    }

    fn collective(&mut self, call: Collective, input: Vec<u8>) -> RequestId {
        self.lanes += 1;
        let add = |from: &[u8], into: &mut [u8]| {
            into.iter_mut()
                .zip(from)
                .for_each(|(into, from)| *into = into.wrapping_add(*from))
        };
        let reducer = Reducer {
            combine: Arc::new(add),
            commutative: true,
            calls_user: false,
        };
        let hierarchy = || self.hierarchy.clone();
        self.engine
            .collective(
                (&self.roster, &hierarchy),
                Lane(self.lanes),
                call,
                false,
                input,
                Some(reducer),
            )
            .unwrap()
    }

    fn swap(&mut self, target: u32, ordered: bool) -> RequestId {
        let (header, data) = ([0], self.payload(1));
        self.engine
            .access(ProcessId(target), WINDOW, (&header, data), 1, ordered)
    }

    fn start(&mut self, op: Op) -> Option<Blocked> {
        let request = match op {
            Op::Compute(nanos) => {
                self.engine.journal.add_compute(Span::from_nanos(nanos));
                return None;
            }
            Op::Sleep(nanos) => {
                self.engine.journal.sleep(Span::from_nanos(nanos));
                return None;
            }
            Op::Send {
                to,
                context,
                tag,
                bytes,
                mode,
            } => {
                let payload = Bytes::from(self.payload(bytes));
                self.engine
                    .send(ProcessId(to), ContextId(context), tag, mode, false, payload)
            }
            Op::Receive(pattern) => self.engine.receive(pattern),
            Op::Allreduce(count) => {
                let input = self.payload(count as usize);
                self.collective(
                    Collective::Allreduce {
                        operands: Operands::plain(count, 1),
                    },
                    input,
                )
            }
            Op::Reduce { root, count } => {
                let (input, operands) = (self.payload(count as usize), Operands::plain(count, 1));
                self.collective(Collective::Reduce { root, operands }, input)
            }
            Op::Bcast { root, bytes } => {
                let input = self.payload(if root == self.roster.rank { bytes } else { 0 });
                self.collective(
                    Collective::Bcast {
                        root,
                        bytes: bytes as u64,
                    },
                    input,
                )
            }
            Op::Swap(target) => return Some(Blocked::Turn(self.engine.begin_turn(), target)),
            Op::LoneSwap(target) => self.swap(target, false),
            Op::Announce(request) => {
                self.engine.announce(request);
                return None;
            }
            Op::Wait {
                all,
                quorum,
                patience,
            } => return self.wait(all, quorum, patience),
            Op::Spin(_) => return self.wait(false, Quorum::All, Patience::Poll),
            Op::Probe {
                pattern,
                claims,
                patience,
            } => {
                return Some(Blocked::Probe(
                    self.engine.begin_probe(pattern, claims, patience),
                ));
            }
            Op::Cancel => {
                let newest = *self.requests.last()?;
                return Some(Blocked::Cancel(self.engine.begin_cancel(newest)?, newest));
            }
            Op::AddWindow => {
                self.engine.journal.add_window(false);
                return None;
            }
            Op::Free => {
                self.engine.free(self.requests.pop()?);
                return None;
            }
            Op::Reap => return Some(Blocked::Reaping(self.engine.begin_reaping())),
            Op::Clock | Op::SpinUntil(_) => {
                return Some(Blocked::Clock(self.engine.begin_reading()));
            }
            Op::AskRegistry(request) => {
                return Some(Blocked::RegistryReply(
                    self.engine.begin_registry_request(request),
                ));
            }
        };
        self.requests.push(request);
        None
    }

    fn wait(&mut self, all: bool, quorum: Quorum, patience: Patience) -> Option<Blocked> {
        let requests = self.requests[if all {
            0
        } else {
            self.requests.len().checked_sub(1)?
        }..]
            .to_vec();
        Some(Blocked::Wait(
            self.engine.begin_wait(&requests, quorum, patience),
            requests,
        ))
    }

    fn retry(&mut self, blocked: &mut Blocked) -> Option<()> {
        match blocked {
            Blocked::Wait(waiting, requests) => {
                match (self.engine.poll_wait(waiting)?, &self.current) {
                    (true, _) => requests.iter().for_each(|request| self.take(*request)),
                    (false, Op::Spin(tries @ 1..)) => self.ops.push_front(Op::Spin(tries - 1)),
                    (false, _) => self.seen.push("not yet".into()),
                }
            }
            Blocked::Probe(probing) => match self.engine.poll_probe(probing)? {
                Some((found, claim)) => {
                    self.seen.push(format!(
                        "found {} bytes from {}",
                        found.bytes, found.envelope.source
                    ));
                    claim.inspect(|request| self.engine.receive_claimed(*request));
                    self.requests.extend(claim);
                }
                None => self.seen.push("found nothing".into()),
            },
            Blocked::Skip(skipping) => self.engine.journal.poll_skip(skipping)?,
            Blocked::Cancel(asking, request) => self.engine.poll_cancel(asking, *request)?,
            Blocked::Reaping(reaping) => {
                let finished = self.engine.poll_reaping(reaping)?;
                self.seen.push(format!("reaped {}", finished.len()));
            }
            Blocked::Clock(reading) => match (self.engine.poll_reading(reading)?, &self.current) {
                (now, Op::SpinUntil(end)) if now < *end => {
                    self.ops.push_front(self.current.clone())
                }
                (now, _) => self.seen.push(format!("time {}", now.0)),
            },
            Blocked::RegistryReply(asking) => {
                let reply = self.engine.poll_registry_reply(asking)?;
                self.seen.push(format!("{reply:?}"));
            }
            Blocked::Turn(asking, target) => {
                if let Some(asking) = asking {
                    self.engine.poll_registry_reply(asking)?;
                }
                let request = self.swap(*target, true);
                self.requests.push(request);
            }
        }
        Some(())
    }

    fn take(&mut self, request: RequestId) {
        let Some(completion) = self.engine.take(request) else {
            return;
        };
        self.requests.retain(|other| *other != request);
        self.seen.push(match completion {
            Completion::Received {
                envelope,
                payload: Payload::Here(payload),
            } => {
                format!(
                    "got {} bytes from {} with tag {}: {:?}",
                    payload.len(),
                    envelope.source,
                    envelope.tag,
                    payload.first()
                )
            }
            Completion::Collective(output) => format!("collective: {:?}", output.unwrap().first()),
            other => format!("{other:?}"),
        });
    }
}
