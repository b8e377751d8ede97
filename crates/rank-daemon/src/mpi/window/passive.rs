//! Synchronisation in which the target takes no part: locks and flushes.

use std::sync::atomic::{Ordering, fence};

use smpi_mpi_core::check::Fact;
use smpi_mpi_core::one_sided::HeldLock;
use smpi_mpi_core::registry::{Lock, RegistryRequest};
use smpi_mpi_core::{ProcessId, Result};

use super::{Assertions, CompleteAt, Window};
use crate::mpi::lifecycle::enter;
use crate::mpi::{Rank, check};
use crate::{Nondeterminism, note_nondeterminism};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockType {
    Exclusive,
    Shared,
}

/// A call whose target is [`Rank::ProcNull`] does nothing.
impl Window {
    pub fn lock(
        &self,
        lock_type: LockType,
        rank: impl Into<Rank>,
        assertions: Assertions,
    ) -> Result<()> {
        let _call = enter("MPI_Win_lock")?;
        let exclusive = lock_type == LockType::Exclusive;
        self.on_target(rank.into(), |target| {
            self.acquire(Lock { target, exclusive }, assertions)
        })
    }

    /// Takes a shared lock on every rank.
    pub fn lock_all(&self, assertions: Assertions) -> Result<()> {
        let _call = enter("MPI_Win_lock_all")?;
        let (target, exclusive) = (None, false);
        self.acquire(Lock { target, exclusive }, assertions)
    }

    pub fn unlock(&self, rank: impl Into<Rank>) -> Result<()> {
        let _call = enter("MPI_Win_unlock")?;
        self.on_target(rank.into(), |target| self.release(target))
    }

    pub fn unlock_all(&self) -> Result<()> {
        let _call = enter("MPI_Win_unlock_all")?;
        self.release(None)
    }

    /// Completes this rank's operations on one target.
    pub fn flush(&self, rank: impl Into<Rank>, complete_at: CompleteAt) -> Result<()> {
        let _call = enter("MPI_Win_flush")?;
        self.on_target(rank.into(), |target| self.flush_to(target, complete_at))
    }

    pub fn flush_all(&self, complete_at: CompleteAt) -> Result<()> {
        let _call = enter("MPI_Win_flush_all")?;
        self.flush_to(None, complete_at)
    }

    /// Orders this rank's loads and stores with those of others.
    pub fn sync(&self) -> Result<()> {
        let _call = enter("MPI_Win_sync")?;
        fence(Ordering::SeqCst);
        if self.is_shared_with_others() {
            note_nondeterminism(Nondeterminism::SharedWindowSync);
        }
        self.daemon().charge_failed_poll();
        if check::is_on() {
            (self.daemon()).add_fact(Fact::Synchronised(self.comm().context()));
        }
        Ok(())
    }

    fn on_target(
        &self,
        rank: Rank,
        work: impl FnOnce(Option<ProcessId>) -> Result<()>,
    ) -> Result<()> {
        match rank {
            Rank::ProcNull => Ok(()),
            _ => work(Some(self.comm().peer(self.member(rank)?)?)),
        }
    }

    fn acquire(&self, lock: Lock, assertions: Assertions) -> Result<()> {
        let held = HeldLock {
            exclusive: lock.exclusive,
            registered: !assertions.has(Assertions::NO_CHECK),
        };
        self.check_fence_epoch_is_empty("a lock opens an epoch");
        self.epochs().lock(lock.target, held)?;
        if held.registered {
            let (daemon, window) = (self.daemon(), self.comm().context());
            daemon.ask_registry(RegistryRequest::Lock { window, lock });
            // The registry grants the lock in no simulated time, so a round trip to the target
            // accounts for the messages that a real lock needs.
            let backend = lock.target.unwrap_or(self.group().process(0));
            daemon.complete(daemon.access(backend, window, (&[], Vec::new()), 0, false, true));
            daemon.note_round_trip(&(window, lock.target));
        }
        Ok(())
    }

    fn release(&self, target: Option<ProcessId>) -> Result<()> {
        let held = self.epochs().unlock(target)?;
        if !held.registered && self.outstanding().repeats_idle_flush(target) {
            self.daemon().charge_failed_poll();
        }
        let outcome = self.outstanding().complete(target, CompleteAt::Target);
        if held.registered {
            let window = self.comm().context();
            self.daemon()
                .announce(RegistryRequest::Unlock { window, target });
        }
        outcome
    }

    fn flush_to(&self, target: Option<ProcessId>, complete_at: CompleteAt) -> Result<()> {
        self.epochs().ensure_locked()?;
        if let Some(target) = target {
            self.epochs().access_to(target)?;
        }
        if self.outstanding().repeats_idle_flush(target) {
            self.daemon().charge_failed_poll();
        }
        self.outstanding().complete(target, complete_at)
    }
}
