//! The sending end.

use std::sync::Mutex;

use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::message::SendMode;
use smpi_mpi_core::{Error, Result, allocation, ensure};

use super::channel::{ANNOUNCEMENT, Channel};
use crate::mpi::check::{self, Lease};
use crate::mpi::lifecycle::enter;
use crate::mpi::request::{StagedWork, notify_waiting_threads};
use crate::mpi::{Buffer, Failure, Outcome, Status, lock};

pub struct PartitionedSend {
    channel: Channel,
    buffer: Buffer<'static>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    starts: u64,
    /// For each partition. Empty while the request is inactive.
    ready: Vec<bool>,
    /// For each message, its partitions that are not ready.
    unready: Vec<usize>,
    unsent: usize,
    sends: Requests,
    leases: Vec<Lease>,
}

impl PartitionedSend {
    pub(super) fn new(channel: Channel, buffer: Buffer<'static>) -> Self {
        Self {
            channel,
            buffer,
            state: Mutex::default(),
        }
    }

    pub(super) fn start(&self) -> Result<()> {
        let (own, mut state) = (self.channel.partitioning, lock(&self.state));
        state.ready = allocation::filled(false, own.partitions)?;
        state.starts += 1;
        state.unready = (0..own.messages())
            .map(|at| own.partitions_in(at).len())
            .collect();
        state.unsent = own.messages();
        if state.starts == 1 && self.channel.peer.is_some() {
            check::declare_types(&self.buffer);
            state.sends.extend(
                self.channel
                    .send(ANNOUNCEMENT, SendMode::Buffered, own.encode()),
            );
        }
        Ok(())
    }

    /// Lets these partitions be sent, up to the first that is refused.
    pub fn mark_ready(&self, partitions: impl IntoIterator<Item = usize>) -> Result<(), Failure> {
        let _call = enter("MPI_Pready")?;
        let marked = partitions
            .into_iter()
            .try_for_each(|partition| self.mark(partition));
        notify_waiting_threads();
        marked.map_err(|error| self.channel.slot().claim(error))
    }

    fn mark(&self, partition: usize) -> Result<()> {
        let (own, mut state) = (self.channel.partitioning, lock(&self.state));
        own.check(partition)?;
        ensure!(
            !state.ready.is_empty(),
            Request,
            "the request has not been started"
        );
        ensure!(
            !state.ready[partition],
            Arg,
            "partition {partition} is ready already"
        );
        let message = own.message_of(partition);
        let bytes = own.bytes_of(own.partitions_in(message));
        let pack = || self.buffer.region().pack_part(bytes);
        let payload = (state.unready[message] == 1).then(pack).transpose()?;
        state.ready[partition] = true;
        state.unready[message] -= 1;
        let Some(payload) = payload else {
            return Ok(());
        };
        // The first time, the receiver can post its receives only after it has read the
        // announcement. It may do that late, so our wait must not depend on it.
        let mode = if state.starts == 1 {
            SendMode::Buffered
        } else {
            SendMode::Standard
        };
        state
            .sends
            .extend(self.channel.send(message, mode, payload));
        state.unsent -= 1;
        if check::is_on() {
            let (partitions, items) = (own.partitions_in(message), self.buffer.count());
            let each = items / own.partitions;
            let part = (self.buffer).items(partitions.start * each, partitions.len() * each)?;
            let lease = check::lease([&part], [], |_| true);
            state.leases.extend(lease.map(|lease| *lease));
        }
        Ok(())
    }
}

impl StagedWork for PartitionedSend {
    fn awaits(&self) -> Option<Requests> {
        let state = lock(&self.state);
        let last = || self.channel.if_incomplete(state.sends.last().copied());
        (state.unsent == 0).then(|| last().unwrap_or_else(|| state.sends.clone()))
    }

    fn finish(&self) -> Outcome<Error> {
        let mut state = lock(&self.state);
        state.leases.drain(..).for_each(Lease::end);
        for send in state.sends.drain(..) {
            self.channel.daemon().take(send);
        }
        Ok(Status::EMPTY).into()
    }

    fn release(&self) -> Result<()> {
        let mut state = lock(&self.state);
        state.ready.clear();
        state.leases.clear();
        state
            .sends
            .drain(..)
            .for_each(|send| self.channel.daemon().abandon(send));
        Ok(())
    }
}
