//! The places from which the program calls MPI, and what each has done.

use std::fmt;

use rustc_hash::FxHashMap;
use smpi_coordinator::timeline::Traffic;
use smpi_mpi_core::journal::{Entry, Query, Site};

use super::Breakdown;
use crate::sources::short_source;

/// Counts the places from which any rank calls MPI. The first stands for the program's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call {
    pub function: String,
    /// File and line, or the function that calls.
    pub source: Option<String>,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match (&*self.function, &self.source) {
            ("", _) => "the start".into(),
            (function, None) => function.into(),
            (function, Some(source)) => format!("{function} ({})", short_source(source)),
        };
        f.pad(&text.replace(char::is_control, "?"))
    }
}

/// Messages by the number of bits in their size.
#[derive(Clone, Debug, Default)]
pub struct Sizes(pub Vec<Traffic>);

impl Sizes {
    pub fn add(&mut self, bytes: u64) {
        let bits = (u64::BITS - bytes.leading_zeros()) as usize;
        (self.0).resize(self.0.len().max(bits + 1), Traffic::default());
        self.0[bits].add(bytes);
    }

    pub fn total(&self) -> Traffic {
        self.0.iter().copied().sum()
    }

    fn merge(&mut self, other: &Self) {
        (self.0).resize(self.0.len().max(other.0.len()), Traffic::default());
        for (sum, part) in self.0.iter_mut().zip(&other.0) {
            *sum = [*sum, *part].into_iter().sum();
        }
    }
}

/// Of a rank, or of a call on all ranks.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub calls: u64,
    /// Computing belongs to no call.
    pub time: Breakdown,
    pub sent: Sizes,
    pub received: Sizes,
}

impl Usage {
    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.time += other.time;
        self.sent.merge(&other.sent);
        self.received.merge(&other.received);
    }
}

#[derive(Clone, Debug, Default)]
pub struct CallUsage {
    pub call: Call,
    pub usage: Usage,
}

#[derive(Default)]
pub(super) struct CallIds {
    ids: FxHashMap<Call, CallId>,
    /// By id, whether one call of the function may repeat a kind of entry.
    is_compound: Vec<bool>,
}

impl CallIds {
    /// Adds a new call to the list.
    pub fn of(&mut self, site: &Site, calls: &mut Vec<CallUsage>) -> CallId {
        let call = Call {
            function: site.function.clone(),
            source: site.source.clone(),
        };
        *self.ids.entry(call).or_insert_with_key(|call| {
            const PARTS: [&str; 9] = [
                "Waitall", "Testall", "some", "Startall", "omm_", "Win_", "File_", "Cart_", "raph_",
            ];
            self.is_compound.resize(calls.len(), false);
            (self.is_compound).push(PARTS.iter().any(|part| call.function.contains(part)));
            let (call, usage) = (call.clone(), Usage::default());
            calls.push(CallUsage { call, usage });
            CallId(calls.len() as u32 - 1)
        })
    }

    /// A journal does not mark where calls begin. One does with the first entry after a change of
    /// site or after computing, and with an entry whose kind the call has had. `seen` has those.
    pub fn begins_call(&self, call: CallId, entry: &Entry, seen: &mut u8) -> bool {
        let kind = match entry {
            Entry::Site(_) | Entry::Compute(_) | Entry::Declared(_) => {
                *seen = 0;
                return false;
            }
            Entry::Send { .. } => 1,
            Entry::Receive { .. } | Entry::ReceiveClaimed(_) => 2,
            Entry::Collective { .. } => 4,
            Entry::Access { .. } => 8,
            Entry::Wait { .. }
            | Entry::Ask {
                query: Query::Registry(_),
                ..
            } => 16,
            Entry::Reading(_) | Entry::Sleep(_) => 32,
            _ => return false,
        };
        let repeats = *seen & kind != 0 && self.is_compound.get(call.0 as usize) != Some(&true);
        let begins = *seen == 0 || repeats;
        *seen = kind | if begins { 0 } else { *seen };
        begins
    }
}
