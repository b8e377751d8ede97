//! The types that a handler's parameters may have. Each decodes itself from the caller's arguments.
//!
//! Only the dispatcher can make [`Args`], and only `Args` can make the types that point into the
//! caller's memory. Those are therefore as valid as the MPI standard obliges the caller to keep them.

mod array;
mod blocks;
mod buffer;
mod callback;
mod descriptor;
mod memory;
mod object;
mod scalar;
mod status;
mod text;

use std::slice;

use smpi_rank_daemon::mpi::{Failure, Result};

pub use self::array::{Array, OpenArray};
pub use self::blocks::{Equal, Form, PerPeer, Single, Typed, Varied};
pub use self::buffer::{Address, ProgramBuffer};
pub use self::callback::Callback;
pub use self::memory::Out;
use self::memory::Place;
pub use self::object::ERRHANDLERS;
pub use self::scalar::{Decode, Encode};
pub use self::status::{Ending, StatusArray, StatusPlace};
pub use self::text::{BoundedText, NegotiatedText, TextArray, TextOut, WantedText};
use crate::abi::Abi;
use crate::table::{Kind, Parameter, Passing, Signature};

/// Nothing is mapped below this, and the standard ABI's sentinels are there.
const LOWEST_ADDRESS: usize = 4096;

/// The arguments of a call that are still to be decoded.
///
/// The commonest decoders are always inlined, so that the compiler reads the table's entry for the
/// call, and the call does not have to.
#[derive(Clone, Copy)]
pub struct Args<'call> {
    abi: &'static Abi,
    signature: &'static Signature,
    words: &'call [usize],
    position: usize,
}

impl Args<'_> {
    /// # Safety
    /// As for [`crate::dispatch::smpi_enter`].
    pub unsafe fn new(
        abi: &'static Abi,
        signature: &'static Signature,
        words: *const usize,
    ) -> Self {
        Self {
            abi,
            signature,
            // SAFETY: the caller's promise.
            words: unsafe { slice::from_raw_parts(words, signature.parameters.len()) },
            position: 0,
        }
    }

    /// The same arguments, with their signature as a constant.
    #[inline(always)]
    pub fn of(self, signature: &'static Signature) -> Self {
        debug_assert!(std::ptr::eq(self.signature, signature) && self.position == 0);
        Self {
            abi: self.abi,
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

    /// The first value of one of these kinds that the caller passed in.
    pub fn first_input(self, kinds: &[Kind]) -> Option<(Kind, i64)> {
        let wanted = |p: &Parameter| kinds.contains(&p.kind) && p.passing != Passing::Out;
        let offset = self.remaining().iter().position(wanted)?;
        let Parameter { kind, passing, .. } = self.remaining()[offset];
        let value = match passing {
            Passing::Value => self.get(offset),
            _ => self.get::<Out<i64>>(offset).and_then(|place| place.get()),
        };
        Some((kind, value.ok()?))
    }

    /// The number of elements in the next argument, if another argument gives that. A negative
    /// length is refused where that argument is decoded, and counts as 0 here.
    fn length(self) -> Option<usize> {
        let position = self.parameter().length?;
        Some(Self { position, ..self }.value().max(0) as usize)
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
        let value = match self.abi.is_narrow(parameter) {
            true => (self.word() as i32).into(),
            false => self.word() as i64,
        };
        self.abi.import(parameter.kind, value)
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

impl Param for &'static Abi {
    const WIDTH: usize = 0;

    fn from_args(args: Args) -> Result<Self> {
        Ok(args.abi)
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
