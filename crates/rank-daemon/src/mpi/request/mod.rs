//! Requests: operations that have started and that a later call completes.

mod completion;
mod generalized;
mod work;

use std::any::Any;
use std::sync::Arc;
use std::{mem, slice};

use smpi_mpi_core::{Error, ErrorClass, Result};

pub use self::completion::{Completed, Outcomes, RequestList, WaitMode};
pub use self::generalized::{GeneralizedRequest, RequestCallbacks};
use self::work::Work;
pub(super) use self::work::{StagedWork, notify_waiting_threads};
use super::check::{self, Class, Lease};
use super::lifecycle::{daemon, enter};
use super::{ErrhandlerSlot, Failure, Status};
use crate::{Completion, Daemon, RequestId};

/// How a request ended. A truncated receive has both a status and an error.
#[derive(Clone, Debug)]
pub struct Outcome<E = Failure> {
    pub status: Status,
    pub error: Option<E>,
}

impl Default for Outcome {
    fn default() -> Self {
        Self {
            status: Status::EMPTY,
            error: None,
        }
    }
}

impl Outcome {
    pub fn into_result(self) -> Result<Status> {
        self.error
            .map_or(Ok(self.status), |failure| Err(failure.error))
    }
}

impl From<Result<Status>> for Outcome<Error> {
    fn from(result: Result<Status>) -> Self {
        Self {
            status: *result.as_ref().unwrap_or(&Status::EMPTY),
            error: result.err(),
        }
    }
}

impl Outcome<Error> {
    fn claimed_by(self, slot: &ErrhandlerSlot) -> Outcome {
        Outcome {
            status: self.status,
            error: self.error.map(|error| slot.claim(error)),
        }
    }
}

struct OfCollective;

type Start<'a> = Arc<dyn Fn() -> Result<Request<'a>> + Send + Sync + 'a>;

/// It borrows its buffers for `'a`. If it is dropped early, the operation goes on, but what it
/// receives is discarded.
#[must_use = "a request must be waited for"]
pub struct Request<'a> {
    slot: ErrhandlerSlot,
    work: Work<'a>,
    /// Only a persistent request has this.
    start: Option<Start<'a>>,
    /// State for the calls that take only one kind of request, such as `MPI_Pready`.
    attachment: Option<Arc<dyn Any + Send + Sync>>,
}

impl<'a> Request<'a> {
    /// Waits, and ends the request. To wait for several, or to keep a persistent one, see
    /// [`WaitMode`].
    pub fn wait(self) -> Result<Status> {
        self.wait_for_outcome()?.into_result()
    }

    /// The same, for a caller that wants the status of a failed operation too.
    pub fn wait_for_outcome(mut self) -> Result<Outcome> {
        let _call = enter("MPI_Wait")?;
        let daemon = daemon()?;
        match &self.work {
            Work::Pending(ids, ..) => daemon.wait_all(ids),
            Work::Staged(_) => {
                return Ok(match WaitMode::Wait.one([self].as_mut_slice())? {
                    Completed::Found(outcome) => outcome,
                    Completed::NotYet | Completed::NoneActive => Outcome::default(),
                });
            }
            Work::Inactive | Work::Done(..) => {}
        }
        Ok(self.take_work().finish(daemon).claimed_by(&self.slot))
    }

    /// The status, if the operation is complete. The request is inactive from then on.
    pub fn test(&mut self) -> Result<Option<Status>> {
        match WaitMode::Test.one(slice::from_mut(self))? {
            Completed::Found(outcome) => outcome.into_result().map(Some),
            Completed::NotYet => Ok(None),
            Completed::NoneActive => Ok(Some(Status::EMPTY)),
        }
    }

    /// Starts a persistent request that is inactive.
    pub fn start(&mut self) -> Result<()> {
        Ok(Self::start_all(slice::from_mut(self))?)
    }

    /// In order, up to the first failure.
    pub fn start_all(requests: &mut (impl RequestList<'a> + ?Sized)) -> Result<(), Failure> {
        let _call = enter("MPI_Start")?;
        for index in 0..requests.count() {
            let (start, slot) = requests.with(index, |request| {
                let start = request.start.clone().filter(|_| !request.is_active());
                (start, request.slot.clone())
            })?;
            let start = start.ok_or_else(|| {
                ErrorClass::Request.because("the request is active already, or is not persistent")
            });
            let started = start.and_then(|start| start());
            let work = started.map_err(|error| slot.claim(error))?.take_work();
            requests.with(index, |request| request.work = work)?;
        }
        Ok(())
    }

    /// Asks for the operation to be cancelled. Its status says later whether it was.
    pub fn cancel(&mut self) -> Result<()> {
        Self::cancel_in(slice::from_mut(self), 0)
    }

    /// The same, for a request in a list.
    pub fn cancel_in(requests: &mut (impl RequestList<'a> + ?Sized), index: usize) -> Result<()> {
        let _call = enter("MPI_Cancel")?;
        let daemon = daemon()?;
        if requests.with(index, |request| request.is_active_collective())? {
            let text = || "the request of a collective is cancelled".into();
            check::report_here(Class::MpiError, text);
        }
        let (first, staged) = requests.with(index, |request| match &request.work {
            Work::Pending(ids, ..) => (ids.first().copied(), None),
            Work::Staged(work) => (None, Some(work.clone())),
            Work::Inactive | Work::Done(..) => (None, None),
        })?;
        first.into_iter().for_each(|id| daemon.cancel(id));
        staged.map_or(Ok(()), |work| work.cancel())
    }

    #[inline]
    pub fn is_active(&self) -> bool {
        !matches!(self.work, Work::Inactive)
    }

    /// Only known under `smpi check`.
    fn is_active_collective(&self) -> bool {
        check::is_on() && self.is_active() && self.attachment::<OfCollective>().is_some()
    }

    fn of(slot: ErrhandlerSlot, work: Work<'a>) -> Self {
        Self {
            slot,
            work,
            start: None,
            attachment: None,
        }
    }

    fn take_work(&mut self) -> Work<'a> {
        mem::replace(&mut self.work, Work::Inactive)
    }
}

impl Request<'static> {
    /// Lets the operation go on with nobody to wait for it. What it receives is still stored.
    pub fn free(mut self) -> Result<()> {
        let _call = enter("MPI_Request_free")?;
        if self.is_active_collective() {
            let text = || "the request of a collective is freed before it is complete".into();
            check::report_here(Class::UnfinishedRequest, text);
        }
        match self.as_generalized() {
            Some(generalized) => generalized.free(),
            None => self.take_work().detach(daemon()?),
        }
    }
}

/// For the calls that start operations.
impl<'a> Request<'a> {
    /// `finish` runs in the call that finds the request complete, under no lock.
    pub(super) fn new<O: Into<Outcome<Error>>>(
        id: RequestId,
        slot: ErrhandlerSlot,
        finish: impl FnOnce(Completion) -> O + Send + 'a,
    ) -> Self {
        let finish = Box::new(|completion| finish(completion).into());
        Self::of(
            slot,
            Work::Pending([id].as_slice().into(), Some(finish), None),
        )
    }

    pub(super) fn sending(id: RequestId, slot: ErrhandlerSlot) -> Self {
        Self::of(slot, Work::Pending([id].as_slice().into(), None, None))
    }

    #[inline]
    pub(super) fn holding(mut self, lease: Option<Box<Lease>>) -> Self {
        if let Work::Pending(.., held) | Work::Done(_, held) = &mut self.work {
            *held = lease;
        }
        self
    }

    pub(super) fn done(slot: ErrhandlerSlot, status: Status) -> Self {
        Self::of(slot, Work::Done(Ok(status).into(), None))
    }

    pub(super) fn staged(slot: ErrhandlerSlot, work: Arc<dyn StagedWork>) -> Self {
        Self::of(slot, Work::Staged(work))
    }

    pub(super) fn persistent(
        slot: ErrhandlerSlot,
        start: impl Fn() -> Result<Self> + Send + Sync + 'a,
    ) -> Self {
        let mut request = Self::of(slot, Work::Inactive);
        request.start = Some(Arc::new(start));
        request
    }

    pub(super) fn with_attachment(mut self, attachment: Arc<dyn Any + Send + Sync>) -> Self {
        self.attachment = Some(attachment);
        self
    }

    pub(super) fn of_collective(self) -> Self {
        match check::is_on() {
            true => self.with_attachment(Arc::new(OfCollective)),
            false => self,
        }
    }

    pub(super) fn attachment<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.attachment.clone()?.downcast().ok()
    }

    /// One request for a receive and a send.
    pub(super) fn and_send(mut self, send: Option<RequestId>) -> Self {
        match (&mut self.work, send) {
            (Work::Pending(ids, ..), Some(send)) => ids.push(send),
            (Work::Done(outcome, _), Some(send)) => {
                let outcome = outcome.clone();
                return Self::new(send, self.slot.clone(), |_| outcome);
            }
            _ => {}
        }
        self
    }
}

impl Drop for Request<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Work::Pending(ids, ..) = &self.work
            && let Some(daemon) = Daemon::get()
        {
            ids.iter().for_each(|&id| daemon.adopt(id, Box::new(drop)));
        }
    }
}
