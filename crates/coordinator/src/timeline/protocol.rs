//! A message's way under the cluster model: through its rank's queue, and with a handshake if large.
//!
//! An eager message is one packet of data. A large one is announced by a request to send. Once the
//! receive is posted, the receiver clears it to be sent, and only then does the data leave.

use std::collections::VecDeque;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::LocalWork;
use smpi_mpi_core::time::{Moment, Span};

use super::event_queue::Event;
use super::messages::{MessageKind, Stage};
use super::progress::Step;
use super::{EntryError, Timeline, TraceEvent};
use crate::network::{Protocol, Reach};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Packet {
    Data,
    RequestToSend,
    ClearToSend,
}

/// A rank's packets for the network, and those for its own node. In each, the first is leaving.
#[derive(Default)]
pub(super) struct SendQueues {
    packets: [VecDeque<(usize, Packet)>; 2],
    /// The bytes of large messages whose sends are complete, but which have not left.
    buffered: u64,
}

/// A rank, and the index of one of its queues.
type Queue = (ProcessId, usize);

impl Timeline {
    /// The sender has paid its overhead, and hands the message over.
    pub(super) fn hand_over(&mut self, key: usize) {
        let message = &mut self.messages[key];
        if message.transfer.departs_at_once || message.kind == MessageKind::OneSided {
            message.stage = Stage::Underway;
            self.enqueue(key, Packet::Data);
        } else {
            self.enqueue(key, Packet::RequestToSend);
        }
    }

    /// The message's last byte has left.
    pub(super) fn finish_leaving(&mut self, key: usize) {
        let (queue, protocol) = (self.queue_of(key, Packet::Data), self.protocol_of(key));
        self.ranks[queue.0.index()].send_queues.packets[queue.1].pop_front();
        let message = &mut self.messages[key];
        if message.is_buffered {
            self.ranks[queue.0.index()].send_queues.buffered -= message.bytes;
        }
        let is_done = match message.transfer.departs_at_once {
            // The program's own small send waits only if it is synchronous, for an acknowledgement.
            true => message.kind == MessageKind::Collective,
            // With RDMA, the sender learns from the receiver that its buffer is free.
            false => !protocol.rdma,
        };
        let (from, sender) = (message.envelope.source, message.sender.take_if(|_| is_done));
        let arrival = self.now + message.transfer.latency;
        self.notify(TraceEvent::Departed(key, sender));
        self.schedule_arrival(key, Packet::Data, arrival);
        self.serve_queue(queue);
        if let Some(request) = sender {
            self.complete(from, request, Span::ZERO);
        }
    }

    pub(super) fn packet_arrives(&mut self, key: usize, packet: Packet) {
        self.notify(TraceEvent::LatencyPassed(key));
        let has_envelope = self.carries_envelope(key, packet);
        match packet {
            Packet::RequestToSend => self.messages[key].stage = Stage::Announced,
            Packet::ClearToSend if self.protocol_of(key).rdma => self.enqueue(key, Packet::Data),
            Packet::ClearToSend => {
                self.when_in_mpi(self.messages[key].envelope.source, Step::SendData(key))
            }
            Packet::Data => {}
        }
        if has_envelope {
            self.envelope_arrives(key);
        } else if packet == Packet::RequestToSend && self.messages[key].receiver.is_some() {
            self.when_in_mpi(self.messages[key].to, Step::ClearToSend(key));
        }
        if packet == Packet::Data {
            self.deliver(key);
        }
    }

    /// The receiver has both the request to send and the receive.
    pub(super) fn clear_to_send(&mut self, key: usize) {
        self.messages[key].stage = Stage::Underway;
        match self.protocol_of(key).rdma {
            true => self.send_control(key, Packet::ClearToSend),
            false => self.enqueue(key, Packet::ClearToSend),
        }
    }

    /// Without RDMA, the sender has been cleared and is in MPI.
    pub(super) fn send_data(&mut self, key: usize) {
        let capacity = self.protocol_of(key).send_buffer;
        let message = &mut self.messages[key];
        let (from, copied) = (message.envelope.source, message.bytes);
        let buffered = &mut self.ranks[from.index()].send_queues.buffered;
        let sender = (message.sender).take_if(|_| buffered.saturating_add(copied) <= capacity);
        if sender.is_some() {
            (message.is_buffered, *buffered) = (true, *buffered + copied);
            self.notify(TraceEvent::Departed(key, sender));
        }
        self.enqueue(key, Packet::Data);
        if let Some(request) = sender {
            let copying = self.network.local_work(LocalWork { copied, reduced: 0 });
            self.complete(from, request, copying);
        }
    }

    fn enqueue(&mut self, key: usize, packet: Packet) {
        let queue = self.queue_of(key, packet);
        let packets = &mut self.ranks[queue.0.index()].send_queues.packets[queue.1];
        packets.push_back((key, packet));
        if packets.len() == 1 {
            self.serve_queue(queue);
        }
    }

    /// Control packets take no time to leave, so this sends all up to the next data.
    fn serve_queue(&mut self, (process, index): Queue) {
        while let Some(&(key, packet)) =
            self.ranks[process.index()].send_queues.packets[index].front()
        {
            if packet == Packet::Data {
                return self.start_leaving(key);
            }
            self.ranks[process.index()].send_queues.packets[index].pop_front();
            self.send_control(key, packet);
        }
    }

    fn send_control(&mut self, key: usize, packet: Packet) {
        let [mut from, mut to] = self.messages[key].ends();
        if packet == Packet::ClearToSend {
            (from, to) = (to, from);
        }
        self.notify(TraceEvent::Departed(key, None));
        let trip = self.protocol_of(key).control_trip;
        match self.network.control_arrival(self.now, from, to, trip) {
            Ok(arrival) => self.schedule_arrival(key, packet, arrival),
            Err(cause) => self.fail(from, EntryError::Network(cause)),
        }
    }

    fn schedule_arrival(&mut self, key: usize, packet: Packet, mut arrival: Moment) {
        if self.carries_envelope(key, packet) {
            arrival = self.keep_envelope_order(key, arrival);
        }
        self.event_queue.add(arrival, Event::Packet(key, packet));
    }

    /// Whether this is the first packet of one of the program's own messages.
    fn carries_envelope(&self, key: usize, packet: Packet) -> bool {
        let message = &self.messages[key];
        let first = match message.transfer.departs_at_once {
            true => Packet::Data,
            false => Packet::RequestToSend,
        };
        message.kind == MessageKind::PointToPoint && packet == first
    }

    fn queue_of(&self, key: usize, packet: Packet) -> Queue {
        let (message, protocol) = (&self.messages[key], self.protocol_of(key));
        let is_local = protocol.reach != Reach::Network;
        let by_receiver = match packet {
            Packet::RequestToSend => false,
            Packet::ClearToSend => true,
            // Within a node, the receiver's own core copies a large message.
            Packet::Data => {
                let was_cleared =
                    !message.transfer.departs_at_once && message.kind != MessageKind::OneSided;
                is_local && protocol.rdma && was_cleared
            }
        };
        (
            message.ends()[usize::from(by_receiver)],
            usize::from(is_local),
        )
    }

    fn protocol_of(&self, key: usize) -> Protocol {
        let protocol = self.messages[key].transfer.protocol;
        protocol.expect("only the cluster model sends packets")
    }
}
