//! Communicators.

mod construct;
mod inter;
mod internal;
mod split;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use smpi_mpi_core::comm::Membership;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::topology::Topology;
use smpi_mpi_core::{Error, ErrorClass, Group, ProcessId, Result, ensure};

pub use self::inter::Bridge;
pub(super) use self::internal::output_of;
pub use self::split::SplitType;
use super::environment::MEMORY_KINDS;
use super::lifecycle::enter;
use super::partitioned::ChannelCounts;
use super::{
    Cache, Caching, Comparison, Errhandler, ErrhandlerKind, ErrhandlerSlot, Info, SendBuffer,
    dynamic, lock,
};
use crate::{Daemon, Team};

/// The standard's hints, which it wants reported with their defaults.
const ASSERTIONS: [&str; 4] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
];

/// For one process at a time, those inside windows and files included.
const MAX_COMMUNICATORS: usize = 1 << 15;

static ALIVE: AtomicUsize = AtomicUsize::new(0);
static WORLD: OnceLock<Comm> = OnceLock::new();
static SELF: OnceLock<Comm> = OnceLock::new();

/// A group of processes, and a context that keeps their messages apart from all others.
#[derive(Clone)]
pub struct Comm(Arc<Shared>);

struct Shared {
    daemon: &'static Daemon,
    membership: Membership,
    /// Empty until `MPI_Comm_idup` completes.
    team: OnceLock<Team>,
    /// Both groups of an intercommunicator as one, for agreeing on what is made from it.
    whole_team: OnceLock<Team>,
    slot: ErrhandlerSlot,
    cache: Cache<Comm>,
    hints: Mutex<Info>,
    topology: OnceLock<Arc<Topology>>,
    send_buffer: Mutex<Option<SendBuffer>>,
    channel_counts: Mutex<ChannelCounts>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Ordering::Relaxed);
    }
}

fn is_below_limit() -> bool {
    ALIVE.load(Ordering::Relaxed) < MAX_COMMUNICATORS
}

impl Comm {
    /// `MPI_COMM_WORLD`, which exists once [`super::init`] has been called.
    #[inline]
    pub fn world() -> Result<Self> {
        WORLD.get().cloned().ok_or_else(needs_init)
    }

    /// `MPI_COMM_SELF`, likewise.
    #[inline]
    pub fn self_comm() -> Result<Self> {
        SELF.get().cloned().ok_or_else(needs_init)
    }

    /// In the local group.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.membership.rank()
    }

    /// Of the local group.
    #[inline]
    pub fn size(&self) -> usize {
        self.group().size()
    }

    #[inline]
    pub fn group(&self) -> &Group {
        self.0.membership.local()
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.0.membership.is_inter()
    }

    /// Fails on an intracommunicator.
    pub fn remote_group(&self) -> Result<&Group> {
        self.0.membership.remote()
    }

    /// Those whom ranks name in a send: the remote group if there is one.
    #[inline]
    pub fn peers(&self) -> &Group {
        self.0.membership.peers()
    }

    pub fn compare(&self, other: &Self) -> Comparison {
        match self == other {
            true => Comparison::Identical,
            false => self.membership().compare(other.membership()),
        }
    }

    #[inline]
    pub fn errhandler_slot(&self) -> &ErrhandlerSlot {
        &self.0.slot
    }

    pub fn hints(&self) -> Info {
        let assertions = ASSERTIONS.map(|key| (key, "false"));
        let mut hints: Info = assertions.into_iter().chain([MEMORY_KINDS]).collect();
        hints.merge(&lock(&self.0.hints));
        hints
    }

    pub fn add_hints(&self, hints: &Info) {
        lock(&self.0.hints).merge(hints);
    }

    /// A duplicate shares it.
    pub fn topology(&self) -> Option<&Topology> {
        self.0.topology.get().map(Arc::as_ref)
    }

    /// Runs the delete callbacks of the attributes, newest first, up to the first that fails.
    /// Dropping a communicator runs none.
    pub fn free(self) -> Result<()> {
        let _call = enter("MPI_Comm_free")?;
        for (predefined, name) in [(&WORLD, "MPI_COMM_WORLD"), (&SELF, "MPI_COMM_SELF")] {
            ensure!(
                predefined.get() != Some(&self),
                Comm,
                "{name} cannot be freed"
            );
        }
        self.0.cache.attributes.delete_all(&self)?;
        dynamic::forget_if_parent(&self);
        Ok(())
    }

    /// Collective: frees the communicator, and waits for what is pending on it.
    pub fn disconnect(self) -> Result<()> {
        let _call = enter("MPI_Comm_disconnect")?;
        self.clone().free()?;
        self.daemon().drain(self.context());
        // No member may leave while another still has messages to hand over.
        self.allgather_bytes(vec![0]).map(drop)
    }
}

/// For the rest of the library.
impl Comm {
    /// Not collective: every member must make it with the same unused context.
    pub(super) fn new(
        daemon: &'static Daemon,
        context: ContextId,
        membership: Membership,
        errhandler: Errhandler,
    ) -> Self {
        let comm = Self::without_context(daemon, membership, errhandler);
        comm.set_context(context);
        comm
    }

    fn without_context(
        daemon: &'static Daemon,
        membership: Membership,
        handler: Errhandler,
    ) -> Self {
        ALIVE.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(Shared {
            daemon,
            membership,
            team: OnceLock::new(),
            whole_team: OnceLock::new(),
            slot: ErrhandlerSlot::inheriting(ErrhandlerKind::Comm, handler),
            cache: Cache::default(),
            hints: Mutex::default(),
            topology: OnceLock::new(),
            send_buffer: Mutex::default(),
            channel_counts: Mutex::default(),
        }))
    }

    fn set_context(&self, context: ContextId) {
        let (members, split) = self.0.membership.team();
        self.0
            .team
            .get_or_init(|| self.0.daemon.team(context, members, split));
    }

    pub(super) fn create_predefined(daemon: &'static Daemon) {
        let identity = daemon.identity();
        let (world_context, self_context) = daemon.initial_contexts();
        let create = |name, context, group| {
            let membership = Membership::intra(group, identity.process);
            let membership = membership.expect("a process is in its own world");
            let comm = Self::new(daemon, context, membership, Errhandler::Fatal);
            comm.set_name(name);
            comm
        };
        let alone = Group::consecutive(identity.process, 1);
        WORLD.get_or_init(|| create("MPI_COMM_WORLD", world_context, identity.world.clone()));
        SELF.get_or_init(|| create("MPI_COMM_SELF", self_context, alone));
    }

    pub(super) fn daemon(&self) -> &'static Daemon {
        self.0.daemon
    }

    pub(super) fn membership(&self) -> &Membership {
        &self.0.membership
    }

    /// `MPI_ERR_RANK` if there is no such peer.
    pub(super) fn peer(&self, rank: usize) -> Result<ProcessId> {
        self.peers().checked_process(rank)
    }

    pub(super) fn team(&self) -> &Team {
        let team = self.0.team.get();
        team.expect("the communicator was used before its MPI_Comm_idup completed")
    }

    pub(super) fn context(&self) -> ContextId {
        self.team().context()
    }

    /// Once, before the program gets the communicator.
    pub(super) fn set_topology(&self, topology: Topology) {
        self.0.topology.get_or_init(|| Arc::new(topology));
    }

    pub(super) fn send_buffer(&self) -> &Mutex<Option<SendBuffer>> {
        &self.0.send_buffer
    }

    pub(super) fn channel_counts(&self) -> &Mutex<ChannelCounts> {
        &self.0.channel_counts
    }
}

#[cold]
fn needs_init() -> Error {
    ErrorClass::Comm.because("the predefined communicators exist only after MPI_Init")
}

/// Whether they are the same object.
impl PartialEq for Comm {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Caching for Comm {
    fn cache(&self) -> &Cache<Self> {
        &self.0.cache
    }

    /// Deadlock reports use the name too.
    fn set_name(&self, name: &str) {
        let name = self.0.cache.set_name(name);
        if let Some(team) = self.0.team.get() {
            team.set_name(name);
        }
    }
}
