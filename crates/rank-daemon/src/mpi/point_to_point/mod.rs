//! Point-to-point communication.

mod probe;
mod send_buffer;

use bytes::Bytes;
use smpi_mpi_core::contents::Contents;
use smpi_mpi_core::engine::Payload;
use smpi_mpi_core::message::{self, Envelope, Pattern, SendMode};
use smpi_mpi_core::{ErrorClass, ProcessId, Result, ensure};

pub use self::probe::Message;
pub use self::send_buffer::{BufferOwner, SendBuffer};
use super::check;
use super::lifecycle::enter;
use super::local_work;
use super::{Buffer, BufferMut, Comm, Outcome, Rank, Request, Status, Tag, tool};
use crate::daemon::LEAST_LENT_BYTES;
use crate::{Completion, Daemon, RequestId};

impl Comm {
    pub fn send<'a>(
        &self,
        buffer: impl Into<Buffer<'a>>,
        dest: impl Into<Rank>,
        tag: impl Into<Tag>,
    ) -> Result<()> {
        self.send_in(SendMode::Standard, &buffer.into(), dest.into(), tag.into())
    }

    /// The data is copied at once, so the request does not borrow it.
    pub fn isend<'a>(
        &self,
        buffer: impl Into<Buffer<'a>>,
        dest: impl Into<Rank>,
        tag: impl Into<Tag>,
    ) -> Result<Request<'static>> {
        self.isend_in(SendMode::Standard, &buffer.into(), dest.into(), tag.into())
    }

    /// [`Self::send`] in any mode.
    pub fn send_in(&self, mode: SendMode, buffer: &Buffer, dest: Rank, tag: Tag) -> Result<()> {
        let _call = enter("MPI_Send")?;
        let send = CheckedSend::new(self, mode, dest, tag)?;
        let Some(to) = send.to else {
            return Ok(());
        };
        let (daemon, header) = (self.daemon(), (to, self.context(), send.tag, send.mode));
        check::lease([buffer], [], |_| false);
        let may_lend = buffer.size() >= LEAST_LENT_BYTES
            && buffer.layout().is_contiguous()
            && buffer.region().is_ordinary()
            && mode != SendMode::Buffered;
        // SAFETY: the data is one block, and the daemon keeps no use of it beyond this call.
        let block = || unsafe { std::slice::from_raw_parts(buffer.start() as _, buffer.size()) };
        let post = |payload, is_borrowed| {
            check::declare_types(buffer);
            daemon.send_and_wait(header, payload, is_borrowed)
        };
        if !(may_lend && post(Contents::Whole(Bytes::from_static(block())), true)) {
            post(send.pack(self, buffer)?, false);
        }
        tool::MESSAGES.count(buffer.size());
        Ok(())
    }

    /// [`Self::isend`] in any mode.
    pub fn isend_in(
        &self,
        mode: SendMode,
        buffer: &Buffer,
        dest: Rank,
        tag: Tag,
    ) -> Result<Request<'static>> {
        let _call = enter("MPI_Isend")?;
        CheckedSend::new(self, mode, dest, tag)?.start(self, buffer)
    }

    /// A persistent send, which copies the data at each start.
    pub fn send_init<'a>(
        &self,
        mode: SendMode,
        buffer: Buffer<'a>,
        dest: Rank,
        tag: Tag,
    ) -> Result<Request<'a>> {
        let (send, comm) = (CheckedSend::new(self, mode, dest, tag)?, self.clone());
        let start = move || send.start(&comm, &buffer);
        Ok(Request::persistent(self.errhandler_slot().clone(), start))
    }

    pub fn recv<'a>(
        &self,
        buffer: impl Into<BufferMut<'a>>,
        source: impl Into<Rank>,
        tag: impl Into<Tag>,
    ) -> Result<Status> {
        let _call = enter("MPI_Recv")?;
        self.irecv(buffer, source, tag)?.wait()
    }

    pub fn irecv<'a>(
        &self,
        buffer: impl Into<BufferMut<'a>>,
        source: impl Into<Rank>,
        tag: impl Into<Tag>,
    ) -> Result<Request<'a>> {
        let _call = enter("MPI_Irecv")?;
        let pattern = self.pattern(source.into(), tag.into())?;
        Ok(self.start_receive(pattern, buffer.into()))
    }

    pub fn recv_init<'a>(
        &self,
        buffer: BufferMut<'a>,
        source: Rank,
        tag: Tag,
    ) -> Result<Request<'a>> {
        let (pattern, comm) = (self.pattern(source, tag)?, self.clone());
        let start = move || Ok(comm.start_receive(pattern, buffer.alias()));
        Ok(Request::persistent(self.errhandler_slot().clone(), start))
    }

    /// One request for a send and a receive. Without an `outgoing` buffer, it sends what `incoming`
    /// holds now, as `MPI_Sendrecv_replace` does.
    pub fn isendrecv<'a>(
        &self,
        (outgoing, dest, send_tag): (Option<&Buffer>, Rank, Tag),
        (incoming, source, receive_tag): (BufferMut<'a>, Rank, Tag),
    ) -> Result<Request<'a>> {
        let _call = enter("MPI_Isendrecv")?;
        let send = CheckedSend::new(self, SendMode::Standard, dest, send_tag)?;
        let pattern = self.pattern(source, receive_tag)?;
        // Packing can fail, and must not leave the receive posted.
        let payload = send.pack(self, outgoing.unwrap_or(incoming.as_buffer()))?;
        let (sent, received) = (send.to.and(outgoing), pattern.map(|_| incoming.as_buffer()));
        let lease = check::lease(sent, received, outlasts_call);
        let types = check::is_on().then(|| outgoing.cloned().unwrap_or(incoming.as_input()));
        let receive = self.post_receive(pattern, incoming);
        Ok(receive
            .and_send(send.post(self, payload, types.as_ref()))
            .holding(lease))
    }

    /// `None` for `MPI_PROC_NULL`.
    fn pattern(&self, source: Rank, tag: Tag) -> Result<Option<Pattern>> {
        let source = match source {
            Rank::Of(rank) => Some(self.peer(rank)?),
            Rank::Any => None,
            Rank::ProcNull => return Ok(None),
            Rank::Root => {
                let cause = "source is MPI_ROOT, which is only for collectives";
                return Err(ErrorClass::Rank.because(cause));
            }
        };
        Ok(Some(Pattern {
            context: self.context(),
            source,
            tag: tag.wanted()?,
        }))
    }

    fn start_receive<'a>(&self, pattern: Option<Pattern>, buffer: BufferMut<'a>) -> Request<'a> {
        let lease = check::lease([], pattern.map(|_| buffer.as_buffer()), outlasts_call);
        self.post_receive(pattern, buffer).holding(lease)
    }

    fn post_receive<'a>(&self, pattern: Option<Pattern>, buffer: BufferMut<'a>) -> Request<'a> {
        match pattern {
            Some(pattern) => {
                check::declare_types(buffer.as_buffer());
                (self.clone()).receiving(self.daemon().receive(pattern), buffer)
            }
            None => Request::done(self.errhandler_slot().clone(), Status::PROC_NULL),
        }
    }

    fn receiving(self, id: RequestId, mut buffer: BufferMut<'_>) -> Request<'_> {
        Request::new(id, self.errhandler_slot().clone(), move |completion| {
            let Completion::Received { envelope, payload } = completion else {
                let cancelled = Status {
                    cancelled: true,
                    ..Status::EMPTY
                };
                return Ok(cancelled).into();
            };
            Outcome {
                status: self.status_of(envelope, payload.bytes().min(buffer.size()) as u64),
                error: deliver(self.daemon(), payload, &mut buffer).err(),
            }
        })
    }

    fn status_of(&self, envelope: Envelope, bytes: u64) -> Status {
        let source = self.peers().rank_of(envelope.source);
        Status {
            source: source.map_or(Status::UNDEFINED_SOURCE, |rank| rank as i32),
            tag: envelope.tag as i32,
            bytes,
            ..Status::EMPTY
        }
    }
}

/// The checked arguments of a send, apart from its data.
#[derive(Clone, Copy)]
struct CheckedSend {
    /// `None` for `MPI_PROC_NULL`.
    to: Option<ProcessId>,
    tag: message::Tag,
    mode: SendMode,
}

impl CheckedSend {
    fn new(comm: &Comm, mode: SendMode, dest: Rank, tag: Tag) -> Result<Self> {
        let misused = |purpose| {
            Err(ErrorClass::Rank.because(format!("dest is {dest}, which is only for {purpose}")))
        };
        let to = match dest {
            Rank::Of(rank) => Some(comm.peer(rank)?),
            Rank::ProcNull => None,
            Rank::Any => return misused("receiving"),
            Rank::Root => return misused("collectives"),
        };
        let tag = tag.exact()?;
        let mode = match comm.daemon().schedule() {
            Some(schedule) if schedule.is_strict && mode == SendMode::Standard => {
                SendMode::Synchronous
            }
            _ => mode,
        };
        Ok(Self { to, tag, mode })
    }

    fn pack(self, comm: &Comm, buffer: &Buffer) -> Result<Contents> {
        if self.to.is_none() {
            return Ok(Vec::new().into());
        }
        if self.mode == SendMode::Buffered {
            send_buffer::ensure_room(comm, buffer.size())?;
        }
        local_work::charge(local_work::scattered_bytes(buffer), 0);
        buffer.region().contents()
    }

    fn post(self, comm: &Comm, payload: Contents, types: Option<&Buffer>) -> Option<RequestId> {
        let (to, context) = (self.to?, comm.context());
        types.inspect(|buffer| check::declare_types(buffer));
        tool::MESSAGES.count(payload.bytes());
        Some(
            comm.daemon()
                .send(to, context, self.tag, self.mode, false, payload),
        )
    }

    fn start<'a>(self, comm: &Comm, buffer: &Buffer) -> Result<Request<'a>> {
        let slot = comm.errhandler_slot().clone();
        Ok(
            match self.post(comm, self.pack(comm, buffer)?, Some(buffer)) {
                Some(id) => {
                    Request::sending(id, slot).holding(check::lease([buffer], [], |_| true))
                }
                None => Request::done(slot, Status::PROC_NULL),
            },
        )
    }
}

/// Blocking receives take the same way as the others, but need no lease.
fn outlasts_call(function: &str) -> bool {
    function.starts_with("MPI_I") || function.starts_with("MPI_Start")
}

fn deliver(daemon: &Daemon, payload: Payload, buffer: &mut BufferMut) -> Result<()> {
    let block = buffer.as_buffer();
    if let Payload::Folded(message) = &payload {
        local_work::charge(local_work::scattered_bytes(block).min(message.bytes), 0);
        return buffer.region().unpack_folded(message);
    }
    let fits = block.region().is_contiguous() && payload.bytes() <= block.size();
    // SAFETY: the buffer is one writable block with room for the payload.
    let Some(payload) = &(unsafe { daemon.fetch(payload, fits.then(|| block.start())) }) else {
        return Ok(());
    };
    let scattered = local_work::scattered_bytes(buffer.as_buffer());
    local_work::charge(scattered.min(payload.len()), 0);
    match buffer.region().is_folded() {
        true => buffer.region().unpack_at(payload.len(), &[])?,
        false => buffer.unpack(payload)?,
    }
    // Programs receive bytes into plain arrays of any type, so a partial element is an error only
    // in a layout with gaps.
    let (bytes, buffer) = (payload.len(), buffer.as_buffer());
    let is_whole = bytes == buffer.size()
        || buffer.layout().is_contiguous()
        || buffer.datatype().elements_in(bytes as u64).is_some();
    ensure!(
        is_whole,
        Type,
        "the message of {bytes} bytes ends inside an element of the datatype"
    );
    Ok(())
}
