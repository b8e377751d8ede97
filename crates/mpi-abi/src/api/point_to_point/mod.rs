//! Point-to-point communication.

mod attached;
mod probe;

use smpi_mpi_core::ProcessId;
pub use smpi_mpi_core::message::SendMode::{self, Buffered, Standard, Synchronous};
use smpi_mpi_core::message::{self, Envelope, Pattern};
use smpi_rank_daemon::{Completion, RequestId};

pub use self::attached::*;
pub use self::probe::*;
use super::request::{Outcome, Request};
use crate::buffer::Buffer;
use crate::prelude::*;

/// A checked send. `to` is `None` for `MPI_PROC_NULL`.
struct Outbound {
    buffer: Buffer,
    to: Option<ProcessId>,
    tag: message::Tag,
    mode: SendMode,
    comm: Comm,
}

/// A checked receive. `pattern` is `None` for `MPI_PROC_NULL`.
struct Inbound {
    buffer: Buffer,
    pattern: Option<Pattern>,
    comm: Comm,
}

impl Outbound {
    fn new(buffer: Buffer, dest: Rank, tag: Tag, mode: SendMode, comm: Comm) -> Result<Self> {
        let to = match dest {
            Rank::Of(rank) => Some(comm.peer(rank)?),
            Rank::ProcNull => None,
            Rank::Any => {
                return Err(
                    ErrorClass::Rank.because("dest is MPI_ANY_SOURCE, which is only for receiving")
                );
            }
            Rank::Root => {
                return Err(
                    ErrorClass::Rank.because("dest is MPI_ROOT, which is only for collectives")
                );
            }
        };
        Ok(Self {
            buffer,
            to,
            tag: tag.exact()?,
            mode,
            comm,
        })
    }

    fn post(&self, blocking: bool) -> Result<Option<RequestId>> {
        let Some(to) = self.to else { return Ok(None) };
        if self.mode == Buffered {
            ensure_room(&self.comm, self.buffer.size())?;
        }
        super::tool::MESSAGES.count(self.buffer.size());
        Ok(Some(self.comm.daemon().send(
            to,
            self.comm.context(),
            self.tag,
            self.mode,
            blocking,
            self.buffer.pack().into(),
        )))
    }

    fn start(&self) -> Result<Request> {
        let blame = self.comm.blame().clone();
        Ok(match self.post(false)? {
            Some(id) => Request::sending(id, blame),
            None => Request::done(blame, Ok(Status::PROC_NULL)),
        })
    }
}

fn pattern(source: Rank, tag: Tag, comm: &Comm) -> Result<Option<Pattern>> {
    let source = match source {
        Rank::Of(rank) => Some(comm.peer(rank)?),
        Rank::Any => None,
        Rank::ProcNull => return Ok(None),
        Rank::Root => {
            return Err(
                ErrorClass::Rank.because("source is MPI_ROOT, which is only for collectives")
            );
        }
    };
    Ok(Some(Pattern {
        context: comm.context(),
        source,
        tag: tag.0,
    }))
}

fn status_of(envelope: Envelope, bytes: u64, comm: &Comm) -> Status {
    let source = comm
        .peers()
        .rank_of(envelope.source)
        .map_or(constants::UNDEFINED, |rank| rank as i32);
    Status {
        source,
        tag: envelope.tag as i32,
        bytes,
        ..Status::EMPTY
    }
}

fn deliver(payload: &[u8], buffer: &Buffer) -> Result<()> {
    buffer.unpack(payload)?;
    // Programs receive bytes into plain arrays of anything, but in a derived layout this is a mismatch.
    let bytes = payload.len();
    let whole = bytes == buffer.size()
        || buffer.layout().is_contiguous()
        || buffer.datatype().elements_in(bytes as u64).is_some();
    ensure!(
        whole,
        Type,
        "the message of {bytes} bytes ends inside an element of the datatype"
    );
    Ok(())
}

fn receiving(id: RequestId, buffer: Buffer, comm: Comm) -> Request {
    Request::new(
        id,
        comm.blame().clone(),
        move |completion| match completion {
            Completion::Received { envelope, payload } => Outcome {
                status: status_of(envelope, payload.len().min(buffer.size()) as u64, &comm),
                error: deliver(&payload, &buffer).err(),
            },
            _ => Ok(Status {
                cancelled: true,
                ..Status::EMPTY
            })
            .into(),
        },
    )
}

impl Inbound {
    fn new(buffer: Buffer, source: Rank, tag: Tag, comm: Comm) -> Result<Self> {
        Ok(Self {
            buffer,
            pattern: pattern(source, tag, &comm)?,
            comm,
        })
    }

    fn start(&self) -> Request {
        match self.pattern {
            Some(pattern) => receiving(
                self.comm.daemon().receive(pattern),
                self.buffer.clone(),
                self.comm.clone(),
            ),
            None => Request::done(self.comm.blame().clone(), Ok(Status::PROC_NULL)),
        }
    }
}

/// The last argument of a call that has both a blocking and a nonblocking form.
pub enum Ending {
    Now(&'static Daemon, StatusPlace),
    Later(Out<Request>),
}

impl Param for Ending {
    fn from_args(args: Args) -> Result<Self> {
        match args.remaining()[0].kind {
            crate::table::Kind::Request => args.get(0).map(Self::Later),
            _ => Ok(Self::Now(args.get(0)?, args.get(0)?)),
        }
    }
}

impl Ending {
    fn of(self, request: Request) -> Result<(), Failure> {
        match self {
            Self::Now(daemon, status) => request.wait(daemon, status)?,
            Self::Later(out) => out.set(request),
        }
        Ok(())
    }
}

pub fn send(mode: SendMode) -> impl Fn(Buffer, Rank, Tag, Comm) -> Result<()> {
    move |buffer, dest, tag, comm| {
        let daemon = comm.daemon();
        Outbound::new(buffer, dest, tag, mode, comm)?
            .post(true)?
            .map(|id| daemon.complete(id));
        Ok(())
    }
}

pub fn isend(mode: SendMode) -> impl Fn(Buffer, Rank, Tag, Comm, Out<Request>) -> Result<()> {
    move |buffer, dest, tag, comm, request| {
        Outbound::new(buffer, dest, tag, mode, comm)?
            .start()
            .map(|started| request.set(started))
    }
}

pub fn send_init(mode: SendMode) -> impl Fn(Buffer, Rank, Tag, Comm, Out<Request>) -> Result<()> {
    move |buffer, dest, tag, comm, request| {
        let send = Outbound::new(buffer, dest, tag, mode, comm)?;
        request.set(Request::persistent(send.comm.blame().clone(), move || {
            send.start()
        }));
        Ok(())
    }
}

pub fn recv(
    buffer: Buffer,
    source: Rank,
    tag: Tag,
    comm: Comm,
    ending: Ending,
) -> Result<(), Failure> {
    ending.of(Inbound::new(buffer, source, tag, comm)?.start())
}

pub fn recv_init(
    buffer: Buffer,
    source: Rank,
    tag: Tag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    let receive = Inbound::new(buffer, source, tag, comm)?;
    request.set(Request::persistent(
        receive.comm.blame().clone(),
        move || Ok(receive.start()),
    ));
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn sendrecv(
    outgoing: Buffer,
    dest: Rank,
    send_tag: Tag,
    incoming: Buffer,
    source: Rank,
    receive_tag: Tag,
    comm: Comm,
    ending: Ending,
) -> Result<(), Failure> {
    let send = Outbound::new(outgoing, dest, send_tag, Standard, comm.clone())?;
    let receive = Inbound::new(incoming, source, receive_tag, comm)?;
    ending.of(receive.start().and_send(send.post(false)?))
}

/// A send copies its data when it is posted, so one buffer can serve both.
pub fn sendrecv_replace(
    buffer: Buffer,
    dest: Rank,
    send_tag: Tag,
    source: Rank,
    receive_tag: Tag,
    comm: Comm,
    ending: Ending,
) -> Result<(), Failure> {
    sendrecv(
        buffer.clone(),
        dest,
        send_tag,
        buffer,
        source,
        receive_tag,
        comm,
        ending,
    )
}
