//! Probes, and receives of the messages that matched probes set aside.

use smpi_mpi_core::Result;

use crate::mpi::lifecycle::enter;
use crate::mpi::{BufferMut, Comm, ErrhandlerSlot, Rank, Request, Status, Tag, check};
use crate::{Patience, RequestId};

/// A message that a matched probe has set aside, so that no other receive can take it.
#[must_use = "the message must be received"]
pub struct Message(Option<(RequestId, Comm)>);

impl Message {
    /// What a probe of `MPI_PROC_NULL` finds.
    pub const NO_PROC: Self = Self(None);

    pub fn is_no_proc(&self) -> bool {
        self.0.is_none()
    }

    pub fn irecv<'a>(self, buffer: impl Into<BufferMut<'a>>) -> Result<Request<'a>> {
        let _call = enter("MPI_Imrecv")?;
        let Some((request, comm)) = self.0 else {
            return Ok(Request::done(ErrhandlerSlot::fallback(), Status::PROC_NULL));
        };
        let buffer = buffer.into();
        let lease = check::lease([], [buffer.as_buffer()], super::outlasts_call);
        check::declare_types(buffer.as_buffer());
        comm.daemon().receive_claimed(request);
        Ok(comm.receiving(request, buffer).holding(lease))
    }
}

impl Comm {
    pub fn probe(&self, source: impl Into<Rank>, tag: impl Into<Tag>) -> Result<Status> {
        let _call = enter("MPI_Probe")?;
        let found = self.look(source.into(), tag.into(), false, Patience::Block)?;
        Ok(found.expect("a blocking probe finds a message").1)
    }

    pub fn iprobe(&self, source: impl Into<Rank>, tag: impl Into<Tag>) -> Result<Option<Status>> {
        let _call = enter("MPI_Iprobe")?;
        let found = self.look(source.into(), tag.into(), false, Patience::Poll)?;
        Ok(found.map(|(_, status)| status))
    }

    pub fn mprobe(
        &self,
        source: impl Into<Rank>,
        tag: impl Into<Tag>,
    ) -> Result<(Message, Status)> {
        let _call = enter("MPI_Mprobe")?;
        let found = self.look(source.into(), tag.into(), true, Patience::Block)?;
        Ok(found.expect("a blocking probe finds a message"))
    }

    pub fn improbe(
        &self,
        source: impl Into<Rank>,
        tag: impl Into<Tag>,
    ) -> Result<Option<(Message, Status)>> {
        let _call = enter("MPI_Improbe")?;
        self.look(source.into(), tag.into(), true, Patience::Poll)
    }

    fn look(
        &self,
        source: Rank,
        tag: Tag,
        sets_aside: bool,
        patience: Patience,
    ) -> Result<Option<(Message, Status)>> {
        let Some(pattern) = self.pattern(source, tag)? else {
            return Ok(Some((Message::NO_PROC, Status::PROC_NULL)));
        };
        let found = self.daemon().probe(pattern, sets_aside, patience);
        Ok(found.map(|(found, claim)| {
            let message = Message(claim.map(|request| (request, self.clone())));
            (message, self.status_of(found.envelope, found.bytes))
        }))
    }
}
