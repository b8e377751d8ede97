//! Tells the simulation of the copying and reducing that a real library would do in a call.
//!
//! The copies that carry a message, and the work of a collective's algorithm, are the model's own.

use smpi_mpi_core::collective::LocalWork;

use super::Buffer;
use crate::daemon::Daemon;

pub(super) fn charge(copied: usize, reduced: usize) {
    if let Some(daemon) = Daemon::get().filter(|_| copied + reduced > 0) {
        daemon.add_local_work(LocalWork {
            copied: copied as u64,
            reduced: reduced as u64,
        });
    }
}

/// The bytes that must be packed or unpacked to communicate the buffer: none if it is contiguous.
#[inline]
pub(super) fn scattered_bytes(buffer: &Buffer) -> usize {
    match buffer.region().is_contiguous() {
        true => 0,
        false => buffer.size(),
    }
}
