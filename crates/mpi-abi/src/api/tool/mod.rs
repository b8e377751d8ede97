//! The tool interface, `MPI_T`, which has its own initialisation and its own error codes.

mod control;
mod event;
mod performance;
mod query;

use std::sync::Mutex;

pub use smpi_rank_daemon::mpi::tool::Meter;

pub use self::control::*;
pub use self::event::*;
pub use self::performance::*;
pub use self::query::*;
use crate::api::prelude::*;
use crate::param::Handler;

static INITIALISATIONS: Mutex<usize> = Mutex::new(0);

/// These errors are only ever returned as codes, so they need no cause.
fn refusal(code: i32) -> Error {
    ErrorClass::Other.because("").with_code(code)
}

/// A handler that needs the interface to be initialised, and fails only with its codes.
pub struct Tool<F>(pub F);

impl<Params, F: Handler<Params>> Handler<Params> for Tool<F> {
    fn run(self, args: Args) -> Result<i64, Failure> {
        if *lock(&INITIALISATIONS) == 0 {
            return Err(refusal(constants::T_ERR_NOT_INITIALIZED).into());
        }
        self.0.run(args).map_err(|mut failure| {
            failure.error.code.get_or_insert(constants::T_ERR_INVALID);
            failure
        })
    }
}

/// Level 2 asks for a flush, and the standard leaves higher ones open. Some profilers end a region
/// with a negative one.
pub fn pcontrol(level: i32) -> Result<()> {
    if level <= 1 {
        mpi::environment::set_profiling(level == 1);
    }
    Ok(())
}

pub fn t_init_thread(required: i32, provided: Result<Out<i32>>) -> Result<()> {
    provided
        .map_err(|_| refusal(constants::T_ERR_INVALID))?
        .set(required);
    *lock(&INITIALISATIONS) += 1;
    Ok(())
}

pub fn t_finalize() -> Result<()> {
    fn free_all<T: Object>() {
        Handle::<T>::all().for_each(|handle| drop(handle.remove()));
    }
    let mut count = lock(&INITIALISATIONS);
    *count = count.saturating_sub(1);
    if *count == 0 {
        free_all::<Control>();
        free_all::<SessionMeter>();
        free_all::<MeterSession>();
    }
    Ok(())
}
