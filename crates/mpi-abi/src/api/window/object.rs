//! What an `MPI_Win` handle refers to.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use smpi_mpi_core::collective::Collective;
use smpi_mpi_core::one_sided::Epochs;

use smpi_rank_daemon::{Nondeterminism, note_nondeterminism};

use super::hints;
use super::mapping::{Mapping, failed_elsewhere};
use super::memory::Memory;
use crate::api::one_sided::{Reach, Traffic};
use crate::cache::{Cache, Caching, Predefined};
use crate::handle::lock;
use crate::prelude::*;
use crate::table::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    Created = constants::WIN_FLAVOR_CREATE as isize,
    Allocated = constants::WIN_FLAVOR_ALLOCATE as isize,
    Dynamic = constants::WIN_FLAVOR_DYNAMIC as isize,
    Shared = constants::WIN_FLAVOR_SHARED as isize,
}

/// One rank's part of a window.
#[derive(Clone, Copy)]
pub struct Extent {
    pub size: usize,
    /// Bytes per unit of displacement.
    pub unit: i64,
}

impl Extent {
    /// Offered by a rank that got no memory, so that the others do not wait for it.
    const FAILED: Self = Self { size: 0, unit: 0 };

    fn exchange(self, comm: &Comm) -> Result<Vec<Self>> {
        let ours = [self.size as i64, self.unit].map(i64::to_le_bytes);
        let all = comm.allgather(ours.concat())?;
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

/// Cheap to clone.
#[derive(Clone)]
pub struct Window(Arc<Shared>);

struct Shared {
    service: Service,
    flavor: Flavor,
    extents: Vec<Extent>,
    /// In a shared window, the address of each rank's part.
    parts: Vec<usize>,
    hints: Mutex<Info>,
    epochs: Mutex<Epochs>,
    traffic: Traffic,
    closed: AtomicBool,
    blame: Blame,
    cache: Cache,
}

/// Memory that the daemon serves to others, for as long as this lives.
struct Service {
    comm: Comm,
    memory: Memory,
    _mapping: Mapping,
}

impl Service {
    /// # Safety
    /// The `size` bytes at `base` are the mapping's, or otherwise outlive the service.
    unsafe fn start(comm: Comm, base: usize, size: usize, mapping: Mapping) -> Result<Self> {
        let memory = Memory::at(base);
        if size > 0 {
            // SAFETY: the caller's promise.
            unsafe { memory.attach(0, size) }?;
        }
        let target = Box::new(memory.clone());
        comm.daemon().expose(comm.context(), Some(target));
        Ok(Self {
            comm,
            memory,
            _mapping: mapping,
        })
    }

    fn stop(&self) {
        self.comm.daemon().expose(self.comm.context(), None);
    }
}

impl Drop for Service {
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
    /// # Safety
    /// The memory must stay valid until the window is closed.
    pub(super) unsafe fn over(
        parent: &Comm,
        base: usize,
        extent: Extent,
        hints: &Info,
    ) -> Result<Self> {
        let comm = private_copy(parent)?;
        // SAFETY: the caller's promise.
        let service = unsafe { Service::start(comm, base, extent.size, Mapping::default()) }?;
        Self::announce(service, Flavor::Created, extent, hints)
    }

    pub(super) fn dynamic(parent: &Comm, hints: &Info) -> Result<Self> {
        // SAFETY: there are no bytes.
        let service = unsafe { Service::start(private_copy(parent)?, 0, 0, Mapping::default()) }?;
        Self::announce(service, Flavor::Dynamic, Extent { size: 0, unit: 1 }, hints)
    }

    pub fn allocate(parent: &Comm, extent: Extent, hints: &Info) -> Result<Self> {
        let (comm, alignment) = (private_copy(parent)?, hints::alignment(hints));
        let mapping = Mapping::private(extent.size + (alignment - 1))
            .inspect_err(|_| drop(Extent::FAILED.exchange(&comm)))?;
        let base = mapping.address().next_multiple_of(alignment);
        // SAFETY: the mapping has room for the alignment and the bytes.
        let service = unsafe { Service::start(comm, base, extent.size, mapping) }?;
        Self::announce(service, Flavor::Allocated, extent, hints)
    }

    pub fn allocate_shared(parent: &Comm, extent: Extent, hints: &Info) -> Result<Self> {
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
        let service = unsafe { Service::start(comm, base, extent.size, mapping) }?;
        let window = Self::new(service, Flavor::Shared, (extents, parts), hints);
        if window.is_shared_with_others() {
            note_nondeterminism(Nondeterminism::SharedWindow);
        }
        window.barrier()?;
        Ok(window)
    }

    fn announce(service: Service, flavor: Flavor, extent: Extent, hints: &Info) -> Result<Self> {
        let extents = extent.exchange(&service.comm)?;
        Ok(Self::new(service, flavor, (extents, Vec::new()), hints))
    }

    fn new(
        service: Service,
        flavor: Flavor,
        (extents, parts): (Vec<Extent>, Vec<usize>),
        hints: &Info,
    ) -> Self {
        Self(Arc::new(Shared {
            traffic: Traffic::new(&service.comm),
            service,
            flavor,
            extents,
            parts,
            hints: Mutex::new(hints::initial(hints)),
            epochs: Mutex::default(),
            closed: AtomicBool::new(false),
            blame: Blame::new(HandleKind::Win, Errhandler::Fatal),
            cache: Cache::default(),
        }))
    }

    /// Collective: afterwards nobody reaches this rank's memory. A second call does nothing.
    pub(super) fn close(&self) -> Result<()> {
        self.epochs().ensure_idle()?;
        if self.0.closed.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let outcome = self.traffic().complete(None, Reach::Target);
        self.barrier()?;
        self.0.service.stop();
        outcome
    }

    pub fn barrier(&self) -> Result<()> {
        let (daemon, team) = (self.daemon(), self.comm().team());
        let call = Collective::Barrier;
        let request = daemon.collective(team, team.next_lane(), call, true, Vec::new(), None)?;
        daemon.complete(request);
        Ok(())
    }

    pub fn comm(&self) -> &Comm {
        &self.0.service.comm
    }

    pub fn daemon(&self) -> &'static Daemon {
        self.comm().daemon()
    }

    pub(super) fn flavor(&self) -> Flavor {
        self.0.flavor
    }

    pub fn is_shared_with_others(&self) -> bool {
        self.0.flavor == Flavor::Shared && self.comm().size() > 1
    }

    pub fn is_dynamic(&self) -> bool {
        self.0.flavor == Flavor::Dynamic
    }

    pub fn memory(&self) -> &Memory {
        &self.0.service.memory
    }

    pub(super) fn base(&self) -> usize {
        self.memory().base()
    }

    /// `MPI_ERR_RANK` unless the rank is one of the window's.
    pub fn member(&self, rank: Rank) -> Result<usize> {
        let Rank::Of(rank) = rank else {
            return Err(ErrorClass::Rank.because("the target must be a rank or MPI_PROC_NULL"));
        };
        self.comm().peer(rank).map(|_| rank)
    }

    pub fn extent_of(&self, rank: usize) -> Extent {
        self.0.extents[rank]
    }

    /// The address and size of what loads and stores can reach of that rank's part.
    pub(super) fn reachable(&self, rank: usize) -> (usize, usize) {
        let own = (rank == self.comm().rank()).then(|| self.base());
        let address = self.0.parts.get(rank).copied().or(own);
        address.map_or((0, 0), |address| (address, self.extent_of(rank).size))
    }

    pub(super) fn hints(&self) -> MutexGuard<'_, Info> {
        lock(&self.0.hints)
    }

    /// Never hold this across a wait.
    pub fn epochs(&self) -> MutexGuard<'_, Epochs> {
        lock(&self.0.epochs)
    }

    pub fn traffic(&self) -> &Traffic {
        &self.0.traffic
    }

    pub fn blame(&self) -> &Blame {
        &self.0.blame
    }
}

impl Object for Window {
    const KIND: HandleKind = HandleKind::Win;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Window> = Registry::new();
        &REGISTRY
    }

    fn blame(&self) -> Option<&Blame> {
        Some(&self.0.blame)
    }
}

impl Caching for Window {
    fn cache(&self) -> &Cache {
        &self.0.cache
    }

    fn predefined_attribute(&self, key: i32) -> Option<Predefined> {
        let own = self.extent_of(self.comm().rank());
        let (kind, value) = match key {
            constants::WIN_BASE => return Some(Predefined::Address(self.base())),
            constants::WIN_SIZE => (Kind::Aint, own.size as i64),
            constants::WIN_DISP_UNIT => (Kind::Int, own.unit),
            constants::WIN_CREATE_FLAVOR => (Kind::WinFlavor, self.0.flavor as i64),
            constants::WIN_MODEL => (Kind::WinModel, constants::WIN_UNIFIED.into()),
            _ => return None,
        };
        Some(Predefined::Integer(kind, value))
    }

    fn renamed(&self, name: &str) {
        self.comm().set_name(&format!("the window {name}"));
    }
}
