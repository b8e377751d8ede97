//! One rank's part in a collective: rounds of messages, and what happens to the data.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// What a rank's own processor does to data, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalWork {
    /// Copied, packed or unpacked.
    pub copied: u64,
    /// Of one operand.
    pub reduced: u64,
}

/// A range of bytes in one of an execution's buffers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Region {
    pub buffer: usize,
    pub buffer_len: u64,
    pub offset: u64,
    pub len: u64,
}

impl Region {
    pub const EMPTY: Self = Self::whole(0, 0);

    pub const fn whole(buffer: usize, len: u64) -> Self {
        Self {
            buffer,
            buffer_len: len,
            offset: 0,
            len,
        }
    }

    pub fn part(self, range: Range<u64>) -> Self {
        debug_assert!(range.start <= range.end && range.end <= self.len);
        Self {
            offset: self.offset + range.start,
            len: range.end - range.start,
            ..self
        }
    }

    pub fn is_whole(&self) -> bool {
        self.len == self.buffer_len
    }

    pub fn range(&self) -> Range<usize> {
        self.offset as usize..(self.offset + self.len) as usize
    }
}

#[derive(Debug)]
pub(super) enum Step {
    Send {
        peer: usize,
        from: Region,
    },
    Receive {
        peer: usize,
        into: Region,
    },
    Copy {
        from: Region,
        into: Region,
    },
    /// Joins `pieces` of `from`, to fill `into`.
    Collect {
        from: Region,
        pieces: Vec<Range<u64>>,
        into: Region,
    },
    /// Cuts up `from`, to fill `pieces` of `into`.
    Spread {
        from: Region,
        pieces: Vec<Range<u64>>,
        into: Region,
    },
    /// Replaces `right` by `left` op `right`. The two lie in different buffers.
    Combine {
        left: Region,
        right: Region,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Message {
    pub bytes: u64,
    pub peer: u32,
    pub outgoing: bool,
    /// It stands for a flag in shared memory, which the receiver watches.
    pub is_flag: bool,
}

/// How a rank's arguments decide which real messages it exchanges.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum DataPath {
    /// They do not, or they decide the timed messages in the same way.
    #[default]
    Fixed,
    /// They choose one of several algorithms, whose number this is.
    Chosen(u16),
    /// No message is sent for an empty block.
    WithoutEmpty,
}

/// A round's messages are posted together, and the next round starts when all have completed.
/// No round is empty, and no message goes from a rank to itself.
#[derive(Debug, Default)]
pub struct Schedule {
    pub(super) messages: SmallVec<[Message; 8]>,
    pub(super) round_ends: SmallVec<[u32; 8]>,
    /// What precedes each round. Entries of no work at the end are left out.
    pub(super) work: SmallVec<[LocalWork; 8]>,
    /// Empty on the time plane, where no data moves.
    pub(super) steps: Vec<Step>,
    pub(super) buffers: usize,
    pub(super) input: Option<Region>,
    pub(super) output: Region,
    pub(super) data_path: DataPath,
}

impl Schedule {
    pub fn rounds(&self) -> usize {
        self.round_ends.len()
    }

    /// The peer and the size of each send.
    pub fn sends(&self, round: usize) -> impl Iterator<Item = (usize, u64)> {
        self.round(round)
            .filter(|message| message.outgoing)
            .map(|message| (message.peer as usize, message.bytes))
    }

    /// For each send, whether it stands for a flag in shared memory.
    pub fn flags(&self, round: usize) -> impl Iterator<Item = bool> {
        let sends = self.round(round).filter(|message| message.outgoing);
        sends.map(|message| message.is_flag)
    }

    /// The peer and the expected size of each receive.
    pub fn receives(&self, round: usize) -> impl Iterator<Item = (usize, u64)> {
        self.round(round)
            .filter(|message| !message.outgoing)
            .map(|message| (message.peer as usize, message.bytes))
    }

    /// What a real library would copy and reduce before it posts `round`. With [`Self::rounds`] as
    /// `round`, it is what follows the last one.
    pub fn work(&self, round: usize) -> LocalWork {
        self.work.get(round).copied().unwrap_or_default()
    }

    /// The mark of a timed send or receive of `bytes`. The two match only if their marks are equal.
    /// Unequal marks mean that the ranks' arguments differ so much that their real messages do not
    /// match. Then the timed ones must not match either, so that a deadlock is reported.
    pub fn mark(&self, bytes: u64) -> u16 {
        match self.data_path {
            DataPath::Fixed => 0,
            DataPath::Chosen(algorithm) => algorithm,
            DataPath::WithoutEmpty => u16::from(bytes == 0),
        }
    }

    fn round(&self, round: usize) -> impl Iterator<Item = &Message> {
        let start = round.checked_sub(1).map_or(0, |last| self.round_ends[last]);
        self.messages[start as usize..self.round_ends[round] as usize].iter()
    }
}
