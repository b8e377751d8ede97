//! Calls from Fortran. Their arguments are restated as C would pass them, and the ABI covers
//! what is left: the width of handles, indices from one, and callbacks.

mod text;

use smallvec::SmallVec;

use self::text::Texts;
use crate::abi::{Abi, STANDARD};
use crate::dispatch::smpi_enter;
use crate::table::{FUNCTIONS, Passing};

pub const MPIF_H: &str = include_str!(concat!(env!("OUT_DIR"), "/mpif.h"));
/// The source of each module, after its name. Each uses only those before it.
pub const MODULES: [(&str, &str); 3] = [
    (
        "mpi_f08_types",
        include_str!(concat!(env!("OUT_DIR"), "/mpi_f08_types.f90")),
    ),
    (
        "mpi_f08",
        include_str!(concat!(env!("OUT_DIR"), "/mpi_f08.f90")),
    ),
    ("mpi", include_str!(concat!(env!("OUT_DIR"), "/mpi.f90"))),
];

/// The standard ABI's sentinels are all below this, and no address is.
const SENTINEL_LIMIT: usize = 4096;

/// # Safety
/// `arguments` holds what a Fortran caller passes for each of the function's parameters, with
/// sentinels replaced by the standard ABI's, and then the length of each string.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn smpi_enter_fortran(
    abi: Option<&'static Abi>,
    function: usize,
    arguments: *const usize,
    return_address: usize,
) -> i64 {
    let abi = abi.unwrap_or(&STANDARD).for_fortran();
    let signature = &FUNCTIONS[function].signature;
    let mut words = SmallVec::<[usize; 16]>::new();
    let mut texts = Texts::default();
    let mut next_length = signature.parameters.len();
    for (index, parameter) in signature.parameters.iter().enumerate() {
        // SAFETY: the caller's promise covers each read here.
        let word = unsafe {
            let word = arguments.add(index).read();
            let length = text::is_text(parameter).then(|| arguments.add(next_length).read());
            next_length += usize::from(length.is_some());
            match length {
                _ if word < SENTINEL_LIMIT && parameter.passing != Passing::Value => {
                    abi.export(parameter.kind, word as i64) as usize
                }
                _ if word < SENTINEL_LIMIT => word,
                Some(length) => texts.restate(signature, &mut words, word, length),
                None if !signature.fortran_adds_reference(parameter) => word,
                None if abi.is_narrow(parameter) => (word as *const i32).read_unaligned() as usize,
                None => (word as *const usize).read_unaligned(),
            }
        };
        words.push(word);
    }
    // SAFETY: the words are now what C would pass, and what they point to outlives the call.
    unsafe {
        let result = smpi_enter(Some(abi), function, words.as_ptr(), return_address);
        texts.write_back();
        result
    }
}
