//! Requests and statuses.

mod completion;
mod generalized;
mod object;

use std::sync::atomic::Ordering;

pub use self::completion::*;
use self::generalized::Generalized;
pub use self::generalized::{grequest_complete, grequest_start};
use self::object::Work;
pub use self::object::{Custom, Outcome, Request, announce};
use crate::prelude::*;

fn start_one(handle: Handle<Request>) -> Result<(), Failure> {
    let (start, blame) = handle.with(|request| {
        (
            request.start.clone().filter(|_| !request.is_active()),
            request.blame.clone(),
        )
    })?;
    let start = start.ok_or_else(|| {
        ErrorClass::Request.because("the request is active already, or is not persistent")
    });
    let started = start
        .and_then(|start| start())
        .map_err(|error| blame.for_error(error))?;
    Ok(handle.with(|request| request.work = started.work)?)
}

pub fn start(request: Out<Handle<Request>>) -> Result<(), Failure> {
    start_one(request.get()?)
}

pub fn startall(count: usize, requests: Array<Handle<Request>>) -> Result<(), Failure> {
    requests.to_vec(count)?.into_iter().try_for_each(start_one)
}

pub fn cancel(daemon: &'static Daemon, request: Out<Handle<Request>>) -> Result<()> {
    let (first, custom) = request.get()?.with(|request| match &request.work {
        Work::Pending(ids, _) => (ids.first().copied(), None),
        Work::Custom(work) => (None, Some(work.clone())),
        Work::Inactive | Work::Done(_) => (None, None),
    })?;
    first.into_iter().for_each(|id| daemon.cancel(id));
    custom.map_or(Ok(()), |work| work.cancel())
}

pub fn request_free(daemon: &'static Daemon, request: Out<Handle<Request>>) -> Result<()> {
    let handle = request.get()?;
    let generalized = handle.with(|request| request.attachment::<Generalized>())?;
    request.set(Handle::NULL);
    if let Some(work) = generalized {
        work.freed.store(true, Ordering::SeqCst);
        if !work.is_complete() {
            return Ok(());
        }
    }
    // Another thread may just have completed a generalized request, and so ended it.
    handle
        .remove()
        .map_or(Ok(()), |request| request.work.abandon(daemon))
}

pub fn test_cancelled(status: StatusPlace, flag: Out<bool>) -> Result<()> {
    flag.set(status.get()?.cancelled);
    Ok(())
}

pub fn get_field(field: fn(Status) -> i32) -> impl Fn(StatusPlace, Out<i32>) -> Result<()> {
    move |status, value| status.get().map(|status| value.set(field(status)))
}

pub fn set_field(assign: fn(&mut Status, i32)) -> impl Fn(StatusPlace, i32) -> Result<()> {
    move |place, value| {
        let mut status = place.get()?;
        assign(&mut status, value);
        place.set_with_error(&status);
        Ok(())
    }
}
