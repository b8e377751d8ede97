//! Where the processes of a job are, really and in the simulation.

use std::net::{IpAddr, SocketAddr};
use std::ops::Deref;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const END_OF_NAME: char = '\0';
const SLACK_PER_RANK: Duration = Duration::from_micros(500);
const MOST_SLACK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub address: SocketAddr,
    /// The simulated host.
    pub host: u32,
}

/// A listing for each process, in their order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Directory {
    listings: Vec<Listing>,
    /// One string, because every rank holds all the names and few ever read them.
    host_names: String,
}

impl Directory {
    pub fn push(&mut self, listing: Listing, host_name: Option<&str>) {
        self.listings.push(listing);
        self.host_names += host_name.unwrap_or_default();
        self.host_names.push(END_OF_NAME);
    }

    pub fn append(&mut self, later: Self) {
        self.listings.extend(later.listings);
        self.host_names += &later.host_names;
    }

    /// For [`crate::Endpoint::set_slack`]. Where many ranks share a machine, a reply takes longer
    /// than QUIC would wait to put an acknowledgement on it.
    pub fn slack(&self) -> Duration {
        let mut crowds = FxHashMap::<IpAddr, u32>::default();
        for listing in &self.listings {
            *crowds.entry(listing.address.ip()).or_default() += 1;
        }
        MOST_SLACK.min(SLACK_PER_RANK * crowds.into_values().max().unwrap_or(0))
    }

    /// The real machine of the first process on a simulated host.
    pub fn machine_of(&self, host_name: &str) -> Option<IpAddr> {
        let names = self.host_names.split_terminator(END_OF_NAME);
        let mut processes = names.zip(&self.listings);
        let found = processes.find(|(name, _)| !name.is_empty() && *name == host_name);
        found.map(|(_, listing)| listing.address.ip())
    }
}

impl Deref for Directory {
    type Target = [Listing];

    fn deref(&self) -> &[Listing] {
        &self.listings
    }
}
