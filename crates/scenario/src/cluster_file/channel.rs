//! What a cluster file says of one channel, and the defaults for the rest.

use smpi_coordinator::network::Channel;

use super::Term;
use super::table::{Result, Table};
use super::values::{Kind, Rate, Size, Switch, Time, Times};

/// TCP is never this quick, so a network below it is taken to have RDMA.
const LEAST_TCP_LATENCY: f64 = 5e-6;

macro_rules! channel_figures {
    ($($key:ident: $kind:ident,)*) => {
        /// The fields of a [`Channel`], where they are given.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct GivenChannel {
            $(pub $key: Option<<$kind as Kind>::Value>,)*
        }

        impl GivenChannel {
            pub(super) const KEYS: &[&str] = &[$(stringify!($key)),*];

            fn read_keys(table: &Table) -> Result<Self> {
                Ok(Self { $($key: table.get(stringify!($key), $kind::read)?,)* })
            }

            fn or(&self, defaults: Channel) -> Channel {
                let given = self.clone();
                Channel { $($key: given.$key.unwrap_or(defaults.$key),)* }
            }

            pub(super) fn terms(&self, table: &'static str, channel: &Channel) -> Vec<Term> {
                vec![$(Term {
                    table,
                    key: stringify!($key),
                    value: $kind::write(&channel.$key),
                    is_given: self.$key.is_some(),
                }),*]
            }
        }
    };
}

channel_figures! {
    latency: Time,
    bandwidth: Rate,
    pair_bandwidth: Rate,
    duplex_bandwidth: Rate,
    send_overhead: Time,
    receive_overhead: Time,
    rank_gap: Time,
    host_gap: Time,
    eager_limit: Size,
    rdma: Switch,
    send_buffer: Size,
    burst: Size,
    one_way: Times,
    rank_stream: Times,
    host_stream: Times,
}

impl GivenChannel {
    /// Keys that only a network has.
    pub(super) const LINK_KEYS: [&str; 3] = ["duplex_bandwidth", "send_buffer", "burst"];

    pub(super) fn read(table: &Table) -> Result<Self> {
        let mut given = Self::read_keys(table)?;
        let first = (given.one_way.as_ref()).and_then(|curve| curve.points().first());
        given.latency = given.latency.or(first.map(|&(_, time)| time));
        for (key, rate) in [
            ("bandwidth", given.bandwidth),
            ("pair_bandwidth", given.pair_bandwidth),
        ] {
            if rate.is_some_and(f64::is_infinite) {
                return Err(table.error(key, format!("`{key}` must be finite")));
            }
        }
        if let (Some(pair), Some(all)) = (given.pair_bandwidth, given.bandwidth)
            && pair > all
        {
            return Err(table.error(
                "pair_bandwidth",
                "`pair_bandwidth` exceeds `bandwidth`, which all pairs share",
            ));
        }
        let overheads = given.send_overhead.unwrap_or(0.0) + given.receive_overhead.unwrap_or(0.0);
        if given.latency.is_some_and(|latency| overheads > latency) {
            return Err(table.error("latency", "`latency` includes the overheads at both ends, so it cannot be less than their sum"));
        }
        if let (Some(latency), Some(&(bytes, time))) = (given.latency, first)
            && time < 0.5 * latency
        {
            return Err(table.error(
                "latency",
                format!(
                    "`latency` contradicts `one_way`, where {bytes} bytes take {}",
                    Time::write(&time)
                ),
            ));
        }
        Ok(given)
    }

    /// `eager_limit` is the library's for a network with or without RDMA.
    pub(super) fn network(&self, eager_limit: impl Fn(bool) -> Option<u64>) -> Channel {
        // A cluster of one node needs no network, so any will do.
        let node = Channel::node(1);
        let latency = self.latency.unwrap_or(node.latency);
        let rdma = (self.rdma).unwrap_or(self.latency.is_some_and(|it| it < LEAST_TCP_LATENCY));
        let defaults = Channel::network(latency, self.bandwidth.unwrap_or(node.bandwidth), rdma);
        self.or(Channel {
            eager_limit: eager_limit(rdma).unwrap_or(defaults.eager_limit),
            ..defaults
        })
    }

    /// A channel through memory, which is like `typical` where nothing is given.
    pub(super) fn memory(&self, typical: &Channel) -> Channel {
        let bandwidth = (self.bandwidth).unwrap_or(
            typical
                .bandwidth
                .max(2.0 * self.pair_bandwidth.unwrap_or(0.0)),
        );
        // Typical tables would override the file's own latency and rate.
        let by_latency = match self
            .latency
            .or(self.pair_bandwidth.map(|_| typical.latency))
        {
            Some(latency) => Channel::memory(latency, bandwidth),
            None => typical.clone(),
        };
        self.or(Channel {
            bandwidth,
            pair_bandwidth: typical.pair_bandwidth.min(bandwidth),
            host_gap: typical.host_gap,
            eager_limit: typical.eager_limit,
            rdma: typical.rdma,
            ..by_latency
        })
    }
}
