//! Splits a channel's measured times into the steps of one message, so that the steps add up to the
//! ping-pong time and a stream of them has the measured rate.

use super::figures::{Channel, Curve};

/// No trip takes less than this share of the latency, whatever the tables say.
const LEAST_TRIP: f64 = 0.25;
/// The share of the latency in which one core's copy of a flag's cache line is replaced.
const FLAG_OVERHEAD: f64 = 0.08;

/// In seconds, for one size.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub send_overhead: f64,
    /// Each of the handshake's two trips.
    pub handshake_trip: f64,
    /// How long the message occupies its rank's queue at least.
    pub rank_time: f64,
    /// How long it occupies what the ranks of its host share.
    pub host_time: f64,
    /// From when its last byte leaves until it has arrived.
    pub trip: f64,
    pub receive_overhead: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChannelModel {
    pub channel: Channel,
    /// The ping-pong table less the handshake, so that sizes next to the eager limit interpolate
    /// between like values.
    without_handshake: Curve,
    copy_bandwidth: f64,
}

impl ChannelModel {
    pub fn new(channel: Channel, copy_bandwidth: f64) -> Self {
        let less_handshake = |bytes, time| time - channel.handshake(bytes);
        Self {
            without_handshake: channel.one_way.map(less_handshake),
            channel,
            copy_bandwidth,
        }
    }

    pub fn least_trip(&self) -> f64 {
        LEAST_TRIP * self.channel.latency
    }

    /// Until another core sees a flag in shared memory, with none of a message's protocol.
    pub fn flag_trip(&self) -> f64 {
        self.least_trip()
    }

    pub fn flag_overhead(&self) -> f64 {
        FLAG_OVERHEAD * self.channel.latency
    }

    pub fn costs(&self, bytes: u64) -> Costs {
        let channel = &self.channel;
        let size = bytes as f64;
        let (for_pair, for_host) = (size / channel.pair_bandwidth, size / channel.bandwidth);
        let host_time = (channel.host_stream.at(bytes, 1.0 / channel.bandwidth))
            .unwrap_or(channel.host_gap)
            .max(for_host);
        let mut rank_time = (channel.rank_stream.at(bytes, 1.0 / channel.pair_bandwidth))
            .unwrap_or(channel.rank_gap.max(for_pair))
            .max(host_time);
        let mut leaving = channel.shortened_by_burst(rank_time, channel.burst as f64);
        let slope = self
            .without_handshake
            .last_slope()
            .max(1.0 / channel.pair_bandwidth);
        let one_way = self.without_handshake.at(bytes, slope);
        let one_way = one_way.unwrap_or(channel.latency + for_pair.max(for_host).min(leaving));

        // If the ping-pong has no room for both the overhead and the gap, they are the same work.
        let (least, handshake) = (self.least_trip(), channel.handshake(bytes));
        let mut send_overhead = channel.send_overhead;
        let needed = send_overhead + leaving + least + channel.receive_overhead;
        if needed > one_way + handshake && host_time < send_overhead.min(leaving) {
            send_overhead = send_overhead.max(rank_time);
            rank_time = host_time.max(1.0 / channel.bandwidth);
            leaving = rank_time;
        }

        // What the ping-pong leaves for trips and overheads. If a table has too little, the
        // handshake gives way first.
        let fixed = send_overhead + channel.receive_overhead;
        let total = one_way + handshake - leaving;
        let longest = match (handshake > 0.0, channel.rdma) {
            (false, _) => channel.latency,
            (true, true) => (total - fixed - least) / 2.0,
            // A rank that reads a message from a socket also finds a request that closely follows
            // it. So the overheads count towards the data's trip, and not the handshake's.
            (true, false) => ((total - fixed - least) / 2.0).min(channel.latency - 2.0 * fixed),
        };
        let handshake_trip = longest.clamp(least, channel.latency);
        let rest = total
            - if handshake > 0.0 {
                2.0 * handshake_trip
            } else {
                0.0
            };
        // An eager message is copied at both ends, as far as the measured times have room for it.
        let room = ((rest - fixed - least) / 2.0).min(rank_time - send_overhead);
        let copy = if handshake > 0.0 {
            0.0
        } else {
            (size / self.copy_bandwidth).min(room).max(0.0)
        };
        Costs {
            send_overhead: send_overhead + copy,
            handshake_trip,
            rank_time,
            host_time,
            trip: (rest - fixed - 2.0 * copy).max(least),
            receive_overhead: channel.receive_overhead + copy,
        }
    }
}

impl Channel {
    /// What is left of a message's time in its queue when so many bytes may pass at once. They
    /// cover its headers too, which are most of a small message's time.
    pub(super) fn shortened_by_burst(&self, time: f64, credit: f64) -> f64 {
        (time - credit / self.bandwidth).max(0.0)
    }
}
