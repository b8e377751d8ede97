//! Carries one-sided operations to their target, and the results back.

use bytes::Bytes;

use super::{Engine, PeerMessage, State};
use crate::ProcessId;
use crate::journal::{Entry, RequestId};
use crate::message::ContextId;

/// The memory behind a window. It is called on any thread, under the daemon's lock.
pub trait Target: Send {
    /// Carries out the operation that `header` describes, and returns the reply.
    fn apply(&mut self, header: &[u8], data: &[u8]) -> Vec<u8>;
}

impl Engine {
    pub fn expose(&mut self, window: ContextId, target: Option<Box<dyn Target>>) {
        match target {
            Some(target) => self.targets.insert(window, target),
            None => self.targets.remove(&window),
        };
    }

    /// The simulated network carries `data` there and `reply_bytes` back; the header is free.
    pub fn access(
        &mut self,
        to: ProcessId,
        window: ContextId,
        header: &[u8],
        data: &[u8],
        reply_bytes: u64,
    ) -> RequestId {
        let request = self.add_request(window, State::AwaitingReply);
        let message = PeerMessage::Access {
            window,
            request,
            header: header.len() as u64,
        };
        self.dispatch(to, message, [header, data].concat().into());
        self.journal.post(
            Entry::Access {
                request,
                to,
                bytes: data.len() as u64,
                reply_bytes,
            },
            data.len() as u64 + reply_bytes,
        );
        request
    }

    /// Whether the target has really carried the operation out, whatever the simulated time.
    pub fn is_applied(&self, id: RequestId) -> bool {
        !self
            .requests
            .get(&id)
            .is_some_and(|request| matches!(request.state, State::AwaitingReply))
    }

    pub(super) fn handle_access(
        &mut self,
        from: ProcessId,
        window: ContextId,
        request: RequestId,
        header: u64,
        payload: Bytes,
    ) {
        let reply = match (
            self.targets.get_mut(&window),
            payload.split_at_checked(header as usize),
        ) {
            (Some(target), Some((header, data))) => target.apply(header, data),
            _ => Vec::new(),
        };
        self.dispatch(from, PeerMessage::Reply(request), reply.into());
    }
}
