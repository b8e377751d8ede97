//! Point-to-point communication.

use smpi_rank_daemon::mpi::{BufferOwner, Message, SendBuffer};

use super::prelude::*;

pub fn send(mode: SendMode) -> impl Fn(Buffer, Rank, Tag, Comm) -> Result<()> {
    move |buffer, dest, tag, comm| comm.send_in(mode, &buffer, dest, tag)
}

pub fn isend(mode: SendMode) -> impl Fn(Buffer, Rank, Tag, Comm, Out<Request>) -> Result<()> {
    move |buffer, dest, tag, comm, request| {
        comm.isend_in(mode, &buffer, dest, tag)
            .map(|started| request.set(started))
    }
}

pub fn send_init(mode: SendMode) -> impl Fn(Buffer, Rank, Tag, Comm, Out<Request>) -> Result<()> {
    move |buffer, dest, tag, comm, request| {
        comm.send_init(mode, buffer, dest, tag)
            .map(|made| request.set(made))
    }
}

pub fn recv(
    buffer: BufferMut,
    source: Rank,
    tag: Tag,
    comm: Comm,
    ending: Ending,
) -> Result<(), Failure> {
    ending.take(comm.irecv(buffer, source, tag)?)
}

pub fn recv_init(
    buffer: BufferMut,
    source: Rank,
    tag: Tag,
    comm: Comm,
    request: Out<Request>,
) -> Result<()> {
    request.set(comm.recv_init(buffer, source, tag)?);
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn sendrecv(
    outgoing: Buffer,
    dest: Rank,
    send_tag: Tag,
    incoming: BufferMut,
    source: Rank,
    receive_tag: Tag,
    comm: Comm,
    ending: Ending,
) -> Result<(), Failure> {
    let send = (Some(&outgoing), dest, send_tag);
    ending.take(comm.isendrecv(send, (incoming, source, receive_tag))?)
}

pub fn sendrecv_replace(
    buffer: BufferMut,
    dest: Rank,
    send_tag: Tag,
    source: Rank,
    receive_tag: Tag,
    comm: Comm,
    ending: Ending,
) -> Result<(), Failure> {
    ending.take(comm.isendrecv((None, dest, send_tag), (buffer, source, receive_tag))?)
}

pub fn probe(source: Rank, tag: Tag, comm: Comm, status: StatusPlace) -> Result<()> {
    status.set(&comm.probe(source, tag)?);
    Ok(())
}

pub fn iprobe(
    source: Rank,
    tag: Tag,
    comm: Comm,
    flag: Out<bool>,
    status: StatusPlace,
) -> Result<()> {
    let found = comm.iprobe(source, tag)?;
    flag.set(found.is_some());
    found.inspect(|found| status.set(found));
    Ok(())
}

pub fn mprobe(
    source: Rank,
    tag: Tag,
    comm: Comm,
    message: Out<Message>,
    status: StatusPlace,
) -> Result<()> {
    let found = comm.mprobe(source, tag)?;
    message.set(found.0);
    status.set(&found.1);
    Ok(())
}

pub fn improbe(
    source: Rank,
    tag: Tag,
    comm: Comm,
    flag: Out<bool>,
    message: Out<Option<Message>>,
    status: StatusPlace,
) -> Result<()> {
    let found = comm.improbe(source, tag)?;
    flag.set(found.is_some());
    message.set(
        found
            .inspect(|found| status.set(&found.1))
            .map(|found| found.0),
    );
    Ok(())
}

pub fn mrecv(
    buffer: BufferMut,
    place: Out<Handle<Message>>,
    ending: Ending,
) -> Result<(), Failure> {
    let handle = place.get()?;
    let message = Message::predefined(handle.raw()).map_or_else(|| handle.remove(), Ok)?;
    place.set(Handle::NULL);
    ending.take(message.irecv(buffer)?)
}

/// Whose buffer for buffered sends a call means, and then the arguments `P`. The owner is the
/// process, unless the first argument is a communicator or a session.
pub struct Owned<P>(BufferOwner, P);

impl<P: Param> Param for Owned<P> {
    fn from_args(args: Args) -> Result<Self> {
        Ok(
            match args.remaining().first().map(|parameter| parameter.kind) {
                Some(Kind::Comm) => Self(BufferOwner::Comm(args.get(0)?), args.get(1)?),
                Some(Kind::Session) => Self(BufferOwner::Session(args.get(0)?), args.get(1)?),
                _ => Self(BufferOwner::Process, args.get(0)?),
            },
        )
    }
}

const AUTOMATIC: usize = constants::BUFFER_AUTOMATIC as usize;

/// An address and a size.
impl Param for SendBuffer {
    const WIDTH: usize = 2;

    fn from_args(args: Args) -> Result<Self> {
        Ok(match args.get::<Address>(0)?.without_gaps()? {
            AUTOMATIC => Self::Automatic,
            address => Self::Fixed {
                address,
                size: args.get(1)?,
            },
        })
    }
}

/// The places for an address and a size.
pub struct Detached(Out<usize>, Out<usize>);

impl Param for Detached {
    const WIDTH: usize = 2;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self(args.get(0)?, args.get(1)?))
    }
}

pub fn attach(Owned(owner, buffer): Owned<SendBuffer>) -> Result<()> {
    owner.attach(buffer)
}

pub fn detach(Owned(owner, places): Owned<Detached>) -> Result<()> {
    let (address, size) = match owner.detach() {
        Some(SendBuffer::Fixed { address, size }) => (address, size),
        Some(SendBuffer::Automatic) => (AUTOMATIC, 0),
        None => (0, 0),
    };
    places.0.set(address);
    places.1.set(size);
    Ok(())
}

pub fn flush(Owned(owner, _): Owned<Ignored>) -> Result<()> {
    owner.iflush().wait().map(drop)
}

pub fn iflush(Owned(owner, request): Owned<Out<Request>>) -> Result<()> {
    request.set(owner.iflush());
    Ok(())
}
