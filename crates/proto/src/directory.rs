//! Where the processes of a job are, really and in the simulation.

use std::net::{IpAddr, SocketAddr};
use std::ops::Deref;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Error, codec};

const END_OF_NAME: char = '\0';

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

    /// All ranks get the same bytes, so the coordinator need not hold a copy for each.
    pub fn encode(&self) -> Bytes {
        let mut bytes = Vec::new();
        codec::encode(self, &mut bytes);
        bytes.into()
    }

    pub fn append_encoded(&mut self, later: &[u8]) -> Result<(), Error> {
        match self.is_empty() {
            true => *self = codec::decode_exactly(later)?,
            false => self.append(codec::decode_exactly(later)?),
        }
        Ok(())
    }

    pub fn most_on_one_machine(&self) -> u32 {
        let mut ranks_on = FxHashMap::<IpAddr, u32>::default();
        for listing in &self.listings {
            *ranks_on.entry(listing.address.ip()).or_default() += 1;
        }
        ranks_on.into_values().max().unwrap_or(0)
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
