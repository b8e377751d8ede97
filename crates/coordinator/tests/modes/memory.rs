//! Counts the payloads that a rank holds, in memory and in its overflow store.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use smpi_mpi_core::engine::Overflow;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    in_memory: usize,
    pub peak: usize,
    /// All that has ever gone to the overflow store.
    pub overflowed: usize,
}

#[derive(Clone, Default)]
pub struct Gauge(Arc<Mutex<Usage>>);

impl Gauge {
    pub fn usage(&self) -> Usage {
        *self.0.lock().unwrap()
    }

    /// A copy that counts for as long as anything refers to it.
    pub fn track(&self, payload: &[u8]) -> Bytes {
        let mut usage = self.0.lock().unwrap();
        usage.in_memory += payload.len();
        usage.peak = usage.peak.max(usage.in_memory);
        Bytes::from_owner(Tracked(payload.to_vec(), self.clone()))
    }

    pub fn overflow(&self) -> Box<dyn Overflow> {
        Box::new(Store(BTreeMap::new(), self.clone()))
    }
}

struct Tracked(Vec<u8>, Gauge);

impl AsRef<[u8]> for Tracked {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.1.0.lock().unwrap().in_memory -= self.0.len();
    }
}

struct Store(BTreeMap<u64, Vec<u8>>, Gauge);

impl Overflow for Store {
    fn put(&mut self, payload: &[u8]) -> Option<u64> {
        let mut usage = self.1.0.lock().unwrap();
        let place = usage.overflowed as u64;
        usage.overflowed += payload.len();
        self.0.insert(place, payload.to_vec());
        Some(place)
    }

    fn take(&mut self, place: u64, bytes: usize) -> Bytes {
        let payload = self.0.remove(&place).unwrap();
        assert_eq!(payload.len(), bytes);
        payload.into()
    }
}
