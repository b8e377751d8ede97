//! Windows, and one-sided communication on them.

mod active;
mod create;
mod hints;
mod mapping;
mod memory;
mod operations;
mod outstanding;
mod passive;

use std::ops::BitOr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use smpi_mpi_core::collective::Collective;
use smpi_mpi_core::one_sided::Epochs;
use smpi_mpi_core::{ErrorClass, Group, Result, ensure};

use self::create::Exposure;
pub use self::create::Extent;
use self::memory::Memory;
pub use self::operations::{RmaOperation, TargetBuffer};
pub use self::outstanding::CompleteAt;
use self::outstanding::Outstanding;
pub use self::passive::LockType;
use super::buffer::Region;
use super::lifecycle::enter;
use super::{Buffer, BufferMut, Cache, Caching, Comm, ErrhandlerSlot, Info, Rank, lock};
use crate::Daemon;

/// Which constructor made a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Created,
    Allocated,
    Dynamic,
    Shared,
}

/// What a program asserts at a synchronisation: a set of flags, numbered as in the standard ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assertions(i32);

impl Assertions {
    pub const NONE: Self = Self(0);
    pub const NO_CHECK: Self = Self(1 << 10);
    pub const NO_PRECEDE: Self = Self(1 << 11);
    pub const NO_PUT: Self = Self(1 << 12);
    pub const NO_STORE: Self = Self(1 << 13);
    pub const NO_SUCCEED: Self = Self(1 << 14);

    pub fn from_bits(bits: i32) -> Result<Self> {
        let known =
            Self::NO_CHECK | Self::NO_PRECEDE | Self::NO_PUT | Self::NO_STORE | Self::NO_SUCCEED;
        ensure!(
            bits & !known.0 == 0,
            Assert,
            "assert is {bits}, but must be 0 or a combination of the MPI_MODE_NO constants"
        );
        Ok(Self(bits))
    }

    fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

impl BitOr for Assertions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Memory of each rank of a group, which the others can read and change.
#[derive(Clone)]
pub struct Window(Arc<Shared>);

struct Shared {
    exposure: Exposure,
    flavor: Flavor,
    extents: Vec<Extent>,
    /// In a shared window, the address of each rank's part.
    parts: Vec<usize>,
    hints: Mutex<Info>,
    epochs: Mutex<Epochs>,
    outstanding: Outstanding,
    is_closed: AtomicBool,
    slot: ErrhandlerSlot,
    cache: Cache<Window>,
}

impl Window {
    /// Collective. Runs the delete callbacks of the attributes, up to the first that fails.
    pub fn free(self) -> Result<()> {
        let _call = enter("MPI_Win_free")?;
        // A delete callback may free the memory, which must be out of others' reach by then.
        self.close()?;
        self.0.cache.attributes.delete_all(&self)
    }

    pub fn group(&self) -> &Group {
        self.comm().group()
    }

    pub fn flavor(&self) -> Flavor {
        self.0.flavor
    }

    /// The address of this rank's part.
    pub fn base(&self) -> usize {
        self.memory().base()
    }

    /// Of this rank's part.
    pub fn extent(&self) -> Extent {
        self.0.extents[self.comm().rank()]
    }

    /// Reads this rank's own part, from `offset` bytes on.
    pub fn load<'a>(&self, offset: i64, buffer: impl Into<BufferMut<'a>>) -> Result<()> {
        let buffer = buffer.into();
        let copy = |own: &Region| own.copy_to(buffer.region());
        self.memory()
            .with_region(offset, buffer.as_buffer().layout(), copy)
    }

    /// Writes this rank's own part, from `offset` bytes on.
    pub fn store<'a>(&self, offset: i64, buffer: impl Into<Buffer<'a>>) -> Result<()> {
        let buffer = buffer.into();
        self.memory()
            .with_region(offset, buffer.layout(), |own| buffer.region().copy_to(own))
    }

    /// The address of what loads and stores can reach of a rank's part, and its extent. The size is
    /// 0 if they cannot reach it. [`Rank::ProcNull`] means the first rank that has memory.
    pub fn shared_query(&self, rank: Rank) -> Result<(usize, Extent)> {
        ensure!(
            !self.is_dynamic(),
            RmaFlavor,
            "a dynamic window has no memory of its own"
        );
        let extents = &self.0.extents;
        let rank = match rank {
            Rank::ProcNull => extents
                .iter()
                .position(|extent| extent.size > 0)
                .unwrap_or(0),
            _ => self.member(rank)?,
        };
        let own = (rank == self.comm().rank()).then(|| self.base());
        Ok(match self.0.parts.get(rank).copied().or(own) {
            Some(address) => (address, extents[rank]),
            None => (
                0,
                Extent {
                    size: 0,
                    ..extents[rank]
                },
            ),
        })
    }

    pub fn hints(&self) -> Info {
        lock(&self.0.hints).clone()
    }

    /// Keys that mean nothing to a window are dropped.
    pub fn add_hints(&self, given: &Info) {
        hints::update(&mut lock(&self.0.hints), given);
    }

    pub fn errhandler_slot(&self) -> &ErrhandlerSlot {
        &self.0.slot
    }

    /// Afterwards nobody reaches this rank's memory. A second call does nothing.
    fn close(&self) -> Result<()> {
        self.epochs().ensure_idle()?;
        if self.0.is_closed.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        self.check_fence_epoch_is_empty("the window is freed");
        let outcome = self.outstanding().complete(None, CompleteAt::Target);
        self.barrier()?;
        self.0.exposure.stop();
        outcome
    }

    fn barrier(&self) -> Result<()> {
        self.comm()
            .run_internal(Collective::Barrier, Vec::new())
            .map(drop)
    }

    fn comm(&self) -> &Comm {
        &self.0.exposure.comm
    }

    fn daemon(&self) -> &'static Daemon {
        self.comm().daemon()
    }

    fn is_shared_with_others(&self) -> bool {
        self.0.flavor == Flavor::Shared && self.comm().size() > 1
    }

    fn is_dynamic(&self) -> bool {
        self.0.flavor == Flavor::Dynamic
    }

    fn memory(&self) -> &Memory {
        &self.0.exposure.memory
    }

    /// `MPI_ERR_RANK` unless the rank is one of the window's.
    fn member(&self, rank: Rank) -> Result<usize> {
        let Rank::Of(rank) = rank else {
            return Err(ErrorClass::Rank.because("the target must be a rank or MPI_PROC_NULL"));
        };
        self.comm().peer(rank).map(|_| rank)
    }

    /// Never hold this across a wait.
    fn epochs(&self) -> MutexGuard<'_, Epochs> {
        lock(&self.0.epochs)
    }

    fn outstanding(&self) -> &Outstanding {
        &self.0.outstanding
    }
}

/// Whether they are the same object.
impl PartialEq for Window {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Caching for Window {
    fn cache(&self) -> &Cache<Self> {
        &self.0.cache
    }

    /// Deadlock reports use the name too.
    fn set_name(&self, name: &str) {
        let name = self.0.cache.set_name(name);
        self.comm().set_name(&format!("the window {name}"));
    }
}
