//! Arguments that are handles.

use smpi_rank_daemon::mpi::{Errhandler, ErrhandlerSlot, Info, Result, UserErrhandler, lock};

use super::{Decode, Encode, Out};
use crate::constants;
use crate::handle::{self, CountedRegistry, Handle, HandleKind, InfoObject, Object};
use crate::table::Parameter;

pub static ERRHANDLERS: CountedRegistry<UserErrhandler> =
    CountedRegistry::new(HandleKind::Errhandler);

impl<T: Object> Decode for Handle<T> {
    fn decode(value: i64, _: &Parameter) -> Result<Self> {
        Self::from_value(value)
    }
}

impl<T: Object + Clone> Decode for T {
    #[inline(always)]
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        Handle::decode(value, parameter)?.get()
    }
}

impl<T: Object + Clone> Decode for Option<T> {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let handle = Handle::<T>::decode(value, parameter)?;
        (!handle.is_null()).then(|| handle.get()).transpose()
    }
}

impl<T: Object> Encode for Handle<T> {
    fn encode(self) -> i64 {
        self.raw().into()
    }
}

impl<T: Object> Encode for T {
    fn encode(self) -> i64 {
        self.into_handle().encode()
    }
}

impl<T: Object> Encode for Option<T> {
    fn encode(self) -> i64 {
        self.map_or(Handle::NULL, T::into_handle).encode()
    }
}

impl<T: Object> Out<Handle<T>> {
    /// Ends the handle and sets it to null. A predefined one is refused.
    pub fn take(&self) -> Result<T> {
        let object = self.get()?.remove()?;
        self.set(Handle::NULL);
        Ok(object)
    }

    /// Ends the handle only if `free` succeeds, and after it, since its callbacks use the handle.
    pub fn free_with(&self, free: impl FnOnce(T) -> Result<()>) -> Result<()>
    where
        T: Clone,
    {
        let handle = self.get()?;
        free(handle.get()?)?;
        handle.remove()?;
        self.set(Handle::NULL);
        Ok(())
    }
}

/// `MPI_INFO_NULL` is empty.
impl Decode for Info {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let object = Option::<InfoObject>::decode(value, parameter)?;
        Ok(object.map_or_else(Self::default, |object| lock(&object.0).clone()))
    }
}

impl Encode for Info {
    fn encode(self) -> i64 {
        InfoObject::from(self).encode()
    }
}

/// From the handle of any object that has one.
impl Decode for ErrhandlerSlot {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        handle::errhandler_slot(parameter.kind, value)
    }
}

impl Decode for Errhandler {
    fn decode(value: i64, _: &Parameter) -> Result<Self> {
        match i32::try_from(value) {
            Ok(constants::ERRORS_ARE_FATAL) => Ok(Self::Fatal),
            Ok(constants::ERRORS_ABORT) => Ok(Self::Abort),
            Ok(constants::ERRORS_RETURN) => Ok(Self::Return),
            _ => ERRHANDLERS.get(value).map(Self::User),
        }
    }
}

/// Hands the program a reference, which `MPI_Errhandler_free` takes back.
impl Encode for Errhandler {
    fn encode(self) -> i64 {
        i64::from(match self {
            Self::Fatal => constants::ERRORS_ARE_FATAL,
            Self::Abort => constants::ERRORS_ABORT,
            Self::Return => constants::ERRORS_RETURN,
            Self::User(user) => (user.foreign_id().get())
                .inspect(|&handle| ERRHANDLERS.retain(handle))
                .unwrap_or(constants::ERRHANDLER_NULL),
        })
    }
}
