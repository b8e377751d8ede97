//! Waiting for requests and testing them: one routine behind all the forms.

use smallvec::SmallVec;
use smpi_mpi_core::journal::Requests;
use smpi_rank_daemon::{Patience, Quorum};

use super::object::{Outcome, Request, Work, await_other_threads};
use crate::blame::code_of;
use crate::prelude::*;

type Handles = SmallVec<[Handle<Request>; 8]>;

/// What tells the `Wait`, `Test` and `Request_get_status` forms apart.
#[derive(Clone, Copy)]
pub struct Manner {
    daemon: &'static Daemon,
    patience: Patience,
    /// Completion ends the request.
    consumes: bool,
}

impl Param for Manner {
    const WIDTH: usize = 0;

    fn from_args(args: Args) -> Result<Self> {
        let patience = if args.function().starts_with("MPI_Wait") {
            Patience::Block
        } else {
            Patience::Poll
        };
        Ok(Self {
            daemon: args.get(0)?,
            patience,
            consumes: !args.function().starts_with("MPI_Request_get_status"),
        })
    }
}

enum Need {
    /// The request is null or inactive.
    Nothing,
    OtherThread,
    Daemon(Requests),
    /// What [`super::Custom`] work awaits now.
    Custom(Requests),
}

fn need(handle: Handle<Request>) -> Result<Need> {
    if handle.is_null() {
        return Ok(Need::Nothing);
    }
    let known = handle.with(|request| match &request.work {
        Work::Inactive => Ok(Need::Nothing),
        Work::Done(_) => Ok(Need::Daemon(Requests::new())),
        Work::Pending(ids, _) => Ok(Need::Daemon(ids.clone())),
        Work::Custom(work) => Err(work.clone()),
    })?;
    Ok(known.unwrap_or_else(|work| work.awaits().map_or(Need::OtherThread, Need::Custom)))
}

impl Manner {
    /// Whether all the requests are complete.
    fn all(self, handles: &[Handle<Request>]) -> Result<bool> {
        let (mut ids, mut staged) = (SmallVec::<[_; 16]>::new(), false);
        for &handle in handles {
            let mut needed = need(handle)?;
            if matches!(needed, Need::OtherThread) {
                if self.patience == Patience::Poll {
                    return Ok(self.daemon.wait(&[], Quorum::Some, Patience::Poll));
                }
                await_other_threads(self.daemon, || {
                    !matches!(need(handle), Ok(Need::OtherThread))
                });
                needed = need(handle)?;
            }
            staged |= matches!(needed, Need::Custom(_));
            if let Need::Daemon(more) | Need::Custom(more) = needed {
                ids.extend(more);
            }
        }
        if !self.daemon.wait(&ids, Quorum::All, self.patience) {
            return Ok(false);
        }
        // Custom work may have a further stage.
        let goes_on = |&handle: &Handle<Request>| match need(handle) {
            Ok(Need::Custom(more)) => more.iter().any(|&id| !self.daemon.is_complete(id)),
            _ => false,
        };
        match staged && handles.iter().any(goes_on) {
            true => self.all(handles),
            false => Ok(true),
        }
    }

    /// The indices of complete requests, or `None` if no request is active.
    fn any(self, handles: &[Handle<Request>], quorum: Quorum) -> Result<Option<Vec<usize>>> {
        let mut asked = false;
        loop {
            let (mut complete, mut missing, mut needs_thread) = (Vec::new(), Vec::new(), false);
            for (index, &handle) in handles.iter().enumerate() {
                match need(handle)? {
                    Need::Nothing => {}
                    Need::OtherThread => needs_thread = true,
                    Need::Daemon(ids) | Need::Custom(ids) => {
                        let before = missing.len();
                        missing.extend(ids.into_iter().filter(|id| !self.daemon.is_complete(*id)));
                        complete.extend((missing.len() == before).then_some(index));
                    }
                }
            }
            if missing.is_empty() && !needs_thread {
                return Ok((!complete.is_empty()).then_some(complete));
            }
            let patience = match (complete.is_empty(), self.patience) {
                // The standard's "some" must not starve the others of a request that is always complete.
                (false, _) if quorum == Quorum::Some && !asked && !missing.is_empty() => {
                    Patience::Glance
                }
                (false, _) => return Ok(Some(complete)),
                (true, Patience::Poll) if asked => return Ok(Some(complete)),
                (true, Patience::Block) if missing.is_empty() => {
                    await_other_threads(self.daemon, || {
                        handles
                            .iter()
                            .any(|&handle| matches!(need(handle), Ok(Need::Custom(_))))
                    });
                    continue;
                }
                (true, _) if needs_thread => Patience::Poll,
                (true, patience) => patience,
            };
            if !self.daemon.wait(&missing, quorum, patience) && self.patience == Patience::Poll {
                return Ok(Some(complete));
            }
            asked = true;
        }
    }

    /// Finishes a complete request. Returns what the caller's handle becomes.
    fn conclude(
        self,
        handle: Handle<Request>,
    ) -> Result<(Handle<Request>, Status, Option<Failure>)> {
        if handle.is_null() {
            return Ok((handle, Status::EMPTY, None));
        }
        let (work, blame, persistent) = handle.with(|request| {
            let work = match &request.work {
                Work::Custom(work) if !self.consumes => Work::Custom(work.clone()),
                _ => std::mem::replace(&mut request.work, Work::Inactive),
            };
            (work, request.blame.clone(), request.start.is_some())
        })?;
        let custom = if let Work::Custom(work) = &work {
            Some(work.clone())
        } else {
            None
        };
        let keeps_outcome = !self.consumes && matches!(work, Work::Pending(..) | Work::Done(_));
        let Outcome { status, mut error } = work.finish(self.daemon);
        if keeps_outcome {
            handle.with(|request| {
                request.work = Work::Done(Outcome {
                    status,
                    error: error.clone(),
                })
            })?;
        }
        if let Some(work) = custom.filter(|_| self.consumes) {
            error = work.release().err().or(error);
        }
        let ends = self.consumes && !persistent;
        let handle = if ends {
            handle.remove().map(|_| Handle::NULL)?
        } else {
            handle
        };
        Ok((handle, status, error.map(|error| blame.for_error(error))))
    }

    /// Finishes the listed requests, whose statuses go in that order.
    fn conclude_several(
        self,
        requests: &Array<Handle<Request>>,
        indices: impl Iterator<Item = usize>,
        statuses: StatusPlace,
    ) -> Result<(), Failure> {
        let mut first_failure: Option<(usize, Failure)> = None;
        let mut written = SmallVec::<[Status; 8]>::new();
        for index in indices {
            let (mut status, failure) = self.conclude_at(requests, index)?;
            status.error = failure
                .as_ref()
                .map_or(constants::SUCCESS, |failure| code_of(&failure.error));
            first_failure = first_failure.or(failure.map(|failure| (index, failure)));
            written.push(status);
        }
        let write = if first_failure.is_some() {
            StatusPlace::set_with_error
        } else {
            StatusPlace::set
        };
        written
            .iter()
            .enumerate()
            .for_each(|(place, status)| write(statuses.at(place), status));
        first_failure.map_or(Ok(()), |(index, Failure { error, blame })| {
            Err(Failure {
                error: ErrorClass::InStatus.because(format!("request {index} failed: {error}")),
                blame,
            })
        })
    }

    fn conclude_at(
        self,
        requests: &Array<Handle<Request>>,
        index: usize,
    ) -> Result<(Status, Option<Failure>)> {
        let (handle, status, failure) = self.conclude(requests.get(index)?)?;
        if self.consumes {
            requests.set(index, handle)?;
        }
        Ok((status, failure))
    }
}

fn handles(requests: &Array<Handle<Request>>, count: usize) -> Result<Handles> {
    (0..count).map(|index| requests.get(index)).collect()
}

/// The `flag` argument, which the `Wait` forms lack.
pub struct Flag(Option<Out<bool>>);

impl Flag {
    fn set(&self, value: bool) -> bool {
        self.0.iter().for_each(|flag| flag.set(value));
        value
    }
}

fn one(
    manner: Manner,
    handle: Handle<Request>,
    flag: Flag,
    place: StatusPlace,
    update: impl FnOnce(Handle<Request>),
) -> Result<(), Failure> {
    if !flag.set(manner.all(&[handle])?) {
        return Ok(());
    }
    if matches!(need(handle)?, Need::Nothing) {
        place.set_with_error(&Status::EMPTY);
    }
    let (handle, status, failure) = manner.conclude(handle)?;
    update(handle);
    place.set(&status);
    failure.map_or(Ok(()), Err)
}

pub fn wait(
    manner: Manner,
    request: Out<Handle<Request>>,
    status: StatusPlace,
) -> Result<(), Failure> {
    one(manner, request.get()?, Flag(None), status, |handle| {
        request.set(handle)
    })
}

pub fn test(
    manner: Manner,
    request: Out<Handle<Request>>,
    flag: Out<bool>,
    status: StatusPlace,
) -> Result<(), Failure> {
    one(manner, request.get()?, Flag(Some(flag)), status, |handle| {
        request.set(handle)
    })
}

pub fn request_get_status(
    manner: Manner,
    request: Handle<Request>,
    flag: Out<bool>,
    status: StatusPlace,
) -> Result<(), Failure> {
    one(manner, request, Flag(Some(flag)), status, drop)
}

fn every(
    manner: Manner,
    count: usize,
    requests: Array<Handle<Request>>,
    flag: Flag,
    statuses: StatusPlace,
) -> Result<(), Failure> {
    match flag.set(manner.all(&handles(&requests, count)?)?) {
        true => manner.conclude_several(&requests, 0..count, statuses),
        false => Ok(()),
    }
}

pub fn waitall(
    manner: Manner,
    count: usize,
    requests: Array<Handle<Request>>,
    statuses: StatusPlace,
) -> Result<(), Failure> {
    every(manner, count, requests, Flag(None), statuses)
}

pub fn testall(
    manner: Manner,
    count: usize,
    requests: Array<Handle<Request>>,
    flag: Out<bool>,
    statuses: StatusPlace,
) -> Result<(), Failure> {
    every(manner, count, requests, Flag(Some(flag)), statuses)
}

fn first(
    manner: Manner,
    count: usize,
    requests: Array<Handle<Request>>,
    index: Out<Option<usize>>,
    flag: Flag,
    place: StatusPlace,
) -> Result<(), Failure> {
    let complete = manner.any(&handles(&requests, count)?, Quorum::One)?;
    let first = complete
        .as_ref()
        .and_then(|complete| complete.first().copied());
    index.set(first);
    if !flag.set(complete.is_none() || first.is_some()) {
        return Ok(());
    }
    let Some(first) = first else {
        place.set_with_error(&Status::EMPTY);
        return Ok(());
    };
    let (status, failure) = manner.conclude_at(&requests, first)?;
    place.set(&status);
    failure.map_or(Ok(()), Err)
}

pub fn waitany(
    manner: Manner,
    count: usize,
    requests: Array<Handle<Request>>,
    index: Out<Option<usize>>,
    status: StatusPlace,
) -> Result<(), Failure> {
    first(manner, count, requests, index, Flag(None), status)
}

pub fn testany(
    manner: Manner,
    count: usize,
    requests: Array<Handle<Request>>,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: StatusPlace,
) -> Result<(), Failure> {
    first(manner, count, requests, index, Flag(Some(flag)), status)
}

pub fn some(
    manner: Manner,
    count: usize,
    requests: Array<Handle<Request>>,
    found: Out<Option<usize>>,
    indices: Array<usize>,
    statuses: StatusPlace,
) -> Result<(), Failure> {
    let complete = manner.any(&handles(&requests, count)?, Quorum::Some)?;
    found.set(complete.as_ref().map(Vec::len));
    let complete = complete.unwrap_or_default();
    indices.fill(complete.iter().copied())?;
    manner.conclude_several(&requests, complete.into_iter(), statuses)
}
