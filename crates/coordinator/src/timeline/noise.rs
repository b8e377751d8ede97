//! Estimates how much of the simulated time is noise in the measured computing.
//!
//! Where a rank's stretches between the same two calls are mostly alike, each is taken to need what
//! the shortest did. One that is far longer does more work, and has the usual share of noise. Every
//! rank and message carries its lead: how much earlier it would be without that noise. So only noise
//! on the critical path adds up.

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Outcome, Query, SiteId};
use smpi_mpi_core::registry::RegistryRequest;
use smpi_mpi_core::time::{Moment, Span};

use super::{Purpose, TraceEvent};

/// Cold caches and a busy neighbour core explain a factor of two, and an interrupt this much more.
const INTERRUPT: Span = Span::from_nanos(20_000);
/// With a lower share of stretches that are alike, the work itself varies.
const REGULAR: f64 = 0.7;

#[derive(Default)]
struct Stretches {
    count: u64,
    least: Span,
    /// Those that noise can explain.
    alike: u64,
    alike_sum: Span,
}

impl Stretches {
    /// Gives the share of the new stretch that is noise.
    fn add(&mut self, measured: Span) -> f64 {
        if self.count == 0 || self.least > measured.times(2) + INTERRUPT {
            (self.least, self.alike, self.alike_sum) = (measured, 0, Span::ZERO);
        }
        (self.count, self.least) = (self.count + 1, self.least.min(measured));
        let usual = if measured <= self.least.times(2) + INTERRUPT {
            (self.alike, self.alike_sum) = (self.alike + 1, self.alike_sum + measured);
            measured.seconds()
        } else {
            self.alike_sum.seconds() / self.alike as f64
        };
        match self.alike as f64 >= REGULAR * self.count as f64 {
            true => 1.0 - self.least.seconds() / usual,
            false => 0.0,
        }
    }
}

#[derive(Default)]
struct Rank {
    lead: Span,
    site: SiteId,
    /// The present stretch: its start, the call before it, and its measure.
    stretch: Option<(Moment, SiteId, Span)>,
    stretches: FxHashMap<(SiteId, SiteId), Stretches>,
    /// Without noise: when its present wait would have begun, and its last message have come.
    waiting_since: Option<Moment>,
    last_arrival: Moment,
    /// The most of those that have come since its last wait.
    lead_of_arrivals: Span,
}

impl Rank {
    fn lead_at(&self, now: Moment) -> Span {
        let waited = |since: Moment| now - since.max(self.last_arrival).min(now);
        let most = self.lead.max(self.lead_of_arrivals);
        (self.waiting_since).map_or(self.lead, |since| waited(since).min(most))
    }

    fn receive(&mut self, now: Moment, lead: Span) {
        self.last_arrival = self.last_arrival.max(earlier(now, lead));
        self.lead_of_arrivals = self.lead_of_arrivals.max(lead);
    }

    fn play(&mut self, now: Moment, entry: &Entry) {
        match entry {
            Entry::Site(site) => self.site = *site,
            Entry::Compute(measured) => {
                self.stretch.get_or_insert((now, self.site, Span::ZERO)).2 += *measured
            }
            _ if entry.is_call() => {
                if let Some((start, after, measured @ Span(1..))) = self.stretch.take() {
                    let stretches = self.stretches.entry((after, self.site)).or_default();
                    self.lead += (now - start).scaled(stretches.add(measured));
                }
                if let Entry::Wait { .. }
                | Entry::Ask {
                    query: Query::Registry(_),
                    ..
                } = entry
                {
                    self.waiting_since = Some(earlier(now, self.lead));
                }
            }
            _ => {}
        }
    }
}

fn earlier(moment: Moment, lead: Span) -> Moment {
    Moment(moment.0.saturating_sub(lead.0))
}

#[derive(Clone, Copy, Default)]
struct Message {
    from: ProcessId,
    to: ProcessId,
    posted: Moment,
    lead: Span,
}

#[derive(Default)]
pub(super) struct NoiseGauge {
    ranks: Vec<Rank>,
    messages: Vec<Message>,
}

impl NoiseGauge {
    pub fn estimate(&self, now: Moment) -> Span {
        let end = |rank: &Rank| rank.waiting_since.unwrap_or(earlier(now, rank.lead));
        let most = self.ranks.iter().map(|rank| rank.lead).max();
        let last = self.ranks.iter().map(end).max();
        (now - last.unwrap_or(now)).min(most.unwrap_or_default())
    }

    fn rank(&mut self, process: ProcessId) -> &mut Rank {
        if process.index() >= self.ranks.len() {
            self.ranks.resize_with(process.index() + 1, Rank::default);
        }
        &mut self.ranks[process.index()]
    }

    pub fn observe(&mut self, now: Moment, event: &TraceEvent) {
        match *event {
            TraceEvent::Entry(process, entry) => self.rank(process).play(now, entry),
            TraceEvent::Posted { key, from, to, .. } => {
                let lead = self.rank(from).lead_at(now);
                (self.messages).resize(self.messages.len().max(key + 1), Message::default());
                self.messages[key] = Message {
                    from,
                    to,
                    posted: now,
                    lead,
                };
            }
            TraceEvent::HeldBack { key, at, .. } => {
                let message = self.messages[key];
                let of_sender = message.lead + (at.max(message.posted) - message.posted);
                self.messages[key].lead = of_sender.min(self.rank(message.to).lead_at(now));
            }
            TraceEvent::Delivered(key, sender) | TraceEvent::Departed(key, sender) => {
                let message = self.messages[key];
                if sender.is_some() {
                    self.rank(message.from).receive(now, message.lead);
                }
                if matches!(event, TraceEvent::Delivered(..)) {
                    self.rank(message.to).receive(now, message.lead);
                }
            }
            TraceEvent::Released { process, by } => {
                let lead = self.rank(by).lead_at(now);
                self.rank(process).receive(now, lead);
            }
            TraceEvent::WaitEnded {
                purpose: Purpose::RegistryReply(RegistryRequest::Finalize),
                ..
            } => {}
            TraceEvent::WaitEnded {
                process, outcome, ..
            } => {
                let rank = self.rank(process);
                if !matches!(outcome, Some(Outcome::Failed(_) | Outcome::Skipped(..))) {
                    (rank.lead, rank.lead_of_arrivals) = (rank.lead_at(now), Span::ZERO);
                }
                rank.waiting_since = None;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_share(micros: &[u64]) -> f64 {
        let mut stretches = Stretches::default();
        let shares = micros
            .iter()
            .map(|it| stretches.add(Span::from_micros(*it)));
        (shares.last().unwrap() * 100.0).round()
    }

    #[test]
    fn a_little_more_is_noise_and_much_more_is_work() {
        assert_eq!(last_share(&[100, 100, 100, 200]), 50.0);
        assert_eq!(last_share(&[100, 100, 100, 300]), 0.0);
        assert_eq!(last_share(&[100, 125, 150, 2000]), 20.0);
    }

    #[test]
    fn work_that_varies_all_the_time_is_no_noise() {
        assert_eq!(last_share(&[100, 900, 400, 700, 150]), 0.0);
    }
}
