//! What a request waits for.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::{Error, Result};

use super::Outcome;
use crate::mpi::check::Lease;
use crate::mpi::{Status, lock};
use crate::{Completion, Daemon};

/// Work that goes through stages, or that depends on further calls of the program's, which another
/// thread may make. Such a call must end with [`notify_waiting_threads`].
pub trait StagedWork: Send + Sync {
    /// The daemon's requests that must complete, or `None` while a call of the program's is missing.
    fn awaits(&self) -> Option<Requests>;

    /// Called once those are complete, and again if `MPI_Request_get_status` looked first.
    fn finish(&self) -> Outcome<Error>;

    fn cancel(&self) -> Result<()> {
        Ok(())
    }

    /// The request is over, or the program has freed it.
    fn release(&self) -> Result<()> {
        Ok(())
    }
}

type Finish<'a> = Box<dyn FnOnce(Completion) -> Outcome<Error> + Send + 'a>;

pub(super) enum Work<'a> {
    /// A persistent request between uses, or any other after its end.
    Inactive,
    Done(Outcome<Error>, Option<Box<Lease>>),
    /// Of several, the first one's completion gives the outcome, and the others are sends.
    Pending(Requests, Option<Finish<'a>>, Option<Box<Lease>>),
    Staged(Arc<dyn StagedWork>),
}

impl Work<'_> {
    /// The work must be complete.
    pub fn finish(self, daemon: &Daemon) -> Outcome<Error> {
        match self {
            Self::Inactive => Ok(Status::EMPTY).into(),
            Self::Done(outcome, lease) => {
                lease.into_iter().for_each(|lease| lease.end());
                outcome
            }
            Self::Staged(work) => work.finish(),
            Self::Pending(ids, finish, lease) => {
                lease.into_iter().for_each(|lease| lease.end());
                let completions = ids.iter().map(|id| daemon.take(*id));
                match finish.zip(completions.reduce(|first, _| first).flatten()) {
                    Some((finish, completion)) => finish(completion),
                    None => Ok(Status::EMPTY).into(),
                }
            }
        }
    }
}

impl Work<'static> {
    /// Lets the work go on with nobody to wait for it.
    pub fn detach(self, daemon: &Daemon) -> Result<()> {
        match self {
            Self::Inactive | Self::Done(..) => {}
            Self::Staged(work) => work.release()?,
            Self::Pending(ids, mut finish, _) => {
                for id in ids {
                    match finish.take() {
                        Some(finish) => daemon.adopt(id, Box::new(|done| drop(finish(done)))),
                        None => daemon.abandon(id),
                    }
                }
            }
        }
        Ok(())
    }
}

static NOTIFICATIONS: Mutex<u64> = Mutex::new(0);
static NOTIFIED: Condvar = Condvar::new();

/// Wakes the threads that wait for [`StagedWork`].
pub fn notify_waiting_threads() {
    *lock(&NOTIFICATIONS) += 1;
    NOTIFIED.notify_all();
}

/// Blocks until another thread's call has made `is_ready` true.
pub(super) fn await_other_threads(daemon: &Daemon, mut is_ready: impl FnMut() -> bool) {
    loop {
        let seen = *lock(&NOTIFICATIONS);
        if is_ready() {
            return;
        }
        daemon.step_outside(|| {
            let woken = NOTIFIED.wait_while(lock(&NOTIFICATIONS), |count| *count == seen);
            drop(woken.unwrap_or_else(PoisonError::into_inner));
        });
    }
}
