//! Synchronisation in which the target takes part: fences, and post, start, complete and wait.

use bytes::Bytes;
use smpi_mpi_core::message::{self, Pattern, SendMode};
use smpi_mpi_core::{Group, Result, ensure};

use super::{Assertions, CompleteAt, Window};
use crate::mpi::check::{self, Class};
use crate::mpi::lifecycle::enter;
use crate::{Daemon, Patience, Quorum, RequestId};

/// An empty message on the window's own context.
#[derive(Clone, Copy)]
enum Signal {
    Posted,
    Completed,
}

impl Signal {
    fn send(self, window: &Window, group: &Group) {
        let (daemon, context) = (window.daemon(), window.comm().context());
        for peer in group.iter() {
            let (tag, mode) = (self as message::Tag, SendMode::Standard);
            daemon.abandon(daemon.send(peer, context, tag, mode, false, Bytes::new()));
        }
    }

    fn receive(self, window: &Window, group: &Group) -> Vec<RequestId> {
        let receive = |peer| {
            window.daemon().receive(Pattern {
                context: window.comm().context(),
                source: Some(peer),
                tag: Some(self as message::Tag),
            })
        };
        group.iter().map(receive).collect()
    }
}

/// Whether all have come.
fn await_signals(daemon: &Daemon, signals: &[RequestId], patience: Patience) -> bool {
    let have_come = daemon.wait(signals, Quorum::All, patience);
    if have_come {
        signals.iter().for_each(|signal| drop(daemon.take(*signal)));
    }
    have_come
}

impl Window {
    /// Collective. It is a barrier under any assertions, because an origin must not start before its
    /// target has got here.
    pub fn fence(&self, assertions: Assertions) -> Result<()> {
        let _call = enter("MPI_Win_fence")?;
        let opens = !assertions.has(Assertions::NO_SUCCEED);
        if assertions.has(Assertions::NO_PRECEDE) {
            self.check_fence_epoch_is_empty("a fence asserts MPI_MODE_NOPRECEDE");
        }
        self.epochs().fence(opens)?;
        let outcome = self.outstanding().complete(None, CompleteAt::Target);
        check::require_alike("assertions", || {
            let collective = [
                (Assertions::NO_PRECEDE, "MPI_MODE_NOPRECEDE"),
                (Assertions::NO_SUCCEED, "MPI_MODE_NOSUCCEED"),
            ];
            let given = collective.iter().filter(|(flag, _)| assertions.has(*flag));
            format!("[{}]", Vec::from_iter(given.map(|it| it.1)).join(", "))
        });
        self.barrier()?;
        if opens {
            self.begin_exposure(assertions);
        }
        outcome
    }

    /// Opens this rank's memory to the origins, until [`Self::wait`].
    pub fn post(&self, origins: &Group, assertions: Assertions) -> Result<()> {
        let _call = enter("MPI_Win_post")?;
        self.ensure_members(origins)?;
        self.epochs()
            .post(|| Signal::Completed.receive(self, origins))?;
        if !assertions.has(Assertions::NO_CHECK) {
            Signal::Posted.send(self, origins);
        }
        self.begin_exposure(assertions);
        Ok(())
    }

    /// Waits until the targets have posted. Operations on them may follow until [`Self::complete`].
    pub fn start(&self, targets: &Group, assertions: Assertions) -> Result<()> {
        let _call = enter("MPI_Win_start")?;
        self.ensure_members(targets)?;
        self.check_fence_epoch_is_empty("MPI_Win_start opens an epoch");
        self.epochs().start(targets.clone())?;
        if !assertions.has(Assertions::NO_CHECK) {
            await_signals(
                self.daemon(),
                &Signal::Posted.receive(self, targets),
                Patience::Block,
            );
        }
        Ok(())
    }

    pub fn complete(&self) -> Result<()> {
        let _call = enter("MPI_Win_complete")?;
        let targets = self.epochs().complete()?;
        let outcome = self.outstanding().complete(None, CompleteAt::Target);
        Signal::Completed.send(self, &targets);
        outcome
    }

    /// Waits until every origin has completed.
    pub fn wait(&self) -> Result<()> {
        let _call = enter("MPI_Win_wait")?;
        self.end_exposure(Patience::Block).map(drop)
    }

    /// Whether every origin has completed. If so, it acts as [`Self::wait`].
    pub fn test(&self) -> Result<bool> {
        let _call = enter("MPI_Win_test")?;
        self.end_exposure(Patience::Poll)
    }

    /// A fence has opened an epoch only if operations have followed it.
    pub(super) fn check_fence_epoch_is_empty(&self, deed: &str) {
        if check::is_on() && self.epochs().is_fenced() && !self.outstanding().is_empty() {
            let text = || format!("{deed}, but no fence has completed the earlier operations");
            check::report_here(Class::OneSided, text);
        }
    }

    fn begin_exposure(&self, assertions: Assertions) {
        let part = self.base()..self.base() + self.extent().size();
        check::own_memory::begin_exposure(part, assertions.has(Assertions::NO_PUT));
    }

    fn end_exposure(&self, patience: Patience) -> Result<bool> {
        let signals = self.epochs().exposure()?;
        let has_ended = await_signals(self.daemon(), &signals, patience);
        if has_ended {
            self.epochs().end_exposure();
        }
        Ok(has_ended)
    }

    fn ensure_members(&self, group: &Group) -> Result<()> {
        let outside = group
            .iter()
            .filter(|process| !self.group().contains(*process))
            .count();
        ensure!(
            outside == 0,
            Group,
            "{outside} of the group's members are not in the window"
        );
        Ok(())
    }
}
