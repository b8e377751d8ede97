//! Strings, in and out.

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use smpi_mpi_core::Result;

use super::{Args, Out, Param, Place};
use crate::table::Kind;

fn read(place: Place) -> Result<OsString> {
    // SAFETY: the standard obliges the caller to pass a terminated string.
    let text = unsafe { CStr::from_ptr(place.check()?.address as *const c_char) };
    Ok(OsStr::from_bytes(text.to_bytes()).to_owned())
}

/// The bytes as they are, for file names.
impl Param for OsString {
    fn from_args(args: Args) -> Result<Self> {
        assert_eq!(args.parameter().kind, Kind::String);
        read(Place::of(args))
    }
}

impl Param for String {
    fn from_args(args: Args) -> Result<Self> {
        Ok(args.get::<OsString>(0)?.to_string_lossy().into_owned())
    }
}

/// A buffer for a string. It may be null until written.
pub struct TextOut(Place);

impl TextOut {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For a kind whose buffer has a fixed size. Returns the length written.
    pub fn set(&self, text: &str) -> Result<usize> {
        let capacity = self.0.dialect.capacity(self.0.parameter.kind);
        self.set_within(text, capacity.expect("the kind has a fixed size"))
    }

    /// Cuts the text to fit `capacity` bytes, the terminator included. Returns the length written.
    pub fn set_within(&self, text: &str, capacity: usize) -> Result<usize> {
        let Some(room) = capacity.checked_sub(1) else {
            return Ok(0);
        };
        self.0.assert_writable();
        let buffer = self.0.check()?.address as *mut u8;
        let len = text.floor_char_boundary(room);
        // SAFETY: the caller's buffer holds `capacity` bytes, and `len` is less.
        unsafe {
            ptr::copy_nonoverlapping(text.as_ptr(), buffer, len);
            buffer.add(len).write(0);
        }
        Ok(len)
    }

    /// Writes what fits in `capacity`, which then becomes the size that the whole text needs.
    pub fn set_negotiated(&self, text: &str, capacity: &Out<usize>) -> Result<()> {
        self.set_within(text, capacity.get()?)?;
        capacity.set(text.len() + 1);
        Ok(())
    }
}

impl Param for TextOut {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self(Place::of(args)))
    }
}

/// An `argv` argument, or an `argvs` one, which is an array of those.
pub struct TextArray(Place);

impl TextArray {
    pub fn first(&self, count: usize) -> Result<Vec<OsString>> {
        (0..count).map(|index| read(self.element(index)?)).collect()
    }

    /// Up to the terminating null pointer. `MPI_ARGV_NULL` is empty.
    pub fn all(&self) -> Result<Vec<OsString>> {
        let present = |&index: &usize| self.element(index).is_ok_and(|text| !text.is_null());
        self.first((0..).take_while(present).count())
    }

    /// One program's arguments out of an `argvs`. With `MPI_ARGVS_NULL`, none.
    pub fn of_program(&self, index: usize) -> Result<Vec<OsString>> {
        match self.0.is_null() {
            true => Ok(Vec::new()),
            false => Self(self.element(index)?).all(),
        }
    }

    fn element(&self, index: usize) -> Result<Place> {
        // SAFETY: the standard obliges the caller to pass as many pointers as the call uses.
        let address = unsafe { (self.0.check()?.address as *const usize).add(index).read() };
        Ok(Place { address, ..self.0 })
    }
}

impl Param for TextArray {
    fn from_args(args: Args) -> Result<Self> {
        assert!(matches!(args.parameter().kind, Kind::Argv | Kind::Argvs));
        Ok(Self(Place::of(args)))
    }
}
