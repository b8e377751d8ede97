//! The receiving end.

use std::ops::Range;
use std::sync::Mutex;

use smpi_mpi_core::journal::Requests;
use smpi_rank_daemon::{Completion, Patience, Quorum, RequestId};

use super::channel::{ANNOUNCEMENT, Channel, Cut};
use crate::api::request::{Custom, Outcome};
use crate::handle::lock;
use crate::prelude::*;

pub struct Receiver {
    pub channel: Channel,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The sender's cut, once it has been announced.
    cut: Option<Cut>,
    announcement: Option<RequestId>,
    /// For each message, until it has been unpacked.
    receives: Vec<Option<RequestId>>,
    error: Option<Error>,
}

impl Receiver {
    pub fn new(channel: Channel) -> Self {
        Self {
            channel,
            state: Mutex::default(),
        }
    }

    pub fn start(&self) {
        let mut state = lock(&self.state);
        state.error = None;
        match state.cut {
            Some(cut) => state.receives = self.post(cut),
            None => state.announcement = self.channel.receive(ANNOUNCEMENT),
        }
    }

    pub fn has_arrived(&self, partition: usize) -> Result<bool> {
        let own = self.channel.cut;
        own.check(partition)?;
        loop {
            let missing = self.collect(|cut| cut.messages_for(own, partition));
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

    fn post(&self, cut: Cut) -> Vec<Option<RequestId>> {
        (0..cut.messages())
            .map(|message| self.channel.receive(message))
            .collect()
    }

    /// Unpacks those of the `wanted` messages that are complete. Gives what to wait for next.
    fn collect(&self, wanted: impl FnOnce(Cut) -> Range<usize>) -> Requests {
        let state = &mut *lock(&self.state);
        let take =
            |receive: &mut Option<RequestId>| match self.channel.daemon().take((*receive)?)? {
                Completion::Received { payload, .. } => receive.take().map(|_| payload),
                _ => unreachable!("a partitioned receive cannot be cancelled"),
            };
        if let Some(announced) = take(&mut state.announcement) {
            state.receives = self.post(*state.cut.insert(Cut::decode(&announced)));
        }
        let Some(cut) = state.cut else {
            return state.announcement.into_iter().collect();
        };
        let wanted = wanted(cut);
        if let Some(last) = self
            .channel
            .straggler(state.receives[wanted.clone()].last().copied().flatten())
        {
            return last;
        }
        for message in wanted.clone() {
            if let Some(payload) = take(&mut state.receives[message]) {
                let start = cut.bytes_of(cut.partitions_in(message)).start;
                let unpacked = self.channel.buffer.unpack_at(start, &payload);
                state.error = unpacked.err().or(state.error.take());
            }
        }
        state.receives[wanted].iter().flatten().copied().collect()
    }
}

impl Custom for Receiver {
    fn awaits(&self) -> Option<Requests> {
        Some(self.collect(|cut| 0..cut.messages()))
    }

    fn finish(&self) -> Outcome {
        self.awaits();
        let state = lock(&self.state);
        let status = match (self.channel.peer, state.cut) {
            (Some(source), Some(cut)) => Status {
                source: source as i32,
                tag: self.channel.tag as i32,
                bytes: cut
                    .bytes_of(0..cut.partitions)
                    .end
                    .min(self.channel.buffer.size()) as u64,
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
