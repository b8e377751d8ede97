//! Carries out a schedule on real data.

use std::mem;
use std::ops::Range;

use bytes::Bytes;

use super::schedule::{Region, Schedule, Step};
use crate::contents::{Contents, Folded};
use crate::reducer::Reducer;
use crate::{Error, ErrorClass, Result};

/// The messages of one collective, first in, first out for each pair of ranks.
pub trait Exchange {
    fn send(&mut self, peer: usize, payload: Contents);
    fn receive(&mut self, peer: usize) -> Option<Contents>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    NeedsUserOperator,
    Done,
}

/// Shared with messages for as long as nothing writes to it, so that passing data on is free.
/// It stays empty while all that it should hold has come from folded memory.
#[derive(Clone)]
enum Buffer {
    Shared(Bytes),
    Owned(Vec<u8>),
}

impl Default for Buffer {
    fn default() -> Self {
        Self::Owned(Vec::new())
    }
}

impl Buffer {
    fn lacks(&self, region: Region) -> bool {
        region.len > 0
            && match self {
                Self::Shared(bytes) => bytes.is_empty(),
                Self::Owned(bytes) => bytes.is_empty(),
            }
    }

    fn view(&self, region: Region) -> &[u8] {
        match self {
            _ if region.len == 0 => &[],
            Self::Shared(bytes) => &bytes[region.range()],
            Self::Owned(bytes) => &bytes[region.range()],
        }
    }

    fn edit(&mut self, region: Region) -> &mut [u8] {
        let mut bytes = mem::take(self).into_vec();
        if bytes.is_empty() {
            bytes = vec![0; region.buffer_len as usize];
        }
        *self = Self::Owned(bytes);
        let Self::Owned(bytes) = self else {
            unreachable!("it was just assigned")
        };
        &mut bytes[region.range()]
    }

    fn read(&mut self, region: Region) -> Bytes {
        match self {
            _ if region.len == 0 => Bytes::new(),
            Self::Shared(bytes) => bytes.slice(region.range()),
            Self::Owned(bytes) if region.is_whole() => {
                let bytes = Bytes::from(mem::take(bytes));
                *self = Self::Shared(bytes.clone());
                bytes
            }
            // Sharing a part would make the next write copy the whole.
            Self::Owned(bytes) => Bytes::copy_from_slice(&bytes[region.range()]),
        }
    }

    fn write(&mut self, region: Region, bytes: Bytes) {
        match region.len {
            0 => {}
            _ if region.is_whole() => *self = Self::Shared(bytes),
            _ => self.edit(region).copy_from_slice(&bytes),
        }
    }

    fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Shared(bytes) => bytes.into(),
            Self::Owned(bytes) => bytes,
        }
    }
}

pub struct Execution {
    schedule: Schedule,
    next_step: usize,
    buffers: Vec<Buffer>,
    reducer: Option<Reducer>,
    /// The first wrong size. The schedule continues, so that no peer waits for ever. But it sends
    /// empty messages from then on, so that the peers notice the error too.
    error: Option<Error>,
}

impl Execution {
    /// `schedule` is one for the data plane. `input` is what this rank contributes, packed, with
    /// its blocks in rank order, or `None` if that is folded.
    pub fn new(schedule: Schedule, input: Option<Vec<u8>>, reducer: Option<Reducer>) -> Self {
        let mut execution = Self {
            buffers: vec![Buffer::default(); schedule.buffers],
            schedule,
            next_step: 0,
            reducer,
            error: None,
        };
        if let Some((region, input)) = execution.schedule.input.zip(input) {
            execution.accept(None, input.into(), region);
        }
        execution
    }

    /// Goes as far as it can without waiting, and without running the user's code.
    pub fn advance(&mut self, exchange: &mut impl Exchange) -> Progress {
        while let Some(step) = self.schedule.steps.get(self.next_step) {
            match *step {
                Step::Send { peer, .. } if self.error.is_some() => {
                    exchange.send(peer, Bytes::new().into())
                }
                Step::Send { peer, from } if self.buffers[from.buffer].lacks(from) => {
                    exchange.send(peer, Contents::Folded(Folded::new(from.len as usize, &[])))
                }
                Step::Copy { from, .. }
                | Step::Collect { from, .. }
                | Step::Spread { from, .. }
                    if self.buffers[from.buffer].lacks(from) => {}
                Step::Send { peer, from } => {
                    exchange.send(peer, self.buffers[from.buffer].read(from).into());
                }
                Step::Receive { peer, into } => match exchange.receive(peer) {
                    Some(payload) => self.accept(Some(peer), payload, into),
                    None => return Progress::Waiting,
                },
                Step::Copy { from, into } => {
                    let bytes = self.buffers[from.buffer].read(from);
                    self.buffers[into.buffer].write(into, bytes);
                }
                Step::Collect {
                    from,
                    ref pieces,
                    into,
                } => {
                    let bytes = collect(self.buffers[from.buffer].view(from), pieces, into.len);
                    self.buffers[into.buffer].write(into, bytes);
                }
                Step::Spread {
                    from,
                    ref pieces,
                    into,
                } => {
                    let bytes = self.buffers[from.buffer].read(from);
                    spread(&bytes, pieces, self.buffers[into.buffer].edit(into));
                }
                Step::Combine { .. } if self.error.is_some() => {}
                Step::Combine { .. } if self.reducer.as_ref().is_some_and(|r| r.calls_user) => {
                    return Progress::NeedsUserOperator;
                }
                Step::Combine { left, right } => self.combine(left, right),
            }
            self.next_step += 1;
        }
        Progress::Done
    }

    /// To be called after [`Progress::NeedsUserOperator`], under no lock.
    pub fn run_user_operator(&mut self) {
        while let Some(&Step::Combine { left, right }) = self.schedule.steps.get(self.next_step) {
            self.combine(left, right);
            self.next_step += 1;
        }
    }

    /// What this rank receives, packed, with its blocks in rank order. Empty if all of it was folded.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let output = self.schedule.output;
        let buffer = self.buffers.swap_remove(output.buffer);
        // Once no other buffer shares the result, taking it copies nothing.
        drop(self.buffers);
        Ok(
            if (output.is_whole() && output.len > 0) || buffer.lacks(output) {
                buffer.into_vec()
            } else {
                buffer.view(output).to_vec()
            },
        )
    }

    fn accept(&mut self, peer: Option<usize>, mut payload: Contents, into: Region) {
        let expected = into.len as usize;
        if payload.bytes() != expected {
            self.error
                .get_or_insert_with(|| wrong_size(peer, payload.bytes(), expected));
            payload = vec![0; expected].into();
        }
        if let Contents::Whole(payload) = payload {
            self.buffers[into.buffer].write(into, payload);
        }
    }

    fn combine(&mut self, left: Region, right: Region) {
        let reducer = self.reducer.as_ref().expect("a reduction has a reducer");
        let [source, target] = self
            .buffers
            .get_disjoint_mut([left.buffer, right.buffer])
            .expect("operands lie in different buffers");
        if !source.lacks(left) && !target.lacks(right) {
            (reducer.combine)(source.view(left), target.edit(right));
        }
    }
}

fn wrong_size(peer: Option<usize>, actual: usize, expected: usize) -> Error {
    let class = if actual > expected {
        ErrorClass::Truncate
    } else {
        ErrorClass::NotSame
    };
    let sent = match peer {
        None => format!("this rank gives {actual} bytes"),
        Some(peer) if actual > 0 => format!("rank {peer} sends {actual} bytes"),
        Some(peer) => format!("rank {peer} has found that sizes differ, or sends nothing,"),
    };
    class.because(format!(
        "{sent} where the arguments here call for {expected} bytes"
    ))
}

fn collect(from: &[u8], pieces: &[Range<u64>], len: u64) -> Bytes {
    let mut joined = Vec::with_capacity(len as usize);
    for piece in pieces {
        joined.extend_from_slice(&from[piece.start as usize..piece.end as usize]);
    }
    joined.into()
}

fn spread(mut from: &[u8], pieces: &[Range<u64>], into: &mut [u8]) {
    for piece in pieces {
        let (head, rest) = from.split_at((piece.end - piece.start) as usize);
        into[piece.start as usize..piece.end as usize].copy_from_slice(head);
        from = rest;
    }
}
