//! The layout of the memory that a job's processes on one machine share.
//!
//! Each process has a slot, and cells of three sizes in which it sends. A cell belongs to its sender
//! until that pushes it on the receiver's stack, and again once the receiver has marked it empty.
//! Nobody ever holds a lock, so a process that dies at any point blocks no other.

use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use serde::{Deserialize, Serialize};
use smpi_mpi_core::ProcessId;

use super::mapping::Mapping;
use crate::frames::COORDINATOR;

pub(super) struct CellSize {
    pub bytes: usize,
    pub per_process: u32,
}

#[rustfmt::skip]
pub(super) const CELL_SIZES: [CellSize; 3] = [
    CellSize { bytes: 256, per_process: 256 },
    CellSize { bytes: 4 << 10, per_process: 48 },
    CellSize { bytes: 32 << 10, per_process: 8 },
];
/// The next cell on the stack, and how many bytes this one holds.
pub(super) const CELL_HEADER_BYTES: usize = 8;
const SLOT_BYTES: usize = 64;
const BYTES_PER_PROCESS: usize = SLOT_BYTES + (512 << 10);
/// Processes that are spawned beyond so many use QUIC.
const SPARE_SLOTS: usize = 128;
/// So many slots fill a page, which keeps the cells aligned.
const SLOTS_PER_PAGE: usize = 64;

/// Tells a job's segments from any other file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SegmentName(u64);

impl SegmentName {
    pub fn fresh() -> Self {
        let mut bytes = [0; 8];
        rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
            .expect("the system provides random numbers");
        Self(u64::from_ne_bytes(bytes))
    }

    fn text(self) -> String {
        format!("smpi-{:016x}", self.0)
    }
}

pub struct Segment {
    mapping: Mapping,
    slots: usize,
    /// Where the cells of each size start. Small ones lie close together, which saves page tables.
    regions: [usize; CELL_SIZES.len()],
}

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    /// Zero until a process attaches.
    pub pid: &'a AtomicU32,
    /// The last cell that was sent here.
    pub incoming: &'a AtomicU32,
    pub bell: &'a AtomicU32,
    pub doorbell: &'a AtomicU32,
    /// The process has more to send than it has cells.
    pub is_starved: &'a AtomicU32,
    /// Where the process has mapped `pid`.
    pid_address: [&'a AtomicU32; 2],
    address: &'a [AtomicU32; 5],
}

impl Slot<'_> {
    pub fn pid_address(&self) -> usize {
        let [high, low] = self.pid_address.map(|word| word.load(Relaxed) as usize);
        high << 32 | low
    }

    pub fn set_addresses(&self, address: SocketAddr) {
        let ([high, low], pid_address) = (self.pid_address, self.pid.as_ptr().addr());
        high.store((pid_address >> 32) as u32, Relaxed);
        low.store(pid_address as u32, Relaxed);
        let ip = match address {
            SocketAddr::V4(address) => address.ip().to_ipv6_mapped(),
            SocketAddr::V6(address) => *address.ip(),
        };
        let [port, parts @ ..] = self.address;
        port.store(address.port().into(), Relaxed);
        for (index, part) in parts.iter().rev().enumerate() {
            part.store((ip.to_bits() >> (32 * index)) as u32, Relaxed);
        }
    }

    pub fn address(&self) -> SocketAddr {
        let [port, parts @ ..] = self.address.each_ref().map(|word| word.load(Relaxed));
        let bits = (parts.iter()).fold(0, |bits, part| bits << 32 | u128::from(*part));
        (Ipv6Addr::from_bits(bits).to_canonical(), port as u16).into()
    }
}

/// A cell's owner, size and index, in a word that is never zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cell(pub u32);

impl Cell {
    pub fn new(owner: ProcessId, size: usize, index: u32) -> Self {
        Self((slot_index(owner) as u32) << 10 | (size as u32 + 1) << 8 | index)
    }

    pub fn owner(self) -> ProcessId {
        ProcessId((self.0 >> 10).wrapping_sub(1))
    }

    pub fn capacity(self) -> usize {
        CELL_SIZES[self.size()].bytes - CELL_HEADER_BYTES
    }

    fn size(self) -> usize {
        (self.0 as usize >> 8 & 3).wrapping_sub(1)
    }
}

fn slot_index(process: ProcessId) -> usize {
    const _: () = assert!(COORDINATOR.0 == u32::MAX);
    process.0.wrapping_add(1) as usize
}

impl Segment {
    /// The variable in which a rank gets [`Self::path`].
    pub const VARIABLE: &str = "SMPI_SHARED_MEMORY";

    pub fn create(name: SegmentName, ranks: usize) -> io::Result<Self> {
        let slots = (ranks + SPARE_SLOTS).next_multiple_of(SLOTS_PER_PAGE);
        Mapping::create(&name.text(), slots * BYTES_PER_PROCESS).map(Self::of)
    }

    pub fn open(path: &Path, name: SegmentName) -> io::Result<Self> {
        Mapping::open(path, &name.text()).map(Self::of)
    }

    /// `None` except in the process that created it.
    pub fn path(&self) -> Option<PathBuf> {
        self.mapping.path()
    }

    pub fn has_room_for(&self, process: ProcessId) -> bool {
        slot_index(process) < self.slots
    }

    pub fn is_attached(&self, process: ProcessId) -> bool {
        self.has_room_for(process) && self.slot(process).pid.load(SeqCst) != 0
    }

    #[inline]
    pub(super) fn slot(&self, process: ProcessId) -> Slot<'_> {
        let [
            pid,
            incoming,
            bell,
            doorbell,
            is_starved,
            high,
            low,
            address @ ..,
        ] = self.mapping.words::<12>(slot_index(process) * SLOT_BYTES);
        Slot {
            pid,
            incoming,
            bell,
            doorbell,
            is_starved,
            pid_address: [high, low],
            address,
        }
    }

    pub(super) fn write(&self, cell: Cell, position: usize, bytes: &[u8]) {
        (self.mapping).write(self.offset(cell) + CELL_HEADER_BYTES + position, bytes);
    }

    /// Hands a cell that holds `bytes` to its receiver.
    pub(super) fn push(&self, cell: Cell, bytes: usize, to: ProcessId) {
        let [next, filled] = self.header(cell);
        filled.store(bytes as u32, Relaxed);
        self.slot(to).incoming.update(SeqCst, Relaxed, |last| {
            next.store(last, Relaxed);
            cell.0
        });
    }

    /// Takes all the cells that were sent to a process, the newest first.
    pub(super) fn take_stack(&self, process: ProcessId) -> impl Iterator<Item = Cell> {
        let cell = |word| (word != 0).then_some(Cell(word));
        let last = cell(self.slot(process).incoming.swap(0, SeqCst));
        std::iter::successors(last, move |later| {
            cell(self.header(*later)[0].load(Relaxed))
        })
    }

    pub(super) fn contents(&self, cell: Cell) -> &[u8] {
        let bytes = self.header(cell)[1].load(Relaxed) as usize;
        (self.mapping).read(self.offset(cell) + CELL_HEADER_BYTES, bytes)
    }

    pub(super) fn mark_empty(&self, cell: Cell) {
        self.header(cell)[1].store(0, SeqCst);
    }

    pub(super) fn is_empty(&self, cell: Cell) -> bool {
        self.header(cell)[1].load(SeqCst) == 0
    }

    fn header(&self, cell: Cell) -> &[AtomicU32; 2] {
        self.mapping.words(self.offset(cell))
    }

    fn offset(&self, cell: Cell) -> usize {
        let size = &CELL_SIZES[cell.size()];
        let number = slot_index(cell.owner()) * size.per_process as usize + (cell.0 & 255) as usize;
        self.regions[cell.size()] + number * size.bytes
    }

    fn of(mapping: Mapping) -> Self {
        let slots = mapping.size() / BYTES_PER_PROCESS;
        let mut end = slots * SLOT_BYTES;
        let regions = CELL_SIZES.map(|size| {
            let start = end;
            end += slots * size.bytes * size.per_process as usize;
            start
        });
        Self {
            mapping,
            slots,
            regions,
        }
    }
}
