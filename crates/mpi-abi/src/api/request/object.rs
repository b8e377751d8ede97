//! What an `MPI_Request` handle refers to.

use std::any::Any;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use smpi_mpi_core::journal::Requests;
use smpi_rank_daemon::{Completion, RequestId};

use crate::handle::lock;
use crate::prelude::*;

/// How a request ended. A truncated receive has both a status and an error.
#[derive(Clone)]
pub struct Outcome {
    pub status: Status,
    pub error: Option<Error>,
}

impl From<Result<Status>> for Outcome {
    fn from(result: Result<Status>) -> Self {
        Self {
            status: *result.as_ref().unwrap_or(&Status::EMPTY),
            error: result.err(),
        }
    }
}

/// Work that depends on further calls of the program's, which another thread may make. Whoever
/// changes what [`Self::awaits`] returns must then call [`announce`].
pub trait Custom: Send + Sync {
    /// The daemon's requests that must complete, or `None` while a call of the program's is missing.
    fn awaits(&self) -> Option<Requests>;

    /// Called once those are complete; again if `MPI_Request_get_status` looked first.
    fn finish(&self) -> Outcome;

    fn cancel(&self) -> Result<()> {
        Ok(())
    }

    /// The request is over, or the program has freed it.
    fn release(&self) -> Result<()> {
        Ok(())
    }
}

type Finish = Box<dyn FnOnce(Completion) -> Outcome + Send>;
type Start = Arc<dyn Fn() -> Result<Request> + Send + Sync>;

pub(super) enum Work {
    /// A persistent request between uses.
    Inactive,
    Done(Outcome),
    /// Of several, the first one's completion gives the outcome, and the others are sends.
    Pending(Requests, Option<Finish>),
    Custom(Arc<dyn Custom>),
}

pub struct Request {
    pub(super) blame: Blame,
    pub(super) work: Work,
    pub(super) start: Option<Start>,
    attachment: Option<Arc<dyn Any + Send + Sync>>,
}

impl Request {
    fn of(blame: Blame, work: Work) -> Self {
        Self {
            blame,
            work,
            start: None,
            attachment: None,
        }
    }

    /// `finish` runs in the call that finds the request complete, under no lock.
    pub fn new<O: Into<Outcome>>(
        id: RequestId,
        blame: Blame,
        finish: impl FnOnce(Completion) -> O + Send + 'static,
    ) -> Self {
        Self::of(
            blame,
            Work::Pending(
                [id].as_slice().into(),
                Some(Box::new(|completion| finish(completion).into())),
            ),
        )
    }

    pub fn sending(id: RequestId, blame: Blame) -> Self {
        Self::of(blame, Work::Pending([id].as_slice().into(), None))
    }

    pub fn done(blame: Blame, outcome: Result<Status>) -> Self {
        Self::of(blame, Work::Done(outcome.into()))
    }

    pub fn custom(blame: Blame, work: Arc<dyn Custom>) -> Self {
        Self::of(blame, Work::Custom(work))
    }

    pub fn persistent(
        blame: Blame,
        start: impl Fn() -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        Self {
            start: Some(Arc::new(start)),
            ..Self::of(blame, Work::Inactive)
        }
    }

    /// State for the calls that take this kind of request, such as `MPI_Pready`.
    pub fn with_attachment(self, attachment: Arc<dyn Any + Send + Sync>) -> Self {
        Self {
            attachment: Some(attachment),
            ..self
        }
    }

    pub fn attachment<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.attachment.clone()?.downcast().ok()
    }

    pub fn is_active(&self) -> bool {
        !matches!(self.work, Work::Inactive)
    }

    /// One request for a receive and a send.
    pub fn and_send(mut self, send: Option<RequestId>) -> Self {
        match (&mut self.work, send) {
            (Work::Pending(ids, _), Some(send)) => ids.push(send),
            (Work::Done(outcome), Some(send)) => {
                let outcome = outcome.clone();
                return Self::new(send, self.blame, |_| outcome);
            }
            _ => {}
        }
        self
    }

    /// What a blocking call does with the request that it has started.
    pub fn wait(self, daemon: &Daemon, status: StatusPlace) -> Result<(), Failure> {
        if let Work::Pending(ids, _) = &self.work {
            daemon.wait_all(ids);
        }
        let outcome = self.work.finish(daemon);
        status.set(&outcome.status);
        outcome
            .error
            .map_or(Ok(()), |error| Err(self.blame.for_error(error)))
    }
}

impl Work {
    /// The work must be complete.
    pub(super) fn finish(self, daemon: &Daemon) -> Outcome {
        match self {
            Self::Inactive => Ok(Status::EMPTY).into(),
            Self::Done(outcome) => outcome,
            Self::Custom(work) => work.finish(),
            Self::Pending(ids, finish) => {
                let first = ids
                    .iter()
                    .map(|id| daemon.take(*id))
                    .reduce(|first, _| first)
                    .flatten();
                finish.zip(first).map_or_else(
                    || Ok(Status::EMPTY).into(),
                    |(finish, completion)| finish(completion),
                )
            }
        }
    }

    /// Lets the work go on with nobody to wait for it.
    pub(super) fn abandon(self, daemon: &Daemon) -> Result<()> {
        match self {
            Self::Inactive | Self::Done(_) => {}
            Self::Custom(work) => work.release()?,
            Self::Pending(ids, mut finish) => {
                for id in ids {
                    match finish.take() {
                        Some(finish) => {
                            daemon.adopt(id, Box::new(|completion| drop(finish(completion))))
                        }
                        None => daemon.abandon(id),
                    }
                }
            }
        }
        Ok(())
    }
}

impl Object for Request {
    const KIND: HandleKind = HandleKind::Request;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Request> = Registry::new();
        &REGISTRY
    }
}

static ANNOUNCEMENTS: Mutex<u64> = Mutex::new(0);
static ANNOUNCED: Condvar = Condvar::new();

/// Wakes the threads that wait for [`Custom`] work.
pub fn announce() {
    *lock(&ANNOUNCEMENTS) += 1;
    ANNOUNCED.notify_all();
}

/// Blocks until another thread's call has made `is_ready` true.
pub(super) fn await_other_threads(daemon: &Daemon, is_ready: impl Fn() -> bool) {
    loop {
        let seen = *lock(&ANNOUNCEMENTS);
        if is_ready() {
            return;
        }
        let wait = || {
            ANNOUNCED
                .wait_while(lock(&ANNOUNCEMENTS), |count| *count == seen)
                .unwrap_or_else(PoisonError::into_inner)
        };
        daemon.step_outside(|| drop(wait()));
    }
}
