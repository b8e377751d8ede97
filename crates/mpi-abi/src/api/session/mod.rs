//! Sessions, and the sets of processes that they know.

use std::any::Any;
use std::sync::Arc;

use super::info::MEMORY_KINDS;
use crate::cache::Extensions;
use crate::lifecycle;
use crate::prelude::*;

const WORLD: &str = "mpi://WORLD";
const SELF: &str = "mpi://SELF";
const PROCESS_SETS: [&str; 2] = [WORLD, SELF];

const THREAD_KEY: &str = "thread_level";
const MULTIPLE: &str = "MPI_THREAD_MULTIPLE";
const THREAD_LEVELS: [&str; 4] = [
    "MPI_THREAD_SINGLE",
    "MPI_THREAD_FUNNELED",
    "MPI_THREAD_SERIALIZED",
    MULTIPLE,
];

#[derive(Clone)]
pub struct Session {
    blame: Blame,
    thread_level: &'static str,
    extensions: Arc<Extensions>,
}

impl Session {
    /// State that another chapter keeps for each session.
    pub fn extension<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.extensions.get()
    }
}

impl Object for Session {
    const KIND: HandleKind = HandleKind::Session;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Session> = Registry::new();
        &REGISTRY
    }

    fn blame(&self) -> Option<&Blame> {
        Some(&self.blame)
    }
}

pub fn process_set(daemon: &Daemon, name: &str) -> Result<Group> {
    let identity = daemon.identity();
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

pub fn session_init(
    hints: Result<Info>,
    errhandler: Errhandler,
    session: Result<Out<Session>>,
) -> Result<(), Failure> {
    errhandler.ensure_serves(HandleKind::Session)?;
    let blame = Blame::new(HandleKind::Session, errhandler);
    let open = || {
        let (hints, session) = (hints?, session?);
        let asked = hints.get(THREAD_KEY).unwrap_or(MULTIPLE);
        let Some(thread_level) = THREAD_LEVELS.into_iter().find(|&level| level == asked) else {
            return Err(ErrorClass::Arg.because(format!("`{asked}` is no thread level")));
        };
        lifecycle::open_session(thread_level == MULTIPLE)?;
        session.set(Session {
            blame: blame.clone(),
            thread_level,
            extensions: Arc::default(),
        });
        Ok(())
    };
    open().map_err(|error| blame.for_error(error))
}

pub fn session_finalize(session: Out<Handle<Session>>) -> Result<()> {
    session.get()?.remove()?;
    session.set(Handle::NULL);
    lifecycle::close_session();
    Ok(())
}

pub fn session_get_info(session: Session, hints: Out<Info>) -> Result<()> {
    hints.set(
        [(THREAD_KEY, session.thread_level), MEMORY_KINDS]
            .into_iter()
            .collect(),
    );
    Ok(())
}

pub fn session_get_num_psets(_: Session, _: Info, count: Out<usize>) -> Result<()> {
    count.set(PROCESS_SETS.len());
    Ok(())
}

pub fn session_get_nth_pset(
    _: Session,
    _: Info,
    index: usize,
    capacity: Out<usize>,
    name: TextOut,
) -> Result<()> {
    let count = PROCESS_SETS.len();
    ensure!(
        index < count,
        Arg,
        "there is no process set {index} among {count}"
    );
    name.set_negotiated(PROCESS_SETS[index], &capacity)
}

pub fn session_get_pset_info(
    daemon: &'static Daemon,
    _: Session,
    name: String,
    info: Out<Info>,
) -> Result<()> {
    let size = process_set(daemon, &name)?.size();
    info.set([("mpi_size", size.to_string())].into_iter().collect());
    Ok(())
}

pub fn group_from_session_pset(
    daemon: &'static Daemon,
    _: Session,
    name: String,
    group: Out<Group>,
) -> Result<()> {
    group.set(process_set(daemon, &name)?);
    Ok(())
}
