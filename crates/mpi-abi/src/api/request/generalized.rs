//! Requests whose work is the program's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use smpi_mpi_core::journal::Requests;

use super::object::{Custom, Outcome, Request, announce};
use crate::prelude::*;

pub(super) struct Generalized {
    query: Callback,
    free: Callback,
    cancel: Callback,
    extra_state: usize,
    complete: AtomicBool,
    /// The program has freed the request. Its handle lasts until it has completed it too.
    pub freed: AtomicBool,
}

impl Generalized {
    pub fn is_complete(&self) -> bool {
        self.complete.load(Ordering::SeqCst)
    }
}

impl Custom for Generalized {
    fn awaits(&self) -> Option<Requests> {
        self.is_complete().then(Requests::new)
    }

    fn finish(&self) -> Outcome {
        let mut status = Status::EMPTY;
        let error = self.query.query(self.extra_state, &mut status).err();
        Outcome { status, error }
    }

    fn cancel(&self) -> Result<()> {
        // SAFETY: the function takes no buffer.
        unsafe {
            self.cancel
                .call(&mut [self.extra_state as i64, self.is_complete().into()])
        }
    }

    fn release(&self) -> Result<()> {
        // SAFETY: the function takes no buffer.
        unsafe { self.free.call(&mut [self.extra_state as i64]) }
    }
}

pub fn grequest_start(
    query: Callback,
    free: Callback,
    cancel: Callback,
    extra_state: Address,
    request: Out<Request>,
) -> Result<()> {
    let work = Arc::new(Generalized {
        query: query.required()?,
        free: free.required()?,
        cancel: cancel.required()?,
        extra_state: extra_state.get(),
        complete: AtomicBool::new(false),
        freed: AtomicBool::new(false),
    });
    request.set(Request::custom(Blame::nobody(), work.clone()).with_attachment(work));
    Ok(())
}

pub fn grequest_complete(request: Handle<Request>) -> Result<()> {
    let work = request.with(|request| request.attachment::<Generalized>())?;
    let work =
        work.ok_or_else(|| ErrorClass::Request.because("the request is not a generalized one"))?;
    work.complete.store(true, Ordering::SeqCst);
    announce();
    if work.freed.load(Ordering::SeqCst) && request.remove().is_ok() {
        work.release()?;
    }
    Ok(())
}
