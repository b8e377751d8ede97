//! Decides which schedules to run, and what each run's failure means.
//!
//! The first run is an ordinary one, and the second a strict one. Each further run changes one choice
//! of an earlier run. The choices before that one repeat by themselves, because runs are reproducible.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smpi_mpi_core::check::{ChoiceId, Class, Polls, Schedule};

use super::{ChoicePoint, Finding, RunReport, Side};

struct Explored {
    schedule: Schedule,
    choices: Vec<ChoicePoint>,
    taken: FxHashMap<ChoiceId, u32>,
}

/// Fewer changes come first, and then the call sites take turns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    depth: usize,
    turn_of_site: usize,
    run: usize,
    choice: usize,
    alternative: usize,
}

pub struct Search {
    /// The schedules without forced choices that are left, the next one last.
    roots: Vec<Schedule>,
    candidates: BinaryHeap<Reverse<Candidate>>,
    explored: Vec<Arc<Explored>>,
    /// Some choices will never be varied.
    pub is_partial: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            roots: vec![Schedule::default()],
            candidates: BinaryHeap::new(),
            explored: Vec::new(),
            is_partial: false,
        }
    }
}

impl RunReport {
    /// The run's findings, with its failure as what it shows of the program.
    pub fn judge(&mut self, schedule: &Schedule) -> Vec<Finding> {
        if self.is_impossible {
            return Vec::new();
        }
        let is_explained = [Class::CollectiveMismatch, Class::TypeMismatch]
            .into_iter()
            .any(|class| self.findings.has(class));
        let is_consequence = |stop: &Finding| {
            is_explained && matches!(stop.class, Class::Deadlock | Class::MpiError)
        };
        let stop = self
            .stop
            .clone()
            .filter(|stop| !is_consequence(stop))
            .map(|stop| self.reclassify(stop, schedule));
        std::mem::take(&mut self.findings.0)
            .into_iter()
            .chain(stop)
            .collect()
    }

    fn reclassify(&self, mut stop: Finding, schedule: &Schedule) -> Finding {
        let condition = match (schedule.forced.is_empty(), schedule.polls) {
            (false, _) => "if a race goes another way",
            (true, Polls::Early) => "if polls succeed sooner",
            (true, Polls::Late) => "if a poll fails once more",
            (true, Polls::Timed) if schedule.is_strict => {
                "if no send is buffered and every collective synchronises"
            }
            (true, Polls::Timed) => return stop,
        };
        let is_race = !schedule.forced.is_empty() || schedule.polls != Polls::Timed;
        stop.class = if is_race && !(schedule.is_strict && stop.class == Class::Deadlock) {
            Class::Race
        } else {
            Class::Buffering
        };
        let also = if is_race && schedule.is_strict {
            " and nothing is buffered"
        } else {
            ""
        };
        stop.message = format!("{condition}{also}, {}", stop.message);
        stop.sides.splice(..0, self.changes(schedule));
        stop
    }

    /// The calls whose choices were forced.
    pub fn changes(&self, schedule: &Schedule) -> Vec<Side> {
        let is_forced =
            |point: &&ChoicePoint| schedule.forced.iter().any(|(id, _)| *id == point.id);
        let change = |point: &ChoicePoint| Side {
            role: format!("{} {}", point.side.role, point.taken),
            ..point.side.clone()
        };
        self.choices.iter().filter(is_forced).map(change).collect()
    }
}

impl Search {
    /// `None` if nothing is left until more runs have been added.
    pub fn next_schedule(&mut self) -> Option<Schedule> {
        if let Some(schedule) = self.roots.pop() {
            return Some(schedule);
        }
        loop {
            let Reverse(candidate) = self.candidates.pop()?;
            let parent = self.explored[candidate.run].clone();
            let (before, point) = (
                &parent.choices[..candidate.choice],
                &parent.choices[candidate.choice],
            );
            let alternative = &point.alternatives[candidate.alternative];
            let mode = |schedule: &Schedule| (schedule.is_strict, schedule.polls);
            let repeats = |run: &Arc<Explored>| {
                let took = |id: ChoiceId, value: u32| run.taken.get(&id) == Some(&value);
                mode(&run.schedule) == mode(&parent.schedule)
                    && took(point.id, alternative.value)
                    && before.iter().all(|it| took(it.id, it.taken))
            };
            if self.explored.iter().any(repeats) {
                continue;
            }
            let mut schedule = parent.schedule.clone();
            (schedule.forced).retain(|(id, _)| {
                *id != point.id
                    && (alternative.needs.contains(id) || before.iter().any(|it| it.id == *id))
            });
            schedule.forced.push((point.id, alternative.value));
            // This stands in for the run until it is added, and for good if it turns out to be impossible.
            let taken = before
                .iter()
                .map(|it| (it.id, it.taken))
                .chain([(point.id, alternative.value)]);
            self.explored.push(Arc::new(Explored {
                schedule: schedule.clone(),
                choices: Vec::new(),
                taken: taken.collect(),
            }));
            return Some(schedule);
        }
    }

    pub fn add(&mut self, schedule: Schedule, report: RunReport) {
        if report.is_impossible {
            return;
        }
        self.is_partial |= report.has_more_choices;
        if schedule == Schedule::default() && report.stop.is_none() {
            let with = |is_strict, polls| Schedule {
                is_strict,
                polls,
                forced: Vec::new(),
            };
            let of_polls = [Polls::Early, Polls::Late]
                .into_iter()
                .filter(|_| report.has_polls);
            self.roots.extend(
                of_polls
                    .map(|polls| with(false, polls))
                    .chain([with(true, Polls::Timed)]),
            );
        }
        // The variants of a run that fails would mostly fail alike.
        let is_fertile = report.stop.is_none() && schedule.polls == Polls::Timed;
        self.is_partial |=
            report.stop.is_some() && report.choices.iter().any(|it| !it.alternatives.is_empty());
        let mut turns = FxHashMap::<_, usize>::default();
        for (choice, point) in report.choices.iter().enumerate().filter(|_| is_fertile) {
            for alternative in 0..point.alternatives.len() {
                let turn = turns.entry(point.side.place()).or_default();
                *turn += 1;
                self.candidates.push(Reverse(Candidate {
                    depth: schedule.forced.len() + usize::from(schedule.is_strict),
                    turn_of_site: *turn,
                    run: self.explored.len(),
                    choice,
                    alternative,
                }));
            }
        }
        self.explored.push(Arc::new(Explored {
            schedule,
            taken: report.choices.iter().map(|it| (it.id, it.taken)).collect(),
            choices: report.choices,
        }));
    }
}
