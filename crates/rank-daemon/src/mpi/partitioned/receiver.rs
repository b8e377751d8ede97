//! The receiving end.

use std::ops::Range;
use std::sync::Mutex;

use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::{Error, Result};

use super::channel::{ANNOUNCEMENT, Channel, Partitioning};
use crate::mpi::lifecycle::enter;
use crate::mpi::request::StagedWork;
use crate::mpi::{BufferMut, Failure, Outcome, Status, check, lock};
use crate::{Completion, Patience, Quorum, RequestId};

pub struct PartitionedReceive {
    channel: Channel,
    /// Written only under the lock.
    buffer: BufferMut<'static>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The sender's partitioning, once it has been announced.
    theirs: Option<Partitioning>,
    announcement: Option<RequestId>,
    /// For each message, until it has been unpacked.
    receives: Vec<Option<RequestId>>,
    error: Option<Error>,
}

impl PartitionedReceive {
    pub(super) fn new(channel: Channel, buffer: BufferMut<'static>) -> Self {
        Self {
            channel,
            buffer,
            state: Mutex::default(),
        }
    }

    pub(super) fn start(&self) -> Result<()> {
        let mut state = lock(&self.state);
        state.error = None;
        match state.theirs {
            Some(theirs) => state.receives = self.post(theirs),
            None if self.channel.peer.is_none() => {}
            None => {
                check::declare_types(self.buffer.as_buffer());
                state.announcement = self.channel.receive(ANNOUNCEMENT);
            }
        }
        Ok(())
    }

    /// Whether this partition of the buffer holds its data.
    pub fn has_arrived(&self, partition: usize) -> Result<bool, Failure> {
        let _call = enter("MPI_Parrived")?;
        let own = self.channel.partitioning;
        own.check(partition)
            .map_err(|error| self.channel.slot().claim(error))?;
        loop {
            let missing = self.collect(|theirs| theirs.messages_for(own, partition));
            if !self
                .channel
                .daemon()
                .wait(&missing, Quorum::All, Patience::Poll)
            {
                return Ok(false);
            }
            if missing.is_empty() {
                return Ok(true);
            }
        }
    }

    fn post(&self, theirs: Partitioning) -> Vec<Option<RequestId>> {
        (0..theirs.messages())
            .map(|message| self.channel.receive(message))
            .collect()
    }

    /// Unpacks those of the `wanted` messages that are complete. Gives what to wait for next.
    fn collect(&self, wanted: impl FnOnce(Partitioning) -> Range<usize>) -> Requests {
        let state = &mut *lock(&self.state);
        let take =
            |receive: &mut Option<RequestId>| match self.channel.daemon().take((*receive)?)? {
                Completion::Received { payload, .. } => receive
                    .take()
                    .map(|_| self.channel.daemon().bytes_of(payload)),
                _ => unreachable!("a partitioned receive cannot be cancelled"),
            };
        if let Some(announced) = take(&mut state.announcement) {
            state.receives = self.post(*state.theirs.insert(Partitioning::decode(&announced)));
        }
        let Some(theirs) = state.theirs else {
            return state.announcement.into_iter().collect();
        };
        let wanted = wanted(theirs);
        if let Some(last) = self
            .channel
            .if_incomplete(state.receives[wanted.clone()].last().copied().flatten())
        {
            return last;
        }
        for message in wanted.clone() {
            if let Some(payload) = take(&mut state.receives[message]) {
                let start = theirs.bytes_of(theirs.partitions_in(message)).start;
                let unpacked = self.buffer.region().unpack_at(start, &payload);
                state.error = unpacked.err().or(state.error.take());
            }
        }
        state.receives[wanted].iter().flatten().copied().collect()
    }
}

impl StagedWork for PartitionedReceive {
    fn awaits(&self) -> Option<Requests> {
        Some(self.collect(|theirs| 0..theirs.messages()))
    }

    fn finish(&self) -> Outcome<Error> {
        self.awaits();
        let state = lock(&self.state);
        let status = match (self.channel.peer, state.theirs) {
            (Some(source), Some(theirs)) => Status {
                source: source as i32,
                tag: self.channel.tag as i32,
                bytes: theirs
                    .bytes_of(0..theirs.partitions)
                    .end
                    .min(self.buffer.size()) as u64,
                ..Status::EMPTY
            },
            _ => Status::PROC_NULL,
        };
        Outcome {
            status,
            error: state.error.clone(),
        }
    }
}
