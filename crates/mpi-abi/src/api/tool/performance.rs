//! Performance variables. Each handle measures on its own, while it is started.

use smpi_mpi_core::datatype::Predefined;

use super::catalogue::PERFORMANCE;
use super::control::bad_handle;
use super::query::entry;
use super::refusal;
use crate::buffer::Buffer;
use crate::prelude::*;

/// What an `MPI_T_pvar_session` refers to.
pub struct MeterSession;

/// What an `MPI_T_pvar_handle` refers to.
pub struct Meter {
    session: Handle<MeterSession>,
    total: fn() -> u64,
    value: u64,
    /// While it is started, the total up to which `value` has counted.
    counted: Option<u64>,
}

impl Object for MeterSession {
    const KIND: HandleKind = HandleKind::Tool;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<MeterSession> = Registry::new();
        &REGISTRY
    }
}

impl Object for Meter {
    const KIND: HandleKind = HandleKind::Tool;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Meter> = Registry::new();
        &REGISTRY
    }
}

impl Meter {
    pub fn start(&mut self) {
        self.counted.get_or_insert_with(self.total);
    }

    pub fn stop(&mut self) {
        self.counted = None;
    }

    pub fn reset(&mut self) {
        self.value = 0;
    }

    fn catch_up(&mut self) {
        if let Some(counted) = &mut self.counted {
            let total = (self.total)();
            self.value = self
                .value
                .wrapping_add(total - std::mem::replace(counted, total));
        }
    }
}

/// A session that exists.
#[derive(Clone, Copy)]
pub struct InSession(Handle<MeterSession>);

impl Decode for InSession {
    fn decode(value: i64, parameter: &crate::table::Parameter) -> Result<Self> {
        let session = Handle::decode(value, parameter);
        let known = session.and_then(|session| session.with(|_| Self(session)));
        known.map_err(|_| refusal(constants::T_ERR_INVALID_SESSION))
    }
}

impl InSession {
    fn with<R>(self, meter: Handle<Meter>, action: impl FnOnce(&mut Meter) -> R) -> Result<R> {
        let outcome = meter.with(|meter| {
            meter.catch_up();
            (meter.session == self.0).then(|| action(meter))
        });
        outcome
            .map_err(bad_handle)?
            .ok_or_else(|| refusal(constants::T_ERR_INVALID_HANDLE))
    }

    fn meters(self) -> impl Iterator<Item = Handle<Meter>> {
        let all = Meter::registry().handles().into_iter();
        all.filter(move |&meter| self.with(meter, |_| ()).is_ok())
    }
}

fn value_at(address: Address) -> Result<Buffer> {
    Buffer::new(address, 1, Predefined::UnsignedLongLong.into())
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
    handle: Out<Meter>,
    count: Out<usize>,
) -> Result<()> {
    let total = entry(PERFORMANCE, index)?.facts.read;
    handle.set(Meter {
        session,
        total,
        value: 0,
        counted: None,
    });
    count.set(1);
    Ok(())
}

pub fn t_pvar_handle_free(session: InSession, place: Out<Handle<Meter>>) -> Result<()> {
    let meter = place.get().map_err(bad_handle)?;
    session.with(meter, |_| ())?;
    place.set(Handle::NULL);
    meter.remove().map(drop)
}

/// For the calls that take `MPI_T_PVAR_ALL_HANDLES` too.
pub fn on_meters(action: fn(&mut Meter)) -> impl Fn(InSession, Handle<Meter>) -> Result<()> {
    move |session, meter| match meter.raw() {
        constants::T_PVAR_ALL_HANDLES => session
            .meters()
            .try_for_each(|meter| session.with(meter, action)),
        _ => session.with(meter, action),
    }
}

pub fn t_pvar_read(session: InSession, meter: Handle<Meter>, address: Address) -> Result<()> {
    value_at(address)?.unpack(&session.with(meter, |meter| meter.value)?.to_ne_bytes())
}

pub fn t_pvar_readreset(session: InSession, meter: Handle<Meter>, address: Address) -> Result<()> {
    let take = |meter: &mut Meter| std::mem::take(&mut meter.value);
    value_at(address)?.unpack(&session.with(meter, take)?.to_ne_bytes())
}

pub fn t_pvar_write(session: InSession, meter: Handle<Meter>, address: Address) -> Result<()> {
    let value = u64::from_ne_bytes(value_at(address)?.pack().as_chunks().0[0]);
    session.with(meter, |meter| meter.value = value)
}
