//! Keeps the messages that a rank cannot receive yet, and has no memory for, in a nameless file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::process::{Resource, getrlimit};
use smpi_mpi_core::engine::Overflow;

use crate::daemon::abort::give_up;

/// The file's space is checked and given back in pieces of this size.
const CHUNK_BYTES: u64 = 1 << 20;
/// At least one part in so many of the file system is left for the program's own files.
const SPARED_SHARE: u64 = 20;

pub(crate) struct OverflowFile {
    folder: PathBuf,
    /// Made on first use.
    file: Option<File>,
    end: u64,
    /// How many payloads each chunk holds a part of.
    payloads_in: FxHashMap<u64, u32>,
}

impl OverflowFile {
    pub fn new() -> Self {
        Self {
            folder: std::env::temp_dir(),
            file: None,
            end: 0,
            payloads_in: FxHashMap::default(),
        }
    }
}

fn chunks(place: u64, bytes: usize) -> impl Iterator<Item = u64> {
    place / CHUNK_BYTES..(place + bytes as u64).div_ceil(CHUNK_BYTES)
}

/// Writing past the limit on a file's size would raise `SIGXFSZ` in the program.
fn may_grow(file: &File, from: u64, to: u64) -> bool {
    let size = to.next_multiple_of(CHUNK_BYTES);
    let has_space = fstatvfs(file).is_ok_and(|space| {
        space.f_bavail.saturating_sub(space.f_blocks / SPARED_SHARE) * space.f_frsize > size - from
    });
    let limit = getrlimit(Resource::Fsize).current;
    has_space && limit.is_none_or(|limit| size <= limit)
}

impl Overflow for OverflowFile {
    fn put(&mut self, payload: &[u8]) -> Option<u64> {
        if self.file.is_none() {
            self.file = tempfile::tempfile_in(&self.folder).ok();
        }
        let file = self.file.as_ref()?;
        let (place, end) = (self.end, self.end + payload.len() as u64);
        if end > place.next_multiple_of(CHUNK_BYTES) && !may_grow(file, place, end) {
            return None;
        }
        file.write_all_at(payload, place).ok()?;
        self.end = end;
        for chunk in chunks(place, payload.len()) {
            *self.payloads_in.entry(chunk).or_default() += 1;
        }
        Some(place)
    }

    fn take(&mut self, place: u64, bytes: usize) -> Bytes {
        let file = self.file.as_ref().expect("the payload was put there");
        let mut payload = vec![0; bytes];
        if let Err(error) = file.read_exact_at(&mut payload, place) {
            let folder = self.folder.display();
            give_up(format_args!(
                "cannot read a message back from {folder}: {error}"
            ));
        }
        for chunk in chunks(place, bytes) {
            let payloads = self.payloads_in.entry(chunk).or_default();
            *payloads -= 1;
            if *payloads == 0 {
                self.payloads_in.remove(&chunk);
                // On a file system without holes, the space is reused once the file is empty.
                let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
                let _ = fallocate(file, hole, chunk * CHUNK_BYTES, CHUNK_BYTES);
            }
        }
        if self.payloads_in.is_empty() {
            self.end = 0;
        }
        payload.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn payloads_come_back_in_any_order_and_their_space_is_reused() {
        let mut file = OverflowFile::new();
        let payloads: Vec<Vec<u8>> = (1..=8).map(|n| vec![n; 300_001 * n as usize]).collect();
        let places: Vec<u64> = payloads
            .iter()
            .map(|data| file.put(data).unwrap())
            .collect();
        for index in [3, 0, 7, 5, 1, 2, 6, 4] {
            assert!(file.take(places[index], payloads[index].len()) == payloads[index]);
        }
        assert_eq!(file.put(&[1]), Some(0));
    }
}
