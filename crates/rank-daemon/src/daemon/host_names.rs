//! Tells the preloaded library where a simulated host really is.

use std::ffi::{CStr, c_char, c_int};

use super::Daemon;
use crate::guest::preload;

/// `INET6_ADDRSTRLEN`
const ADDRESS_BYTES: usize = 46;

/// Mirrors `locate_function` in `hosts.c`.
type Locate = unsafe extern "C" fn(*const c_char, *mut [u8; ADDRESS_BYTES]) -> c_int;

pub(crate) fn attach() {
    // SAFETY: that function takes a `Locate`.
    unsafe { preload::attach::<Locate>(c"smpi_attach_hosts", locate) };
}

/// # Safety
/// `host` is a terminated string, and `address` may be written.
unsafe extern "C" fn locate(host: *const c_char, address: *mut [u8; ADDRESS_BYTES]) -> c_int {
    // SAFETY: the caller's promise.
    let host = unsafe { CStr::from_ptr(host) }.to_string_lossy();
    let Some(machine) = Daemon::get().and_then(|daemon| daemon.lock().directory.machine_of(&host))
    else {
        return 0;
    };
    let (numbers, mut terminated) = (machine.to_string(), [0; ADDRESS_BYTES]);
    terminated[..numbers.len()].copy_from_slice(numbers.as_bytes());
    // SAFETY: the caller's promise.
    unsafe { address.write(terminated) };
    1
}
