//! The library that the launcher preloads into ranks, to stand in for parts of the C library.

use std::ffi::{CStr, c_void};

/// The library's file name, and its contents.
pub const PRELOADED_LIBRARY: (&str, &[u8]) = (
    "libsmpi-preload.so",
    include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")),
);

/// Hands hooks to the library, if this process has it.
///
/// # Safety
/// The library's function of that name takes one `Hooks`.
pub(crate) unsafe fn attach<Hooks>(function: &CStr, hooks: Hooks) {
    // SAFETY: the name is terminated, and the caller vouches for the signature.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, function.as_ptr());
        if let Some(attach) =
            std::mem::transmute::<*mut c_void, Option<extern "C" fn(Hooks)>>(found)
        {
            attach(hooks);
        }
    }
}
