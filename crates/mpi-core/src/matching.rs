//! Pairs messages with receives by the standard's rules. Ranks and the coordinator share this.

use std::collections::BTreeMap;

use crate::ProcessId;
use crate::message::{ContextId, Envelope, Pattern, Tag};

/// Sorted by sender within a context, so that a backlog from one sender slows no other.
type Slot<Source> = (ContextId, Source, u64);

/// The posted receives (`R`) and unexpected messages (`M`) of one rank.
#[derive(Debug)]
pub struct Matcher<R, M> {
    posted: BTreeMap<Slot<Option<ProcessId>>, (Option<Tag>, R)>,
    unexpected: BTreeMap<Slot<ProcessId>, (Tag, M)>,
    wildcard_sources: usize,
    serial: u64,
}

impl<R, M> Default for Matcher<R, M> {
    fn default() -> Self {
        Self {
            posted: BTreeMap::new(),
            unexpected: BTreeMap::new(),
            wildcard_sources: 0,
            serial: 0,
        }
    }
}

fn lane<S: Copy>(context: ContextId, source: S) -> std::ops::RangeInclusive<Slot<S>> {
    (context, source, 0)..=(context, source, u64::MAX)
}

impl<R, M> Matcher<R, M> {
    /// Gives the message to the oldest receive that accepts it, or keeps it.
    pub fn arrive(&mut self, envelope: Envelope, message: M) -> Option<(R, M)> {
        let oldest = |source: Option<ProcessId>| {
            let mut receives = self.posted.range(lane(envelope.context, source));
            receives
                .find(|(_, (tag, _))| tag.is_none_or(|tag| tag == envelope.tag))
                .map(|(slot, _)| *slot)
        };
        let wildcard = (self.wildcard_sources > 0).then(|| oldest(None)).flatten();
        match oldest(Some(envelope.source))
            .into_iter()
            .chain(wildcard)
            .min_by_key(|slot| slot.2)
        {
            Some(slot) => Some((self.remove_receive(slot)?, message)),
            None => {
                self.serial += 1;
                self.unexpected.insert(
                    (envelope.context, envelope.source, self.serial),
                    (envelope.tag, message),
                );
                None
            }
        }
    }

    /// Takes the oldest message that the pattern accepts, or keeps the receive.
    pub fn post(&mut self, pattern: Pattern, receive: R) -> Option<M> {
        let message = self.take(&pattern);
        if message.is_none() {
            self.serial += 1;
            self.wildcard_sources += usize::from(pattern.source.is_none());
            self.posted.insert(
                (pattern.context, pattern.source, self.serial),
                (pattern.tag, receive),
            );
        }
        message
    }

    pub fn peek(&self, pattern: &Pattern) -> Option<&M> {
        Some(&self.unexpected[&self.oldest_message(pattern)?].1)
    }

    pub fn take(&mut self, pattern: &Pattern) -> Option<M> {
        Some(self.unexpected.remove(&self.oldest_message(pattern)?)?.1)
    }

    /// Takes one particular unexpected message.
    pub fn take_where(
        &mut self,
        context: ContextId,
        source: ProcessId,
        wanted: impl Fn(&M) -> bool,
    ) -> Option<M> {
        let (&slot, _) = self
            .unexpected
            .range(lane(context, source))
            .find(|(_, (_, message))| wanted(message))?;
        Some(self.unexpected.remove(&slot)?.1)
    }

    /// Withdraws a receive. False if it has matched already.
    pub fn cancel(&mut self, pattern: &Pattern, receive: &R) -> bool
    where
        R: PartialEq,
    {
        let mut receives = self.posted.range(lane(pattern.context, pattern.source));
        let slot = receives
            .find(|(_, (_, posted))| posted == receive)
            .map(|(slot, _)| *slot);
        slot.and_then(|slot| self.remove_receive(slot)).is_some()
    }

    /// The first few unexpected messages of a context, in the order of their arrival.
    pub fn oldest_in(&self, context: ContextId) -> Vec<&M> {
        const PER_SENDER: usize = 16;
        let (mut oldest, mut first_left_out) = (Vec::new(), u64::MAX);
        for sender in self.senders(context) {
            let mut messages = self
                .unexpected
                .range(lane(context, sender))
                .map(|(slot, (_, message))| (slot.2, message));
            oldest.extend(messages.by_ref().take(PER_SENDER));
            first_left_out = messages
                .next()
                .map_or(first_left_out, |(serial, _)| serial.min(first_left_out));
        }
        oldest.retain(|(serial, _)| *serial < first_left_out);
        oldest.sort_unstable_by_key(|(serial, _)| *serial);
        oldest.into_iter().map(|(_, message)| message).collect()
    }

    fn senders(&self, context: ContextId) -> impl Iterator<Item = ProcessId> {
        let sender_from = move |first: ProcessId| {
            let (slot, _) = self.unexpected.range((context, first, 0)..).next()?;
            (slot.0 == context).then_some(slot.1)
        };
        std::iter::successors(sender_from(ProcessId(0)), move |sender| {
            sender_from(ProcessId(sender.0 + 1))
        })
    }

    fn remove_receive(&mut self, slot: Slot<Option<ProcessId>>) -> Option<R> {
        self.wildcard_sources -= usize::from(slot.1.is_none());
        Some(self.posted.remove(&slot)?.1)
    }

    fn oldest_message(&self, pattern: &Pattern) -> Option<Slot<ProcessId>> {
        let context = pattern.context;
        let oldest_from = |source: ProcessId| {
            let mut messages = self.unexpected.range(lane(context, source));
            messages
                .find(|(_, (tag, _))| pattern.tag.is_none_or(|wanted| wanted == *tag))
                .map(|(slot, _)| *slot)
        };
        if let Some(source) = pattern.source {
            return oldest_from(source);
        }
        self.senders(context)
            .filter_map(oldest_from)
            .min_by_key(|slot| slot.2)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_two_plain_queues() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut matcher = Matcher::default();
        let (mut receives, mut messages) =
            (Vec::<(Pattern, u32)>::new(), Vec::<(Envelope, u32)>::new());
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
                let (pattern, id) = receives.remove(random.random_range(0..receives.len()));
                assert!(matcher.cancel(&pattern, &id));
                assert!(!matcher.cancel(&pattern, &id));
            } else if random.random() {
                let position = receives
                    .iter()
                    .position(|(pattern, _)| pattern.accepts(&envelope));
                let expected = position.map(|position| (receives.remove(position).1, id));
                messages.extend(expected.is_none().then_some((envelope, id)));
                assert_eq!(matcher.arrive(envelope, id), expected);
            } else {
                let position = messages
                    .iter()
                    .position(|(envelope, _)| pattern.accepts(envelope));
                let expected = position.map(|position| messages.remove(position).1);
                receives.extend(expected.is_none().then_some((pattern, id)));
                assert_eq!(matcher.peek(&pattern).copied(), expected);
                assert_eq!(matcher.post(pattern, id), expected);
            }
        }
    }
}
