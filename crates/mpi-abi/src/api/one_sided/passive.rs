//! Synchronisation in which the target takes no part: locks and flushes.

use std::sync::atomic::{Ordering, fence};

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::one_sided::Hold;
use smpi_mpi_core::registry::{Lock, Petition};

use smpi_rank_daemon::{Nondeterminism, note_nondeterminism};

use super::{Assertions, Reach, poll_in_vain};
use crate::api::window::Window;
use crate::prelude::*;

/// Does nothing for `MPI_PROC_NULL`.
fn on_target(
    window: &Window,
    rank: Rank,
    work: impl FnOnce(Option<ProcessId>) -> Result<()>,
) -> Result<()> {
    match rank {
        Rank::ProcNull => Ok(()),
        _ => work(Some(window.comm().peer(window.member(rank)?)?)),
    }
}

fn acquire(window: &Window, lock: Lock, assertions: Assertions) -> Result<()> {
    let hold = Hold {
        exclusive: lock.exclusive,
        registered: !assertions.has(constants::MODE_NOCHECK),
    };
    window.epochs().lock(lock.target, hold)?;
    if hold.registered {
        let (daemon, context) = (window.daemon(), window.comm().context());
        daemon.petition(Petition::Lock {
            window: context,
            lock,
        });
        // The ruling took no simulated time. The round trip stands for the request and the grant,
        // or after a wait for the last holder's release and the grant.
        let keeper = lock.target.unwrap_or(window.comm().group().process(0));
        daemon.complete(daemon.access(keeper, context, (&[], Vec::new()), 0, false));
    }
    Ok(())
}

fn release(window: &Window, target: Option<ProcessId>) -> Result<()> {
    let hold = window.epochs().unlock(target)?;
    let outcome = window.traffic().complete(target, Reach::Target);
    if hold.registered {
        window.daemon().announce(Petition::Unlock {
            window: window.comm().context(),
            target,
        });
    }
    outcome
}

pub fn win_lock(kind: i32, rank: Rank, assertions: Assertions, window: Window) -> Result<()> {
    let exclusive = kind == constants::LOCK_EXCLUSIVE;
    ensure!(
        exclusive || kind == constants::LOCK_SHARED,
        Locktype,
        "lock_type is {kind}, but must be MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED"
    );
    on_target(&window, rank, |target| {
        acquire(&window, Lock { target, exclusive }, assertions)
    })
}

pub fn win_lock_all(assertions: Assertions, window: Window) -> Result<()> {
    let (target, exclusive) = (None, false);
    acquire(&window, Lock { target, exclusive }, assertions)
}

pub fn win_unlock(rank: Rank, window: Window) -> Result<()> {
    on_target(&window, rank, |target| release(&window, target))
}

pub fn win_unlock_all(window: Window) -> Result<()> {
    release(&window, None)
}

fn flush_to(window: &Window, target: Option<ProcessId>, reach: Reach) -> Result<()> {
    window.epochs().ensure_locked()?;
    if let Some(target) = target {
        window.epochs().permit(target)?;
    }
    if window.traffic().repeats_idle_flush(target) {
        poll_in_vain(window.daemon());
    }
    window.traffic().complete(target, reach)
}

pub fn flush(reach: Reach) -> impl Fn(Rank, Window) -> Result<()> {
    move |rank, window| on_target(&window, rank, |target| flush_to(&window, target, reach))
}

pub fn flush_all(reach: Reach) -> impl Fn(Window) -> Result<()> {
    move |window| flush_to(&window, None, reach)
}

pub fn win_sync(window: Window) -> Result<()> {
    fence(Ordering::SeqCst);
    if window.is_shared_with_others() {
        note_nondeterminism(Nondeterminism::SharedWindowSync);
    }
    poll_in_vain(window.daemon());
    Ok(())
}
