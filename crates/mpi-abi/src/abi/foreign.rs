//! Reading the description of an ABI from the library that stands in for another MPI. See `abis/shim.h`.

use std::ffi::{CStr, c_char, c_int};
use std::slice;

use smpi_mpi_core::ErrorClass;
use smpi_rank_daemon::environment::LibraryEnvironment;

use super::{Abi, StatusLayout, Translation};
use crate::table::{CONSTANTS, Kind};

#[repr(C)]
struct ConstantValue {
    constant: usize,
    c: i64,
    fortran: i64,
}

#[repr(C)]
struct Description {
    name: *const c_char,
    version: [c_int; 2],
    handles_are_ints: c_int,
    status: StatusLayout,
    values: *const ConstantValue,
    value_count: usize,
}

fn translations(
    values: &[ConstantValue],
    value_of: fn(&ConstantValue) -> i64,
) -> &'static [Translation] {
    let mut families = vec![(Kind::Int, Vec::new()); Kind::COUNT];
    for value in values {
        let constant = &CONSTANTS[value.constant];
        let (kind, pairs) = &mut families[constant.kind as usize];
        *kind = constant.kind;
        pairs.push((constant.value.into(), value_of(value)));
    }
    let translate = |(kind, pairs): &(Kind, Vec<_>)| Translation::new(*kind, pairs);
    Vec::leak(families.iter().map(translate).collect())
}

/// # Safety
/// The description and all that it points to are valid for the rest of the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_register_abi(description: &Description) -> &'static Abi {
    // SAFETY: the caller's promise.
    let (name, values) = unsafe {
        let values = slice::from_raw_parts(description.values, description.value_count);
        (CStr::from_ptr(description.name), values)
    };
    let fortran = Abi {
        vendor: name.to_str().ok(),
        version: description.version,
        status: description.status,
        handles_are_ints: description.handles_are_ints != 0,
        translations: translations(values, |value| value.fortran),
        fortran: None,
    };
    Box::leak(Box::new(Abi {
        translations: translations(values, |value| value.c),
        fortran: Some(Box::leak(Box::new(fortran))),
        ..fortran
    }))
}

/// Ends the job, for an export that has no way to return an error.
///
/// # Safety
/// `cause` is a terminated string.
#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_refuse(cause: *const c_char) -> ! {
    let _floats = LibraryEnvironment::enter();
    // SAFETY: the caller's promise.
    let cause = unsafe { CStr::from_ptr(cause) }.to_string_lossy();
    smpi_rank_daemon::abort(ErrorClass::UnsupportedOperation as i32, &cause)
}
