//! Sessions, and the sets of processes that they know.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use smpi_mpi_core::{ErrorClass, Group, Result, ensure};

use super::environment::{MEMORY_KINDS, identity};
use super::{Errhandler, ErrhandlerKind, ErrhandlerSlot, Info, ThreadLevel, lifecycle};

const WORLD: &str = "mpi://WORLD";
const SELF: &str = "mpi://SELF";
const THREAD_KEY: &str = "thread_level";

#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    serial: u64,
    slot: ErrhandlerSlot,
    thread_level: ThreadLevel,
    is_finalized: AtomicBool,
}

impl Session {
    pub const PROCESS_SETS: [&str; 2] = [WORLD, SELF];

    /// Joins the job, unless this process has done so already.
    pub fn init(hints: &Info, errhandler: Errhandler) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let slot = ErrhandlerSlot::new(ErrhandlerKind::Session, errhandler)?;
        let asked = hints
            .get(THREAD_KEY)
            .unwrap_or(ThreadLevel::Multiple.name());
        let Some(thread_level) = ThreadLevel::ALL.into_iter().find(|it| it.name() == asked) else {
            return Err(ErrorClass::Arg.because(format!("`{asked}` is no thread level")));
        };
        lifecycle::open_session(thread_level)?;
        Ok(Self(Arc::new(Shared {
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            slot,
            thread_level,
            is_finalized: AtomicBool::new(false),
        })))
    }

    pub fn finalize(self) -> Result<()> {
        let was_finalized = self.0.is_finalized.swap(true, Ordering::AcqRel);
        ensure!(!was_finalized, Session, "the session is finalised already");
        lifecycle::close_session();
        Ok(())
    }

    pub fn errhandler_slot(&self) -> &ErrhandlerSlot {
        &self.0.slot
    }

    pub fn hints(&self) -> Info {
        let hints = [(THREAD_KEY, self.0.thread_level.name()), MEMORY_KINDS];
        hints.into_iter().collect()
    }

    pub fn nth_process_set(&self, index: usize) -> Result<&'static str> {
        let count = Self::PROCESS_SETS.len();
        ensure!(
            index < count,
            Arg,
            "there is no process set {index} among {count}"
        );
        Ok(Self::PROCESS_SETS[index])
    }

    pub fn process_set_info(&self, name: &str) -> Result<Info> {
        let size = process_set(name)?.size();
        Ok([("mpi_size", size.to_string())].into_iter().collect())
    }

    pub fn group(&self, process_set_name: &str) -> Result<Group> {
        process_set(process_set_name)
    }

    /// Tells the sessions of a process apart.
    pub(super) fn serial(&self) -> u64 {
        self.0.serial
    }
}

pub(super) fn process_set(name: &str) -> Result<Group> {
    let identity = identity()?;
    if name.eq_ignore_ascii_case(WORLD) {
        Ok(identity.world.clone())
    } else if name.eq_ignore_ascii_case(SELF) {
        Ok(Group::consecutive(identity.process, 1))
    } else {
        Err(ErrorClass::Arg.because(format!(
            "there is no process set `{name}`, only {WORLD} and {SELF}"
        )))
    }
}
