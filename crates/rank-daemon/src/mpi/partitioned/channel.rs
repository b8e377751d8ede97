//! What the two ends of a partitioned transfer have in common.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::message::{self, Pattern, SendMode};
use smpi_mpi_core::{ErrorClass, Result, ensure};

use crate::mpi::{Buffer, Comm, ErrhandlerSlot, Rank, Tag, lock};
use crate::{Daemon, RequestId};

/// With more partitions than this, neighbours share a message.
const MAX_MESSAGES: usize = 256;

/// The message that holds the sender's [`Partitioning`].
pub const ANNOUNCEMENT: usize = MAX_MESSAGES;

/// A tag in the private context holds the user's tag, the channel's number and the message's.
const MESSAGE_BITS: u32 = 9;
const CHANNEL_BITS: u32 = 23;

/// How a buffer is divided.
#[derive(Clone, Copy, Default)]
pub struct Partitioning {
    pub partitions: usize,
    bytes: usize,
}

impl Partitioning {
    pub fn encode(self) -> Vec<u8> {
        [self.partitions, self.bytes]
            .map(|word| (word as u64).to_le_bytes())
            .concat()
    }

    pub fn decode(encoded: &[u8]) -> Self {
        let word = |index: usize| u64::from_le_bytes(encoded.as_chunks().0[index]) as usize;
        Self {
            partitions: word(0),
            bytes: word(1),
        }
    }

    pub fn check(self, partition: usize) -> Result<()> {
        let count = self.partitions;
        ensure!(
            partition < count,
            Arg,
            "partition is {partition}, but there are {count}"
        );
        Ok(())
    }

    pub fn bytes_of(self, partitions: Range<usize>) -> Range<usize> {
        partitions.start * self.bytes..partitions.end * self.bytes
    }

    fn per_message(self) -> usize {
        self.partitions.div_ceil(MAX_MESSAGES).max(1)
    }

    pub fn messages(self) -> usize {
        self.partitions.div_ceil(self.per_message())
    }

    pub fn message_of(self, partition: usize) -> usize {
        partition / self.per_message()
    }

    pub fn partitions_in(self, message: usize) -> Range<usize> {
        message * self.per_message()..self.partitions.min((message + 1) * self.per_message())
    }

    /// The messages that fill one `partition` of the receiver's partitioning, which is `other`.
    pub fn messages_for(self, other: Self, partition: usize) -> Range<usize> {
        // Empty partitions arrive too. They pair up as if both buffers had one size.
        let (own_bytes, other_bytes) = match other.bytes {
            0 => (other.partitions, self.partitions),
            _ => (self.bytes, other.bytes),
        };
        let bytes = partition * other_bytes..(partition + 1) * other_bytes;
        let size = (self.per_message() * own_bytes).max(1);
        (bytes.start / size).min(self.messages())..bytes.end.div_ceil(size).min(self.messages())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    In,
    Out,
}

/// How many channels a communicator has had, for each direction, peer and tag.
pub type ChannelCounts = FxHashMap<(Direction, Option<usize>, message::Tag), i64>;

pub struct Channel {
    pub partitioning: Partitioning,
    /// `None` is `MPI_PROC_NULL`.
    pub peer: Option<usize>,
    pub tag: message::Tag,
    comm: Comm,
    /// Ends match in the order in which they were made, whatever the order of their starts.
    number: i64,
}

impl Channel {
    pub fn new(
        comm: &Comm,
        direction: Direction,
        (buffer, partitions): (&Buffer, usize),
        peer: Rank,
        tag: Tag,
    ) -> Result<Self> {
        let peer = match peer {
            Rank::Of(rank) => comm.peer(rank).map(|_| Some(rank))?,
            Rank::ProcNull => None,
            _ => return Err(ErrorClass::Rank.because("a partitioned call must name its peer")),
        };
        let Some(tag) = tag.wanted()? else {
            return Err(ErrorClass::Tag.because("a partitioned call must name its tag"));
        };
        let bytes = buffer.items_per_block(partitions)? * buffer.datatype().size() as usize;
        let mut counts = lock(comm.channel_counts());
        let count = counts.entry((direction, peer, tag)).or_default();
        *count += 1;
        Ok(Self {
            partitioning: Partitioning { partitions, bytes },
            peer,
            tag,
            comm: comm.clone(),
            number: (*count - 1) % (1 << CHANNEL_BITS),
        })
    }

    pub fn daemon(&self) -> &'static Daemon {
        self.comm.daemon()
    }

    pub fn slot(&self) -> &ErrhandlerSlot {
        self.comm.errhandler_slot()
    }

    /// The `last` message, if it is incomplete. Waiting for it alone first keeps polls cheap.
    pub fn if_incomplete(&self, last: Option<RequestId>) -> Option<Requests> {
        last.filter(|&last| !self.daemon().is_complete(last))
            .map(|last| [last].as_slice().into())
    }

    fn tag_of(&self, message: usize) -> message::Tag {
        (self.tag << CHANNEL_BITS | self.number) << MESSAGE_BITS | message as message::Tag
    }

    pub fn send(&self, message: usize, mode: SendMode, payload: Vec<u8>) -> Option<RequestId> {
        let (to, context) = (
            self.comm.peers().process(self.peer?),
            self.comm.context().private(),
        );
        Some(
            self.daemon()
                .send(to, context, self.tag_of(message), mode, false, payload),
        )
    }

    pub fn receive(&self, message: usize) -> Option<RequestId> {
        Some(self.daemon().receive(Pattern {
            context: self.comm.context().private(),
            source: Some(self.comm.peers().process(self.peer?)),
            tag: Some(self.tag_of(message)),
        }))
    }
}
