//! Requests and statuses.

use std::cell::Cell;
use std::ops::ControlFlow;

use smpi_rank_daemon::mpi::{Completed, GeneralizedRequest, RequestCallbacks, RequestList};

use super::prelude::*;
use crate::param::StatusArray;

/// A list of one.
impl RequestList<'static> for Handle<Request> {
    fn count(&self) -> usize {
        1
    }

    fn is_null(&self, _: usize) -> Result<bool> {
        Ok(*self == Self::NULL)
    }

    fn with<R>(&mut self, _: usize, action: impl FnOnce(&mut Request) -> R) -> Result<R> {
        Handle::with(*self, action)
    }

    fn scan(&mut self, mut visit: impl FnMut(usize, &Request) -> ControlFlow<()>) -> Result<()> {
        match *self == Self::NULL {
            true => Ok(()),
            false => Handle::with(*self, |request| _ = visit(0, request)),
        }
    }

    fn remove(&mut self, _: usize) -> Result<()> {
        Handle::remove(*self).map(|_| *self = Self::NULL)
    }
}

type Requests = Array<Handle<Request>>;

/// An array of at least this many requests is not always scanned from its start.
const LONG_ARRAY: usize = 256;

thread_local! {
    /// The length of the last long array that was scanned, and how many null handles it began with.
    static LAST_SCAN: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Where a scan starts. A loop of `MPI_Waitany` leaves ever more null handles at the start of its
/// array, and passing over them in every call would take quadratic time. A wrong guess only changes
/// which of several complete requests is found, because a scan wraps round.
fn likely_first_request(requests: &Requests) -> Result<usize> {
    let (len, nulls) = LAST_SCAN.get();
    let is_same_loop = len == requests.len()
        && nulls > 0
        && requests.get(0)?.is_null()
        && requests.get(nulls - 1)?.is_null();
    Ok(if is_same_loop { nulls } else { 0 })
}

impl RequestList<'static> for Requests {
    fn count(&self) -> usize {
        self.len()
    }

    fn is_null(&self, index: usize) -> Result<bool> {
        Ok(self.get(index)?.is_null())
    }

    fn with<R>(&mut self, index: usize, action: impl FnOnce(&mut Request) -> R) -> Result<R> {
        self.get(index)?.with(action)
    }

    fn scan(&mut self, mut visit: impl FnMut(usize, &Request) -> ControlFlow<()>) -> Result<()> {
        let (len, start) = (self.len(), likely_first_request(self)?);
        let rest = self.others_than(Handle::NULL, start..len)?;
        let mut requests = rest
            .chain(self.others_than(Handle::NULL, 0..start)?)
            .peekable();
        if let Some(&(first, _)) = requests.peek().filter(|_| len >= LONG_ARRAY) {
            LAST_SCAN.set((len, first));
        }
        let mut registry = Request::registry().lock();
        for (index, handle) in requests {
            let handle = handle?;
            let request = registry
                .get_mut(handle.raw())
                .ok_or_else(|| handle.refuse())?;
            if visit(index, request).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn remove(&mut self, index: usize) -> Result<()> {
        drop(self.get(index)?.remove()?);
        self.set(index, Handle::NULL)
    }
}

/// The `flag` argument, which the `Wait` forms lack, and then the status or the statuses.
pub struct Report<S>(Option<Out<bool>>, S);

impl<S: Param> Param for Report<S> {
    fn from_args(args: Args) -> Result<Self> {
        let flags = args.remaining().len() - 1;
        Ok(Self(
            (flags > 0).then(|| args.get(0)).transpose()?,
            args.get(flags)?,
        ))
    }
}

impl<S> Report<S> {
    fn set_flag(&self, value: bool) {
        self.0.iter().for_each(|flag| flag.set(value));
    }
}

impl Report<StatusPlace> {
    fn set(&self, completed: Completed<mpi::Outcome>) -> Result<(), Failure> {
        self.set_flag(!matches!(completed, Completed::NotYet));
        match completed {
            Completed::Found(outcome) => self.1.report(outcome)?,
            Completed::NoneActive => self.1.set_with_error(&Status::EMPTY),
            Completed::NotYet => {}
        }
        Ok(())
    }
}

pub fn one(
    mode: WaitMode,
) -> impl Fn(Out<Handle<Request>>, Report<StatusPlace>) -> Result<(), Failure> {
    move |place, report| {
        let mut handle = place.get()?;
        let completed = mode.one(&mut handle)?;
        if handle.is_null() {
            place.set(handle);
        }
        report.set(completed)
    }
}

pub fn one_by_value(
    mode: WaitMode,
) -> impl Fn(Handle<Request>, Report<StatusPlace>) -> Result<(), Failure> {
    move |mut handle, report| report.set(mode.one(&mut handle)?)
}

pub fn all(mode: WaitMode) -> impl Fn(usize, Requests, Report<StatusArray>) -> Result<(), Failure> {
    move |_count, mut requests, report| {
        let outcomes = mode.all(&mut requests)?;
        report.set_flag(outcomes.is_some());
        outcomes.map_or(Ok(()), |outcomes| report.1.report(outcomes))
    }
}

/// `None` is `MPI_UNDEFINED`.
type OutNumber = Out<Option<usize>>;

pub fn any(
    mode: WaitMode,
) -> impl Fn(usize, Requests, OutNumber, Report<StatusPlace>) -> Result<(), Failure> {
    move |_count, mut requests, index, report| {
        let (found, completed) = match mode.any(&mut requests)? {
            Completed::Found((found, outcome)) => (Some(found), Completed::Found(outcome)),
            Completed::NotYet => (None, Completed::NotYet),
            Completed::NoneActive => (None, Completed::NoneActive),
        };
        index.set(found);
        report.set(completed)
    }
}

pub fn some(
    mode: WaitMode,
) -> impl Fn(usize, Requests, OutNumber, Array<usize>, StatusArray) -> Result<(), Failure> {
    move |_count, mut requests, count, indices, statuses| {
        match mode.some(&mut requests)? {
            Completed::Found((found, outcomes)) => {
                count.set(Some(found.len()));
                indices.fill(found)?;
                statuses.report(outcomes)?;
            }
            Completed::NotYet => count.set(Some(0)),
            Completed::NoneActive => count.set(None),
        }
        Ok(())
    }
}

pub fn start(request: Out<Handle<Request>>) -> Result<(), Failure> {
    Request::start_all(&mut request.get()?)
}

pub fn startall(_count: usize, mut requests: Requests) -> Result<(), Failure> {
    Request::start_all(&mut requests)
}

pub fn cancel(request: Out<Handle<Request>>) -> Result<()> {
    Request::cancel_in(&mut request.get()?, 0)
}

pub fn request_free(place: Out<Handle<Request>>) -> Result<()> {
    let handle = place.get()?;
    let generalized = handle.with(|request| request.as_generalized())?;
    place.set(Handle::NULL);
    match generalized {
        Some(generalized) => advance(handle, &generalized, GeneralizedRequest::free),
        None => handle.remove()?.free(),
    }
}

pub fn grequest_start(
    query: Callback,
    free: Callback,
    cancel: Callback,
    extra_state: Address,
    request: Out<Request>,
) -> Result<()> {
    let (query, free, cancel) = (query.required()?, free.required()?, cancel.required()?);
    let state = extra_state.get();
    request.set(Request::generalized(RequestCallbacks {
        query: Box::new(move |status| query.query(state, status)),
        // SAFETY: the function takes no buffer.
        free: Box::new(move || unsafe { free.call(&mut [state as i64]) }),
        // SAFETY: the function takes no buffer.
        cancel: Box::new(move |complete| unsafe {
            cancel.call(&mut [state as i64, complete.into()])
        }),
    }));
    Ok(())
}

pub fn grequest_complete(handle: Handle<Request>) -> Result<()> {
    let refusal = || ErrorClass::Request.because("the request is not a generalized one");
    let generalized = handle
        .with(|request| request.as_generalized())?
        .ok_or_else(refusal)?;
    advance(handle, &generalized, GeneralizedRequest::complete)
}

/// The handle of a generalized request lasts until the program has both freed and completed it.
fn advance(
    handle: Handle<Request>,
    generalized: &GeneralizedRequest,
    step: fn(&GeneralizedRequest) -> Result<()>,
) -> Result<()> {
    let outcome = step(generalized);
    if generalized.is_over() {
        // Another thread may have made the other call just now, and removed it.
        handle.remove().ok();
    }
    outcome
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
