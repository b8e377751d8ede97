//! Arguments that point into the caller's memory.

use std::marker::PhantomData;

use smpi_mpi_core::{Result, ensure};

use super::{Args, Decode, Encode, LOWEST_ADDRESS, Param};
use crate::abi::Abi;
use crate::constants;
use crate::handle::HandleKind;
use crate::table::{Class, Kind, Parameter, Passing};

/// An address that the caller passed, with what the table says of it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub address: usize,
    pub parameter: &'static Parameter,
    pub abi: &'static Abi,
}

impl Place {
    #[inline(always)]
    pub fn of(args: Args) -> Self {
        let (parameter, abi) = (args.parameter(), args.abi);
        assert!(
            parameter.passing != Passing::Value,
            "`{}` is no pointer",
            parameter.name
        );
        let address = match parameter.kind {
            Kind::Buffer
            | Kind::Status
            | Kind::Weight
            | Kind::SpawnCode
            | Kind::Argv
            | Kind::Argvs => abi.import(parameter.kind, args.word() as i64) as usize,
            _ => args.word(),
        };
        Self {
            address,
            parameter,
            abi,
        }
    }

    pub fn is_null(self) -> bool {
        self.address == 0
    }

    pub fn check(self) -> Result<Self> {
        let name = self.parameter.name;
        ensure!(
            self.address >= LOWEST_ADDRESS,
            Arg,
            "{name} is a null pointer"
        );
        Ok(self)
    }

    pub fn assert_writable(self) {
        let Parameter { name, passing, .. } = self.parameter;
        assert!(*passing != Passing::In, "`{name}` is read-only");
    }

    /// The constants of these two kinds stand for whole arrays, not for elements.
    fn element_kind(self) -> Kind {
        match self.parameter.kind {
            Kind::Weight => Kind::Int,
            Kind::SpawnCode => Kind::ErrorCode,
            kind => kind,
        }
    }

    #[inline]
    fn is_narrow(self) -> bool {
        let Parameter { name, class, .. } = self.parameter;
        assert!(!matches!(class, Class::Memory), "`{name}` holds no numbers");
        self.abi.is_narrow(self.parameter)
    }

    /// # Safety
    /// The place must have been checked, and hold an element at this index.
    #[inline]
    pub unsafe fn load(self, index: usize) -> i64 {
        // SAFETY: the caller's promise. The table gives the width of an element.
        let value = unsafe { self.load_raw(index, self.is_narrow()) };
        self.abi.import(self.element_kind(), value)
    }

    /// The element as the caller's ABI numbers it.
    ///
    /// # Safety
    /// As for [`Self::load`], and the width must be that of the elements.
    #[inline]
    pub unsafe fn load_raw(self, index: usize, is_narrow: bool) -> i64 {
        // SAFETY: the caller's promise.
        unsafe {
            match is_narrow {
                true => (self.address as *const i32)
                    .add(index)
                    .read_unaligned()
                    .into(),
                false => (self.address as *const i64).add(index).read_unaligned(),
            }
        }
    }

    /// # Safety
    /// As for [`Self::load`].
    #[inline]
    pub unsafe fn store(self, index: usize, value: i64) {
        self.assert_writable();
        let value = self.abi.export(self.element_kind(), value);
        let narrowed = match self.parameter.class {
            Class::Int => i32::try_from(value).unwrap_or(constants::UNDEFINED),
            // An address in a Fortran INTEGER keeps its low half, so that differences still hold.
            _ => value as i32,
        };
        // SAFETY: as in `load`, and the table says that the caller lets us write.
        unsafe {
            match self.is_narrow() {
                true => (self.address as *mut i32)
                    .add(index)
                    .write_unaligned(narrowed),
                false => (self.address as *mut i64).add(index).write_unaligned(value),
            }
        }
    }
}

/// An `out` or `inout` argument, known not to be null. `Option<Out<T>>` permits null.
pub struct Out<T> {
    place: Place,
    value: PhantomData<fn(T) -> T>,
}

impl<T> Out<T> {
    pub fn get(&self) -> Result<T>
    where
        T: Decode,
    {
        // SAFETY: the place was checked, and the standard obliges the caller to pass one element.
        T::decode(unsafe { self.place.load(0) }, self.place.parameter)
    }

    /// A value too large for an `int` is stored as `MPI_UNDEFINED`, as the standard asks.
    #[inline]
    pub fn set(&self, value: T)
    where
        T: Encode,
    {
        self.store(value.encode());
    }

    pub fn set_null(&self, kind: HandleKind) {
        self.store(kind.null().into());
    }

    #[inline]
    fn store(&self, value: i64) {
        // SAFETY: as in `get`.
        unsafe { self.place.store(0, value) };
    }
}

impl<T> Param for Out<T> {
    #[inline(always)]
    fn from_args(args: Args) -> Result<Self> {
        let place = Place::of(args).check()?;
        Ok(Self {
            place,
            value: PhantomData,
        })
    }
}

impl<T> Param for Option<Out<T>> {
    fn from_args(args: Args) -> Result<Self> {
        let given = !Place::of(args).is_null();
        given.then(|| args.get(0)).transpose()
    }
}
