//! What ranks and the coordinator share under `smpi check`.

mod schedule;
mod signature;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use self::schedule::{ChoiceId, Polls, Schedule};
pub use self::signature::Signature;
use crate::ProcessId;
use crate::datatype::Element;
use crate::identifiers::RequestId;
use crate::message::{ContextId, Pattern};
use crate::one_sided::Action;
use crate::site::Site;

macro_rules! classes {
    ($($variant:ident $name:literal,)*) => {
        /// A kind of mistake. `docs/check.md` describes each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Class {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Class {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

classes! {
    CollectiveMismatch "collective-mismatch",
    TypeMismatch "type-mismatch",
    Buffer "buffer",
    OneSided "one-sided",
    ReadySend "ready-send",
    ThreadLevel "thread-level",
    MpiError "mpi-error",
    Deadlock "deadlock",
    Failure "failure",
    Buffering "buffering",
    Race "race",
    Output "output",
    UnfinishedRequest "unfinished-request",
    LostMessage "lost-message",
    Leak "leak",
}

/// A mistake that one rank can see by itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mistake {
    pub class: Class,
    pub text: String,
    /// Each call, with what it does.
    pub sides: Vec<(Site, String)>,
}

/// What a checked rank adds to its journal. The first three describe its next send, receive or access.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    /// The program has asked for it, with these types.
    Typed(Signature),
    Wildcard(Choice),
    Access(RemoteAccess),
    /// The rank's part of this window starts at this address.
    Exposed(ContextId, i64),
    OwnAccess(Box<OwnAccess>),
    Collective(CollectiveCall),
    /// A probe with a wildcard source has found a message from this rank.
    Probed(Choice, Pattern, ProcessId),
    /// A wait for any request has returned the one at this index. Some of the others follow, each
    /// with what it waits for.
    Picked(Choice, u32, Vec<(u32, Option<RequestId>)>),
    /// The rank may have looked at its own part of this window.
    Synchronised(ContextId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteAccess {
    pub window: ContextId,
    pub action: Action,
    pub element: Option<Element>,
    /// The target may then poll these bytes, which synchronises it in a way that we cannot see.
    pub is_under_shared_lock: bool,
    /// Of the target's window. A very scattered access lists only its first.
    pub bytes: SmallVec<[Range<i64>; 1]>,
}

/// A rank uses memory that it has put in a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnAccess {
    /// It has no id, because ids must be the same in every run.
    pub site: Site,
    pub role: String,
    pub writes: bool,
    pub addresses: Vec<Range<i64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub id: ChoiceId,
    pub is_forced: bool,
}

/// What the ranks of a collective must agree on. The function is that of the call's site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub context: ContextId,
    /// The caller's rank in the team, the team's size, and that of an intercommunicator's first group.
    pub rank: usize,
    pub size: usize,
    pub split: Option<usize>,
    pub root: Option<usize>,
    pub operator: Option<String>,
    /// The name and the value of another argument that all must give alike.
    pub argument: Option<(String, String)>,
    pub sends: Blocks,
    pub receives: Blocks,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Blocks {
    #[default]
    None,
    Equal(Signature),
    PerPeer(Vec<Signature>),
    /// With the rank at the other end, in the order of matching.
    PerEdge(Vec<(usize, Signature)>),
}
