//! What an `MPI_Comm` handle refers to.

mod construct;
mod meeting;

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::object::{Info, Membership};
use smpi_mpi_core::topology::Topology;
use smpi_mpi_core::{Group, ProcessId, Result};
use smpi_rank_daemon::{Daemon, Team};

pub use self::construct::Bridge;
use crate::api::info::MEMORY_KINDS;
use crate::blame::{Blame, Errhandler};
use crate::cache::{Cache, Caching, Extensions, Predefined};
use crate::constants;
use crate::handle::{Handle, HandleKind, Object, Registry, lock};
use crate::param::Tag;
use crate::table::Kind;

/// The standard's hints, which it wants reported with their defaults.
const ASSERTIONS: [&str; 4] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
];

/// Cheap to clone. It lives until its last user, a pending request included, is gone.
#[derive(Clone)]
pub struct Comm(Arc<Shared>);

struct Shared {
    daemon: &'static Daemon,
    membership: Membership,
    /// Empty until `MPI_Comm_idup` completes.
    team: OnceLock<Team>,
    /// Both groups of an intercommunicator as one, for agreeing on what is made from it.
    whole_team: OnceLock<Team>,
    blame: Blame,
    cache: Cache,
    hints: Mutex<Info>,
    topology: OnceLock<Arc<Topology>>,
    extensions: Extensions,
}

/// For one process at a time, those inside windows and files included.
const MAX_COMMUNICATORS: usize = 1 << 15;

static ALIVE: AtomicUsize = AtomicUsize::new(0);

fn has_room() -> bool {
    ALIVE.load(Ordering::Relaxed) < MAX_COMMUNICATORS
}

impl Drop for Shared {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Ordering::Relaxed);
    }
}

static WORLD: OnceLock<Comm> = OnceLock::new();
static SELF: OnceLock<Comm> = OnceLock::new();

impl Comm {
    /// Local: every member must make it with the same fresh context. It gets a handle when encoded.
    pub fn new(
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
            blame: Blame::new(HandleKind::Comm, handler),
            cache: Cache::default(),
            hints: Mutex::default(),
            topology: OnceLock::new(),
            extensions: Extensions::default(),
        }))
    }

    fn set_context(&self, context: ContextId) {
        let (members, split) = self.0.membership.team();
        self.0
            .team
            .get_or_init(|| self.0.daemon.team(context, members, split));
    }

    pub fn create_predefined(daemon: &'static Daemon) {
        let identity = daemon.identity();
        let (world_context, self_context) = daemon.initial_contexts();
        let create = |handle, name, context, group| {
            let membership = Membership::intra(group, identity.process);
            let membership = membership.expect("a process is in its own world");
            let comm = Self::new(daemon, context, membership, Errhandler::Fatal);
            comm.blame().bind(handle);
            comm.set_name(name);
            comm
        };
        let (world, alone) = (
            identity.world.clone(),
            Group::consecutive(identity.process, 1),
        );
        WORLD.get_or_init(|| {
            create(
                constants::COMM_WORLD,
                "MPI_COMM_WORLD",
                world_context,
                world,
            )
        });
        SELF.get_or_init(|| create(constants::COMM_SELF, "MPI_COMM_SELF", self_context, alone));
    }

    pub fn set_name(&self, name: &str) {
        self.0.cache.set_name(name);
        self.renamed(name);
    }

    pub fn daemon(&self) -> &'static Daemon {
        self.0.daemon
    }

    pub fn membership(&self) -> &Membership {
        &self.0.membership
    }

    /// In the local group.
    pub fn rank(&self) -> usize {
        self.0.membership.rank()
    }

    /// Of the local group.
    pub fn size(&self) -> usize {
        self.group().size()
    }

    pub fn group(&self) -> &Group {
        self.0.membership.local()
    }

    pub fn is_inter(&self) -> bool {
        self.0.membership.is_inter()
    }

    /// Those whom ranks name in a send: the remote group if there is one.
    pub fn peers(&self) -> &Group {
        self.0.membership.peers()
    }

    /// `MPI_ERR_RANK` if there is no such peer.
    pub fn peer(&self, rank: usize) -> Result<ProcessId> {
        self.peers().checked_process(rank)
    }

    pub fn team(&self) -> &Team {
        let team = self.0.team.get();
        team.expect("the communicator was used before its MPI_Comm_idup completed")
    }

    pub fn context(&self) -> ContextId {
        self.team().context()
    }

    pub fn blame(&self) -> &Blame {
        &self.0.blame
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

    /// Once, before the user gets the communicator.
    pub fn set_topology(&self, topology: Topology) {
        self.0.topology.get_or_init(|| Arc::new(topology));
    }

    /// State that another chapter keeps for each communicator. A duplicate starts afresh.
    pub fn extension<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.0.extensions.get()
    }
}

impl PartialEq for Comm {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Object for Comm {
    const KIND: HandleKind = HandleKind::Comm;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Comm> = Registry::new();
        &REGISTRY
    }

    fn predefined(handle: i32) -> Option<Self> {
        match handle {
            constants::COMM_WORLD => WORLD.get().cloned(),
            constants::COMM_SELF => SELF.get().cloned(),
            _ => None,
        }
    }

    fn blame(&self) -> Option<&Blame> {
        Some(&self.0.blame)
    }

    /// A communicator has one handle, however often it is handed out.
    fn into_handle(self) -> Handle<Self> {
        match self.0.blame.handle() {
            constants::COMM_NULL => Handle::new(self),
            handle => Handle::from_raw(handle),
        }
    }
}

impl Caching for Comm {
    fn cache(&self) -> &Cache {
        &self.0.cache
    }

    /// The standard promises these only on `MPI_COMM_WORLD`, but libraries ask their duplicates.
    fn predefined_attribute(&self, key: i32) -> Option<Predefined> {
        let daemon = self.0.daemon;
        let (kind, value) = match key {
            constants::TAG_UB => (Kind::Int, Tag::UPPER_BOUND.into()),
            constants::HOST => (Kind::Rank, constants::PROC_NULL.into()),
            constants::IO => (Kind::Rank, constants::ANY_SOURCE.into()),
            constants::WTIME_IS_GLOBAL => (Kind::Int, daemon.clock_is_simulated().into()),
            constants::APPNUM => (Kind::Int, daemon.identity().app_number.into()),
            constants::UNIVERSE_SIZE => (Kind::Int, daemon.identity().universe_size.into()),
            constants::LASTUSEDCODE => {
                (Kind::ErrorCode, crate::api::error::last_used_code().into())
            }
            _ => return None,
        };
        Some(Predefined::Integer(kind, value))
    }

    fn renamed(&self, name: &str) {
        if let Some(team) = self.0.team.get() {
            team.set_name(name);
        }
    }
}
