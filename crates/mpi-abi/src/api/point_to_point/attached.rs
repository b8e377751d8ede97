//! The buffers that a program attaches for buffered sends.
//!
//! Every send copies its data when it is posted, so the memory is never touched and there is never
//! anything to flush. A buffered send still fails unless its message would fit.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::api::request::Request;
use crate::handle::lock;
use crate::prelude::*;
use crate::table::Kind;

/// Whose buffer a call means: the process's, or that of the object in its first argument.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Comm(i32),
    Session(i32),
    Process,
}

/// Decodes as the owner, followed by `P`.
pub struct Owned<P>(Owner, Blame, P);

impl<P: Param> Param for Owned<P> {
    fn from_args(args: Args) -> Result<Self> {
        let owner: fn(i32) -> Owner = match args.remaining().first().map(|parameter| parameter.kind)
        {
            Some(Kind::Comm) => Owner::Comm,
            Some(Kind::Session) => Owner::Session,
            _ => return Ok(Self(Owner::Process, Blame::nobody(), args.get(0)?)),
        };
        let blame: Blame = args.get(0)?;
        Ok(Self(owner(blame.handle()), blame, args.get(1)?))
    }
}

pub struct Pair<A, B>(A, B);

impl<A: Param, B: Param> Param for Pair<A, B> {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self(args.get(0)?, args.get(A::WIDTH)?))
    }
}

/// Addresses and sizes.
static ATTACHED: Mutex<BTreeMap<Owner, (usize, usize)>> = Mutex::new(BTreeMap::new());

const AUTOMATIC: usize = constants::BUFFER_AUTOMATIC as usize;

pub(super) fn ensure_room(comm: &Comm, bytes: usize) -> Result<()> {
    let attached = lock(&ATTACHED);
    let own = attached.get(&Owner::Comm(comm.blame().handle()));
    let shared = || {
        attached
            .range(Owner::Session(0)..)
            .map(|(_, buffer)| buffer)
            .max_by_key(|(address, size)| (*address == AUTOMATIC, *size))
    };
    let &(address, size) = own
        .or_else(shared)
        .ok_or_else(|| ErrorClass::Buffer.because("no buffer is attached for buffered sends"))?;
    ensure!(
        address == AUTOMATIC || bytes <= size,
        Buffer,
        "a message of {bytes} bytes does not fit the attached buffer of {size}"
    );
    Ok(())
}

pub fn attach(
    Owned(owner, _, Pair(buffer, size)): Owned<Pair<Address, Result<usize>>>,
) -> Result<()> {
    let size = if buffer.get() == AUTOMATIC { 0 } else { size? };
    let mut attached = lock(&ATTACHED);
    ensure!(
        !attached.contains_key(&owner),
        Buffer,
        "a buffer is attached already"
    );
    attached.insert(owner, (buffer.get(), size));
    Ok(())
}

pub fn detach(
    Owned(owner, _, Pair(address, size)): Owned<Pair<Out<usize>, Out<usize>>>,
) -> Result<()> {
    let buffer = lock(&ATTACHED).remove(&owner).unwrap_or_default();
    address.set(buffer.0);
    size.set(buffer.1);
    Ok(())
}

pub fn flush(_: Owned<Ignored>) -> Result<()> {
    Ok(())
}

pub fn iflush(Owned(_, blame, request): Owned<Out<Request>>) -> Result<()> {
    request.set(Request::done(blame, Ok(Status::EMPTY)));
    Ok(())
}
