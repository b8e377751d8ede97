//! Future events, in an order that no real-time race can change.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::RequestId;
use smpi_mpi_core::time::Moment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    /// A message's envelope reaches its receiver.
    Envelope(usize),
    /// A message's latency has passed, and its bytes start to flow.
    Flow(usize),
    /// A collective goes on after paying its overheads.
    Round(ProcessId, RequestId),
    /// Something that a rank waits for may have happened.
    Review(ProcessId),
    /// A rank goes on with its journal.
    Resume(ProcessId),
}

/// At one moment the network's events come first, as they were added, and then the ranks' by rank.
#[derive(Default)]
pub(super) struct Agenda {
    events: BinaryHeap<Reverse<(Moment, u64, Event)>>,
    added: u64,
}

impl Agenda {
    pub fn add(&mut self, time: Moment, event: Event) {
        let of_rank = |process: ProcessId| 1 << 63 | u64::from(process.0);
        let order = match event {
            Event::Review(process) | Event::Resume(process) => of_rank(process),
            _ => {
                self.added += 1;
                self.added
            }
        };
        self.events.push(Reverse((time, order, event)));
    }

    pub fn next_time(&self) -> Option<Moment> {
        self.events.peek().map(|Reverse((time, ..))| *time)
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.events.pop().map(|Reverse((.., event))| event)
    }
}
