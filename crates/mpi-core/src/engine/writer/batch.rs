//! The entries that have not gone to the coordinator yet, and whether it is time to send them.

use crate::journal::{Entry, SiteId};
use crate::time::Span;

#[derive(Default)]
pub(super) struct Batch {
    entries: Vec<Entry>,
    /// How many entries the earlier batches had.
    sent: u64,
    site: SiteId,
    written_site: SiteId,
    urgent: bool,
    prompted: bool,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    /// Adds a stretch of time to the last entry, if that is of the same kind.
    pub fn extend_last(&mut self, entry: &Entry) -> bool {
        match (self.entries.last_mut(), entry) {
            (Some(Entry::Compute(total)), Entry::Compute(span))
            | (Some(Entry::Delay(total)), Entry::Delay(span)) => *total += *span,
            _ => return false,
        }
        true
    }

    /// Adds a poll, and the computing before it, to those that the batch ends with.
    pub fn extend_polling(&mut self, computed: Span, cost: Span) -> bool {
        let [.., Entry::Compute(computing), Entry::Delay(polling)] = &mut self.entries[..] else {
            return false;
        };
        *computing += computed;
        *polling += cost;
        true
    }

    pub fn site(&self) -> SiteId {
        self.site
    }

    pub fn set_site(&mut self, site: SiteId) {
        self.site = site;
    }

    /// Names the present call site, unless it is the last one named.
    pub fn write_site(&mut self) {
        if std::mem::replace(&mut self.written_site, self.site) != self.site {
            self.entries.push(Entry::Site(self.site));
        }
    }

    /// The coordinator must see this batch without having to ask for it.
    pub fn mark_urgent(&mut self) {
        self.urgent = true;
    }

    /// A prompt is out of date if a batch has crossed it on the way.
    pub fn handle_prompt(&mut self, entries_seen: u64) {
        self.prompted |= entries_seen == self.sent;
    }

    pub fn forget_prompt(&mut self) {
        self.prompted = false;
    }

    pub fn is_prompted(&self) -> bool {
        self.prompted
    }

    pub fn is_awaited(&self) -> bool {
        self.urgent || self.prompted
    }

    pub fn take(&mut self) -> Vec<Entry> {
        self.sent += self.entries.len() as u64;
        (self.urgent, self.prompted) = (false, false);
        std::mem::take(&mut self.entries)
    }
}
