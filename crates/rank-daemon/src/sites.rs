//! Names the places from which the program calls MPI.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;

use rustc_hash::FxHashMap;
use smpi_mpi_core::engine::Writer;
use smpi_mpi_core::journal::{Definition, Site, SiteId};

const RTLD_DL_LINKMAP: c_int = 2;

/// The public start of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    path: *const c_char,
}

#[derive(Default)]
pub(crate) struct Sites(FxHashMap<(usize, usize), SiteId>);

impl Sites {
    pub fn identify(
        &mut self,
        (function, return_address): (&'static str, usize),
        journal: &mut Writer,
    ) -> SiteId {
        let next = SiteId(self.0.len() as u32 + 1);
        *self
            .0
            .entry((function.as_ptr().addr(), return_address))
            .or_insert_with(|| {
                let (object, address) = locate(return_address).unwrap_or_default();
                journal.define(Definition::Site {
                    id: next,
                    site: Site {
                        function: function.to_owned(),
                        object,
                        address,
                        source: None,
                    },
                });
                next
            })
    }
}

/// The loaded file that holds an address, and the address as that file counts it.
fn locate(address: usize) -> Option<(String, u64)> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    let mut map: *mut c_void = std::ptr::null_mut();
    // SAFETY: both out-pointers are valid, and the loader only compares the address.
    let found = unsafe {
        libc::dladdr1(
            address as *const c_void,
            info.as_mut_ptr(),
            &mut map,
            RTLD_DL_LINKMAP,
        )
    } != 0;
    // SAFETY: on success it points to the entry of a file that stays loaded while its code calls us.
    let map = unsafe { map.cast::<LinkMap>().as_ref() }.filter(|_| found)?;
    // SAFETY: every entry has a terminated path, which is empty for the program itself.
    let path = match unsafe { CStr::from_ptr(map.path) }.to_string_lossy() {
        path if path.is_empty() => std::env::current_exe().ok()?.to_string_lossy().into_owned(),
        path => path.into_owned(),
    };
    Some((path, address.wrapping_sub(map.bias) as u64))
}
