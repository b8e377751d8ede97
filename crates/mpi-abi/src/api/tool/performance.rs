//! Performance variables. Each handle measures on its own, while it is started.

use smpi_mpi_core::datatype::Predefined;
use smpi_rank_daemon::mpi::tool::{Meter, PERFORMANCE};

use super::control::bad_handle;
use super::query::entry;
use super::refusal;
use crate::api::prelude::*;
use crate::handle::object;
use crate::param::ProgramBuffer;

/// What an `MPI_T_pvar_session` refers to.
pub struct MeterSession;

/// What an `MPI_T_pvar_handle` refers to.
pub struct SessionMeter {
    session: Handle<MeterSession>,
    meter: Meter,
}

object!(MeterSession, Tool);
object!(SessionMeter, Tool);

/// A session that exists.
#[derive(Clone, Copy)]
pub struct InSession(Handle<MeterSession>);

impl Decode for InSession {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let session = Handle::decode(value, parameter);
        let known = session.and_then(|session| session.with(|_| Self(session)));
        known.map_err(|_| refusal(constants::T_ERR_INVALID_SESSION))
    }
}

impl InSession {
    fn with<R>(
        self,
        meter: Handle<SessionMeter>,
        action: impl FnOnce(&mut Meter) -> R,
    ) -> Result<R> {
        let outcome = meter.with(|it| (it.session == self.0).then(|| action(&mut it.meter)));
        outcome
            .map_err(bad_handle)?
            .ok_or_else(|| refusal(constants::T_ERR_INVALID_HANDLE))
    }

    fn meters(self) -> impl Iterator<Item = Handle<SessionMeter>> {
        Handle::all().filter(move |&meter| self.with(meter, |_| ()).is_ok())
    }
}

fn value_at<B: ProgramBuffer>(address: Address) -> Result<B> {
    // SAFETY: the buffer holds one item of the variable's datatype.
    unsafe { address.buffer(0, 1, Predefined::UnsignedLongLong.into()) }
}

pub fn t_pvar_session_create(session: Out<MeterSession>) -> Result<()> {
    session.set(MeterSession);
    Ok(())
}

pub fn t_pvar_session_free(place: Out<InSession>) -> Result<()> {
    let session = place.get()?;
    session
        .meters()
        .try_for_each(|meter| meter.remove().map(drop))?;
    place.set_null(HandleKind::Tool);
    session.0.remove().map(drop)
}

pub fn t_pvar_handle_alloc(
    InSession(session): InSession,
    index: i64,
    _object: Ignored,
    handle: Out<SessionMeter>,
    count: Out<usize>,
) -> Result<()> {
    let meter = Meter::new(&entry(PERFORMANCE, index)?.facts);
    handle.set(SessionMeter { session, meter });
    count.set(1);
    Ok(())
}

pub fn t_pvar_handle_free(session: InSession, place: Out<Handle<SessionMeter>>) -> Result<()> {
    let meter = place.get().map_err(bad_handle)?;
    session.with(meter, |_| ())?;
    place.set(Handle::NULL);
    meter.remove().map(drop)
}

/// For the calls that take `MPI_T_PVAR_ALL_HANDLES` too.
pub fn on_meters(action: fn(&mut Meter)) -> impl Fn(InSession, Handle<SessionMeter>) -> Result<()> {
    move |session, meter| match meter.raw() {
        constants::T_PVAR_ALL_HANDLES => session
            .meters()
            .try_for_each(|meter| session.with(meter, action)),
        _ => session.with(meter, action),
    }
}

pub fn t_pvar_read(
    session: InSession,
    meter: Handle<SessionMeter>,
    address: Address,
) -> Result<()> {
    value_at::<BufferMut>(address)?.unpack(&session.with(meter, Meter::read)?.to_ne_bytes())
}

pub fn t_pvar_readreset(
    session: InSession,
    meter: Handle<SessionMeter>,
    address: Address,
) -> Result<()> {
    let take = |meter: &mut Meter| meter.replace(0);
    value_at::<BufferMut>(address)?.unpack(&session.with(meter, take)?.to_ne_bytes())
}

pub fn t_pvar_write(
    session: InSession,
    meter: Handle<SessionMeter>,
    address: Address,
) -> Result<()> {
    let value = value_at::<Buffer>(address)?.to_vec()?[0];
    session.with(meter, |meter| meter.replace(value)).map(drop)
}
