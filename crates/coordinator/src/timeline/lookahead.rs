//! How long nothing can reach a rank, so that its polls and atomics until then need no question.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::{Moment, Span};

use super::Timeline;

impl Timeline {
    /// Whether every future event must be caused by the rank that is playing.
    pub(super) fn is_alone(&self) -> bool {
        self.event_queue.next_time().is_none() && !self.network.has_flows() && self.idle_ranks == 0
    }

    /// The earliest moment at which anything can reach the rank: the network's next event, or one
    /// latency after another rank's. The latency does not count while this rank has flows, whose
    /// rates another rank can change at once. An idle rank may act at any moment.
    pub(super) fn quiet_until(&mut self, process: ProcessId) -> Moment {
        let Some(flow) = self.next_flow_event.filter(|_| self.idle_ranks == 0) else {
            return self.now;
        };
        let distance = match self.ranks[process.index()].flows {
            0 => self.distance_to_nearest(process),
            _ => Span::ZERO,
        };
        let from_ranks = self.event_queue.next_of_ranks().map(|time| time + distance);
        [flow, self.event_queue.next_of_network(), from_ranks]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(Moment::END)
    }

    fn distance_to_nearest(&mut self, process: ProcessId) -> Span {
        let processes = self.ranks.len();
        match &mut self.ranks[process.index()].nearest {
            Some((among, distance)) if *among == processes => *distance,
            nearest => {
                let distance = self.network.least_delay(process, processes);
                *nearest = Some((processes, distance));
                distance
            }
        }
    }
}
