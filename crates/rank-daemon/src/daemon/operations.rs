//! What MPI calls ask of the daemon.

use std::hash::Hash;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::Fact;
use smpi_mpi_core::contents::Contents;
use smpi_mpi_core::engine::{Completion, Engine, Patience, Payload, Quorum, Target};
use smpi_mpi_core::journal::{Found, RequestId, Settings};
use smpi_mpi_core::message::{ContextId, Pattern, SendMode, Tag};
use smpi_mpi_core::registry::{RegistryReply, RegistryRequest};
use smpi_mpi_core::time::Moment;
use smpi_proto::clock;

use super::blocking::Locked;
use super::state::{Job, State};
use super::watch::CallKind;
use super::{Daemon, program_clock};
use crate::guest::real_time::keeps_real_time;

/// Serial numbers below this name a process's initial contexts.
pub(crate) const FIRST_SERIAL: u64 = 2;

pub type Finish = Box<dyn FnOnce(Completion) + Send>;

impl Daemon {
    pub fn host_of(&self, process: ProcessId) -> u32 {
        self.lock().directory[process.index()].host
    }

    pub fn settings(&self) -> Settings {
        self.lock().engine.journal.settings().clone()
    }

    pub fn mint_context(&self) -> ContextId {
        ContextId::minted(
            self.identity.process,
            self.serial.fetch_add(1, Ordering::Relaxed),
        )
    }

    /// Those of `MPI_COMM_WORLD` and `MPI_COMM_SELF`.
    pub fn initial_contexts(&self) -> (ContextId, ContextId) {
        (
            ContextId::minted(self.identity.world.process(0), 0),
            ContextId::minted(self.identity.process, 1),
        )
    }

    /// The program has asked for `MPI_THREAD_MULTIPLE`.
    pub fn allow_threads(&self) {
        let mut state = self.lock();
        state.watch.asked_for_threads = true;
        state.engine.journal.allow_threads();
    }

    pub fn set_profiling(&self, is_on: bool) {
        self.lock().engine.journal.set_profiling(is_on);
    }

    pub fn send(
        &self,
        to: ProcessId,
        context: ContextId,
        tag: Tag,
        mode: SendMode,
        blocking: bool,
        payload: impl Into<Contents>,
    ) -> RequestId {
        self.post_send(
            &mut self.lock_for_call(),
            (to, context, tag, mode),
            blocking,
            payload.into(),
        )
    }

    fn post_send(
        &self,
        state: &mut State,
        (to, context, tag, mode): (ProcessId, ContextId, Tag, SendMode),
        blocking: bool,
        payload: Contents,
    ) -> RequestId {
        state.changed_locally |= to == self.identity.process;
        state.outside_waits.note_communication();
        self.write_declared(state);
        state.engine.send(to, context, tag, mode, blocking, payload)
    }

    fn write_declared(&self, state: &mut State) {
        if self.schedule.is_some() {
            state.write_declared();
        }
    }

    /// A payload that `is_borrowed` is not used after the call. False if that is impossible, and
    /// nothing is sent.
    pub fn send_and_wait(
        &self,
        (to, context, tag, mode): (ProcessId, ContextId, Tag, SendMode),
        payload: Contents,
        is_borrowed: bool,
    ) -> bool {
        let mut state = self.lock_for_call();
        let address = payload.carried().as_ptr().addr();
        let lends = |state: &mut State| match &mut state.job {
            // Under the wall clock, waiting for the receiver would be simulated time.
            Job::Joined(connections) if !self.follows_wall_clock() => {
                connections.loans.try_lend(to, address)
            }
            _ => false,
        };
        if is_borrowed && !lends(&mut state) {
            return false;
        }
        let request = self.post_send(&mut state, (to, context, tag, mode), true, payload);
        let is_over = !self.has_freed_requests.load(Ordering::Relaxed)
            && state.engine.take(request).is_some();
        drop(state);
        if !is_over {
            self.complete(request);
        }
        if is_borrowed {
            self.block_on(self.lock(), |state| match &state.job {
                Job::Joined(connections) if connections.loans.is_lent(to, address) => None,
                _ => Some(()),
            });
        }
        true
    }

    pub fn receive(&self, mut pattern: Pattern) -> RequestId {
        let mut state = self.lock_for_call();
        self.write_declared(&mut state);
        if self.schedule.is_some()
            && let Some(choice) = self.choose_source(&state, &mut pattern)
        {
            state.count_choice(choice);
            state.engine.journal.add_fact(Fact::Wildcard(choice));
        }
        state.changed_locally |= !state.engine.journal.is_timed();
        state.engine.receive(pattern)
    }

    /// With `claims`, the message is set aside for the request that comes with it.
    pub fn probe(
        &self,
        pattern: Pattern,
        claims: bool,
        patience: Patience,
    ) -> Option<(Found, Option<RequestId>)> {
        if self.schedule.is_none() {
            return self.find_message(pattern, claims, patience);
        }
        if patience == Patience::Poll && self.fails_by_schedule() {
            return None;
        }
        let mut chosen = pattern;
        let choice = self.choose_source(&self.lock_for_call(), &mut chosen);
        let found = self.find_message(chosen, claims, patience)?;
        self.note_success(!claims);
        if let Some(choice) = choice {
            self.add_fact(Fact::Probed(choice, pattern, found.0.envelope.source));
        }
        Some(found)
    }

    fn find_message(
        &self,
        pattern: Pattern,
        claims: bool,
        patience: Patience,
    ) -> Option<(Found, Option<RequestId>)> {
        let state = self.lock_for_call();
        let may_repeat = patience == Patience::Poll && !claims;
        if let Some(found) = state
            .engine
            .journal
            .found_before(&pattern)
            .filter(|_| may_repeat)
        {
            drop(state);
            self.note_needless_poll();
            return Some((found, None));
        }
        self.look(
            state,
            patience,
            |engine| engine.begin_probe(pattern, claims, patience),
            |engine, probing| engine.poll_probe(probing),
        )
    }

    pub fn receive_claimed(&self, request: RequestId) {
        let mut state = self.lock_for_call();
        state.changed_locally = true;
        self.write_declared(&mut state);
        state.engine.receive_claimed(request);
    }

    /// False if a poll failed. Otherwise [`Self::take`] gives what has completed.
    pub fn wait(&self, requests: &[RequestId], quorum: Quorum, patience: Patience) -> bool {
        let is_checked_poll =
            self.schedule.is_some() && patience == Patience::Poll && !requests.is_empty();
        if is_checked_poll && self.fails_by_schedule() {
            return false;
        }
        let met = self.wait_for(requests, quorum, patience);
        if is_checked_poll && met {
            self.note_success(false);
        }
        if met && self.has_freed_requests.load(Ordering::Relaxed) {
            self.finish_freed_requests();
        }
        met
    }

    /// Takes the simulated time of a failed poll. Without it, a loop that waits for another rank
    /// would keep that rank's time from ever coming.
    pub fn charge_failed_poll(&self) {
        self.wait(&[], Quorum::Some, Patience::Poll);
    }

    /// Programs retry until a name is published or a port is open.
    pub fn note_lookup(&self, has_found: bool) {
        self.lock_for_call().engine.journal.note_lookup(has_found);
        if !has_found {
            self.charge_failed_poll();
        }
    }

    /// The program has polled for what it already knew.
    pub fn note_needless_poll(&self) {
        if self.lock_for_call().engine.journal.note_needless_poll() {
            self.charge_failed_poll();
        }
    }

    /// The program has taken a lock or fetched a few bytes, as it would to poll a flag.
    pub fn note_round_trip(&self, with_result: &impl Hash) {
        let mut state = self.lock_for_call();
        state.engine.journal.note_round_trip(with_result);
        self.skip_if_due(state);
    }

    pub fn wait_all(&self, requests: &[RequestId]) {
        self.wait(requests, Quorum::All, Patience::Block);
    }

    pub fn is_complete(&self, request: RequestId) -> bool {
        self.lock().engine.is_complete(request)
    }

    /// Forgets a request, if a wait has found it complete.
    pub fn take(&self, request: RequestId) -> Option<Completion> {
        let mut state = self.lock_for_call();
        let completion = state.engine.take(request);
        if let Some(Completion::Received { payload, .. }) = &completion {
            state.passes.note_message(match payload {
                Payload::Here(bytes) => Some(bytes),
                Payload::Lent(_) | Payload::Folded(_) => None,
            });
        }
        completion
    }

    pub fn complete(&self, request: RequestId) -> Completion {
        self.wait_all(&[request]);
        self.take(request)
            .expect("a request is taken once, and a wait completes it")
    }

    pub fn cancel(&self, request: RequestId) {
        let mut state = self.lock_for_call();
        match state.engine.begin_cancel(request) {
            Some(asking) => {
                (state, ()) =
                    self.block_on(state, |state| state.engine.poll_cancel(&asking, request))
            }
            None => state.tally.expects_leftovers = true,
        }
        state.changed_locally = true;
    }

    /// Lets a send finish unwatched.
    pub fn abandon(&self, request: RequestId) {
        self.lock().engine.abandon(request);
    }

    /// Takes over a request that the program has freed. `finish` runs at the end of the first wait
    /// from which the program could learn that the request is complete.
    pub fn adopt(&self, request: RequestId, finish: Finish) {
        let mut state = self.lock();
        state.engine.free(request);
        state.freed_requests.insert(request, finish);
        self.has_freed_requests.store(true, Ordering::Relaxed);
    }

    /// Waits for everything that is pending on a communicator.
    pub fn drain(&self, context: ContextId) {
        let pending = self.lock().engine.pending_on(context);
        self.wait_all(&pending);
    }

    pub fn ask_registry(&self, request: RegistryRequest) -> RegistryReply {
        self.exchange(
            |engine| engine.begin_registry_request(request),
            |engine, asking| engine.poll_registry_reply(asking),
        )
    }

    /// Does not wait for the reply.
    pub fn announce(&self, request: RegistryRequest) {
        self.lock_for_call().engine.announce(request);
    }

    /// Adds to the counter that all ranks share under this context, in simulated order.
    pub fn fetch_add(&self, counter: ContextId, delta: i64) -> i64 {
        self.count(RegistryRequest::FetchAdd { counter, delta })
    }

    pub fn swap(&self, counter: ContextId, value: i64) -> i64 {
        self.count(RegistryRequest::Swap { counter, value })
    }

    pub fn drop_counter(&self, counter: ContextId) {
        self.swap(counter, 0);
    }

    /// Serves one-sided operations on a window from now on.
    pub fn expose(&self, window: ContextId, target: Box<dyn Target>, is_shared: bool) {
        let engine = &mut self.lock().engine;
        engine.expose(window, Some(target));
        engine.journal.add_window(is_shared);
    }

    pub fn withdraw(&self, window: ContextId, is_shared: bool) {
        let engine = &mut self.lock().engine;
        if engine.expose(window, None) {
            engine.journal.remove_window(is_shared);
        }
    }

    /// Starts a one-sided operation. One that is `ordered` is carried out while the simulation
    /// stands at this call, so that such operations apply in simulated order.
    pub fn access(
        &self,
        to: ProcessId,
        window: ContextId,
        operation: (&[u8], Vec<u8>),
        reply_bytes: u64,
        ordered: bool,
        may_poll: bool,
    ) -> RequestId {
        if ordered {
            self.take_turn();
        }
        let ordered = ordered && self.simulated_clock;
        let mut state = self.lock_for_call();
        state.outside_waits.note_communication();
        if !may_poll {
            state.engine.journal.end_streak();
        }
        self.write_declared(&mut state);
        state
            .engine
            .access(to, window, operation, reply_bytes, ordered)
    }

    /// Waits until the simulation stands at this call.
    pub fn take_turn(&self) {
        if self.simulated_clock {
            self.await_simulation();
        }
    }

    pub(super) fn await_simulation(&self) {
        self.exchange(Engine::begin_turn, |engine, asking| match asking {
            Some(asking) => engine.poll_registry_reply(asking).map(drop),
            None => Some(()),
        });
    }

    /// Waits for the real reply to a one-sided operation, in no simulated time. Once for each.
    pub fn reply_to(&self, request: RequestId) -> Bytes {
        let take = |state: &mut State| state.engine.take_reply(request);
        self.block_on(self.lock(), take).1
    }

    /// If so, simulated times differ from run to run.
    pub fn measures_compute(&self) -> bool {
        self.lock().engine.journal.settings().measure_compute
    }

    pub fn clock_is_simulated(&self) -> bool {
        self.simulated_clock
    }

    /// The time since the job started, on the clock that the program lives by.
    pub fn elapsed(&self) -> Moment {
        if self.simulated_clock && keeps_real_time() {
            // A signal handler has interrupted the daemon.
            return program_clock::estimate();
        }
        if self.simulated_clock {
            let mut state = self.lock_for(CallKind::Clock);
            state.tally.has_read_clock = true;
            let reading = state.engine.begin_reading();
            let (_, now) = self.block_on(state, |state| state.engine.poll_reading(&reading));
            program_clock::note_reading(now);
            return now;
        }
        Moment::START + (clock::now() - self.started).into()
    }

    pub fn now(&self) -> f64 {
        self.elapsed().seconds()
    }

    pub fn tick(&self) -> f64 {
        1e-9
    }

    fn wait_for(&self, requests: &[RequestId], quorum: Quorum, patience: Patience) -> bool {
        let begin = |engine: &mut Engine| engine.begin_wait(requests, quorum, patience);
        self.look(self.lock_for_call(), patience, begin, |engine, waiting| {
            Some(engine.poll_wait(waiting)?.then_some(()))
        })
        .is_some()
    }

    fn finish_freed_requests(&self) {
        let finished = self.exchange(Engine::begin_reaping, Engine::poll_reaping);
        for (request, completion) in finished {
            let finish = self.lock().freed_requests.remove(&request);
            if let Some(finish) = finish {
                finish(completion);
            }
        }
        let state = self.lock();
        self.has_freed_requests
            .store(!state.freed_requests.is_empty(), Ordering::Relaxed);
    }

    fn skip_if_due(&self, mut state: Locked) {
        if let Some(skipping) = state.engine.journal.begin_skip() {
            self.block_on(state, |state| state.engine.journal.poll_skip(&skipping));
        }
    }

    fn count(&self, request: RegistryRequest) -> i64 {
        match self.ask_registry(request) {
            RegistryReply::Number(old) => old,
            other => unreachable!("a counter's reply is a number, not {other:?}"),
        }
    }

    fn exchange<S, T>(
        &self,
        begin: impl FnOnce(&mut Engine) -> S,
        mut poll: impl FnMut(&mut Engine, &mut S) -> Option<T>,
    ) -> T {
        let mut state = self.lock_for_call();
        let mut operation = begin(&mut state.engine);
        self.block_on(state, |state| poll(&mut state.engine, &mut operation))
            .1
    }

    /// An exchange that may be a poll. Without a simulation, a failed poll yields the core, so that
    /// a loop of polls lets other ranks run.
    fn look<S, T>(
        &self,
        mut state: Locked,
        patience: Patience,
        begin: impl FnOnce(&mut Engine) -> S,
        mut poll: impl FnMut(&mut Engine, &mut S) -> Option<Option<T>>,
    ) -> Option<T> {
        let spins = patience == Patience::Poll && !self.timed;
        if spins {
            self.read_sockets_now(&mut state);
        }
        state.outside_waits.note_wait(patience);
        let mut operation = begin(&mut state.engine);
        let (state, found) = self.block_on(state, |state| poll(&mut state.engine, &mut operation));
        match (&found, patience) {
            (None, Patience::Poll) => self.skip_if_due(state),
            _ => drop(state),
        }
        if spins && found.is_none() {
            std::thread::yield_now();
        }
        found
    }
}
