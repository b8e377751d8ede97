//! Waiting for requests and testing them: one routine behind all the forms.

use std::ops::ControlFlow;

use smallvec::SmallVec;
use smpi_mpi_core::check::Fact;
use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::{ErrorClass, Result};

use super::work::{Work, await_other_threads};
use super::{Outcome, Request};
use crate::mpi::lifecycle::{daemon, enter};
use crate::mpi::{Failure, Status};
use crate::{Daemon, Patience, Quorum, RequestId};

/// Requests by index: a slice of them, or a binding's array of handles. No callback of the
/// program's runs inside the closures, so the list may hold a lock meanwhile.
pub trait RequestList<'a> {
    fn count(&self) -> usize;

    /// Whether there is no request at this index.
    fn is_null(&self, _index: usize) -> Result<bool> {
        Ok(false)
    }

    fn with<R>(&mut self, index: usize, action: impl FnOnce(&mut Request<'a>) -> R) -> Result<R>;

    /// Visits the requests that are not null, each once, until `visit` breaks.
    fn scan(&mut self, visit: impl FnMut(usize, &Request<'a>) -> ControlFlow<()>) -> Result<()>;

    /// The request has ended, and cannot be started again.
    fn remove(&mut self, _index: usize) -> Result<()> {
        Ok(())
    }
}

impl<'a> RequestList<'a> for [Request<'a>] {
    fn count(&self) -> usize {
        self.len()
    }

    fn with<R>(&mut self, index: usize, action: impl FnOnce(&mut Request<'a>) -> R) -> Result<R> {
        Ok(action(&mut self[index]))
    }

    fn scan(
        &mut self,
        mut visit: impl FnMut(usize, &Request<'a>) -> ControlFlow<()>,
    ) -> Result<()> {
        let _ = (self.iter().enumerate()).try_for_each(|(index, request)| visit(index, request));
        Ok(())
    }
}

/// What a call does about requests that are incomplete, and with those that are complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    /// Blocks, and ends the complete requests.
    Wait,
    /// Returns at once, and ends the complete requests.
    Test,
    /// Returns at once, and leaves the requests for a later call.
    GetStatus,
}

/// What a wait or a test found.
#[derive(Debug)]
pub enum Completed<T> {
    Found(T),
    NotYet,
    /// Every request is null or inactive.
    NoneActive,
}

/// How several requests ended.
#[derive(Debug, Default)]
pub struct Outcomes {
    /// Each has its error code.
    pub statuses: SmallVec<[Status; 8]>,
    /// `MPI_ERR_IN_STATUS` if any failed, for the error handler of the first that did.
    pub failure: Option<Failure>,
}

impl WaitMode {
    /// The outcome of the list's only request.
    pub fn one<'a>(self, list: &mut (impl RequestList<'a> + ?Sized)) -> Result<Completed<Outcome>> {
        let _call = enter(self.function())?;
        let mut call = self.on(list)?;
        if !call.await_all()? {
            return Ok(Completed::NotYet);
        }
        Ok(call
            .conclude(0)?
            .map_or(Completed::NoneActive, Completed::Found))
    }

    /// The outcomes of all the requests, if all are complete.
    pub fn all<'a>(self, list: &mut (impl RequestList<'a> + ?Sized)) -> Result<Option<Outcomes>> {
        let _call = enter(self.function())?;
        let (indices, mut call) = (0..list.count(), self.on(list)?);
        call.await_all()?
            .then(|| call.conclude_each(indices))
            .transpose()
    }

    /// The index and outcome of one complete request.
    pub fn any<'a>(
        self,
        list: &mut (impl RequestList<'a> + ?Sized),
    ) -> Result<Completed<(usize, Outcome)>> {
        let _call = enter(self.function())?;
        let mut call = self.on(list)?;
        Ok(match call.choose(Quorum::One)?.as_deref() {
            None => Completed::NoneActive,
            Some([]) => Completed::NotYet,
            Some(&[first, ..]) => {
                Completed::Found((first, call.conclude(first)?.unwrap_or_default()))
            }
        })
    }

    /// The indices and outcomes of all the requests that are complete, if there is at least one.
    pub fn some<'a>(
        self,
        list: &mut (impl RequestList<'a> + ?Sized),
    ) -> Result<Completed<(Vec<usize>, Outcomes)>> {
        let _call = enter(self.function())?;
        let mut call = self.on(list)?;
        Ok(match call.choose(Quorum::Some)? {
            None => Completed::NoneActive,
            Some(indices) if indices.is_empty() => Completed::NotYet,
            Some(indices) => {
                let outcomes = call.conclude_each(indices.iter().copied())?;
                Completed::Found((indices, outcomes))
            }
        })
    }

    #[inline]
    fn function(self) -> &'static str {
        match self {
            Self::Wait => "MPI_Wait",
            Self::Test => "MPI_Test",
            Self::GetStatus => "MPI_Request_get_status",
        }
    }

    fn on<List: ?Sized>(self, list: &mut List) -> Result<Call<'_, List>> {
        Ok(Call {
            daemon: daemon()?,
            patience: if self == Self::Wait {
                Patience::Block
            } else {
                Patience::Poll
            },
            ends_requests: self != Self::GetStatus,
            list,
        })
    }
}

struct Call<'list, List: ?Sized> {
    daemon: &'static Daemon,
    patience: Patience,
    ends_requests: bool,
    list: &'list mut List,
}

/// What one request waits for.
enum Need {
    /// The request is null or inactive.
    Nothing,
    OtherThread,
    Daemon(Requests),
    /// The present stage of staged work.
    Stage(Requests),
}

/// What a pass over the list found.
#[derive(Default)]
struct Survey {
    complete: Vec<usize>,
    /// The daemon's requests that the others wait for.
    missing: Vec<RequestId>,
    needs_other_thread: bool,
}

impl Survey {
    fn add(
        &mut self,
        index: usize,
        ids: &[RequestId],
        mut is_complete: impl FnMut(RequestId) -> bool,
    ) {
        let before = self.missing.len();
        self.missing
            .extend(ids.iter().filter(|id| !is_complete(**id)));
        if self.missing.len() == before {
            self.complete.push(index);
        }
    }
}

impl<'a, List: RequestList<'a> + ?Sized> Call<'_, List> {
    fn need(&mut self, index: usize) -> Result<Need> {
        if self.list.is_null(index)? {
            return Ok(Need::Nothing);
        }
        let known = self.list.with(index, |request| match &request.work {
            Work::Inactive => Ok(Need::Nothing),
            Work::Done(..) => Ok(Need::Daemon(Requests::new())),
            Work::Pending(ids, ..) => Ok(Need::Daemon(ids.clone())),
            Work::Staged(work) => Err(work.clone()),
        })?;
        Ok(known.unwrap_or_else(|work| work.awaits().map_or(Need::OtherThread, Need::Stage)))
    }

    /// Whether all the requests are complete.
    fn await_all(&mut self) -> Result<bool> {
        let daemon = self.daemon;
        let (mut ids, mut has_stages) = (SmallVec::<[_; 16]>::new(), false);
        for index in 0..self.list.count() {
            let mut needed = self.need(index)?;
            if matches!(needed, Need::OtherThread) {
                if self.patience == Patience::Poll {
                    return Ok(daemon.wait(&[], Quorum::Some, Patience::Poll));
                }
                await_other_threads(daemon, || {
                    !matches!(self.need(index), Ok(Need::OtherThread))
                });
                needed = self.need(index)?;
            }
            has_stages |= matches!(needed, Need::Stage(_));
            if let Need::Daemon(more) | Need::Stage(more) = needed {
                ids.extend(more);
            }
        }
        if ids.is_empty() && self.patience == Patience::Poll {
            daemon.note_needless_poll();
        } else if !daemon.wait(&ids, Quorum::All, self.patience) {
            return Ok(false);
        }
        let mut indices = 0..self.list.count();
        let has_next_stage = |index| match self.need(index) {
            Ok(Need::Stage(more)) => more.iter().any(|&id| !daemon.is_complete(id)),
            _ => false,
        };
        match has_stages && indices.any(has_next_stage) {
            true => self.await_all(),
            false => Ok(true),
        }
    }

    /// A program may loop over a long list, so this locks the list and the daemon only once, and
    /// stops at the first complete request if one is enough.
    fn survey(&mut self, quorum: Quorum) -> Result<Survey> {
        let (daemon, mut state) = (self.daemon, None);
        let (mut survey, mut staged) = (Survey::default(), Vec::new());
        self.list.scan(|index, request| {
            match &request.work {
                Work::Inactive => {}
                Work::Done(..) => survey.complete.push(index),
                Work::Pending(ids, ..) => {
                    let engine = &state.get_or_insert_with(|| daemon.lock()).engine;
                    survey.add(index, ids, |id| engine.is_complete(id));
                }
                Work::Staged(work) => staged.push((index, work.clone())),
            }
            match quorum == Quorum::One && !survey.complete.is_empty() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        drop(state);
        for (index, work) in staged {
            match work.awaits() {
                Some(ids) => survey.add(index, &ids, |id| daemon.is_complete(id)),
                None => survey.needs_other_thread = true,
            }
        }
        survey.complete.sort_unstable();
        Ok(survey)
    }

    /// As [`Self::await_any`], but a checked run notes the choice, and may force it.
    fn choose(&mut self, quorum: Quorum) -> Result<Option<Vec<usize>>> {
        const MOST_ALTERNATIVES: usize = 16;
        let daemon = self.daemon;
        let choice = (daemon.schedule()).and_then(|_| daemon.next_choice(&daemon.lock_for_call()));
        let Some((choice, forced)) = choice else {
            return self.await_any(quorum);
        };
        let forced =
            (forced.map(|index| index as usize)).filter(|index| *index < self.list.count());
        let complete = match forced.zip(forced.map(|index| self.need(index)).transpose()?) {
            Some((index, Need::Daemon(ids))) => Some(Vec::from_iter(
                daemon
                    .wait(&ids, Quorum::All, self.patience)
                    .then_some(index),
            )),
            _ => self.await_any(quorum)?,
        };
        if let Some(&[picked, ..]) = complete.as_deref() {
            let mut others = Vec::new();
            self.list.scan(|index, request| {
                match &request.work {
                    _ if index == picked => {}
                    Work::Pending(ids, ..) => others.push((index as u32, ids.first().copied())),
                    Work::Done(..) => others.push((index as u32, None)),
                    Work::Inactive | Work::Staged(_) => {}
                }
                match others.len() {
                    MOST_ALTERNATIVES => ControlFlow::Break(()),
                    _ => ControlFlow::Continue(()),
                }
            })?;
            daemon.add_fact(Fact::Picked(choice, picked as u32, others));
        }
        Ok(complete)
    }

    /// The indices of complete requests, or `None` if no request is active.
    fn await_any(&mut self, quorum: Quorum) -> Result<Option<Vec<usize>>> {
        let (daemon, mut has_asked) = (self.daemon, false);
        loop {
            let Survey {
                complete,
                missing,
                needs_other_thread,
            } = self.survey(quorum)?;
            if missing.is_empty() && !needs_other_thread {
                let brings_nothing = complete.is_empty() || !self.ends_requests;
                if brings_nothing && self.patience == Patience::Poll && !has_asked {
                    daemon.note_needless_poll();
                }
                return Ok((!complete.is_empty()).then_some(complete));
            }
            let patience = match (complete.is_empty(), self.patience) {
                // A request that is always complete must not keep "some" from finding the others.
                (false, _) if quorum == Quorum::Some && !has_asked && !missing.is_empty() => {
                    Patience::Glance
                }
                (false, _) => return Ok(Some(complete)),
                (true, Patience::Poll) if has_asked => return Ok(Some(complete)),
                (true, Patience::Block) if missing.is_empty() => {
                    await_other_threads(daemon, || {
                        (0..self.list.count())
                            .any(|index| matches!(self.need(index), Ok(Need::Stage(_))))
                    });
                    continue;
                }
                (true, _) if needs_other_thread => Patience::Poll,
                (true, patience) => patience,
            };
            if !daemon.wait(&missing, quorum, patience) && self.patience == Patience::Poll {
                return Ok(Some(complete));
            }
            has_asked = true;
        }
    }

    /// Finishes a complete request. `None` if it is null or inactive.
    fn conclude(&mut self, index: usize) -> Result<Option<Outcome>> {
        if self.list.is_null(index)? {
            return Ok(None);
        }
        let ends = self.ends_requests;
        let (work, slot, is_persistent) = self.list.with(index, |request| {
            let work = match &request.work {
                Work::Staged(work) if !ends => Work::Staged(work.clone()),
                _ => request.take_work(),
            };
            (work, request.slot.clone(), request.start.is_some())
        })?;
        let to_release = match &work {
            Work::Inactive => return Ok(None),
            Work::Staged(work) if ends => Some(work.clone()),
            _ => None,
        };
        let keeps_outcome = !ends && matches!(work, Work::Pending(..) | Work::Done(..));
        let mut outcome = work.finish(self.daemon);
        if keeps_outcome {
            (self.list).with(index, |request| {
                request.work = Work::Done(outcome.clone(), None)
            })?;
        }
        if let Some(work) = to_release {
            outcome.error = work.release().err().or(outcome.error);
        }
        if ends && !is_persistent {
            self.list.remove(index)?;
        }
        Ok(Some(outcome.claimed_by(&slot)))
    }

    fn conclude_each(&mut self, indices: impl Iterator<Item = usize>) -> Result<Outcomes> {
        let mut outcomes = Outcomes::default();
        for index in indices {
            let Outcome { mut status, error } = self.conclude(index)?.unwrap_or_default();
            status.error = error.as_ref().map_or(0, |failure| failure.error.to_code());
            outcomes.statuses.push(status);
            if let Some(Failure { error, slot }) = error.filter(|_| outcomes.failure.is_none()) {
                let error =
                    ErrorClass::InStatus.because(format!("request {index} failed: {error}"));
                outcomes.failure = Some(Failure { error, slot });
            }
        }
        Ok(outcomes)
    }
}
