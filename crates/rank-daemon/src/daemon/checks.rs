//! The daemon's part in `smpi check`: facts for the journal, forced choices, and mistakes.

use std::cell::Cell;
use std::hash::Hash;
use std::sync::Mutex;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::{Choice, ChoiceId, Class, Fact, Mistake, Polls, Schedule};
use smpi_mpi_core::journal::{Site, SiteId};
use smpi_mpi_core::message::Pattern;
use smpi_proto::frames::ToCoordinator;

use super::sites::{self, Caller};
use super::state::State;
use super::{Daemon, call};
use crate::guest::python;
use crate::guest::threads::lock_visibly;

/// A mistake in a loop is reported no more often.
const MOST_REPEATS: u32 = 1000;

thread_local! {
    static DECLARED: Cell<Option<Fact>> = const { Cell::new(None) };
}

/// Describes the send, receive or access that this thread posts next.
pub(crate) fn declare(fact: Fact) {
    DECLARED.set(Some(fact));
}

/// A call of the program's, which a mistake may name later.
#[derive(Clone)]
pub struct Origin {
    caller: Caller,
    /// Python's line is known only during the call.
    site: Option<Box<Site>>,
}

impl Origin {
    pub fn of_this_call() -> Self {
        let caller = call::caller();
        let site = python::is_present().then(|| sites::describe(caller, true).into());
        Self { caller, site }
    }

    /// The first of these instructions that lies in the same executable or library as the call.
    /// Others may be our own, or may read past the end of a string on purpose.
    pub(crate) fn first_nearby(&self, mut instructions: Vec<usize>) -> Option<Self> {
        instructions.dedup();
        let object = |address| sites::describe(("", address), false).object;
        let found = instructions
            .into_iter()
            .find(|it| object(*it) == object(self.caller.1))?;
        Some(Self {
            caller: ("", found),
            site: None,
        })
    }

    pub fn function(&self) -> &'static str {
        self.caller.0
    }

    pub(crate) fn site(&self) -> Site {
        (self.site.as_deref().cloned()).unwrap_or_else(|| sites::describe(self.caller, false))
    }
}

#[derive(Default)]
pub(crate) struct Checks {
    occurrences: FxHashMap<SiteId, u32>,
    /// The rank's next poll may succeed even under [`Polls::Late`].
    may_succeed: bool,
}

/// How often something has happened at some calls. It does without the daemon's lock, which is busy.
struct Counts<K>(Mutex<FxHashMap<K, u32>>);

static WATCHPOINTS: Counts<Caller> = Counts::new();
static REPEATS: Counts<(Class, SmallVec<[Caller; 3]>)> = Counts::new();

impl<K: Eq + Hash> Counts<K> {
    const fn new() -> Self {
        Self(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    /// Counts one more, unless there have been so many.
    fn admits(&self, key: K, most: u32) -> bool {
        let mut counts = lock_visibly(&self.0);
        let count = counts.entry(key).or_default();
        (*count < most).then(|| *count += 1).is_some()
    }
}

impl State {
    pub fn write_declared(&mut self) {
        if let Some(fact) = DECLARED.take() {
            self.engine.journal.add_fact(fact);
        }
    }

    /// The present call has made the choice that [`Daemon::next_choice`] gave.
    pub fn count_choice(&mut self, choice: Choice) {
        *self.checks.occurrences.entry(choice.id.site).or_default() += 1;
    }
}

impl Daemon {
    #[inline]
    pub fn schedule(&self) -> Option<&Schedule> {
        self.schedule.as_ref()
    }

    pub fn add_fact(&self, fact: Fact) {
        let mut state = self.lock_for_call();
        if let Fact::Probed(choice, ..) | Fact::Picked(choice, ..) = fact {
            state.count_choice(choice);
        }
        state.engine.journal.add_fact(fact);
    }

    /// For a fact that some runs lack, and that must therefore give no call site an id.
    pub(crate) fn add_fact_without_site(&self, fact: Fact) {
        self.lock().engine.journal.add_fact(fact);
    }

    pub fn report(&self, class: Class, text: impl FnOnce() -> String, sides: &[(&Origin, &str)]) {
        let key = (
            class,
            sides.iter().map(|(origin, _)| origin.caller).collect(),
        );
        if !REPEATS.admits(key, MOST_REPEATS) {
            return;
        }
        let sides = sides
            .iter()
            .map(|(origin, role)| (origin.site(), (*role).into()));
        let (text, sides) = (text(), sides.collect());
        let mut state = self.lock();
        state.tell_coordinator(&ToCoordinator::Mistake(Mistake { class, text, sides }));
        state.flush(&self.reactor);
    }

    /// What the program leaves undone at `MPI_Finalize` then gets no warning.
    pub fn expect_leftovers(&self) {
        self.lock().tally.expects_leftovers = true;
    }

    /// A watchpoint is costly. So each place gets only so many, in the first run.
    pub(crate) fn grants_watchpoint(&self, origin: &Origin, most: u32) -> bool {
        self.schedule() == Some(&Schedule::default()) && WATCHPOINTS.admits(origin.caller, most)
    }

    pub fn threads_in_calls(&self) -> usize {
        self.lock().inside
    }

    /// Under `smpi check`: the present call's choice, and its value if that is forced.
    pub(crate) fn next_choice(&self, state: &State) -> Option<(Choice, Option<u32>)> {
        let site = state.engine.journal.site();
        let id = ChoiceId {
            process: self.identity.process,
            site,
            occurrence: state.checks.occurrences.get(&site).copied().unwrap_or(0),
        };
        let forced = self
            .schedule()?
            .forced
            .iter()
            .find(|(forced, _)| *forced == id);
        let is_forced = forced.is_some();
        Some((Choice { id, is_forced }, forced.map(|(_, value)| *value)))
    }

    /// Gives a wildcard the source that the schedule names.
    pub(super) fn choose_source(&self, state: &State, pattern: &mut Pattern) -> Option<Choice> {
        let (choice, source) = pattern
            .source
            .is_none()
            .then(|| self.next_choice(state))??;
        pattern.source = source.map(ProcessId);
        Some(choice)
    }

    /// True if the poll must fail, whatever has happened. Its time has then been charged.
    pub(super) fn fails_by_schedule(&self) -> bool {
        let must_fail = self.schedule().is_some_and(|it| it.polls == Polls::Late)
            && !std::mem::replace(&mut self.lock().checks.may_succeed, true);
        must_fail.then(|| self.charge_failed_poll()).is_some()
    }

    /// A poll has succeeded, or a probe has found a message that the next poll must find too.
    pub(super) fn note_success(&self, may_repeat: bool) {
        if self.schedule().is_some_and(|it| it.polls == Polls::Late) {
            self.lock().checks.may_succeed = may_repeat;
        }
    }
}
