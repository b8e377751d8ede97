//! The questions that a rank has put to the coordinator, until their answers are taken.

use rustc_hash::FxHashMap;

use crate::journal::{Answer, QuestionId};

#[derive(Default)]
pub(super) struct Questions {
    last: QuestionId,
    open: FxHashMap<QuestionId, Option<Answer>>,
    answers_seen: u64,
}

impl Questions {
    pub fn add(&mut self) -> QuestionId {
        self.last.0 += 1;
        self.open.insert(self.last, None);
        self.last
    }

    /// Its answer will be ignored.
    pub fn remove(&mut self, question: QuestionId) {
        self.open.remove(&question);
    }

    pub fn handle_answer(&mut self, answer: Answer) {
        self.answers_seen += 1;
        if let Some(slot) = self.open.get_mut(&answer.question) {
            *slot = Some(answer);
        }
    }

    pub fn take_answer(&mut self, question: QuestionId) -> Option<Answer> {
        let answer = self.open.get_mut(&question)?.take()?;
        self.remove(question);
        Some(answer)
    }

    pub fn is_answered(&self, question: QuestionId) -> bool {
        self.open.get(&question).is_none_or(Option::is_some)
    }

    pub fn unanswered(&self) -> usize {
        self.open.values().filter(|answer| answer.is_none()).count()
    }

    pub fn answers_seen(&self) -> u64 {
        self.answers_seen
    }
}
