//! What the daemon's lock guards, and the traffic between the engine and the sockets.

mod batching;
mod overflow;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::{Engine, Payload, PeerMessage, STALL_REVIEW_INTERVAL};
use smpi_mpi_core::journal::{Notice, RequestId};
use smpi_mpi_core::message::Envelope;
use smpi_mpi_core::registry::Registry;
use smpi_mpi_core::samples::Samples;
use smpi_mpi_core::time::Span;
use smpi_proto::frames::{Directory, Tally, ToCoordinator, ToRank};
use smpi_proto::shm::Urgency;
use smpi_proto::{Event, Spinner, TIMER_HORIZON, clock};

use self::batching::Batching;
use self::overflow::OverflowFile;
use super::abort::give_up;
use super::blocked_threads::BlockedThreads;
use super::checks::Checks;
use super::connections::Connections;
use super::operations::Finish;
use super::outside_waits::OutsideWaits;
use super::passes::{Input, Passes};
use super::reactor::{Reactor, Ready, Source};
use super::sites::Sites;
use super::watch::Watch;
use crate::guest::stopwatch::Stopwatch;
use crate::guest::{observation, threads};

/// Two prompts within this many blocks show that the coordinator follows this rank closely.
const CLOSE_PROMPTS: u32 = 32;
/// The rank then sends its journal unprompted, for this many blocks.
const UNPROMPTED_BLOCKS: u32 = 512;

const BATCH_DELAY: Duration = Duration::from_micros(500);

pub(crate) enum Job {
    Joined(Box<Connections>),
    /// Started without the launcher.
    Alone(Registry),
    /// It has finalized, or rehearses.
    Left,
}

pub(crate) struct State {
    pub engine: Engine,
    pub job: Job,
    pub directory: Directory,
    pub stopwatch: Stopwatch,
    pub sites: Sites,
    pub watch: Watch,
    pub passes: Passes,
    /// Those of the loops that this rank samples by itself.
    pub samples: FxHashMap<u64, Samples>,
    pub checks: Checks,
    pub outside_waits: OutsideWaits,
    /// Requests that the program has freed before they completed.
    pub freed_requests: BTreeMap<RequestId, Finish>,
    /// Threads that are in an MPI call.
    pub inside: usize,
    pub calls: u64,
    /// Since the last call began.
    pub has_blocked: bool,
    pub frames_from_peers: u64,
    /// A caller waits for the sockets, and nobody else may read them.
    pub polling: bool,
    /// What the background thread found meanwhile. The kernel will not tell it again, and the
    /// caller may have stopped looking just before.
    pub left_for_caller: Ready,
    pub spinner: Spinner,
    pub blocked_threads: BlockedThreads,
    /// Something other than the sockets may have ended a wait.
    pub changed_locally: bool,
    pub abort_noted: bool,
    pub tally: Tally,
    /// Under the wall clock, the real time between calls since the last batch.
    pub outside: Span,
    timer: Option<Instant>,
    /// When the journal goes out at the latest, so that a deadlock is found.
    journal_deadline: Option<Instant>,
    pub batching: Batching,
    batch_deadline: Option<Instant>,
    /// When to look at the senders that wait for this rank's credit.
    stall_review: Option<Instant>,
    unprompted: u32,
    blocks_since_prompt: u32,
}

impl State {
    pub fn new(mut engine: Engine, job: Job, directory: Directory) -> Self {
        engine.set_overflow(Box::new(OverflowFile::new()));
        Self {
            stopwatch: Stopwatch::new(engine.journal.settings().measure_compute),
            spinner: Spinner::among(directory.most_on_one_machine()),
            engine,
            job,
            directory,
            sites: Sites::default(),
            watch: Watch::default(),
            passes: Passes::default(),
            samples: FxHashMap::default(),
            checks: Checks::default(),
            outside_waits: OutsideWaits::default(),
            freed_requests: BTreeMap::new(),
            inside: 0,
            calls: 0,
            has_blocked: false,
            frames_from_peers: 0,
            polling: false,
            left_for_caller: Ready::default(),
            blocked_threads: BlockedThreads::default(),
            changed_locally: false,
            abort_noted: false,
            tally: Tally::default(),
            outside: Span::ZERO,
            timer: None,
            journal_deadline: None,
            batching: Batching::default(),
            batch_deadline: None,
            stall_review: None,
            unprompted: 0,
            blocks_since_prompt: u32::MAX,
        }
    }

    pub fn tell_coordinator(&mut self, frame: &ToCoordinator) {
        if let Job::Joined(connections) = &mut self.job {
            connections.tell_coordinator(frame);
        }
    }

    /// Takes in what is ready. [`Self::flush`] must follow.
    pub fn serve(&mut self, ready: Ready, reactor: &Reactor) {
        if let Job::Joined(connections) = &mut self.job {
            connections.receive(ready);
        }
        self.take_events();
        if ready.has(Source::Timer) {
            let now = clock::now();
            if self
                .journal_deadline
                .take_if(|deadline| *deadline <= now)
                .is_some()
            {
                self.send_journal();
            }
            self.batch_deadline.take_if(|deadline| *deadline <= now);
            if self.stall_review.take_if(|due| *due <= now).is_some() {
                self.engine.review_stalled_senders(self.inside > 0);
            }
            self.look_at_threads(now);
            self.timer = self.next_deadline();
            reactor.set_timer(self.timer.map(|deadline| deadline - now));
        }
    }

    /// A caller is about to block.
    pub fn prepare_to_block(&mut self) {
        self.has_blocked = true;
        self.watch_blocked_caller();
        if !self.engine.journal.has_unsent() {
            return;
        }
        self.blocks_since_prompt = self.blocks_since_prompt.saturating_add(1);
        if self.unprompted > 0 {
            self.unprompted -= 1;
            self.send_journal();
        } else if self.journal_deadline.is_none() {
            // With many ranks on few cores, long waits are ordinary.
            let patience = Duration::from_millis(50)
                + Duration::from_micros(500) * self.directory.len().min(1500) as u32;
            self.journal_deadline = Some(clock::now() + patience);
        }
    }

    pub fn flush_after_call(&mut self, reactor: &Reactor) {
        if !self.batching.may_wait(self.engine.outgoing()) {
            self.flush(reactor);
        } else if self.batch_deadline.is_none() {
            self.batch_deadline = Some(clock::now() + BATCH_DELAY);
            self.arm_timer(reactor);
        }
    }

    /// Sends what the engine has for peers, and the journal if someone waits for it.
    pub fn flush(&mut self, reactor: &Reactor) {
        self.batching.note_flush();
        while let Some(outgoing) = self.engine.poll_outgoing() {
            self.tally.messages += u64::from(outgoing.message.is_programs());
            self.tally.bytes += outgoing.payload.len() as u64;
            if let Job::Joined(connections) = &mut self.job {
                let urgency = match self.engine.awaits_reaction(&outgoing) {
                    true => Urgency::Awaited,
                    false => Urgency::Ordinary,
                };
                connections.send(outgoing, urgency, &self.directory);
            }
        }
        if self.engine.journal.is_due() {
            self.send_journal();
        }
        let mut deadlines_moved = self.watch_prompted_rank();
        if self.stall_review.is_none() && self.engine.has_stalled_senders() {
            self.stall_review = Some(clock::now() + STALL_REVIEW_INTERVAL);
            deadlines_moved = true;
        }
        if let Job::Joined(connections) = &mut self.job {
            deadlines_moved |= connections.flush();
        }
        if deadlines_moved || self.polling {
            self.arm_timer(reactor);
        }
    }

    /// A timer that is set too early is left alone until it is nearly due, which saves a system
    /// call for most messages. One that is due stays so, since it may have been fired on purpose.
    pub fn arm_timer(&mut self, reactor: &Reactor) {
        let wanted = self.next_deadline();
        if wanted == self.timer {
            return;
        }
        let now = clock::now();
        let moves = match (self.timer, wanted) {
            (None, wanted) => wanted.is_some(),
            (Some(timer), Some(wanted)) if wanted <= timer => wanted < timer,
            (Some(timer), _) => now < timer && timer < now + TIMER_HORIZON,
        };
        if moves {
            self.timer = wanted;
            reactor.set_timer(wanted.map(|deadline| deadline - now));
        }
    }

    /// Ends the wait of the caller that waits for input.
    pub fn interrupt_caller(&mut self, reactor: &Reactor) {
        if !reactor.ring_bell() {
            self.fire_timer(reactor);
        }
    }

    pub fn uses_sockets(&self) -> bool {
        !matches!(&self.job, Job::Joined(connections) if !connections.uses_sockets())
    }

    pub fn has_shared_input(&self) -> bool {
        matches!(&self.job, Job::Joined(connections) if connections.has_shared_input())
    }

    /// Ends the wait of whoever waits for the sockets.
    pub fn fire_timer(&mut self, reactor: &Reactor) {
        self.timer = Some(clock::now());
        reactor.set_timer(Some(Duration::ZERO));
    }

    pub fn send_journal(&mut self) {
        let Some(entries) = self.engine.journal.poll_batch() else {
            return;
        };
        let Job::Alone(registry) = &mut self.job else {
            for cause in observation::take_unreported() {
                self.tell_coordinator(&ToCoordinator::Nondeterminism(cause));
            }
            let outside = std::mem::take(&mut self.outside);
            return self.tell_coordinator(&ToCoordinator::Journal {
                entries,
                unprompted: self.unprompted > 0,
                outside,
            });
        };
        for (_, notice) in registry.serve_untimed(ProcessId(0), entries) {
            self.engine.handle_notice(notice);
            self.changed_locally = true;
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        let of_connections = match &self.job {
            Job::Joined(connections) => connections.deadline(),
            _ => None,
        };
        [
            of_connections,
            self.journal_deadline,
            self.batch_deadline,
            self.stall_review,
            self.watch.deadline(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    pub fn take_events(&mut self) {
        let Job::Joined(connections) = &mut self.job else {
            return;
        };
        while let Some((source, message, payload)) = connections.poll_peers() {
            self.frames_from_peers += 1;
            match (message, payload) {
                (_, Payload::Here(payload)) => {
                    if !matches!(message, PeerMessage::Credit(_)) {
                        (self.passes).log(|| (Input::Peer(source, message), payload.clone()));
                    }
                    self.engine.handle_peer(source, message, payload)
                }
                (
                    PeerMessage::Data {
                        context,
                        tag,
                        receipt,
                    },
                    lent,
                ) => (self.engine).handle_data(
                    Envelope {
                        context,
                        source,
                        tag,
                    },
                    receipt,
                    lent,
                ),
                _ => unreachable!("only a send lends its buffer"),
            }
        }
        let mut overlapped = None;
        while let Some(event) = connections.poll_coordinator() {
            match event {
                Event::Frame {
                    message: ToRank::Notice(notice),
                    ..
                } => {
                    if matches!(notice, Notice::Prompt { .. })
                        && std::mem::take(&mut self.blocks_since_prompt) < CLOSE_PROMPTS
                    {
                        self.unprompted = UNPROMPTED_BLOCKS;
                    }
                    if let Notice::Answer(answer) = &notice {
                        (self.passes).log(|| (Input::Answer(answer.clone()), Default::default()));
                    }
                    if let Notice::Overlapped(span) = notice {
                        overlapped = Some(span);
                    }
                    self.engine.handle_notice(notice);
                }
                Event::Frame {
                    message: ToRank::Directory,
                    payload,
                    ..
                } => {
                    if let Err(cause) = self.directory.append_encoded(&payload) {
                        give_up(cause);
                    }
                    self.passes.log(|| (Input::Directory, payload));
                    connections.adapt_to(&self.directory);
                }
                Event::Frame {
                    message: ToRank::AbortNoted,
                    ..
                } => self.abort_noted = true,
                Event::Frame {
                    message: ToRank::Welcome(_),
                    ..
                } => {}
                Event::Lost { cause, .. } => give_up(format_args!(
                    "the launcher has ended the connection: {cause}"
                )),
            }
        }
        if let Some(span) = overlapped {
            threads::ledger().charge(span.into());
        }
        self.passes.log_bare(Input::Retry);
    }
}
