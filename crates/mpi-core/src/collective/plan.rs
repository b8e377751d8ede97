//! The operations from which an algorithm builds its schedule: send, receive, combine and copy.

use std::ops::Range;

use super::schedule::{LocalWork, Message, Region, Schedule, Step};
use super::segments::Segments;
use super::{Operands, Place};

const SCRATCH: usize = 0;

/// A buffer divided into one block for each rank.
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    pub all: Region,
    pub layout: Layout<'a>,
}

impl Blocks<'_> {
    pub fn one(&self, block: usize) -> Region {
        self.run(block..block + 1)
    }

    pub fn run(&self, blocks: Range<usize>) -> Region {
        self.all.part(self.layout.range(blocks))
    }
}

#[derive(Clone, Copy)]
pub enum Layout<'a> {
    /// Blocks of this many bytes.
    Equal(u64),
    /// `count` elements in `parts` blocks that differ by one element at most.
    Shares {
        count: u64,
        element: u64,
        parts: u64,
    },
    /// Where each block starts, and where the last one ends.
    At(&'a [u64]),
}

impl Layout<'_> {
    pub fn shares(Operands { count, element, .. }: Operands, parts: usize) -> Self {
        Self::Shares {
            count,
            element,
            parts: parts as u64,
        }
    }

    pub fn start(&self, block: usize) -> u64 {
        let index = block as u64;
        match *self {
            Self::Equal(bytes) => index * bytes,
            Self::Shares {
                count,
                element,
                parts,
            } => (count / parts * index + index.min(count % parts)) * element,
            Self::At(offsets) => offsets[block],
        }
    }

    pub fn range(&self, blocks: Range<usize>) -> Range<u64> {
        self.start(blocks.start)..self.start(blocks.end)
    }

    pub fn len(&self, blocks: Range<usize>) -> u64 {
        self.start(blocks.end) - self.start(blocks.start)
    }
}

/// The offsets that [`Layout::At`] takes, for blocks of these sizes.
pub fn offsets(sizes: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut end = 0;
    let ends = sizes.into_iter().map(|size| {
        end += size;
        end
    });
    std::iter::once(0).chain(ends).collect()
}

/// On which side of the operator a peer's data stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    pub fn of(peer: usize, me: usize) -> Self {
        if peer < me { Self::Left } else { Self::Right }
    }
}

/// How data passes between two ranks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Message,
    /// The receiver reads the data where it is, so the timed message is only a flag.
    SharedMemory,
}

/// A schedule under construction. Peers are ranks of the team.
///
/// Steps are executed in the order written, and a send never blocks. So within a round, every
/// send must be written before the first receive.
///
/// Every reduction counts as local work. A copy counts only where an algorithm says so, because
/// most of ours have no counterpart in a real library.
pub struct Plan<'a> {
    pub place: &'a Place<'a>,
    schedule: Schedule,
    moves_data: bool,
    receiving: bool,
    /// Replaces the size of segment that an algorithm asks for.
    forced_segment: Option<u64>,
    /// Bytes of the input that already lie in a buffer which may be overwritten.
    input_copied: u64,
}

impl<'a> Plan<'a> {
    pub fn new(place: &'a Place<'a>, moves_data: bool, forced_segment: Option<u64>) -> Self {
        let schedule = Schedule {
            buffers: SCRATCH + 1,
            ..Schedule::default()
        };
        Self {
            place,
            schedule,
            moves_data,
            receiving: false,
            forced_segment,
            input_copied: 0,
        }
    }

    pub fn finish(mut self, output: Region) -> Schedule {
        self.wait();
        self.schedule.output = output;
        self.schedule
    }

    pub fn buffer(&mut self, len: u64) -> Region {
        self.schedule.buffers += 1;
        Region::whole(self.schedule.buffers - 1, len)
    }

    pub fn blocks<'c>(&mut self, layout: Layout<'c>, count: usize) -> Blocks<'c> {
        let all = self.buffer(layout.start(count));
        Blocks { all, layout }
    }

    /// A buffer that starts with the rank's contribution.
    pub fn input(&mut self, len: u64) -> Region {
        let region = self.buffer(len);
        self.schedule.input = Some(region);
        region
    }

    pub fn input_blocks<'c>(&mut self, layout: Layout<'c>, count: usize) -> Blocks<'c> {
        let all = self.input(layout.start(count));
        Blocks { all, layout }
    }

    /// Ends the round, if it has any message.
    pub fn wait(&mut self) {
        let end = self.schedule.messages.len() as u32;
        if end > self.schedule.round_ends.last().copied().unwrap_or(0) {
            self.schedule.round_ends.push(end);
        }
        self.receiving = false;
    }

    pub fn segments(&self, data: Region, wanted: u64, element: u64) -> Segments {
        Segments::new(
            data,
            self.forced_segment.unwrap_or(wanted),
            element,
            self.place.size,
        )
    }

    pub fn send(&mut self, peer: usize, from: Region) {
        self.send_by(Medium::Message, peer, from);
    }

    pub fn receive(&mut self, peer: usize, into: Region) {
        self.receive_by(Medium::Message, peer, into);
    }

    pub fn send_by(&mut self, medium: Medium, peer: usize, from: Region) {
        debug_assert!(!self.receiving);
        self.message(medium, peer, from.len, true);
        self.step(|| Step::Send { peer, from });
    }

    pub fn receive_by(&mut self, medium: Medium, peer: usize, into: Region) {
        self.receiving = true;
        self.message(medium, peer, into.len, false);
        self.step(|| Step::Receive { peer, into });
    }

    /// A round of one send.
    pub fn send_and_wait(&mut self, peer: usize, from: Region) {
        self.send(peer, from);
        self.wait();
    }

    /// A round of one receive.
    pub fn receive_and_wait(&mut self, peer: usize, into: Region) {
        self.receive(peer, into);
        self.wait();
    }

    /// Receives an operand, and combines it with `into`.
    pub fn receive_and_combine(&mut self, peer: usize, side: Side, into: Region) {
        self.receive_and_combine_by(Medium::Message, peer, side, into);
    }

    pub fn receive_and_combine_by(
        &mut self,
        medium: Medium,
        peer: usize,
        side: Side,
        into: Region,
    ) {
        let theirs = Region::whole(SCRATCH, into.len);
        self.receive_by(medium, peer, theirs);
        self.combine_on_side(theirs, side, into);
    }

    /// Combines `theirs` with `into`. On the right side, `theirs` is overwritten too.
    pub fn combine_on_side(&mut self, theirs: Region, side: Side, into: Region) {
        if side == Side::Left {
            self.combine(theirs, into);
        } else {
            self.combine(into, theirs);
            self.copy(theirs, into);
        }
    }

    /// Replaces `right` by `left` op `right`.
    pub fn combine(&mut self, left: Region, right: Region) {
        if right.len > 0 {
            self.work().reduced += right.len;
            self.step(|| Step::Combine { left, right });
        }
    }

    pub fn copy(&mut self, from: Region, into: Region) {
        debug_assert_eq!(from.len, into.len);
        self.step(|| Step::Copy { from, into });
    }

    /// Copies the rank's own block, as a real library must too.
    pub fn copy_own(&mut self, from: Region, into: Region) {
        self.count_copy(from.len);
        self.copy(from, into);
    }

    /// A real library copies or packs so many bytes at this point.
    pub fn count_copy(&mut self, bytes: u64) {
        if bytes > 0 {
            self.work().copied += bytes;
        }
    }

    /// A real library copies `part` of the input before it reduces into it, unless an earlier stage
    /// of the call has done so. Parts come in the order of their offsets.
    pub fn count_input_copy(&mut self, part: Region) {
        let end = part.offset + part.len;
        self.count_copy(end.saturating_sub(self.input_copied.max(part.offset)));
        self.input_copied = self.input_copied.max(end);
    }

    /// The algorithm counts its own copies of the input.
    pub fn skip_input_copy(&mut self) {
        self.input_copied = u64::MAX;
    }

    /// Work that follows a receive cannot start before the round is over.
    fn work(&mut self) -> &mut LocalWork {
        let round = self.schedule.rounds() + usize::from(self.receiving);
        let work = &mut self.schedule.work;
        if work.len() <= round {
            work.resize(round + 1, LocalWork::default());
        }
        &mut work[round]
    }

    pub fn duplicate(&mut self, from: Region) -> Region {
        let into = self.buffer(from.len);
        self.copy(from, into);
        into
    }

    /// Puts `pieces` of `from`, which cover it, in a new buffer in that order.
    pub fn rearrange(&mut self, from: Region, pieces: impl Pieces) -> Region {
        let into = self.buffer(from.len);
        self.collect(from, pieces, into);
        into
    }

    /// Sends `pieces` of `from` as one message.
    pub fn send_pieces(&mut self, peer: usize, from: Region, pieces: impl Pieces) {
        let joined = Region::whole(SCRATCH, total(&pieces));
        self.collect(from, pieces, joined);
        self.send(peer, joined);
    }

    pub fn receive_pieces(&mut self, peer: usize, into: Region, pieces: impl Pieces) {
        let joined = Region::whole(SCRATCH, total(&pieces));
        self.receive(peer, joined);
        self.spread(joined, pieces, into);
    }

    pub fn spread(&mut self, from: Region, pieces: impl Pieces, into: Region) {
        if from.len > 0 {
            self.step(|| Step::Spread {
                from,
                pieces: pieces.into_iter().collect(),
                into,
            });
        }
    }

    fn collect(&mut self, from: Region, pieces: impl Pieces, into: Region) {
        if into.len > 0 {
            self.step(|| Step::Collect {
                from,
                pieces: pieces.into_iter().collect(),
                into,
            });
        }
    }

    fn message(&mut self, medium: Medium, peer: usize, bytes: u64, outgoing: bool) {
        debug_assert!(peer != self.place.rank && peer < self.place.size);
        let (peer, is_flag) = (peer as u32, medium == Medium::SharedMemory);
        self.schedule.messages.push(Message {
            bytes: if is_flag { 0 } else { bytes },
            is_flag,
            peer,
            outgoing,
        });
    }

    fn step(&mut self, step: impl FnOnce() -> Step) {
        if self.moves_data {
            self.schedule.steps.push(step());
        }
    }
}

/// Byte ranges within a region, listed lazily because the time plane seldom needs them.
pub trait Pieces: IntoIterator<Item = Range<u64>> + Clone {}

impl<T: IntoIterator<Item = Range<u64>> + Clone> Pieces for T {}

pub fn total(pieces: &impl Pieces) -> u64 {
    (pieces.clone().into_iter())
        .map(|piece| piece.end - piece.start)
        .sum()
}
