//! Which objects have handles, and which of those handles are predefined.

use std::sync::{Arc, Mutex};

use smpi_mpi_core::datatype::Predefined;
use smpi_mpi_core::operator::Operator;
use smpi_rank_daemon::mpi::{
    Comm, Datatype, ErrhandlerSlot, File, ForeignId, Group, Info, Message, Op, Request, Result,
    Session, Window, environment,
};

use super::{Handle, HandleKind, Object, object};
use crate::constants;
use crate::table::Kind;

/// What an `MPI_Info` handle refers to. Other chapters take and give a plain [`Info`]: decoding
/// copies this, and encoding creates one.
#[derive(Clone)]
pub struct InfoObject(pub Arc<Mutex<Info>>);

impl From<Info> for InfoObject {
    fn from(info: Info) -> Self {
        Self(Arc::new(Mutex::new(info)))
    }
}

object!(Request<'static>, Request);

object!(Comm, Comm, {
    #[inline]
    fn predefined(handle: i32) -> Option<Self> {
        match handle {
            constants::COMM_WORLD => Self::world().ok(),
            constants::COMM_SELF => Self::self_comm().ok(),
            _ => None,
        }
    }

    fn foreign_id(&self) -> Option<&ForeignId> {
        Some(self.errhandler_slot().owner())
    }

    fn into_handle(self) -> Handle<Self> {
        live_handle(&self).unwrap_or_else(|| Handle::new(self))
    }
});

object!(Datatype, Datatype, {
    #[inline]
    fn predefined(handle: i32) -> Option<Self> {
        Predefined::from_code(handle as u32).map(Self::from)
    }

    fn predefined_handle(&self) -> Option<i32> {
        self.named().map(|name| name.code() as i32)
    }

    fn foreign_id(&self) -> Option<&ForeignId> {
        Some(Self::foreign_id(self))
    }

    fn into_handle(self) -> Handle<Self> {
        live_handle(&self).unwrap_or_else(|| Handle::new(self))
    }
});

object!(File, File, {
    fn foreign_id(&self) -> Option<&ForeignId> {
        Some(self.errhandler_slot().owner())
    }
});

object!(Group, Group, {
    fn predefined(handle: i32) -> Option<Self> {
        (handle == constants::GROUP_EMPTY).then_some(Self::EMPTY)
    }

    fn predefined_handle(&self) -> Option<i32> {
        (self.size() == 0).then_some(constants::GROUP_EMPTY)
    }
});

object!(InfoObject, Info, {
    fn predefined(handle: i32) -> Option<Self> {
        (handle == constants::INFO_ENV).then(|| environment::info().into())
    }
});

object!(Message, Message, {
    fn predefined(handle: i32) -> Option<Self> {
        (handle == constants::MESSAGE_NO_PROC).then_some(Self::NO_PROC)
    }

    fn predefined_handle(&self) -> Option<i32> {
        self.is_no_proc().then_some(constants::MESSAGE_NO_PROC)
    }
});

object!(Op, Op, {
    fn predefined(handle: i32) -> Option<Self> {
        let mut operators = Operator::ALL.iter().copied();
        operators
            .find(|&operator| operator as i32 == handle)
            .map(Self::from)
    }
});

object!(Session, Session, {
    fn foreign_id(&self) -> Option<&ForeignId> {
        Some(self.errhandler_slot().owner())
    }
});

object!(Window, Win, {
    fn foreign_id(&self) -> Option<&ForeignId> {
        Some(self.errhandler_slot().owner())
    }
});

/// The handle that the object was last given, unless the program has freed that.
fn live_handle<T: Object + PartialEq>(object: &T) -> Option<Handle<T>> {
    let handle = object
        .predefined_handle()
        .or_else(|| object.foreign_id()?.get());
    let is_this = |handle: Handle<T>| T::registry().with(handle.raw(), |it| it == object);
    let is_live = |&handle: &Handle<T>| handle.is_predefined() || is_this(handle) == Some(true);
    handle.map(Handle::from_raw).filter(is_live)
}

/// Lends a callback the object's handle, or a temporary one if it has none now.
pub fn with_handle<T: Object + Clone + PartialEq, R>(
    object: &T,
    action: impl FnOnce(i64) -> R,
) -> R {
    if let Some(handle) = live_handle(object) {
        return action(handle.raw().into());
    }
    let handle = T::registry().insert(T::KIND, object.clone());
    let result = action(handle.into());
    T::registry().remove(handle);
    result
}

/// That of the communicator, window, file or session that has this handle.
pub fn errhandler_slot(kind: Kind, value: i64) -> Result<ErrhandlerSlot> {
    fn of<T: Object + Clone>(
        value: i64,
        slot: fn(&T) -> &ErrhandlerSlot,
    ) -> Result<ErrhandlerSlot> {
        Ok(slot(&Handle::from_value(value)?.get()?).clone())
    }
    match kind {
        Kind::File if value == constants::FILE_NULL.into() => Ok(ErrhandlerSlot::of_null_file()),
        Kind::File => of(value, File::errhandler_slot),
        Kind::Session => of(value, Session::errhandler_slot),
        Kind::Win => of(value, Window::errhandler_slot),
        _ => of(value, Comm::errhandler_slot),
    }
}
