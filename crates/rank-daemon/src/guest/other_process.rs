//! Reads the memory of another rank on this machine, where the kernel allows it.

use std::io;

use rustix::process::{PTracer, getppid, set_ptracer};

/// Under Yama, only a process's ancestors may read it, unless it names one whose descendants may too.
pub(crate) fn let_siblings_read() {
    if let Some(parent) = getppid() {
        _ = set_ptracer(PTracer::ProcessID(parent));
    }
}

/// # Safety
/// `bytes` bytes at `to` must be writable.
pub(crate) unsafe fn read_into(pid: u32, from: usize, to: usize, bytes: usize) -> io::Result<()> {
    let mut done = 0;
    // One call moves at most 2 GiB.
    while done < bytes {
        let [local, remote] = [to, from].map(|start| libc::iovec {
            iov_base: (start + done) as *mut _,
            iov_len: bytes - done,
        });
        // SAFETY: the caller's promise. The kernel checks the other side.
        match unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) } {
            ..0 => return Err(io::Error::last_os_error()),
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => done += read as usize,
        }
    }
    Ok(())
}

pub(crate) fn read(pid: u32, from: usize, bytes: usize) -> io::Result<Vec<u8>> {
    let mut copy = Vec::<u8>::new();
    copy.try_reserve_exact(bytes)?;
    // SAFETY: the vector has room for the bytes, and holds them all once they are read.
    unsafe {
        read_into(pid, from, copy.as_mut_ptr().expose_provenance(), bytes)?;
        copy.set_len(bytes);
    }
    Ok(copy)
}
