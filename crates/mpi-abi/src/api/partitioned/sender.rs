//! The sending end.

use std::sync::Mutex;

use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::message::SendMode;

use super::channel::{ANNOUNCEMENT, Channel};
use crate::api::request::{Custom, Outcome, announce};
use crate::handle::lock;
use crate::prelude::*;

pub struct Sender {
    pub channel: Channel,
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
}

impl Sender {
    pub fn new(channel: Channel) -> Self {
        Self {
            channel,
            state: Mutex::default(),
        }
    }

    pub fn start(&self) {
        let (cut, mut state) = (self.channel.cut, lock(&self.state));
        state.starts += 1;
        state.ready = vec![false; cut.partitions];
        state.unready = (0..cut.messages())
            .map(|at| cut.partitions_in(at).len())
            .collect();
        state.unsent = cut.messages();
        if state.starts == 1 {
            state.sends.extend(
                self.channel
                    .send(ANNOUNCEMENT, SendMode::Buffered, cut.encode()),
            );
        }
    }

    pub fn mark_ready(&self, mut partitions: impl Iterator<Item = usize>) -> Result<()> {
        let marked = partitions.try_for_each(|partition| self.mark(partition));
        announce();
        marked
    }

    fn mark(&self, partition: usize) -> Result<()> {
        let (cut, mut state) = (self.channel.cut, lock(&self.state));
        cut.check(partition)?;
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
        state.ready[partition] = true;
        let message = cut.message_of(partition);
        state.unready[message] -= 1;
        if state.unready[message] > 0 {
            return Ok(());
        }
        // The first time, the receiver posts its receives only once it has seen the announcement,
        // in a call that it need not make before our wait returns.
        let mode = if state.starts == 1 {
            SendMode::Buffered
        } else {
            SendMode::Standard
        };
        let mut payload = Vec::new();
        self.channel
            .buffer
            .pack_part_onto(cut.bytes_of(cut.partitions_in(message)), &mut payload);
        state
            .sends
            .extend(self.channel.send(message, mode, payload));
        state.unsent -= 1;
        Ok(())
    }
}

impl Custom for Sender {
    fn awaits(&self) -> Option<Requests> {
        let state = lock(&self.state);
        let straggler = || self.channel.straggler(state.sends.last().copied());
        (state.unsent == 0).then(|| straggler().unwrap_or_else(|| state.sends.clone()))
    }

    fn finish(&self) -> Outcome {
        for send in lock(&self.state).sends.drain(..) {
            self.channel.daemon().take(send);
        }
        Ok(Status::EMPTY).into()
    }

    fn release(&self) -> Result<()> {
        let mut state = lock(&self.state);
        state.ready.clear();
        state
            .sends
            .drain(..)
            .for_each(|send| self.channel.daemon().abandon(send));
        Ok(())
    }
}
