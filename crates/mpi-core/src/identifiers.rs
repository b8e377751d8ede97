//! The numbers by which a rank and the coordinator refer to the same things.

use serde::{Deserialize, Serialize};

macro_rules! identifiers {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);
    )*};
}

identifiers! {
    /// Counted per rank and never reused.
    RequestId(u64);
    /// Counted per rank and never reused.
    QuestionId(u64);
    /// One rank's name for the processes with which it runs collectives.
    TeamId(u64);
    /// One rank's name for a place in the program that calls MPI.
    SiteId(u32);
    /// Keeps concurrent collectives on one context apart.
    Lane(i64);
}

impl Lane {
    /// For a collective that is identified by a tag. The others count up from 0, in the order of
    /// their calls.
    pub fn tagged(tag: i32) -> Self {
        Self(-1 - i64::from(tag))
    }

    pub fn is_tagged(self) -> bool {
        self.0 < 0
    }
}
