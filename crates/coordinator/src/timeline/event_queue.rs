//! Future events, in an order that no real-time race can change.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::RequestId;
use smpi_mpi_core::time::Moment;

use super::protocol::Packet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    /// A message's envelope reaches its receiver.
    Envelope(usize),
    /// A message's latency has passed, and its bytes start to flow.
    Flow(usize),
    /// Under the cluster model, a sender has paid its overhead and hands the message over.
    HandOver(usize),
    Packet(usize, Packet),
    /// A synchronous sender learns that its eager message is received.
    Acknowledgement(ProcessId, RequestId),
    /// A collective goes on after paying its overheads.
    Round(ProcessId, RequestId),
    /// Something that a rank waits for may have happened.
    Review(ProcessId),
    /// A rank goes on with its journal.
    Resume(ProcessId),
}

type Queue = BinaryHeap<Reverse<(Moment, u64, Event)>>;

/// At one moment the network's events come first, as they were added, and then the ranks' by rank.
#[derive(Default)]
pub(super) struct EventQueue {
    of_network: Queue,
    of_ranks: Queue,
    added: u64,
}

fn first_time(queue: &Queue) -> Option<Moment> {
    queue.peek().map(|Reverse((time, ..))| *time)
}

fn listing(queue: &Queue, most: usize) -> Option<impl Iterator<Item = (Moment, Event)>> {
    let events = queue
        .iter()
        .map(|Reverse((time, _, event))| (*time, *event));
    (queue.len() <= most).then_some(events)
}

impl EventQueue {
    pub fn add(&mut self, time: Moment, event: Event) {
        match event {
            Event::Review(process) | Event::Resume(process) => {
                self.of_ranks.push(Reverse((time, process.0.into(), event)))
            }
            _ => {
                self.added += 1;
                self.of_network.push(Reverse((time, self.added, event)));
            }
        }
    }

    /// `None` if there are more than `most`. Otherwise all of them, in any order.
    pub fn network_events(&self, most: usize) -> Option<impl Iterator<Item = (Moment, Event)>> {
        listing(&self.of_network, most)
    }

    pub fn rank_events(&self, most: usize) -> Option<impl Iterator<Item = (Moment, Event)>> {
        listing(&self.of_ranks, most)
    }

    pub fn next_of_network(&self) -> Option<Moment> {
        first_time(&self.of_network)
    }

    pub fn next_of_ranks(&self) -> Option<Moment> {
        first_time(&self.of_ranks)
    }

    pub fn next_time(&self) -> Option<Moment> {
        let times = self.next_of_network().into_iter();
        times.chain(self.next_of_ranks()).min()
    }

    pub fn pop(&mut self) -> Option<Event> {
        let queue = match self.next_of_network() == self.next_time() {
            true => &mut self.of_network,
            false => &mut self.of_ranks,
        };
        queue.pop().map(|Reverse((.., event))| event)
    }
}
