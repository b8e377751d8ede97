//! Tells ThreadSanitizer, if the program has it, to leave the library's own memory accesses alone.
//!
//! It sees our calls of `memcpy` and `free` but not our locks, so it would report false races.

use std::ffi::{c_char, c_int, c_void};
use std::sync::LazyLock;

use super::preload::find;

/// Its arguments are a file and a line, for messages.
type Annotation = unsafe extern "C" fn(*const c_char, c_int);
type Synchronisation = unsafe extern "C" fn(*const c_void);

struct Sanitizer {
    /// Despite their names, these two cover writes as well.
    begin_ignoring: Annotation,
    end_ignoring: Annotation,
    release: Synchronisation,
    acquire: Synchronisation,
}

static SANITIZER: LazyLock<Option<Sanitizer>> = LazyLock::new(|| {
    // SAFETY: those are the functions' types.
    unsafe {
        Some(Sanitizer {
            release: find(c"__tsan_release")?,
            acquire: find(c"__tsan_acquire")?,
            begin_ignoring: find(c"AnnotateIgnoreReadsBegin")?,
            end_ignoring: find(c"AnnotateIgnoreReadsEnd")?,
        })
    }
});

/// Threads may order their work through messages, so what one did before a call counts as before
/// what another does after a later call. A library with one lock gives the same order.
#[inline]
pub(crate) fn enter_library() {
    if let Some(sanitizer) = &*SANITIZER {
        // SAFETY: the address only names the order, and the file name is terminated.
        unsafe {
            (sanitizer.release)((&raw const SANITIZER).cast());
            (sanitizer.begin_ignoring)(c"".as_ptr(), 0);
        }
    }
}

#[inline]
pub(crate) fn leave_library() {
    if let Some(sanitizer) = &*SANITIZER {
        // SAFETY: the address only names the order, and the file name is terminated.
        unsafe {
            (sanitizer.end_ignoring)(c"".as_ptr(), 0);
            (sanitizer.acquire)((&raw const SANITIZER).cast());
        }
    }
}
