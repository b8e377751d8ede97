//! The one door through which every MPI call enters.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use smpi_mpi_core::ErrorClass;
use smpi_rank_daemon::Daemon;
use smpi_rank_daemon::float_environment::LibraryEnvironment;

use crate::blame::{self, Blame, Failure};
use crate::dialect::{Dialect, STANDARD};
use crate::lifecycle;
use crate::param::Args;
use crate::table::{Chapter, FUNCTIONS, Function, Kind};

/// Runs the table's `function`-th function. A panic never leaves it, but an exception that a C++
/// error handler throws does.
///
/// # Safety
/// `arguments` holds one word for each of the function's parameters, and they are what the MPI
/// standard asks of a caller in that dialect.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn smpi_enter(
    dialect: Option<&'static Dialect>,
    function: usize,
    arguments: *const usize,
    return_address: usize,
) -> i64 {
    let dialect = dialect.unwrap_or(&STANDARD);
    let function = &FUNCTIONS[function];
    let signature = &function.signature;
    // SAFETY: the caller's promise.
    let args = unsafe { Args::new(dialect, signature, arguments) };

    // A look-up does no floating-point arithmetic unless it fails.
    let _floats = (!function.lookup).then(LibraryEnvironment::enter);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let daemon = (!function.lookup).then(Daemon::get).flatten();
        let _call = daemon.map(|daemon| daemon.enter(signature.name, return_address));
        run(function, args)
    }));
    let value = outcome
        .unwrap_or_else(|panic| Err(internal_error(&*panic)))
        .unwrap_or_else(|failure| raise(function, args, failure).into());
    signature
        .returns
        .map_or(0, |kind| dialect.export(kind, value))
}

fn run(function: &Function, args: Args) -> Result<i64, Failure> {
    let Some(handler) = function.handler else {
        let cause = format!("smpi does not support {}", function.signature.name);
        return Err(ErrorClass::UnsupportedOperation.because(cause).into());
    };
    if !function.anytime {
        lifecycle::ensure_active()?;
    }
    handler(args)
}

#[cold]
fn internal_error(panic: &(dyn Any + Send)) -> Failure {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let text = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
    ErrorClass::Intern.because(text.unwrap_or("a panic")).into()
}

/// Returns the error's code, unless its handler ends the job.
#[cold]
fn raise(function: &Function, args: Args, Failure { error, blame }: Failure) -> i32 {
    let _floats = function.lookup.then(LibraryEnvironment::enter);
    let code = blame::code_of(&error);
    // The tool interface only ever returns its errors.
    if function.chapter == Chapter::Tool {
        return code;
    }
    let description = format!("{}: {error}", function.signature.name);
    blame::remember(code, &description);
    let blame = blame.unwrap_or_else(|| culprit(function, args));
    blame.invoke(code, &description)
}

fn culprit(function: &Function, args: Args) -> Blame {
    let (kinds, fallback): (&[Kind], fn() -> Blame) = match function.chapter {
        Chapter::File => (&[Kind::File], Blame::null_file),
        _ => (
            &[Kind::Comm, Kind::Win, Kind::File, Kind::Session],
            Blame::nobody,
        ),
    };
    args.first_input(kinds)
        .and_then(Blame::of_handle)
        .unwrap_or_else(fallback)
}
