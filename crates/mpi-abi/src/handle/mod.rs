//! Handles: the numbers by which C and Fortran know the objects of the Rust API.

mod leftovers;
mod objects;
mod registry;

use std::fmt;
use std::marker::PhantomData;

use smpi_rank_daemon::mpi::{Error, ErrorClass, ForeignId, Result, check};

pub use self::leftovers::report_leftovers;
pub use self::objects::{InfoObject, errhandler_slot, with_handle};
use self::registry::FIRST_CREATED;
pub use self::registry::{CountedRegistry, Registry};
use crate::constants;
use crate::table::CONSTANTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    Comm = 1,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Keyval,
    Message,
    Op,
    Request,
    Session,
    Win,
    /// Every handle of `MPI_T`.
    Tool,
}

impl HandleKind {
    const fn facts(self) -> (i32, ErrorClass) {
        match self {
            Self::Comm => (constants::COMM_NULL, ErrorClass::Comm),
            Self::Datatype => (constants::DATATYPE_NULL, ErrorClass::Type),
            Self::Errhandler => (constants::ERRHANDLER_NULL, ErrorClass::Errhandler),
            Self::File => (constants::FILE_NULL, ErrorClass::File),
            Self::Group => (constants::GROUP_NULL, ErrorClass::Group),
            Self::Info => (constants::INFO_NULL, ErrorClass::Info),
            Self::Keyval => (constants::KEYVAL_INVALID, ErrorClass::Keyval),
            Self::Message => (constants::MESSAGE_NULL, ErrorClass::Request),
            Self::Op => (constants::OP_NULL, ErrorClass::Op),
            Self::Request => (constants::REQUEST_NULL, ErrorClass::Request),
            Self::Session => (constants::SESSION_NULL, ErrorClass::Session),
            Self::Win => (constants::WIN_NULL, ErrorClass::Win),
            Self::Tool => (0, ErrorClass::Arg),
        }
    }

    pub const fn null(self) -> i32 {
        self.facts().0
    }

    /// Of a predefined handle.
    pub fn name_of(self, handle: i64) -> Option<&'static str> {
        let family = format!("{self:?}");
        let named = CONSTANTS.iter().find(|constant| {
            handle == constant.value.into() && format!("{:?}", constant.kind) == family
        });
        named.map(|constant| constant.name)
    }

    /// The error for a handle that names no object of this kind which the call can use.
    #[cold]
    pub fn refuse(self, handle: i64) -> Error {
        let class = self.facts().1;
        let meaning = class.meaning();
        class.because(match self.name_of(handle) {
            Some(name) => format!("{meaning}: {name} is not permitted here"),
            None => format!("{meaning}: {handle:#x} was freed or never created"),
        })
    }
}

/// What a kind of handle refers to. As a parameter, `T` needs an object, `Option<T>` permits the
/// null handle, and `Handle<T>` is the unchecked number. Encoding an object gives it a handle.
pub trait Object: Sized + Send + 'static {
    const KIND: HandleKind;

    fn registry() -> &'static Registry<Self>;

    fn predefined(_handle: i32) -> Option<Self> {
        None
    }

    fn predefined_handle(&self) -> Option<i32> {
        None
    }

    /// Where the object remembers its handle, if callbacks need to be told that.
    fn foreign_id(&self) -> Option<&ForeignId> {
        None
    }

    /// Override this if an object keeps one handle, however often it is handed out.
    fn into_handle(self) -> Handle<Self> {
        match self.predefined_handle() {
            Some(handle) => Handle::from_raw(handle),
            None => Handle::new(self),
        }
    }
}

pub struct Handle<T>(i32, PhantomData<fn() -> T>);

impl<T: Object> Handle<T> {
    pub const NULL: Self = Self::from_raw(T::KIND.null());

    pub fn new(object: T) -> Self {
        let remembers = object.foreign_id().is_some();
        let handle = T::registry().insert(T::KIND, object);
        if check::is_on() {
            leftovers::note_origin(handle);
        }
        if remembers {
            T::registry().with(handle, |object| {
                object.foreign_id().map(|id| id.set(handle))
            });
        }
        Self::from_raw(handle)
    }

    pub const fn from_raw(handle: i32) -> Self {
        Self(handle, PhantomData)
    }

    /// Only a value that fits 32 bits can be a handle.
    #[inline]
    pub fn from_value(value: i64) -> Result<Self> {
        i32::try_from(value)
            .map(Self::from_raw)
            .map_err(|_| T::KIND.refuse(value))
    }

    /// Those of all the objects that are alive.
    pub fn all() -> impl Iterator<Item = Self> {
        T::registry().handles().into_iter().map(Self::from_raw)
    }

    pub fn raw(self) -> i32 {
        self.0
    }

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    pub fn is_predefined(self) -> bool {
        self.0 < FIRST_CREATED
    }

    #[inline]
    pub fn get(self) -> Result<T>
    where
        T: Clone,
    {
        match self.is_predefined() {
            true => T::predefined(self.0).ok_or_else(|| self.refuse()),
            false => self.with(|object| object.clone()),
        }
    }

    /// Runs `action` under the registry's lock, so it must be brief and run no callback.
    pub fn with<R>(self, action: impl FnOnce(&mut T) -> R) -> Result<R> {
        T::registry()
            .with(self.0, action)
            .ok_or_else(|| self.refuse())
    }

    /// Ends the handle. A predefined one is refused.
    pub fn remove(self) -> Result<T> {
        T::registry().remove(self.0).ok_or_else(|| self.refuse())
    }

    pub fn refuse(self) -> Error {
        T::KIND.refuse(self.0.into())
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// Implements [`Object`] for a type and its kind. Further items of the trait may follow in braces.
macro_rules! object {
    ($type:ty, $kind:ident $(, { $($item:item)* })?) => {
        impl $crate::handle::Object for $type {
            const KIND: HandleKind = HandleKind::$kind;

            fn registry() -> &'static $crate::handle::Registry<Self> {
                static REGISTRY: $crate::handle::Registry<$type> = $crate::handle::Registry::new();
                &REGISTRY
            }

            $($($item)*)?
        }
    };
}

pub(crate) use object;
