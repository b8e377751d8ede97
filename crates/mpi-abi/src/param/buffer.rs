//! The (address, count, datatype) that most MPI calls take.

use smpi_mpi_core::datatype::Predefined;
use smpi_mpi_core::{ErrorClass, Result, ensure};
use smpi_rank_daemon::mpi::{Buffer, BufferMut, Datatype, Section};

use super::descriptor::Descriptor;
use super::{Args, LOWEST_ADDRESS, Param, Place};
use crate::constants;
use crate::table::Passing;

/// A `buffer` argument, or a pointer that we only hand back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(usize, Option<Descriptor>);

impl Address {
    /// `MPI_BOTTOM` is 0.
    pub fn get(self) -> usize {
        self.0
    }

    pub fn is_in_place(self) -> bool {
        self.0 == constants::IN_PLACE as usize
    }

    /// For the calls that keep the memory, and take it for one block.
    pub fn without_gaps(self) -> Result<usize> {
        ensure!(
            self.1.and_then(Descriptor::section).is_none(),
            Buffer,
            "an array section with gaps is not permitted here"
        );
        Ok(self.0)
    }

    /// For the calls that need real memory: no sentinel will do.
    pub fn real(self, name: &str) -> Result<usize> {
        match self.0 {
            LOWEST_ADDRESS.. => Ok(self.0),
            _ => Err(ErrorClass::Arg.because(format!("{name} is a null pointer"))),
        }
    }

    /// The items that start `offset` bytes from the address.
    ///
    /// # Safety
    /// The standard must oblige the caller to have these items there, and to let MPI use them as a
    /// `B` does until the operation is complete.
    #[inline]
    pub unsafe fn buffer<B: ProgramBuffer>(
        self,
        offset: i64,
        count: usize,
        datatype: Datatype,
    ) -> Result<B> {
        // SAFETY: the caller's promise.
        let buffer = unsafe { B::from_raw(self.0.wrapping_add(offset as usize), count, datatype) }?;
        if let Some(section) = self.1.and_then(Descriptor::section) {
            // SAFETY: the caller's promise.
            return unsafe { buffer.in_section(section) };
        }
        if self.0 < LOWEST_ADDRESS {
            ensure!(
                !self.is_in_place(),
                Buffer,
                "MPI_IN_PLACE is not permitted here"
            );
            // MPI_BOTTOM is valid only with a datatype of absolute addresses.
            let items = buffer.items();
            ensure!(
                items.size() == 0 || items.start() >= LOWEST_ADDRESS,
                Buffer,
                "the buffer is a null pointer, but the count is {count}"
            );
        }
        Ok(buffer)
    }
}

impl Param for Address {
    fn from_args(args: Args) -> Result<Self> {
        if args.parameter().passing == Passing::Value {
            return Ok(Self(args.value() as usize, None));
        }
        let address = Place::of(args).address;
        // SAFETY: a Fortran call has come through a generated symbol.
        let descriptor = args
            .abi
            .is_fortran()
            .then(|| unsafe { Descriptor::of(address) })
            .flatten();
        Ok(Self(
            descriptor.map_or(address, Descriptor::first_element),
            descriptor,
        ))
    }
}

/// A [`Buffer`] or a [`BufferMut`] in the program's memory. As a parameter it takes three arguments.
pub trait ProgramBuffer: Sized {
    /// # Safety
    /// As for the type's own function of this name.
    unsafe fn from_raw(address: usize, count: usize, datatype: Datatype) -> Result<Self>;

    /// # Safety
    /// Likewise.
    unsafe fn in_section(self, section: Section) -> Result<Self>;

    fn empty() -> Self;

    fn items(&self) -> &Buffer<'_>;
}

macro_rules! program_buffer {
    ($type:ident, $items:expr) => {
        impl ProgramBuffer for $type<'static> {
            #[inline]
            unsafe fn from_raw(address: usize, count: usize, datatype: Datatype) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { $type::from_raw(address, count, datatype) }
            }

            unsafe fn in_section(self, section: Section) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { $type::in_section(self, section) }
            }

            fn empty() -> Self {
                $type::empty()
            }

            fn items(&self) -> &Buffer<'_> {
                $items(self)
            }
        }

        impl Param for $type<'static> {
            const WIDTH: usize = 3;

            fn from_args(args: Args) -> Result<Self> {
                decode(args)
            }
        }
    };
}

program_buffer!(Buffer, std::convert::identity);
program_buffer!(BufferMut, BufferMut::as_buffer);

#[inline]
fn decode<B: ProgramBuffer>(args: Args) -> Result<B> {
    let count = args.get(1)?;
    // Like MPICH, we let an empty message go without a datatype.
    let datatype = match count {
        0 => (args.get::<Option<Datatype>>(2)?).unwrap_or(Predefined::Byte.into()),
        _ => args.get(2)?,
    };
    // SAFETY: the three arguments describe one buffer.
    unsafe { args.get::<Address>(0)?.buffer(0, count, datatype) }
}
