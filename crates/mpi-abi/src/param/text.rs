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

/// Cuts the text to fit `capacity` bytes, the terminator included. Returns the length written.
///
/// # Safety
/// Unless it is null, the place must hold `capacity` bytes.
unsafe fn write(place: Place, text: &str, capacity: usize) -> Result<usize> {
    let Some(room) = capacity.checked_sub(1) else {
        return Ok(0);
    };
    place.assert_writable();
    let buffer = place.check()?.address as *mut u8;
    let len = text.floor_char_boundary(room);
    // SAFETY: the caller's promise, and `len` is less than `capacity`.
    unsafe {
        ptr::copy_nonoverlapping(text.as_ptr(), buffer, len);
        buffer.add(len).write(0);
    }
    Ok(len)
}

/// A buffer for a string, of a kind that has a fixed size. It may be null until written.
pub struct TextOut(Place);

impl TextOut {
    /// Returns the length written.
    pub fn set(&self, text: &str) -> Result<usize> {
        let capacity = self.0.abi.capacity(self.0.parameter.kind);
        // SAFETY: the caller's header gives that size.
        unsafe { write(self.0, text, capacity.expect("the kind has a fixed size")) }
    }
}

impl Param for TextOut {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self(Place::of(args)))
    }
}

/// The most characters that the caller takes, and then its buffer.
pub struct BoundedText(usize, TextOut);

impl BoundedText {
    pub fn set(&self, text: &str) -> Result<()> {
        // SAFETY: the buffer has room for a terminator too.
        unsafe { write(self.1.0, text, self.0 + 1) }.map(drop)
    }
}

/// The size of a buffer, and then the buffer.
pub struct NegotiatedText(Out<usize>, TextOut);

impl NegotiatedText {
    /// Writes what fits, and sets the size to what the whole text needs.
    pub fn set(&self, text: &str) -> Result<()> {
        // SAFETY: the caller gave that size.
        unsafe { write(self.1.0, text, self.0.get()?) }?;
        self.0.set(text.len() + 1);
        Ok(())
    }
}

/// A buffer and then its size, as the tool interface takes them. Either may be null.
pub struct WantedText(TextOut, Option<Out<usize>>);

impl WantedText {
    /// Without a buffer, or with no room, only the size is set.
    pub fn set(&self, text: &str) -> Result<()> {
        let Self(TextOut(place), Some(size)) = self else {
            return Ok(());
        };
        let written = match if place.is_null() { 0 } else { size.get()? } {
            0 => text.len(),
            // SAFETY: the caller gave that size.
            room => unsafe { write(*place, text, room) }?,
        };
        size.set(written + 1);
        Ok(())
    }
}

macro_rules! pairs {
    ($($pair:ty),*) => {$(
        impl Param for $pair {
            const WIDTH: usize = 2;

            fn from_args(args: Args) -> Result<Self> {
                Ok(Self(args.get(0)?, args.get(1)?))
            }
        }
    )*};
}

pairs!(BoundedText, NegotiatedText, WantedText);

/// An `argv` argument, or an `argvs` one, which is an array of those.
pub struct TextArray {
    place: Place,
    /// `None` if a null pointer ends the array.
    len: Option<usize>,
}

impl TextArray {
    /// `MPI_ARGV_NULL` is empty.
    pub fn to_vec(&self) -> Result<Vec<OsString>> {
        match self.len {
            Some(len) => (0..len).map(|index| read(self.element(index)?)).collect(),
            None if self.place.check().is_err() => Ok(Vec::new()),
            None => {
                // SAFETY: no element is read past the null pointer.
                let elements = (0..).map(|index| unsafe { self.element_unchecked(index) });
                elements
                    .take_while(|text| !text.is_null())
                    .map(read)
                    .collect()
            }
        }
    }

    /// One program's arguments out of an `argvs`. With `MPI_ARGVS_NULL`, none.
    pub fn of_program(&self, index: usize) -> Result<Vec<OsString>> {
        if self.place.is_null() {
            return Ok(Vec::new());
        }
        let (place, len) = (self.element(index)?, None);
        Self { place, len }.to_vec()
    }

    fn element(&self, index: usize) -> Result<Place> {
        assert!(self.len.is_some_and(|len| index < len));
        self.place.check()?;
        // SAFETY: the place and the index were checked.
        Ok(unsafe { self.element_unchecked(index) })
    }

    /// # Safety
    /// The array must have an element at this index.
    unsafe fn element_unchecked(&self, index: usize) -> Place {
        // SAFETY: the caller's promise.
        let address = unsafe { (self.place.address as *const usize).add(index).read() };
        Place {
            address,
            ..self.place
        }
    }
}

impl Param for TextArray {
    fn from_args(args: Args) -> Result<Self> {
        assert!(matches!(args.parameter().kind, Kind::Argv | Kind::Argvs));
        Ok(Self {
            place: Place::of(args),
            len: args.length(),
        })
    }
}
