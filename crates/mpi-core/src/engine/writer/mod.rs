//! Writes a rank's journal, and tells each of the parts below what an entry means for it.

mod backlog;
mod batch;
mod clock;
mod credit;
mod polling;
mod polls;
mod questions;
mod streak;
mod turn;

use self::backlog::WildcardBacklog;
use self::batch::Batch;
use self::clock::{Knowledge, LocalClock};
use self::credit::Credit;
pub use self::polling::Skipping;
use self::polling::{FLOOR_BETWEEN_POLLS, Windows};
use self::polls::PollCache;
use self::questions::Questions;
use self::streak::Streaks;
use self::turn::AtomicTurn;
use crate::check::Fact;
use crate::collective::LocalWork;
use crate::journal::{
    Answer, Definition, Entry, Goal, Notice, Outcome, Pacing, Query, QuestionId, Requests,
    Settings, SiteId, Threading, Work,
};
use crate::message::{Envelope, Pattern};
use crate::time::{Moment, Span};

pub struct ClockReading(Reading);

enum Reading {
    Known(Moment),
    AfterWait(QuestionId, Span),
    Asked(QuestionId),
}

pub struct Writer {
    settings: Settings,
    threading: Threading,
    /// Measured, but not written yet.
    computed: Span,
    all_computing: Span,
    /// An [`Entry::Overlap`] has not been played yet.
    is_overlapping: bool,
    batch: Batch,
    credit: Credit,
    questions: Questions,
    clock: LocalClock,
    polls: PollCache,
    streaks: Streaks,
    windows: Windows,
    backlog: WildcardBacklog,
    turn: AtomicTurn,
    /// Set by a `poll_*` that cannot succeed before this question is answered.
    pub missed: Option<QuestionId>,
}

impl Writer {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            streaks: Streaks::new(settings.polls_before_skip),
            windows: Windows::default(),
            settings,
            threading: Threading::Single,
            computed: Span::ZERO,
            all_computing: Span::ZERO,
            is_overlapping: false,
            batch: Batch::default(),
            credit: Credit::default(),
            questions: Questions::default(),
            clock: LocalClock::default(),
            polls: PollCache::default(),
            backlog: WildcardBacklog::default(),
            turn: AtomicTurn::default(),
            missed: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn is_timed(&self) -> bool {
        self.settings.pacing.is_some()
    }

    pub fn runs_ahead(&self) -> bool {
        self.settings.pacing == Some(Pacing::RunAhead) && self.threading.has_one_call_order()
    }

    pub fn threading(&self) -> Threading {
        self.threading
    }

    pub fn is_concurrent(&self) -> bool {
        self.threading == Threading::Concurrent
    }

    pub fn set_site(&mut self, site: SiteId) {
        self.batch.set_site(site);
    }

    pub fn site(&self) -> SiteId {
        self.batch.site()
    }

    pub fn add_fact(&mut self, fact: Fact) {
        if self.is_timed() {
            self.batch.write_site();
            self.push(Entry::Fact(Box::new(fact)));
        }
    }

    pub fn define(&mut self, definition: Definition) {
        self.push(Entry::Define(Box::new(definition)));
    }

    pub fn add_compute(&mut self, measured: Span) {
        self.computed += measured;
        self.all_computing += measured;
    }

    /// It only ever grows.
    pub fn all_computing(&self) -> Span {
        self.all_computing
    }

    /// Takes the computing that is not written yet, so that another entry can precede it.
    pub fn withhold_compute(&mut self) -> Span {
        std::mem::take(&mut self.computed)
    }

    /// Computing that is measured but not written yet.
    pub fn computed(&self) -> Span {
        self.computed
    }

    /// Writes the computing so far, so that the coordinator may get past it.
    pub fn write_compute(&mut self) {
        self.write_compute_from(self.floor());
    }

    pub fn overlap(&mut self, span: Span) {
        self.is_overlapping = true;
        self.polls.note_activity();
        let answers_seen = self.answers_seen();
        self.push_urgent(Entry::Overlap { span, answers_seen });
    }

    pub fn is_overlapping(&self) -> bool {
        self.is_overlapping
    }

    pub fn set_profiling(&mut self, is_on: bool) {
        if self.settings.observed {
            self.begin_call();
            self.push(Entry::Profiling(is_on));
        }
    }

    pub fn sleep(&mut self, span: Span) {
        self.stay_busy(Entry::Sleep(span), Some(span));
    }

    pub fn declare(&mut self, work: Work) {
        if !matches!(work, Work::OnMachine(span) if span < self.settings.compute_floor) {
            self.stay_busy(Entry::Declared(work), None);
        }
    }

    fn stay_busy(&mut self, entry: Entry, simulated: Option<Span>) {
        self.begin_call();
        self.end_streak();
        self.polls.note_activity();
        self.pass(entry, simulated);
    }

    /// Where it takes no time it is still recorded, for a replay under another model.
    pub fn add_local_work(&mut self, work: LocalWork) {
        if self.settings.charges_local_work && self.is_timed() {
            self.begin_call();
            self.pass(Entry::LocalWork(work), None);
        } else if self.settings.observed {
            self.push(Entry::LocalWork(work));
        }
    }

    /// The program has asked for `MPI_THREAD_MULTIPLE`.
    pub fn allow_threads(&mut self) {
        if self.threading == Threading::Single {
            self.threading = Threading::Allowed;
            self.push(Entry::ThreadsAllowed);
        }
    }

    pub fn report_others_parked(&mut self) {
        self.push_urgent(Entry::OthersParked);
    }

    /// A second thread calls MPI. With `interrupts`, the first is blocked in a call.
    pub fn become_concurrent(&mut self, interrupts: bool) {
        if self.threading != Threading::Concurrent {
            self.threading = Threading::Concurrent;
            self.forget_clock();
            self.push_urgent(Entry::Threaded { interrupts });
        }
    }

    pub fn go_idle(&mut self, all_waiting: bool) {
        self.write_compute();
        self.forget_clock();
        self.push_urgent(Entry::Idle {
            answers_seen: self.answers_seen(),
            all_waiting,
        });
    }

    /// The rank is so far ahead of the simulation that it must wait.
    pub fn is_out_of_credit(&self) -> bool {
        self.credit.is_used_up()
    }

    pub fn answers_seen(&self) -> u64 {
        self.questions.answers_seen()
    }

    /// The rank has finalized. Its clock can still be read, and moves only by its own sleeps,
    /// readings and computing.
    pub fn close(&mut self) {
        self.settings.pacing = None;
        self.settings.steady_pace = Some(1.0);
        self.threading = Threading::Single;
        self.credit = Credit::default();
        self.batch.forget_prompt();
        self.forget_clock();
        self.clock.return_to_last_answer();
    }

    pub fn is_answered(&self, question: QuestionId) -> bool {
        self.questions.is_answered(question)
    }

    /// How many threads wait for an answer that has not come.
    pub fn unanswered(&self) -> usize {
        self.questions.unanswered()
    }

    /// The coordinator is held up by this rank, and has asked for more.
    pub fn is_prompted(&self) -> bool {
        self.batch.is_prompted()
    }

    pub fn has_unsent(&self) -> bool {
        !self.batch.is_empty()
    }

    /// Someone waits for the unsent entries.
    pub fn is_due(&self) -> bool {
        self.has_unsent() && (self.batch.is_awaited() || self.settings.pacing == Some(Pacing::Wall))
    }

    pub fn poll_batch(&mut self) -> Option<Vec<Entry>> {
        (self.has_unsent() && !self.turn.holds_journal_back()).then(|| self.batch.take())
    }

    pub(super) fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Answer(answer) => self.questions.handle_answer(answer),
            Notice::Overlapped(_) => self.is_overlapping = false,
            Notice::Credit => self.credit.close_checkpoint(),
            Notice::Prompt { entries } => self.batch.handle_prompt(entries),
        }
    }

    /// Writes an entry that starts communication and sends `bytes` for real.
    pub(super) fn post(&mut self, entry: Entry, bytes: u64) {
        self.begin_call();
        match entry {
            Entry::Send { .. } if !self.settings.sends_are_free => self.forget_clock(),
            _ => self.polls.forget_lookahead(),
        }
        // One-sided operations may be polls, which only the window can tell.
        if !matches!(entry, Entry::Access { .. }) {
            self.end_streak();
        }
        self.credit.spend_on_bytes(bytes);
        self.push(entry);
    }

    pub(super) fn wait(&mut self, goal: Goal, asks: bool) -> Option<QuestionId> {
        self.begin_call();
        self.forget_clock();
        let question = asks.then(|| self.new_question());
        self.push(Entry::Wait {
            goal,
            patience: None,
            question,
        });
        question
    }

    /// Whether the program is likely to read the clock after the wait that it begins.
    pub(super) fn wants_end_of_wait(&mut self) -> bool {
        self.forget_clock();
        self.clock.wants_end_of_wait(self.batch.site())
    }

    /// A wait has ended before its answer came, or without a question.
    pub(super) fn end_wait_early(&mut self, question: Option<QuestionId>) {
        let site = self.batch.site();
        let is_wanted = self.clock.wants_end_of_wait(site) && self.runs_ahead();
        match question {
            Some(question) if is_wanted => self.clock.await_answer(question),
            Some(question) => self.drop_question(question),
            None => {}
        }
        self.clock.note_wait(site);
    }

    /// Writes a wait that is known to take no time.
    pub(super) fn note_wait(&mut self, requests: Requests) {
        self.begin_call();
        self.push(Entry::Wait {
            goal: Goal::All(requests),
            patience: None,
            question: None,
        });
    }

    pub(super) fn ask(&mut self, query: Query) -> QuestionId {
        self.begin_call();
        if query.may_affect_others() {
            self.forget_clock();
            self.turn.set_alone(false);
        }
        if matches!(&query, Query::Registry(request) if !request.may_be_part_of_a_poll()) {
            self.end_streak();
        }
        let question = self.new_question();
        if self.is_timed() {
            self.batch.write_site();
        }
        // A plain MPI has no journal, but needs the registry too.
        self.batch.push(Entry::Ask { query, question });
        question
    }

    pub(super) fn take_answer(&mut self, question: QuestionId) -> Option<Answer> {
        let mut answer = self.take_bare_answer(question)?;
        self.forget_time();
        self.clock.set(answer.now);
        if !self.threading.has_one_call_order() {
            self.forget_time();
        }
        if answer.outcome == Outcome::Alone && self.runs_ahead() {
            self.turn.set_alone(true);
        }
        self.backlog.replace(std::mem::take(&mut answer.backlog));
        Some(answer)
    }

    pub(super) fn drop_question(&mut self, question: QuestionId) {
        self.questions.remove(question);
    }

    pub(super) fn has_turn(&mut self) -> bool {
        self.begin_call();
        self.turn.is_held()
    }

    pub(super) fn gain_turn(&mut self) {
        self.turn.grant();
    }

    /// No batch goes out until [`Self::end_atomic`].
    pub(super) fn begin_atomic(&mut self) {
        self.turn.begin_operation();
    }

    pub(super) fn end_atomic(&mut self) {
        self.turn.end_operation();
    }

    /// The message that a receive, just posted, is known to match.
    pub(super) fn take_from_backlog(&mut self, pattern: &Pattern) -> Option<(Envelope, u64)> {
        self.runs_ahead().then(|| self.backlog.take(pattern))?
    }

    pub(super) fn forget_backlog(&mut self) {
        self.backlog.forget();
    }

    pub(super) fn begin_reading(&mut self) -> ClockReading {
        // Between two readings the program is timing itself, so even a short burst counts.
        if self.clock.was_just_read() {
            self.write_compute_from(Span(1));
        }
        self.begin_call();
        self.streaks.note_reading();
        ClockReading(match self.clock.take_knowledge() {
            Knowledge::Now(now) => Reading::Known(now),
            Knowledge::Since(question, span) => Reading::AfterWait(question, span),
            Knowledge::None => Reading::Asked(self.ask(Query::Clock)),
        })
    }

    /// Charges the reading, and gives the time that it shows.
    pub(super) fn poll_reading(&mut self, reading: &ClockReading) -> Option<Moment> {
        let now = match reading.0 {
            Reading::Known(now) => now,
            // The rank has gone on since, so only the answer's time is still true.
            Reading::AfterWait(question, span) => self.take_bare_answer(question)?.now + span,
            Reading::Asked(question) => self.take_answer(question)?.now,
        };
        let (shown, cost) = self.clock.read(now, self.settings.clock_tick);
        if !self.threading.has_one_call_order() {
            self.forget_time();
        }
        match self.settings.observed {
            true => self.pass(Entry::Reading(cost), Some(cost)),
            false => self.pass(Entry::Delay(cost), Some(cost)),
        }
        Some(shown)
    }

    pub(super) fn begin_call(&mut self) {
        self.write_compute();
        self.clock.begin_call();
    }

    fn new_question(&mut self) -> QuestionId {
        self.batch.mark_urgent();
        self.questions.add()
    }

    fn take_bare_answer(&mut self, question: QuestionId) -> Option<Answer> {
        let answer = self.questions.take_answer(question);
        if answer.is_none() {
            self.missed = Some(question);
        }
        answer
    }

    fn forget_clock(&mut self) {
        self.forget_time();
        self.polls.forget_lookahead();
    }

    fn forget_time(&mut self) {
        if let Some(question) = self.clock.forget() {
            self.drop_question(question);
        }
    }

    fn floor(&self) -> Span {
        match self.streaks.is_running() {
            true => self.settings.compute_floor.min(FLOOR_BETWEEN_POLLS),
            false => self.settings.compute_floor,
        }
    }

    fn write_compute_from(&mut self, floor: Span) {
        let computed = self.take_compute(floor);
        self.pass_compute(computed);
    }

    fn take_compute(&mut self, floor: Span) -> Span {
        let computed = std::mem::take(&mut self.computed);
        self.streaks.note_computing(computed);
        if computed < floor || computed == Span::ZERO {
            return Span::ZERO;
        }
        self.polls.note_activity();
        computed
    }

    fn pass_compute(&mut self, computed: Span) {
        if computed > Span::ZERO {
            let simulated = self.settings.steady_pace.map(|pace| computed.scaled(pace));
            self.pass(Entry::Compute(computed), simulated);
        }
    }

    /// Writes an entry in which only time passes: `simulated` of it, if that is known.
    fn pass(&mut self, entry: Entry, simulated: Option<Span>) {
        if matches!(
            entry,
            Entry::Compute(Span::ZERO) | Entry::Delay(Span::ZERO) | Entry::Sleep(Span::ZERO)
        ) {
            return;
        }
        match simulated {
            Some(span) => self.clock.advance(span),
            None => self.forget_time(),
        }
        if !self.batch.extend_last(&entry) {
            self.push(entry);
        }
    }

    fn push_urgent(&mut self, entry: Entry) {
        self.push(entry);
        self.batch.mark_urgent();
    }

    fn push(&mut self, entry: Entry) {
        if !self.is_timed() {
            return;
        }
        self.turn.note_entry(&entry);
        if entry.is_call() {
            self.batch.write_site();
        }
        self.batch.push(entry);
        if self
            .credit
            .spend_on_entry(self.settings.checkpoint_interval)
        {
            self.batch.push(Entry::Checkpoint);
            self.batch.mark_urgent();
        }
    }
}
