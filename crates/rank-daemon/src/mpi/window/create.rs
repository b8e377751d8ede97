//! Making windows, and attaching memory to dynamic ones.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use smpi_mpi_core::check::Fact;
use smpi_mpi_core::{ErrorClass, Result, ensure};

use super::mapping::{Mapping, failed_elsewhere};
use super::{Flavor, Memory, Outstanding, Shared, Window, hints};
use crate::mpi::check::{self, Class};
use crate::mpi::lifecycle::enter;
use crate::mpi::{Cache, Caching, Comm, Errhandler, ErrhandlerKind, ErrhandlerSlot, Info};
use crate::{Nondeterminism, note_nondeterminism};

/// One rank's part of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// In bytes.
    pub(super) size: usize,
    /// Bytes per unit of displacement.
    pub(super) unit: i64,
}

impl Extent {
    /// Offered by a rank that got no memory, so that the others do not wait for it.
    const FAILED: Self = Self { size: 0, unit: 0 };

    pub fn new(size: usize, unit: i64) -> Result<Self> {
        ensure_addressable(0, size)?;
        ensure!(unit > 0, Disp, "disp_unit is {unit}, but must be 1 or more");
        Ok(Self { size, unit })
    }

    pub fn size(self) -> usize {
        self.size
    }

    pub fn unit(self) -> i64 {
        self.unit
    }

    fn exchange(self, comm: &Comm) -> Result<Vec<Self>> {
        let ours = [self.size as i64, self.unit].map(i64::to_le_bytes);
        let all = comm.allgather_bytes(ours.concat())?;
        let extent = |&[size, unit]: &[[u8; 8]; 2]| Self {
            size: i64::from_le_bytes(size) as usize,
            unit: i64::from_le_bytes(unit),
        };
        let extents: Vec<Self> = all.as_chunks().0.as_chunks().0.iter().map(extent).collect();
        match extents.iter().position(|extent| extent.unit == 0) {
            Some(rank) => Err(failed_elsewhere(rank)),
            None => Ok(extents),
        }
    }
}

/// Memory that the daemon serves to others, for as long as this lives.
pub(super) struct Exposure {
    pub comm: Comm,
    pub memory: Memory,
    is_shared: bool,
    _mapping: Mapping,
}

impl Exposure {
    /// # Safety
    /// The `size` bytes at `base` are the mapping's, or otherwise outlive the exposure.
    unsafe fn start(comm: Comm, base: usize, size: usize, mapping: Mapping) -> Result<Self> {
        let memory = Memory::at(base);
        if size > 0 {
            // SAFETY: the caller's promise.
            unsafe { memory.attach(0, size) }?;
        }
        let target = Box::new(memory.clone());
        let is_shared = mapping.is_shared && comm.size() > 1;
        if check::is_on() {
            (comm.daemon()).add_fact(Fact::Exposed(comm.context(), base as i64));
            is_shared.then(check::own_memory::give_up);
        }
        comm.daemon().expose(comm.context(), target, is_shared);
        Ok(Self {
            comm,
            memory,
            is_shared,
            _mapping: mapping,
        })
    }

    pub fn stop(&self) {
        self.comm
            .daemon()
            .withdraw(self.comm.context(), self.is_shared);
        self.memory.detach_all();
    }
}

impl Drop for Exposure {
    fn drop(&mut self) {
        self.stop();
    }
}

fn private_copy(parent: &Comm) -> Result<Comm> {
    parent.membership().ensure_intra()?;
    let comm = parent.private_copy()?;
    comm.set_name("a window");
    Ok(comm)
}

fn ensure_one_host(comm: &Comm) -> Result<()> {
    let (daemon, first) = (comm.daemon(), comm.group().process(0));
    let is_elsewhere = |process: &_| daemon.host_of(*process) != daemon.host_of(first);
    let Some(other) = comm.group().iter().find(is_elsewhere) else {
        return Ok(());
    };
    Err(ErrorClass::RmaShared.because(format!(
        "ranks {first} and {other} are on different hosts, which share no memory: pass a \
         communicator from MPI_Comm_split_type(MPI_COMM_TYPE_SHARED), or put the ranks on one \
         simulated host with --ranks-per-host"
    )))
}

/// Every constructor is collective, and returns once all ranks serve their parts.
impl Window {
    /// A window over the program's own memory.
    ///
    /// # Safety
    /// The memory must stay valid for reads and writes until the window is freed or dropped. The
    /// daemon's thread may change it during any epoch, so no reference to it may be live then.
    pub unsafe fn create(parent: &Comm, base: usize, extent: Extent, hints: &Info) -> Result<Self> {
        let _call = enter("MPI_Win_create")?;
        ensure_addressable(base, extent.size)?;
        check_memory(base, extent.size);
        let comm = private_copy(parent)?;
        // SAFETY: the caller's promise.
        let exposure = unsafe { Exposure::start(comm, base, extent.size, Mapping::default()) }?;
        Self::exchange_extents(exposure, Flavor::Created, extent, hints)
    }

    /// A window with no memory until some is attached.
    pub fn create_dynamic(parent: &Comm, hints: &Info) -> Result<Self> {
        let _call = enter("MPI_Win_create_dynamic")?;
        // SAFETY: there are no bytes.
        let exposure = unsafe { Exposure::start(private_copy(parent)?, 0, 0, Mapping::default()) }?;
        Self::exchange_extents(
            exposure,
            Flavor::Dynamic,
            Extent { size: 0, unit: 1 },
            hints,
        )
    }

    /// A window over zeroed memory of its own.
    pub fn allocate(parent: &Comm, extent: Extent, hints: &Info) -> Result<Self> {
        let _call = enter("MPI_Win_allocate")?;
        let (comm, alignment) = (private_copy(parent)?, hints::alignment(hints));
        let mapping = Mapping::private(extent.size + (alignment - 1))
            .inspect_err(|_| drop(Extent::FAILED.exchange(&comm)))?;
        let base = mapping.address().next_multiple_of(alignment);
        // SAFETY: the mapping has room for the alignment and the bytes.
        let exposure = unsafe { Exposure::start(comm, base, extent.size, mapping) }?;
        Self::exchange_extents(exposure, Flavor::Allocated, extent, hints)
    }

    /// The same for ranks of one host, each of which can load from and store to all the parts.
    pub fn allocate_shared(parent: &Comm, extent: Extent, hints: &Info) -> Result<Self> {
        let _call = enter("MPI_Win_allocate_shared")?;
        let comm = private_copy(parent)?;
        ensure_one_host(&comm)?;
        let extents = extent.exchange(&comm)?;
        let mut length = 0_usize;
        let place = |extent: &Extent| {
            let offset = length;
            length = length.saturating_add(extent.size);
            offset
        };
        let offsets: Vec<usize> = extents.iter().map(place).collect();
        let mapping = Mapping::shared(&comm, length)?;
        let parts: Vec<usize> = offsets.iter().map(|at| mapping.address() + at).collect();
        let base = parts[comm.rank()];
        // SAFETY: the mapping holds every rank's part.
        let exposure = unsafe { Exposure::start(comm, base, extent.size, mapping) }?;
        let window = Self::new(exposure, Flavor::Shared, (extents, parts), hints);
        if window.is_shared_with_others() {
            note_nondeterminism(Nondeterminism::SharedWindow);
        }
        window.barrier()?;
        Ok(window)
    }

    fn exchange_extents(
        exposure: Exposure,
        flavor: Flavor,
        extent: Extent,
        hints: &Info,
    ) -> Result<Self> {
        let extents = extent.exchange(&exposure.comm)?;
        Ok(Self::new(exposure, flavor, (extents, Vec::new()), hints))
    }

    fn new(
        exposure: Exposure,
        flavor: Flavor,
        (extents, parts): (Vec<Extent>, Vec<usize>),
        hints: &Info,
    ) -> Self {
        Self(Arc::new(Shared {
            outstanding: Outstanding::new(&exposure.comm),
            exposure,
            flavor,
            extents,
            parts,
            hints: Mutex::new(hints::initial(hints)),
            epochs: Mutex::default(),
            is_closed: AtomicBool::new(false),
            slot: ErrhandlerSlot::inheriting(ErrhandlerKind::Win, Errhandler::Fatal),
            cache: Cache::default(),
        }))
    }

    /// Lets others reach these bytes of a dynamic window, with their address as displacement.
    ///
    /// # Safety
    /// They must stay valid for reads and writes until they are detached or the window is freed.
    pub unsafe fn attach(&self, address: usize, size: usize) -> Result<()> {
        self.ensure_dynamic()?;
        ensure_addressable(address, size)?;
        check_memory(address, size);
        // SAFETY: the caller's promise.
        unsafe { self.memory().attach(address, size) }
    }

    pub fn detach(&self, address: usize) -> Result<()> {
        self.ensure_dynamic()?;
        self.memory().detach(address)
    }

    /// Fails unless memory can be attached to this window.
    pub fn ensure_dynamic(&self) -> Result<()> {
        ensure!(
            self.is_dynamic(),
            RmaFlavor,
            "the window was not made by MPI_Win_create_dynamic"
        );
        Ok(())
    }
}

fn ensure_addressable(address: usize, size: usize) -> Result<()> {
    ensure!(
        address.saturating_add(size) <= isize::MAX as usize,
        Size,
        "size is {size}, which reaches beyond any address"
    );
    Ok(())
}

fn check_memory(address: usize, size: usize) {
    if check::is_on()
        && size > 0
        && ![address, address + size - 1]
            .into_iter()
            .all(check::is_readable)
    {
        let text =
            || format!("the window's {size} bytes at {address:#x} are not the program's memory");
        check::report_here(Class::OneSided, text);
    }
}
