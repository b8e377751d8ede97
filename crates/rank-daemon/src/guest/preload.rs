//! The library that the launcher preloads into ranks, to stand in for parts of the C library.

use std::ffi::{CStr, c_void};

/// The library's file name, and its contents.
pub const PRELOADED_LIBRARY: (&str, &[u8]) = (
    "libsmpi-preload.so",
    include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")),
);

/// Looks a function or a variable up in the whole process.
///
/// # Safety
/// `Pointer` is the type of a pointer to it.
pub(crate) unsafe fn find<Pointer>(name: &CStr) -> Option<Pointer> {
    const { assert!(size_of::<Pointer>() == size_of::<*mut c_void>()) };
    // SAFETY: the name is terminated, and the caller vouches for the type.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if found.is_null() {
            // The program must not take our failed look-up for its own.
            libc::dlerror();
            return None;
        }
        Some(std::mem::transmute_copy(&found))
    }
}

/// Hands hooks to the library, if this process has it.
///
/// # Safety
/// The library's function of that name takes one `Hooks`.
pub(crate) unsafe fn attach<Hooks>(function: &CStr, hooks: Hooks) {
    // SAFETY: the caller's promise.
    if let Some(attach) = unsafe { find::<extern "C" fn(Hooks)>(function) } {
        attach(hooks);
    }
}
