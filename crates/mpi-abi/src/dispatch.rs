//! The one function through which every MPI call enters.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use smpi_rank_daemon::environment::LibraryEnvironment;
use smpi_rank_daemon::mpi::{self, ErrhandlerSlot, ErrorClass, Failure};
use smpi_rank_daemon::{Daemon, with_blame};

use crate::abi::{Abi, STANDARD};
use crate::api::{self, HANDLERS};
use crate::handle;
use crate::param::Args;
use crate::table::{Chapter, FUNCTIONS, Function, Kind};

/// Runs the table's `number`-th function. A panic never leaves it, but an exception that a C++
/// error handler throws does.
///
/// # Safety
/// `arguments` holds one word for each of the function's parameters, and they are what the MPI
/// standard asks of a caller in that ABI.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn smpi_enter(
    abi: Option<&'static Abi>,
    number: usize,
    arguments: *const usize,
    return_address: usize,
) -> i64 {
    let abi = abi.unwrap_or(&STANDARD);
    let function = &FUNCTIONS[number];
    let signature = &function.signature;
    // SAFETY: the caller's promise.
    let args = unsafe { Args::new(abi, signature, arguments) };

    // A look-up does no floating-point arithmetic unless it fails.
    let _floats = (!function.lookup).then(LibraryEnvironment::enter);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let daemon = (!function.lookup).then(Daemon::get).flatten();
        let _call = daemon.map(|daemon| daemon.enter(signature.name, return_address));
        let Some(handler) = HANDLERS[number] else {
            let cause = format!("smpi does not support {}", signature.name);
            return Err(ErrorClass::UnsupportedOperation.because(cause).into());
        };
        if !function.anytime {
            mpi::ensure_active()?;
            if let Some(daemon) = daemon.filter(|_| mpi::check::is_on()) {
                let _checked = mpi::check::enter_call(daemon, signature.name);
                return handler(args);
            }
        } else if function.lookup {
            // It may be `MPI_Abort`.
            return with_blame((signature.name, return_address), || handler(args));
        }
        handler(args)
    }));
    let value = outcome
        .unwrap_or_else(|panic| Err(internal_error(&*panic)))
        .unwrap_or_else(|failure| {
            with_blame((signature.name, return_address), || {
                raise(function, args, failure)
            })
            .into()
        });
    signature.returns.map_or(0, |kind| abi.export(kind, value))
}

#[cold]
fn internal_error(panic: &(dyn Any + Send)) -> Failure {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let text = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
    ErrorClass::Intern.because(text.unwrap_or("a panic")).into()
}

/// Returns the error's code, unless its handler ends the job.
#[cold]
fn raise(function: &Function, args: Args, Failure { error, slot }: Failure) -> i32 {
    let _floats = function.lookup.then(LibraryEnvironment::enter);
    let code = error.to_code();
    // The tool interface only ever returns its errors.
    if function.chapter == Chapter::Tool {
        return code;
    }
    let description = format!("{}: {error}", function.signature.name);
    api::error::remember(code, &description);
    let slot = slot.unwrap_or_else(|| slot_among_arguments(function, args));
    let code = slot.raise(code, &description);
    Daemon::get().inspect(|daemon| daemon.expect_leftovers());
    code
}

/// That of the first argument that has an error handler, if the argument is valid.
fn slot_among_arguments(function: &Function, args: Args) -> ErrhandlerSlot {
    let (kinds, fallback): (&[Kind], fn() -> ErrhandlerSlot) = match function.chapter {
        Chapter::File => (&[Kind::File], ErrhandlerSlot::of_null_file),
        _ => (
            &[Kind::Comm, Kind::Win, Kind::File, Kind::Session],
            ErrhandlerSlot::fallback,
        ),
    };
    let slot = args
        .first_input(kinds)
        .and_then(|(kind, value)| handle::errhandler_slot(kind, value).ok());
    slot.unwrap_or_else(fallback)
}
