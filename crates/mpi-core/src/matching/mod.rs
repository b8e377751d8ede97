//! Pairs messages with receives by the standard's rules. Ranks and the coordinator share this.
//!
//! Every operation takes logarithmic time, whatever the order of tags, sources and wildcards.

mod patterns;
mod unexpected;

pub use self::patterns::PatternQueues;
use self::unexpected::Unexpected;
use crate::message::{ContextId, Envelope, Pattern};

/// Names a posted receive, together with its pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Posting(u64);

/// The posted receives (`R`) and unexpected messages (`M`) of one rank.
#[derive(Debug)]
pub struct Matcher<R, M> {
    posted: PatternQueues<R>,
    unexpected: Unexpected<M>,
    postings: u64,
}

impl<R, M> Default for Matcher<R, M> {
    fn default() -> Self {
        Self {
            posted: PatternQueues::default(),
            unexpected: Unexpected::default(),
            postings: 0,
        }
    }
}

impl<R, M> Matcher<R, M> {
    /// Gives the message to the oldest receive that accepts it, or keeps it.
    pub fn arrive(&mut self, envelope: Envelope, message: M) -> Option<(R, M)> {
        match self.posted.oldest_accepting(&envelope) {
            Some((pattern, serial)) => Some((self.posted.remove(pattern, serial)?, message)),
            None => {
                self.unexpected.insert(envelope, message);
                None
            }
        }
    }

    /// The name that the next receive to be posted gets.
    pub fn next_posting(&self) -> Posting {
        Posting(self.postings)
    }

    /// Takes the oldest message that the pattern accepts, or keeps the receive.
    pub fn post(&mut self, pattern: Pattern, receive: R) -> Option<M> {
        let message = self.take(&pattern);
        if message.is_none() {
            self.posted.insert(pattern, self.postings, receive);
        }
        self.postings += 1;
        message
    }

    pub fn peek(&mut self, pattern: &Pattern) -> Option<&M> {
        Some(self.unexpected.accepted_by(*pattern).next()?.1)
    }

    pub fn take(&mut self, pattern: &Pattern) -> Option<M> {
        self.take_where(pattern, |_| true)
    }

    /// Takes the oldest message that both the pattern and `wanted` accept.
    pub fn take_where(&mut self, pattern: &Pattern, wanted: impl Fn(&M) -> bool) -> Option<M> {
        if self.unexpected.is_empty() {
            return None;
        }
        let accepted = |(_, message): &(usize, &M)| wanted(message);
        let (key, _) = self.unexpected.accepted_by(*pattern).find(accepted)?;
        Some(self.unexpected.remove(key))
    }

    /// Withdraws a receive. False if it has matched already.
    pub fn cancel(&mut self, pattern: Pattern, posting: Posting) -> bool {
        self.posted.remove(pattern, posting.0).is_some()
    }

    /// The unexpected messages of a context, in the order of their arrival.
    pub fn unexpected_in(&mut self, context: ContextId) -> impl Iterator<Item = &M> {
        let (source, tag) = (None, None);
        let any = Pattern {
            context,
            source,
            tag,
        };
        self.unexpected.accepted_by(any).map(|(_, message)| message)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::ProcessId;

    #[test]
    fn agrees_with_two_plain_queues() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut matcher = Matcher::default();
        let mut receives = Vec::<(Pattern, u32, Posting)>::new();
        let mut messages = Vec::<(Envelope, u32)>::new();
        for id in 0..5000 {
            let envelope = Envelope {
                context: ContextId(random.random_range(0..2)),
                source: ProcessId(random.random_range(0..3)),
                tag: random.random_range(0..3),
            };
            let pattern = Pattern {
                context: envelope.context,
                source: random.random_bool(0.7).then_some(envelope.source),
                tag: random.random_bool(0.7).then_some(envelope.tag),
            };
            if random.random_bool(0.05) && !receives.is_empty() {
                let (pattern, _, posting) = receives.remove(random.random_range(0..receives.len()));
                assert!(matcher.cancel(pattern, posting));
                assert!(!matcher.cancel(pattern, posting));
            } else if random.random() {
                let position = receives
                    .iter()
                    .position(|(pattern, ..)| pattern.accepts(&envelope));
                let expected = position.map(|position| (receives.remove(position).1, id));
                messages.extend(expected.is_none().then_some((envelope, id)));
                assert_eq!(matcher.arrive(envelope, id), expected);
            } else {
                let position = messages
                    .iter()
                    .position(|(envelope, _)| pattern.accepts(envelope));
                let expected = position.map(|position| messages.remove(position).1);
                let posting = matcher.next_posting();
                receives.extend(expected.is_none().then_some((pattern, id, posting)));
                assert_eq!(matcher.peek(&pattern).copied(), expected);
                assert_eq!(matcher.post(pattern, id), expected);
            }
            let named = Pattern {
                source: Some(envelope.source),
                ..pattern
            };
            let overlaps = receives.iter().any(|(posted, ..)| posted.overlaps(&named));
            assert_eq!(matcher.posted.overlap(&named), overlaps);
        }
    }
}
