//! Requests whose work is the program's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::{Error, Result};

use super::{Outcome, Request, StagedWork, notify_waiting_threads};
use crate::mpi::{ErrhandlerSlot, Status};

type Query = dyn Fn(&mut Status) -> Result<()> + Send + Sync;

pub struct RequestCallbacks {
    /// Fills in the status of the complete request.
    pub query: Box<Query>,
    /// Runs once, when the request is both complete and waited for or freed.
    pub free: Box<dyn Fn() -> Result<()> + Send + Sync>,
    /// Is told whether the request is complete.
    pub cancel: Box<dyn Fn(bool) -> Result<()> + Send + Sync>,
}

/// The side of a generalized request that does the work.
pub struct GeneralizedRequest {
    callbacks: RequestCallbacks,
    is_complete: AtomicBool,
    is_freed: AtomicBool,
    is_released: AtomicBool,
}

impl Request<'static> {
    /// [`Self::as_generalized`] gives the means to complete it.
    pub fn generalized(callbacks: RequestCallbacks) -> Self {
        let work = Arc::new(GeneralizedRequest {
            callbacks,
            is_complete: AtomicBool::new(false),
            is_freed: AtomicBool::new(false),
            is_released: AtomicBool::new(false),
        });
        Self::staged(ErrhandlerSlot::fallback(), work.clone()).with_attachment(work)
    }

    pub fn as_generalized(&self) -> Option<Arc<GeneralizedRequest>> {
        self.attachment()
    }
}

impl GeneralizedRequest {
    /// Any thread may call this.
    pub fn complete(&self) -> Result<()> {
        self.is_complete.store(true, Ordering::SeqCst);
        notify_waiting_threads();
        self.release_if_over()
    }

    /// Says that nobody will wait for the request. It must still be completed.
    pub fn free(&self) -> Result<()> {
        self.is_freed.store(true, Ordering::SeqCst);
        self.release_if_over()
    }

    /// Whether it is both complete and freed.
    pub fn is_over(&self) -> bool {
        self.is_complete() && self.is_freed.load(Ordering::SeqCst)
    }

    fn is_complete(&self) -> bool {
        self.is_complete.load(Ordering::SeqCst)
    }

    fn release_if_over(&self) -> Result<()> {
        if self.is_over() {
            self.release()
        } else {
            Ok(())
        }
    }
}

impl StagedWork for GeneralizedRequest {
    fn awaits(&self) -> Option<Requests> {
        self.is_complete().then(Requests::new)
    }

    fn finish(&self) -> Outcome<Error> {
        let mut status = Status::EMPTY;
        let error = (self.callbacks.query)(&mut status).err();
        Outcome { status, error }
    }

    fn cancel(&self) -> Result<()> {
        (self.callbacks.cancel)(self.is_complete())
    }

    fn release(&self) -> Result<()> {
        // One thread may free the request just as another completes it.
        match self.is_released.swap(true, Ordering::SeqCst) {
            true => Ok(()),
            false => (self.callbacks.free)(),
        }
    }
}
