//! The run's choices, each with the other values that causal order allows it.
//!
//! A message is an alternative for a wildcard unless its sender knew that the wildcard was decided.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::{Choice, ChoiceId};
use smpi_mpi_core::journal::RequestId;
use smpi_mpi_core::message::{Envelope, Pattern};

use super::knowledge::{Caller, Knowledge};
use super::{Alternative, ChoicePoint};

/// Later choices are not varied, and nor are a rank's wildcards after so many more of them.
const MOST_CHOICES: usize = 10_000;
const MOST_OPEN: usize = 256;
const UNDECIDED: u32 = u32::MAX;

struct Point {
    choice: Choice,
    caller: Caller,
    /// `None` for a wait.
    pattern: Option<Pattern>,
    /// The rank's steps at which it posted this, and at which it could first tell that it was decided.
    posted: u32,
    decided: u32,
    taken: Option<u32>,
    alternatives: Vec<Alternative>,
}

#[derive(Clone, Copy)]
pub(super) struct PointId(usize);

#[derive(Default)]
pub(super) struct Choices {
    points: Vec<Point>,
    order: Vec<usize>,
    forced: Vec<usize>,
    /// Each rank's latest wildcards.
    open: FxHashMap<ProcessId, VecDeque<usize>>,
    /// The waits that might have returned this request, each with its index.
    watchers: FxHashMap<(ProcessId, RequestId), Vec<(usize, u32)>>,
    pub has_more: bool,
    pub is_impossible: bool,
}

impl Choices {
    pub fn add(
        &mut self,
        choice: Choice,
        caller: Caller,
        pattern: Option<Pattern>,
        step: u32,
    ) -> Option<PointId> {
        if self.points.len() >= MOST_CHOICES && !choice.is_forced {
            self.has_more = true;
            return None;
        }
        let index = self.points.len();
        self.forced.extend(choice.is_forced.then_some(index));
        if pattern.is_some() {
            let open = self.open.entry(caller.process).or_default();
            if open.len() == MOST_OPEN {
                open.pop_front();
                self.has_more = true;
            }
            open.push_back(index);
        }
        self.points.push(Point {
            choice,
            caller,
            pattern: pattern.map(|pattern| Pattern {
                source: None,
                ..pattern
            }),
            posted: step,
            decided: UNDECIDED,
            taken: None,
            alternatives: Vec::new(),
        });
        Some(PointId(index))
    }

    /// `knowledge` is that of the message's sender.
    pub fn take(&mut self, PointId(index): PointId, value: u32, knowledge: Option<&Knowledge>) {
        let point = &mut self.points[index];
        point.taken = Some(value);
        self.is_impossible |= point.choice.is_forced
            && knowledge.is_some_and(|it| it.step_of(point.caller.process) >= point.decided);
        self.order.push(index);
    }

    pub fn decide(&mut self, PointId(index): PointId, step: u32) {
        self.points[index].decided = step.min(self.points[index].decided);
    }

    /// A receive that was posted at one step has this message by another. Earlier wildcards that
    /// would have taken it must have had a message of their own.
    pub fn decide_earlier(&mut self, to: ProcessId, envelope: Envelope, posted: u32, step: u32) {
        for &index in self.open.get(&to).into_iter().flatten() {
            let point = &mut self.points[index];
            if point.posted < posted
                && point.decided > step
                && point.pattern.is_some_and(|it| it.accepts(&envelope))
            {
                point.decided = step;
            }
        }
    }

    pub fn offer(&mut self, PointId(index): PointId, value: u32, knowledge: &Knowledge) {
        let point = &self.points[index];
        let is_known = |it: &Point| knowledge.step_of(it.caller.process) >= it.decided;
        if is_known(point)
            || point.taken == Some(value)
            || point.alternatives.iter().any(|it| it.value == value)
        {
            return;
        }
        let needs = self
            .forced
            .iter()
            .map(|index| &self.points[*index])
            .filter(|it| is_known(it));
        let needs = needs.map(|it| it.choice.id).collect();
        self.points[index]
            .alternatives
            .push(Alternative { value, needs });
    }

    /// A new message may be one for wildcards that have taken another.
    pub fn offer_message(&mut self, to: ProcessId, envelope: Envelope, knowledge: &Knowledge) {
        for turn in 0..self.open.get(&to).map_or(0, VecDeque::len) {
            let index = self.open[&to][turn];
            let point = &self.points[index];
            if point.taken.is_some() && point.pattern.is_some_and(|it| it.accepts(&envelope)) {
                self.offer(PointId(index), envelope.source.0, knowledge);
            }
        }
    }

    pub fn watch(&mut self, PointId(index): PointId, request: (ProcessId, RequestId), value: u32) {
        self.watchers
            .entry(request)
            .or_default()
            .push((index, value));
    }

    /// The request has completed, with this knowledge.
    pub fn offer_request(&mut self, request: (ProcessId, RequestId), knowledge: &Knowledge) {
        for (index, value) in self.watchers.remove(&request).into_iter().flatten() {
            self.offer(PointId(index), value, knowledge);
        }
    }

    pub fn has_made(&self, id: ChoiceId, value: u32) -> bool {
        let mut forced = self.forced.iter().map(|index| &self.points[*index]);
        forced.any(|point| (point.choice.id, point.taken) == (id, Some(value)))
    }

    pub fn list(&self) -> Vec<ChoicePoint> {
        let describe = |index: &usize| {
            let point = &self.points[*index];
            let role = point.pattern.map_or(
                "returns the request at index",
                |_| "takes the message from rank",
            );
            Some(ChoicePoint {
                id: point.choice.id,
                side: point.caller.side(role),
                taken: point.taken?,
                alternatives: point.alternatives.clone(),
            })
        };
        self.order.iter().filter_map(describe).collect()
    }
}
