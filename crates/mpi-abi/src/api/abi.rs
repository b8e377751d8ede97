//! What the ABI says of itself, and the integers by which other languages know handles.

use std::ptr;

use super::prelude::*;
use crate::abi::RawStatus;

/// The default types of the Fortran compilers that we know, in bytes.
const FORTRAN_SIZES: [(&str, &str); 4] = [
    ("mpi_logical_size", "4"),
    ("mpi_integer_size", "4"),
    ("mpi_real_size", "4"),
    ("mpi_double_precision_size", "8"),
];

/// The optional Fortran datatypes: we have them all.
const FORTRAN_TYPES: &str = "logical1 logical2 logical4 logical8 logical16 \
    integer1 integer2 integer4 integer8 integer16 real2 real4 real8 real16 \
    complex4 complex8 complex16 complex32 double_complex";

/// Under another ABI, the standard asks for -1.
pub fn abi_get_version(abi: &'static Abi, major: Out<i32>, minor: Out<i32>) -> Result<()> {
    major.set(abi.vendor.map_or(constants::ABI_VERSION, |_| -1));
    minor.set(abi.vendor.map_or(constants::ABI_SUBVERSION, |_| -1));
    Ok(())
}

pub fn abi_get_info(info: Out<Info>) -> Result<()> {
    let keys = ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"];
    info.set(keys.into_iter().map(|key| (key, "8")).collect());
    Ok(())
}

pub fn abi_get_fortran_info(info: Out<Info>) -> Result<()> {
    let supported = |name| (format!("mpi_{name}_supported"), "true");
    let sizes = FORTRAN_SIZES.map(|(key, size)| (key.to_owned(), size));
    info.set(
        sizes
            .into_iter()
            .chain(FORTRAN_TYPES.split(' ').map(supported))
            .collect(),
    );
    Ok(())
}

/// Our Fortran types are fixed, so a binding can only confirm them.
pub fn abi_set_fortran_info(info: Info) -> Result<()> {
    for (key, size) in FORTRAN_SIZES {
        let asked = info.get(key).unwrap_or(size);
        ensure!(
            asked == size,
            Abi,
            "{key} is {asked}, but is fixed at {size}"
        );
    }
    Ok(())
}

/// The bytes of `.TRUE.` and `.FALSE.`, and where the caller keeps each.
fn logicals(size: usize, yes: Address, no: Address) -> Result<[(Vec<u8>, *mut u8); 2]> {
    ensure!(
        [1, 2, 4, 8, 16].contains(&size),
        Arg,
        "no Fortran logical has {size} bytes"
    );
    let bytes = |value: u128| value.to_le_bytes()[..size].to_vec();
    Ok([
        (bytes(1), yes.real("logical_true")? as *mut u8),
        (bytes(0), no.real("logical_false")? as *mut u8),
    ])
}

pub fn abi_get_fortran_booleans(
    size: usize,
    yes: Address,
    no: Address,
    set: Out<bool>,
) -> Result<()> {
    for (bytes, place) in logicals(size, yes, no)? {
        // SAFETY: the standard obliges the caller to pass room for `size` bytes.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), place, size) };
    }
    set.set(true);
    Ok(())
}

pub fn abi_set_fortran_booleans(size: usize, yes: Address, no: Address) -> Result<()> {
    for (bytes, place) in logicals(size, yes, no)? {
        // SAFETY: the standard obliges the caller to pass `size` bytes.
        let theirs = unsafe { std::slice::from_raw_parts(place, size) };
        ensure!(
            theirs == bytes,
            Abi,
            ".TRUE. and .FALSE. are fixed at 1 and 0"
        );
    }
    Ok(())
}

/// The kind of handle that a conversion takes or gives: the table says, by the function's types.
pub struct Converted(Kind);

impl Param for Converted {
    const WIDTH: usize = 0;

    fn from_args(args: Args) -> Result<Self> {
        let returned = args.returns().filter(|&kind| kind != Kind::Int);
        Ok(Self(returned.unwrap_or(args.remaining()[0].kind)))
    }
}

pub fn to_integer(abi: &'static Abi, Converted(kind): Converted, handle: i64) -> Result<i64> {
    Ok(abi.for_fortran().export(kind, handle))
}

pub fn from_integer(abi: &'static Abi, Converted(kind): Converted, integer: i64) -> Result<i64> {
    Ok(abi.for_fortran().import(kind, integer))
}

pub fn status_c2f(abi: &'static Abi, status: StatusPlace, integers: OpenArray<i32>) -> Result<()> {
    // SAFETY: a Fortran status has as many integers as a C one.
    unsafe { integers.with_len(abi.status.len) }.fill(abi.encode_status(&status.get()?))
}

pub fn status_f2c(abi: &'static Abi, integers: OpenArray<i32>, status: StatusPlace) -> Result<()> {
    // SAFETY: a Fortran status has as many integers as a C one.
    let integers = unsafe { integers.with_len(abi.status.len) }.to_vec()?;
    let mut raw = RawStatus::default();
    raw[..integers.len()].copy_from_slice(&integers);
    status.set_with_error(&abi.decode_status(&raw));
    Ok(())
}

/// In each ABI, `mpi_f08` lays a status out as C does.
pub fn copy_status(from: StatusPlace, to: StatusPlace) -> Result<()> {
    to.set_with_error(&from.get()?);
    Ok(())
}
