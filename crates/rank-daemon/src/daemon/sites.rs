//! Names the places from which the program calls MPI.

use std::ffi::{CStr, c_int, c_void};

use rustc_hash::FxHashMap;
use smpi_mpi_core::engine::Writer;
use smpi_mpi_core::journal::{Definition, Site, SiteId};

use crate::guest::python;

/// The MPI function's name, and the return address of the call.
pub(crate) type Caller = (&'static str, usize);

#[derive(Default)]
pub(crate) struct Sites {
    by_address: FxHashMap<(usize, usize), SiteId>,
    /// One address in mpi4py serves every line of Python.
    by_line: FxHashMap<(&'static str, String), SiteId>,
}

fn key((function, return_address): Caller) -> (usize, usize) {
    (function.as_ptr().addr(), return_address)
}

impl Sites {
    pub fn get(&self, caller: Caller) -> Option<SiteId> {
        self.by_address.get(&key(caller)).copied()
    }

    pub fn add(&mut self, caller: Caller, site: Site, journal: &mut Writer) -> SiteId {
        let new = SiteId((self.by_address.len() + self.by_line.len()) as u32 + 1);
        let id = match site.source.clone() {
            Some(line) => *self.by_line.entry((caller.0, line)).or_insert(new),
            None => *self.by_address.entry(key(caller)).or_insert(new),
        };
        if id == new {
            journal.define(Definition::Site { id, site });
        }
        id
    }
}

/// Takes a lock of the loader's, so the daemon's lock must not be held. Unlike the one that
/// `dladdr` takes, that lock is free while a library's constructor runs.
pub(crate) fn describe((function, return_address): Caller, asks_python: bool) -> Site {
    let mut search = Search {
        address: return_address as u64,
        found: None,
    };
    // SAFETY: the callback takes the pointer for a `Search`, which it is.
    unsafe { libc::dl_iterate_phdr(Some(look_in_object), (&raw mut search).cast()) };
    let (object, address) = search.found.unwrap_or_default();
    Site {
        function: function.to_owned(),
        source: (asks_python && object.contains("/mpi4py/"))
            .then(python::current_line)
            .flatten(),
        object,
        address,
    }
}

struct Search {
    address: u64,
    /// The loaded file that holds the address, and the address as that file counts it.
    found: Option<(String, u64)>,
}

/// # Safety
/// The arguments are those of `dl_iterate_phdr`, with a `Search` for its data.
unsafe extern "C" fn look_in_object(
    object: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise. The loader's entry has that many segments, and a terminated path.
    let (object, search, segments, path) = unsafe {
        let object = &*object;
        (
            object,
            &mut *search.cast::<Search>(),
            std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()),
            CStr::from_ptr(object.dlpi_name),
        )
    };
    let address = search.address.wrapping_sub(object.dlpi_addr);
    let holds = |segment: &libc::Elf64_Phdr| {
        segment.p_type == libc::PT_LOAD && address.wrapping_sub(segment.p_vaddr) < segment.p_memsz
    };
    if !segments.iter().any(holds) {
        return 0;
    }
    // The program's own entry has no path.
    let path = match path.is_empty() {
        true => std::env::current_exe()
            .ok()
            .map(|path| path.to_string_lossy().into_owned()),
        false => Some(path.to_string_lossy().into_owned()),
    };
    search.found = path.map(|path| (path, address));
    1
}
