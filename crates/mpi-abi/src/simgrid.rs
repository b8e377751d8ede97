//! The functions behind SimGrid's macros, which `abis/simgrid.h` declares.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use smpi_mpi_core::ErrorClass;
use smpi_mpi_core::journal::Work;
use smpi_mpi_core::time::Span;
use smpi_rank_daemon::environment::LibraryEnvironment;
use smpi_rank_daemon::{Daemon, SampledLoop, abort, folding, mpi};

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut c_void;
    fn free(memory: *mut c_void);
}

/// `None` outside `MPI_Init` and `MPI_Finalize`, where no time is simulated.
fn as_call<T>(function: &'static str, action: impl FnOnce(&Daemon) -> T) -> Option<T> {
    let _floats = LibraryEnvironment::enter();
    let daemon = Daemon::get().filter(|_| mpi::ensure_active().is_ok())?;
    let _call = daemon.enter(function, 0);
    Some(action(daemon))
}

fn declare(function: &'static str, amount: f64, work: fn(f64) -> Work) {
    as_call(function, |daemon| {
        if !amount.is_finite() {
            abort(
                ErrorClass::Arg as i32,
                format_args!("{function} was called with {amount}"),
            );
        } else if amount > 0.0 {
            daemon.declare_work(work(amount));
        }
    });
}

macro_rules! declarations {
    ($($name:ident $in_fortran:ident $work:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(amount: f64) {
            declare(stringify!($name), amount, $work);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $in_fortran(amount: &f64) {
            $name(*amount);
        }
    )*};
}

declarations! {
    smpi_execute smpi_execute_ |seconds| Work::OnMachine(Span::from_seconds(seconds));
    smpi_execute_benched smpi_execute_benched_ |seconds| Work::OnHost(Span::from_seconds(seconds));
    smpi_execute_flops smpi_execute_flops_ Work::Flops;
    smpi_execute_flops_benched smpi_execute_flops_benched_ Work::Flops;
}

/// Making the mappings is our work and not the program's, so it is not timed where that can be helped.
fn untimed<T>(function: &'static str, action: impl Fn() -> T) -> T {
    let _floats = LibraryEnvironment::enter();
    let daemon =
        Daemon::get().filter(|daemon| mpi::ensure_active().is_ok() && daemon.may_write_journal());
    let _call = daemon.map(|daemon| daemon.enter(function, 0));
    action()
}

/// # Safety
/// `offsets` holds a start and an end for each of the blocks.
#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_malloc_partial(
    size: usize,
    offsets: *const [usize; 2],
    blocks: c_int,
) -> *mut c_void {
    let blocks = match usize::try_from(blocks) {
        // SAFETY: the caller's promise.
        Ok(blocks @ 1..) if folding::is_allowed() => unsafe {
            slice::from_raw_parts(offsets, blocks)
        },
        _ => return malloc(size),
    };
    if let Some([start, end]) = blocks
        .iter()
        .find(|[start, end]| start > end || *end > size)
    {
        let cause = format_args!(
            "SMPI_PARTIAL_SHARED_MALLOC: bytes {start} to {end} are no block of the {size} bytes"
        );
        abort(ErrorClass::Arg as i32, cause);
    }
    let allocate = || {
        folding::allocate(
            size,
            blocks.iter().map(|&[start, end]| start..end).collect(),
        )
    };
    untimed("smpi_shared_malloc", allocate)
        .map_or(ptr::null_mut(), ptr::with_exposed_provenance_mut)
}

#[unsafe(no_mangle)]
extern "C" fn smpi_shared_malloc(size: usize, _file: *const c_char, _line: c_int) -> *mut c_void {
    // SAFETY: there is one block.
    unsafe { smpi_shared_malloc_partial(size, &[0, size], 1) }
}

/// # Safety
/// As for `free`, but the memory may be folded.
#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_free(memory: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        match folding::is_allocation(memory.addr()) {
            true => _ = untimed("smpi_shared_free", || folding::free(memory.addr())),
            false => free(memory),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn smpi_shared_is_allocation(memory: *mut c_void) -> c_int {
    folding::is_allocation(memory.addr()).into()
}

/// Mirrors `struct smpi_loop`.
#[repr(C)]
struct Loop {
    skipped: u64,
    sampled: SampledLoop,
}

const _: () = assert!(size_of::<Loop>() <= 16 * size_of::<u64>());

/// # Safety
/// `place` is a `struct smpi_loop`, and the strings are terminated.
#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_loop_start(
    place: *mut Loop,
    file: *const c_char,
    line: c_int,
    tag: *const c_char,
    is_global: c_int,
    most: c_int,
    tolerance: f64,
) -> *mut Loop {
    let most = u64::try_from(most)
        .ok()
        .filter(|most| *most > 0)
        .unwrap_or(u64::MAX);
    // SAFETY: the caller's promise.
    unsafe {
        let sampled = SampledLoop::new(
            (CStr::from_ptr(file), line, CStr::from_ptr(tag)),
            is_global != 0,
            most,
            tolerance,
        );
        place.write(Loop {
            skipped: 0,
            sampled,
        });
    }
    place
}

#[unsafe(no_mangle)]
extern "C" fn smpi_loop_iterate(it: &mut Loop) -> c_int {
    let runs = as_call("SMPI_SAMPLE", |daemon| {
        daemon.begin_iteration(&mut it.sampled)
    });
    runs.unwrap_or(true).into()
}

#[unsafe(no_mangle)]
extern "C" fn smpi_loop_end(it: &mut Loop) -> *mut Loop {
    as_call("SMPI_SAMPLE", |daemon| {
        daemon.end_loop(&mut it.sampled, it.skipped)
    });
    ptr::null_mut()
}
