//! The types that a handler's parameters may have. Each decodes itself from the caller's arguments.
//!
//! Only the dispatcher can make [`Args`], and only `Args` can make the types that point into the
//! caller's memory. Those are therefore as valid as the MPI standard obliges the caller to keep them.

mod callback;
mod memory;
mod scalar;
mod text;

use std::slice;

use smpi_mpi_core::{ErrorClass, Result};
use smpi_rank_daemon::Daemon;

pub use self::callback::Callback;
pub(crate) use self::memory::Place;
pub use self::memory::{Address, Array, Out};
pub use self::scalar::{Decode, Encode, Rank, Tag};
pub use self::text::{TextArray, TextOut};
use crate::blame::Failure;
use crate::dialect::Dialect;
use crate::table::{Kind, Parameter, Passing, Signature};

/// The arguments of a call that are still to be decoded.
///
/// The commonest decoders are inlined: copying this to them costs more than their work.
#[derive(Clone, Copy)]
pub struct Args<'call> {
    dialect: &'static Dialect,
    signature: &'static Signature,
    words: &'call [usize],
    position: usize,
}

impl Args<'_> {
    /// # Safety
    /// As for [`crate::dispatch::smpi_enter`].
    pub(crate) unsafe fn new(
        dialect: &'static Dialect,
        signature: &'static Signature,
        words: *const usize,
    ) -> Self {
        Self {
            dialect,
            signature,
            // SAFETY: the caller's promise.
            words: unsafe { slice::from_raw_parts(words, signature.parameters.len()) },
            position: 0,
        }
    }

    /// The same arguments. Given their signature as a constant, the compiler reads the table, and
    /// the call does not have to.
    #[inline(always)]
    pub(crate) fn of(self, signature: &'static Signature) -> Self {
        debug_assert!(std::ptr::eq(self.signature, signature) && self.position == 0);
        Self {
            dialect: self.dialect,
            signature,
            words: &self.words[..signature.parameters.len()],
            position: 0,
        }
    }

    /// Decodes a `P` that starts `offset` arguments further on.
    pub fn get<P: Param>(self, offset: usize) -> Result<P> {
        P::from_args(self.skip(offset))
    }

    pub fn remaining(self) -> &'static [Parameter] {
        &self.signature.parameters[self.position..]
    }

    /// Such as `MPI_Isend_c`.
    pub fn function(self) -> &'static str {
        self.signature.name
    }

    pub fn returns(self) -> Option<Kind> {
        self.signature.returns
    }

    pub fn dialect(self) -> &'static Dialect {
        self.dialect
    }

    /// The first value of one of these kinds that the caller passed in.
    pub(crate) fn first_input(self, kinds: &[Kind]) -> Option<i64> {
        let wanted = |p: &Parameter| kinds.contains(&p.kind) && p.passing != Passing::Out;
        let offset = self.remaining().iter().position(wanted)?;
        match self.remaining()[offset].passing {
            Passing::Value => self.get(offset).ok(),
            _ => self.get::<Array<i64>>(offset).ok()?.get(0).ok(),
        }
    }

    fn skip(self, count: usize) -> Self {
        let position = self.position + count;
        Self { position, ..self }
    }

    fn parameter(self) -> &'static Parameter {
        &self.signature.parameters[self.position]
    }

    fn word(self) -> usize {
        self.words[self.position]
    }

    /// The next argument, which C passes by value, in the standard ABI's terms.
    #[inline(always)]
    fn value(self) -> i64 {
        let parameter = self.parameter();
        assert!(
            parameter.passing == Passing::Value,
            "`{}` is a pointer",
            parameter.name
        );
        let value = match self.dialect.is_narrow(parameter) {
            true => (self.word() as i32).into(),
            false => self.word() as i64,
        };
        self.dialect.import(parameter.kind, value)
    }
}

pub trait Param: Sized {
    /// How many arguments it consumes. One that only looks at what remains has a width of 0.
    const WIDTH: usize = 1;

    fn from_args(args: Args) -> Result<Self>;
}

impl<T: Decode> Param for T {
    #[inline(always)]
    fn from_args(args: Args) -> Result<Self> {
        T::decode(args.value(), args.parameter())
    }
}

/// For an argument that matters only at some ranks.
impl<P: Param> Param for Result<P> {
    const WIDTH: usize = P::WIDTH;

    fn from_args(args: Args) -> Result<Self> {
        Ok(P::from_args(args))
    }
}

/// Skips an argument.
pub struct Ignored;

impl Param for Ignored {
    fn from_args(_: Args) -> Result<Self> {
        Ok(Self)
    }
}

impl Param for &'static Daemon {
    const WIDTH: usize = 0;

    fn from_args(_: Args) -> Result<Self> {
        Daemon::get().ok_or_else(|| ErrorClass::Other.because("MPI is not initialised"))
    }
}

impl Param for &'static Dialect {
    const WIDTH: usize = 0;

    fn from_args(args: Args) -> Result<Self> {
        Ok(args.dialect)
    }
}

/// A function whose parameters are all [`Param`]s. It may leave trailing arguments alone.
pub trait Handler<Params> {
    fn run(self, args: Args) -> Result<i64, Failure>;
}

macro_rules! handlers {
    () => { handlers!(@one); };
    ($first:ident $($rest:ident)*) => {
        handlers!(@one $first $($rest)*);
        handlers!($($rest)*);
    };
    (@one $($param:ident)*) => {
        impl<Function, Output, Fault, $($param),*> Handler<($($param,)*)> for Function
        where
            Function: FnOnce($($param),*) -> Result<Output, Fault>,
            Output: Encode,
            Fault: Into<Failure>,
            $($param: Param,)*
        {
            #[inline(always)]
            #[allow(unused_mut, unused_variables, unused_assignments)]
            fn run(self, mut args: Args) -> Result<i64, Failure> {
                let outcome = self($({
                    let decoded = $param::from_args(args)?;
                    args = args.skip($param::WIDTH);
                    decoded
                }),*);
                outcome.map(Encode::encode).map_err(Into::into)
            }
        }
    };
}

handlers!(A B C D E F G H I J K L M N);
