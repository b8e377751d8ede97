//! What the two ends of a partitioned transfer have in common.

use std::ops::Range;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::message::{self, Pattern, SendMode};
use smpi_rank_daemon::RequestId;

use crate::buffer::Buffer;
use crate::handle::lock;
use crate::prelude::*;

/// With more partitions than this, neighbours share a message.
const MAX_MESSAGES: usize = 256;

/// The message that holds the sender's [`Cut`].
pub const ANNOUNCEMENT: usize = MAX_MESSAGES;

/// A tag in the private context holds the user's tag, the channel's number and the message's.
const MESSAGE_BITS: u32 = 9;
const CHANNEL_BITS: u32 = 23;

/// How a buffer is cut into partitions.
#[derive(Clone, Copy, Default)]
pub struct Cut {
    pub partitions: usize,
    bytes: usize,
}

impl Cut {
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

    /// The messages that fill one `partition` of the receiver's cut, which is `other`.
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

type PeerAndTag = (Option<usize>, message::Tag);

/// How many channels of each kind a communicator has had.
#[derive(Default)]
struct Numbers(Mutex<FxHashMap<(Direction, PeerAndTag), i64>>);

/// The arguments from `buf` to `comm`.
pub struct Channel {
    pub buffer: Buffer,
    pub cut: Cut,
    /// `None` is `MPI_PROC_NULL`.
    pub peer: Option<usize>,
    pub tag: message::Tag,
    comm: Comm,
    number: i64,
}

impl Param for Channel {
    const WIDTH: usize = 7;

    fn from_args(args: Args) -> Result<Self> {
        let (partitions, count): (usize, usize) = (args.get(1)?, args.get(2)?);
        let buffer = Buffer::new(args.get(0)?, partitions.saturating_mul(count), args.get(3)?)?;
        let comm: Comm = args.get(6)?;
        let peer = match args.get(4)? {
            Rank::Of(rank) => comm.peer(rank).map(|_| Some(rank))?,
            Rank::ProcNull => None,
            _ => return Err(ErrorClass::Rank.because("a partitioned call must name its peer")),
        };
        let Tag(Some(tag)) = args.get(5)? else {
            return Err(ErrorClass::Tag.because("a partitioned call must name its tag"));
        };
        let cut = Cut {
            partitions,
            bytes: buffer.size() / partitions.max(1),
        };
        Ok(Self {
            buffer,
            cut,
            peer,
            tag,
            comm,
            number: 0,
        })
    }
}

impl Channel {
    /// Ends match in the order in which they were made, whatever the order of their starts.
    pub fn numbered(mut self, direction: Direction) -> Self {
        let numbers = self.comm.extension::<Numbers>();
        let mut numbers = lock(&numbers.0);
        let next = numbers
            .entry((direction, (self.peer, self.tag)))
            .or_default();
        self.number = *next % (1 << CHANNEL_BITS);
        *next += 1;
        self
    }

    pub fn daemon(&self) -> &'static Daemon {
        self.comm.daemon()
    }

    pub fn blame(&self) -> Blame {
        self.comm.blame().clone()
    }

    /// The `last` message alone, while it is incomplete. Polls that name no others stay cheap.
    pub fn straggler(&self, last: Option<RequestId>) -> Option<Requests> {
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
        Some(self.daemon().send(
            to,
            context,
            self.tag_of(message),
            mode,
            false,
            payload.into(),
        ))
    }

    pub fn receive(&self, message: usize) -> Option<RequestId> {
        Some(self.daemon().receive(Pattern {
            context: self.comm.context().private(),
            source: Some(self.comm.peers().process(self.peer?)),
            tag: Some(self.tag_of(message)),
        }))
    }
}
