//! What identifies a message, both for the ranks and for the coordinator.

use serde::{Deserialize, Serialize};

use crate::ProcessId;

/// Keeps the messages of one communicator apart from all others. Never reused.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ContextId(pub u64);

impl ContextId {
    const LEADER_BITS: u32 = crate::group::MAX_PROCESSES.ilog2();

    /// The `serial`-th context that `leader` creates.
    pub fn minted(leader: ProcessId, serial: u64) -> Self {
        Self((serial << Self::LEADER_BITS | u64::from(leader.0)) << 1)
    }

    /// The companion context for the library's own messages, which the program cannot receive.
    pub fn private(self) -> Self {
        Self(self.0 | 1)
    }

    pub fn public(self) -> Self {
        Self(self.0 & !1)
    }
}

/// Wider than the user's tags, so that the library's own messages have room for theirs.
pub type Tag = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Envelope {
    pub context: ContextId,
    pub source: ProcessId,
    pub tag: Tag,
}

/// What a receive or a probe accepts. `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pattern {
    pub context: ContextId,
    pub source: Option<ProcessId>,
    pub tag: Option<Tag>,
}

impl Pattern {
    pub fn accepts(&self, envelope: &Envelope) -> bool {
        self.overlaps(&(*envelope).into())
    }

    /// Whether some message would satisfy both.
    pub fn overlaps(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        self.context == other.context
            && agree(self.source, other.source)
            && agree(self.tag, other.tag)
    }
}

impl From<Envelope> for Pattern {
    fn from(
        Envelope {
            context,
            source,
            tag,
        }: Envelope,
    ) -> Self {
        Self {
            context,
            source: Some(source),
            tag: Some(tag),
        }
    }
}

/// A ready send is a standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SendMode {
    Standard,
    Buffered,
    Synchronous,
}

impl SendMode {
    /// Whether the send is complete as soon as it is posted. Ranks and the coordinator share this.
    pub fn completes_at_once(self, bytes: u64, eager_limit: u64) -> bool {
        match self {
            Self::Standard => bytes < eager_limit,
            Self::Buffered => true,
            Self::Synchronous => false,
        }
    }
}
