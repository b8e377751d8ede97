//! Queues of items, one for each pattern, in one ordered map.

use std::collections::BTreeMap;

use crate::message::{Envelope, Pattern, Tag};

/// Which of a pattern's source and tag are wildcards.
#[derive(Clone, Copy)]
pub(super) struct Wildcards(u8);

impl Wildcards {
    const SOURCE: u8 = 1;
    const TAG: u8 = 2;
    pub const KINDS: usize = 4;
    pub const ALL: [Self; Self::KINDS] = [Self(0), Self(1), Self(2), Self(3)];

    pub fn of(pattern: &Pattern) -> Self {
        let source = u8::from(pattern.source.is_none()) * Self::SOURCE;
        Self(source | (u8::from(pattern.tag.is_none()) * Self::TAG))
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The pattern with these wildcards that accepts the envelope.
    pub fn pattern_for(self, envelope: &Envelope) -> Pattern {
        Pattern {
            context: envelope.context,
            source: (self.0 & Self::SOURCE == 0).then_some(envelope.source),
            tag: (self.0 & Self::TAG == 0).then_some(envelope.tag),
        }
    }
}

/// Each queue is in the order of its items' serial numbers. No operation scans the items.
#[derive(Debug)]
pub struct PatternQueues<T> {
    items: BTreeMap<(Pattern, u64), T>,
    /// Lets a search skip the kinds of pattern that are not in use.
    counts: [usize; Wildcards::KINDS],
}

impl<T> Default for PatternQueues<T> {
    fn default() -> Self {
        Self {
            items: BTreeMap::new(),
            counts: [0; Wildcards::KINDS],
        }
    }
}

impl<T> PatternQueues<T> {
    pub fn insert(&mut self, pattern: Pattern, serial: u64, item: T) {
        self.counts[Wildcards::of(&pattern).index()] += 1;
        self.items.insert((pattern, serial), item);
    }

    pub fn remove(&mut self, pattern: Pattern, serial: u64) -> Option<T> {
        let item = self.items.remove(&(pattern, serial))?;
        self.counts[Wildcards::of(&pattern).index()] -= 1;
        Some(item)
    }

    /// The items under exactly this pattern.
    pub(super) fn queue(&self, pattern: Pattern) -> impl Iterator<Item = (u64, &T)> {
        let items = self.items.range((pattern, 0)..);
        items.map_while(move |(key, item)| (key.0 == pattern).then_some((key.1, item)))
    }

    /// The oldest item whose pattern accepts the envelope.
    pub(super) fn oldest_accepting(&self, envelope: &Envelope) -> Option<(Pattern, u64)> {
        let oldest_with = |wildcards: Wildcards| {
            let pattern = wildcards.pattern_for(envelope);
            Some((pattern, self.queue(pattern).next()?.0))
        };
        let in_use = |wildcards: &Wildcards| self.counts[wildcards.index()] > 0;
        let kinds = Wildcards::ALL.into_iter().filter(in_use);
        kinds.filter_map(oldest_with).min_by_key(|found| found.1)
    }

    /// Whether some message would satisfy both an item's pattern and this one, which has a source.
    pub fn overlap(&self, pattern: &Pattern) -> bool {
        let has_tag_in = |source, first: Option<Tag>, last: Option<Tag>| {
            let with = |tag| Pattern {
                context: pattern.context,
                source,
                tag,
            };
            let keys = (with(first), 0)..=(with(last), u64::MAX);
            self.items.range(keys).next().is_some()
        };
        let overlaps_from = |source| match pattern.tag {
            None => has_tag_in(source, None, Some(Tag::MAX)),
            tag => has_tag_in(source, tag, tag) || has_tag_in(source, None, None),
        };
        !self.items.is_empty() && (overlaps_from(None) || overlaps_from(pattern.source))
    }
}
