//! Carries one-sided operations to their target, and the results back.

use bytes::Bytes;

use super::{Completion, Engine, PeerMessage, State};
use crate::ProcessId;
use crate::journal::{Entry, RequestId};
use crate::message::ContextId;

/// The memory behind a window. It is called on any thread, under the daemon's lock.
pub trait Target: Send {
    /// Carries out the operation that `header` describes, and returns the reply.
    fn apply(&mut self, header: &[u8], data: &[u8]) -> Vec<u8>;
}

impl Engine {
    /// True if the window was exposed before.
    pub fn expose(&mut self, window: ContextId, target: Option<Box<dyn Target>>) -> bool {
        let before = match target {
            Some(target) => self.targets.insert(window, target),
            None => self.targets.remove(&window),
        };
        before.is_some()
    }

    pub fn exposes_windows(&self) -> bool {
        !self.targets.is_empty()
    }

    /// The simulated network carries `data` there and `reply_bytes` back. The header takes no
    /// simulated time, and is appended to `data` so that the data need not be copied.
    /// Without a header the round trip is only simulated. An `ordered` operation must follow
    /// [`Self::begin_turn`], and the simulation stays at this rank until it has taken effect.
    pub fn access(
        &mut self,
        to: ProcessId,
        window: ContextId,
        (header, mut data): (&[u8], Vec<u8>),
        reply_bytes: u64,
        ordered: bool,
    ) -> RequestId {
        let ordered = ordered && self.journal.threading().has_one_call_order();
        if ordered {
            self.journal.begin_atomic();
        }
        let request = self.add_request(window, State::AwaitingReply { ordered });
        let message = PeerMessage::Access {
            window,
            request,
            header: header.len() as u64,
        };
        let bytes = data.len() as u64;
        data.extend_from_slice(header);
        match header.is_empty() {
            true => self.handle_reply(request, Bytes::new()),
            false => self.dispatch(to, message, data.into()),
        }
        self.journal.post(
            Entry::Access {
                request,
                to,
                bytes,
                reply_bytes,
            },
            bytes + reply_bytes,
        );
        request
    }

    /// Takes the reply once it has really come, whatever the simulated time.
    pub fn take_reply(&mut self, id: RequestId) -> Option<Bytes> {
        match &mut self.requests.get_mut(&id)?.state {
            State::Done(Completion::Accessed(reply)) => Some(std::mem::take(reply)),
            _ => None,
        }
    }

    pub(super) fn handle_access(
        &mut self,
        from: ProcessId,
        window: ContextId,
        request: RequestId,
        header: u64,
        payload: Bytes,
    ) {
        let data_bytes = payload.len().checked_sub(header as usize);
        let reply = match (self.targets.get_mut(&window), data_bytes) {
            (Some(target), Some(bytes)) => target.apply(&payload[bytes..], &payload[..bytes]),
            _ => Vec::new(),
        };
        self.dispatch(from, PeerMessage::Reply(request), reply.into());
    }
}
