//! Arguments that point into the caller's memory.

use std::marker::PhantomData;

use smpi_mpi_core::{ErrorClass, Result, ensure};

use super::{Args, Decode, Encode, Param};
use crate::constants;
use crate::dialect::Dialect;
use crate::handle::HandleKind;
use crate::table::{Class, Kind, Parameter, Passing};

/// Nothing is mapped below this, and the standard ABI's sentinels are there.
const LOWEST_ADDRESS: usize = 4096;

/// An address that the caller passed, with what the table says of it.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) address: usize,
    pub(crate) parameter: &'static Parameter,
    pub(crate) dialect: &'static Dialect,
}

impl Place {
    #[inline(always)]
    pub(crate) fn of(args: Args) -> Self {
        let (parameter, dialect) = (args.parameter(), args.dialect);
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
            | Kind::Argvs => dialect.import(parameter.kind, args.word() as i64) as usize,
            _ => args.word(),
        };
        Self {
            address,
            parameter,
            dialect,
        }
    }

    pub(crate) fn is_null(self) -> bool {
        self.address == 0
    }

    pub(crate) fn check(self) -> Result<Self> {
        let name = self.parameter.name;
        ensure!(
            self.address >= LOWEST_ADDRESS,
            Arg,
            "{name} is a null pointer"
        );
        Ok(self)
    }

    pub(crate) fn assert_writable(self) {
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

    #[inline(always)]
    fn is_narrow(self) -> bool {
        let Parameter { name, class, .. } = self.parameter;
        assert!(!matches!(class, Class::Memory), "`{name}` holds no numbers");
        self.dialect.is_narrow(self.parameter)
    }

    /// Whether it is an `int` that takes a number as it is. Mostly known when compiling.
    #[inline(always)]
    fn is_plain_int(self) -> bool {
        let Parameter { class, passing, .. } = self.parameter;
        matches!(class, Class::Int) && *passing != Passing::In && self.dialect.is_standard_c()
    }

    /// The place must have been checked.
    fn load(self, index: usize) -> i64 {
        // SAFETY: the standard obliges the caller to pass as many elements as the call uses, and
        // the table gives their width.
        let value = unsafe {
            match self.is_narrow() {
                true => (self.address as *const i32)
                    .add(index)
                    .read_unaligned()
                    .into(),
                false => (self.address as *const i64).add(index).read_unaligned(),
            }
        };
        self.dialect.import(self.element_kind(), value)
    }

    /// The place must have been checked.
    fn store(&self, index: usize, value: i64) {
        self.assert_writable();
        let value = self.dialect.export(self.element_kind(), value);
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
    is_plain_int: bool,
    value: PhantomData<fn(T) -> T>,
}

impl<T> Out<T> {
    pub fn get(&self) -> Result<T>
    where
        T: Decode,
    {
        T::decode(self.place.load(0), self.place.parameter)
    }

    /// A value too large for an `int` is stored as `MPI_UNDEFINED`, as the standard asks.
    #[inline(always)]
    pub fn set(&self, value: T)
    where
        T: Encode,
    {
        let value = value.encode();
        match i32::try_from(value) {
            // SAFETY: the place was checked, and the table says that it is an `int` for us to write.
            Ok(int) if self.is_plain_int => unsafe {
                (self.place.address as *mut i32).write_unaligned(int)
            },
            _ => self.place.store(0, value),
        }
    }

    pub fn set_null(&self, kind: HandleKind) {
        self.place.store(0, kind.null().into());
    }
}

impl<T> Param for Out<T> {
    #[inline(always)]
    fn from_args(args: Args) -> Result<Self> {
        let place = Place::of(args).check()?;
        Ok(Self {
            place,
            is_plain_int: place.is_plain_int(),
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

/// An array whose length the handler knows from other arguments. It may be null until touched.
pub struct Array<T>(Place, PhantomData<fn(T) -> T>);

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Whether the caller passed this constant, such as `UNWEIGHTED`, in place of an array.
    pub fn is(&self, sentinel: i32) -> bool {
        self.0.address == sentinel as usize
    }

    pub fn get(&self, index: usize) -> Result<T>
    where
        T: Decode,
    {
        T::decode(self.0.check()?.load(index), self.0.parameter)
    }

    pub fn to_vec(&self, len: usize) -> Result<Vec<T>>
    where
        T: Decode,
    {
        (0..len).map(|index| self.get(index)).collect()
    }

    pub fn set(&self, index: usize, value: T) -> Result<()>
    where
        T: Encode,
    {
        self.0.check()?.store(index, value.encode());
        Ok(())
    }

    /// Writes from the start.
    pub fn fill(&self, values: impl IntoIterator<Item = T>) -> Result<()>
    where
        T: Encode,
    {
        let mut indexed = values.into_iter().enumerate();
        indexed.try_for_each(|(index, value)| self.set(index, value))
    }
}

impl<T> Param for Array<T> {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self(Place::of(args), PhantomData))
    }
}

/// A `buffer` argument, or a pointer that we only hand back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(usize);

impl Address {
    /// `MPI_BOTTOM` is 0.
    pub fn get(self) -> usize {
        self.0
    }

    pub fn is_in_place(self) -> bool {
        self.0 == constants::IN_PLACE as usize
    }

    /// For the calls that need real memory: no sentinel will do.
    pub fn real(self, name: &str) -> Result<usize> {
        match self.0 {
            LOWEST_ADDRESS.. => Ok(self.0),
            _ => Err(ErrorClass::Arg.because(format!("{name} is a null pointer"))),
        }
    }
}

impl Param for Address {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self(match args.parameter().passing {
            Passing::Value => args.value() as usize,
            _ => Place::of(args).address,
        }))
    }
}
