//! Writes a rank's journal, and tracks what the rank can tell about simulated time by itself.

use rustc_hash::FxHashMap;

use crate::journal::{
    Answer, Definition, Entry, Goal, MAX_OPEN_CHECKPOINTS, Notice, Outcome, Pacing, Query,
    QuestionId, Requests, Settings, SiteId,
};
use crate::message::{Envelope, Pattern};
use crate::time::{Moment, Span};

/// The k-th failed poll in a row waits up to k times this, so that spinning ends.
const POLL_STEP: Span = Span::from_nanos(100);
/// A loop that computes this long between polls is working, not spinning.
const WORK_BETWEEN_POLLS: Span = Span::from_micros(2);
/// How many different failing polls a loop may alternate between without asking.
const REMEMBERED_POLLS: usize = 8;

pub struct Writer {
    settings: Settings,
    threaded: bool,
    unsent: Vec<Entry>,
    sent: u64,
    site: SiteId,
    written_site: SiteId,
    computed: Span,
    weight: u64,
    open_checkpoints: u32,
    last_question: QuestionId,
    questions: FxHashMap<QuestionId, Option<Answer>>,
    answers_seen: u64,
    has_news: bool,
    prompted: bool,
    /// The rank's simulated time, while only the rank itself has moved it since an answer.
    clock: Option<Moment>,
    last_answered: Moment,
    last_reading: Option<Moment>,
    readings_in_a_row: u64,
    just_read_clock: bool,
    failed_polls: u64,
    /// Polls that will keep failing until `quiet_until`.
    hopeless: Vec<Goal>,
    quiet_until: Moment,
    /// The last answer's backlog, less what receives have taken since.
    backlog: Vec<(Envelope, u64)>,
    /// The simulation stands at this rank, whose entries since its last ruling took no time.
    has_turn: bool,
    /// No other rank can move, and this one has done nothing since that could release one.
    is_alone: bool,
    /// Operations that must really take effect before the simulation may leave this rank.
    pub(super) unapplied: usize,
    /// Set by a `poll_*` that cannot succeed before this question is answered.
    pub missed: Option<QuestionId>,
}

impl Writer {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            threaded: false,
            unsent: Vec::new(),
            sent: 0,
            site: SiteId(0),
            written_site: SiteId(0),
            computed: Span::ZERO,
            weight: 0,
            open_checkpoints: 0,
            last_question: QuestionId(0),
            questions: FxHashMap::default(),
            answers_seen: 0,
            has_news: false,
            prompted: false,
            clock: None,
            last_answered: Moment::START,
            last_reading: None,
            readings_in_a_row: 0,
            just_read_clock: false,
            failed_polls: 0,
            hopeless: Vec::new(),
            backlog: Vec::new(),
            quiet_until: Moment::START,
            has_turn: false,
            is_alone: false,
            unapplied: 0,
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
        self.settings.pacing == Some(Pacing::RunAhead) && !self.threaded
    }

    pub fn is_threaded(&self) -> bool {
        self.threaded
    }

    pub fn set_site(&mut self, site: SiteId) {
        self.site = site;
    }

    pub fn define(&mut self, definition: Definition) {
        self.push(Entry::Define(Box::new(definition)));
    }

    pub fn add_compute(&mut self, measured: Span) {
        self.computed += measured;
    }

    /// Computing that is measured but not written yet.
    pub fn computed(&self) -> Span {
        self.computed
    }

    /// Writes the computing so far, so that the coordinator may get past it.
    pub fn write_compute(&mut self) {
        self.write_compute_from(self.settings.compute_floor);
    }

    pub fn sleep(&mut self, span: Span) {
        self.begin_call();
        self.failed_polls = 0;
        self.pass(Entry::Sleep(span), Some(span));
    }

    pub fn allow_threads(&mut self) {
        self.push(Entry::ThreadsAllowed);
    }

    pub fn report_others_parked(&mut self) {
        self.push(Entry::OthersParked);
        self.has_news = true;
    }

    pub fn go_threaded(&mut self, interrupts: bool) {
        if !std::mem::replace(&mut self.threaded, true) {
            self.forget_clock();
            self.push(Entry::Threaded { interrupts });
            self.has_news = true;
        }
    }

    pub fn go_idle(&mut self, all_waiting: bool) {
        self.write_compute();
        self.forget_clock();
        self.push(Entry::Idle {
            answers_seen: self.answers_seen,
            all_waiting,
        });
        self.has_news = true;
    }

    /// The rank is so far ahead of the simulation that it must wait.
    pub fn is_out_of_credit(&self) -> bool {
        self.open_checkpoints >= MAX_OPEN_CHECKPOINTS
    }

    pub fn answers_seen(&self) -> u64 {
        self.answers_seen
    }

    /// The rank has finalized. Its clock can still be read, and only it moves it.
    pub fn close(&mut self) {
        self.settings.pacing = None;
        self.settings.steady_pace = Some(1.0);
        (self.threaded, self.prompted, self.open_checkpoints) = (false, false, 0);
        self.clock = Some(self.last_answered);
    }

    pub fn is_answered(&self, question: QuestionId) -> bool {
        self.questions.get(&question).is_none_or(Option::is_some)
    }

    /// How many threads wait for an answer that has not come.
    pub fn unanswered(&self) -> usize {
        self.questions
            .values()
            .filter(|answer| answer.is_none())
            .count()
    }

    /// The coordinator is held up by this rank, and has asked for more.
    pub fn is_prompted(&self) -> bool {
        self.prompted
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Someone waits for the unsent entries.
    pub fn is_due(&self) -> bool {
        self.has_unsent()
            && (self.has_news || self.prompted || self.settings.pacing == Some(Pacing::Wall))
    }

    pub fn poll_batch(&mut self) -> Option<Vec<Entry>> {
        (self.has_unsent() && self.unapplied == 0).then(|| {
            self.sent += self.unsent.len() as u64;
            (self.has_news, self.prompted) = (false, false);
            std::mem::take(&mut self.unsent)
        })
    }

    pub(super) fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Answer(answer) => {
                self.answers_seen += 1;
                if let Some(slot) = self.questions.get_mut(&answer.question) {
                    *slot = Some(answer);
                }
            }
            Notice::Credit => self.open_checkpoints = self.open_checkpoints.saturating_sub(1),
            Notice::Prompt { entries } => self.prompted |= entries == self.sent,
        }
    }

    /// Writes an entry that starts communication and sends `bytes` for real.
    pub(super) fn post(&mut self, entry: Entry, bytes: u64) {
        self.begin_call();
        self.forget_clock();
        self.failed_polls = 0;
        self.weight += bytes >> 10;
        self.push(entry);
    }

    pub(super) fn wait(&mut self, goal: Goal, asks: bool) -> Option<QuestionId> {
        let question = asks.then(|| self.new_question());
        self.post(
            Entry::Wait {
                goal,
                patience: None,
                question,
            },
            0,
        );
        question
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

    /// Writes a poll. `None`: it is known to fail, and its cost is charged.
    pub(super) fn poll(&mut self, goal: &Goal, free: bool) -> Option<QuestionId> {
        self.begin_call();
        let patience = if free {
            Span::ZERO
        } else {
            POLL_STEP.times(self.failed_polls + 1)
        };
        if self
            .clock
            .is_some_and(|now| now + patience < self.quiet_until)
            && self.hopeless.contains(goal)
        {
            self.pass(Entry::Delay(patience), Some(patience));
            return None;
        }
        let question = self.new_question();
        self.push(Entry::Wait {
            goal: goal.clone(),
            patience: Some(patience),
            question: Some(question),
        });
        Some(question)
    }

    pub(super) fn poll_failed(&mut self, goal: &Goal, quiet_until: Option<Moment>) {
        self.failed_polls += 1;
        let Some(quiet_until) = quiet_until.filter(|_| self.runs_ahead()) else {
            return;
        };
        if self.clock.is_none_or(|now| now >= self.quiet_until)
            || self.hopeless.len() == REMEMBERED_POLLS
        {
            self.hopeless.clear();
        }
        self.hopeless.push(goal.clone());
        self.quiet_until = quiet_until;
    }

    pub(super) fn poll_succeeded(&mut self) {
        self.failed_polls = 0;
        self.hopeless.clear();
    }

    pub(super) fn ask(&mut self, query: Query) -> QuestionId {
        self.begin_call();
        if query != Query::Clock {
            self.forget_clock();
            self.is_alone = false;
        }
        let question = self.new_question();
        self.write_site();
        // Even a plain MPI needs the registry.
        self.unsent.push(Entry::Ask { query, question });
        question
    }

    pub(super) fn take_answer(&mut self, question: QuestionId) -> Option<Answer> {
        let Some(mut answer) = self.questions.get_mut(&question)?.take() else {
            self.missed = Some(question);
            return None;
        };
        self.questions.remove(&question);
        self.clock = (!self.threaded).then_some(answer.now);
        self.last_answered = answer.now;
        self.is_alone |= answer.outcome == Outcome::Alone && self.runs_ahead();
        self.backlog = std::mem::take(&mut answer.backlog);
        Some(answer)
    }

    pub(super) fn has_turn(&mut self) -> bool {
        self.begin_call();
        self.has_turn || self.is_alone
    }

    pub(super) fn gain_turn(&mut self) {
        self.has_turn = true;
    }

    /// The message that a receive, just posted, is known to match.
    pub(super) fn take_from_backlog(&mut self, pattern: &Pattern) -> Option<(Envelope, u64)> {
        let position = self
            .backlog
            .iter()
            .position(|(envelope, _)| pattern.accepts(envelope));
        Some(self.backlog.remove(position.filter(|_| self.runs_ahead())?))
    }

    pub(super) fn forget_backlog(&mut self) {
        self.backlog.clear();
    }

    pub(super) fn drop_question(&mut self, question: QuestionId) {
        self.questions.remove(&question);
    }

    /// The time, if the rank can tell without asking.
    pub(super) fn known_time(&mut self) -> Option<Moment> {
        // Between two readings the program is timing itself, so even a short burst counts.
        if self.just_read_clock {
            self.write_compute_from(Span(1));
        }
        self.begin_call();
        self.clock
    }

    /// A reading that finds the clock where the last one left it moves it on, a little further
    /// each time, so that a loop which waits for the clock ends.
    pub(super) fn finish_reading(&mut self, mut now: Moment) -> Moment {
        let stuck_at = self.last_reading.filter(|last| now <= *last);
        self.readings_in_a_row = stuck_at.map_or(0, |_| self.readings_in_a_row + 1);
        let cost = self.settings.clock_tick.times(self.readings_in_a_row);
        now = stuck_at.unwrap_or(now) + cost;
        match self.settings.observed {
            true => self.pass(Entry::Reading(cost), Some(cost)),
            false => self.pass(Entry::Delay(cost), Some(cost)),
        }
        self.last_reading = Some(now);
        self.just_read_clock = true;
        now
    }

    fn new_question(&mut self) -> QuestionId {
        self.last_question.0 += 1;
        self.questions.insert(self.last_question, None);
        self.has_news = true;
        self.last_question
    }

    fn forget_clock(&mut self) {
        self.clock = None;
        self.hopeless.clear();
    }

    pub(super) fn begin_call(&mut self) {
        self.write_compute();
        self.just_read_clock = false;
    }

    fn write_compute_from(&mut self, floor: Span) {
        let computed = std::mem::take(&mut self.computed);
        if computed >= floor {
            if computed > WORK_BETWEEN_POLLS {
                self.failed_polls = 0;
            }
            self.pass(
                Entry::Compute(computed),
                self.settings.steady_pace.map(|pace| computed.scaled(pace)),
            );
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
        self.clock = self.clock.zip(simulated).map(|(now, span)| now + span);
        match (self.unsent.last_mut(), &entry) {
            (Some(Entry::Compute(total)), Entry::Compute(span))
            | (Some(Entry::Delay(total)), Entry::Delay(span)) => {
                *total += *span;
            }
            _ => self.push(entry),
        }
    }

    fn push(&mut self, entry: Entry) {
        if !self.is_timed() {
            return;
        }
        self.has_turn &= matches!(entry, Entry::Access { .. } | Entry::Define(_));
        self.is_alone &= !entry.may_release_others();
        if entry.is_call() {
            self.write_site();
        }
        self.unsent.push(entry);
        self.weight += 1;
        if self.weight >= self.settings.checkpoint_interval {
            self.weight = 0;
            self.open_checkpoints += 1;
            self.has_news = true;
            self.unsent.push(Entry::Checkpoint);
        }
    }

    fn write_site(&mut self) {
        if self.is_timed() && std::mem::replace(&mut self.written_site, self.site) != self.site {
            self.unsent.push(Entry::Site(self.site));
        }
    }
}
