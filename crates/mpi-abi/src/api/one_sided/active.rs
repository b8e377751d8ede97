//! Synchronisation in which the target takes part: fences, and post, start, complete and wait.

use bytes::Bytes;
use smpi_mpi_core::message::{self, Pattern, SendMode};
use smpi_rank_daemon::{Patience, Quorum, RequestId};

use super::{Assertions, Reach};
use crate::api::window::Window;
use crate::prelude::*;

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

    fn listen(self, window: &Window, group: &Group) -> Vec<RequestId> {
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
fn hear(daemon: &Daemon, signals: &[RequestId], patience: Patience) -> bool {
    let heard = daemon.wait(signals, Quorum::All, patience);
    if heard {
        signals.iter().for_each(|signal| drop(daemon.take(*signal)));
    }
    heard
}

fn ensure_members(window: &Window, group: &Group) -> Result<()> {
    let members = window.comm().group();
    let outside = group.iter().filter(|process| !members.contains(*process));
    let outside = outside.count();
    ensure!(
        outside == 0,
        Group,
        "{outside} of the group's members are not in the window"
    );
    Ok(())
}

/// No assertion spares the barrier: an origin must not start before its target has got here.
pub fn win_fence(assertions: Assertions, window: Window) -> Result<()> {
    let opens = !assertions.has(constants::MODE_NOSUCCEED);
    window.epochs().fence(opens)?;
    let outcome = window.traffic().complete(None, Reach::Target);
    window.barrier().and(outcome)
}

pub fn win_post(origins: Group, assertions: Assertions, window: Window) -> Result<()> {
    ensure_members(&window, &origins)?;
    let listen = || Signal::Completed.listen(&window, &origins);
    window.epochs().post(listen)?;
    if !assertions.has(constants::MODE_NOCHECK) {
        Signal::Posted.send(&window, &origins);
    }
    Ok(())
}

pub fn win_start(targets: Group, assertions: Assertions, window: Window) -> Result<()> {
    ensure_members(&window, &targets)?;
    window.epochs().start(targets.clone())?;
    if !assertions.has(constants::MODE_NOCHECK) {
        let signals = Signal::Posted.listen(&window, &targets);
        hear(window.daemon(), &signals, Patience::Block);
    }
    Ok(())
}

pub fn win_complete(window: Window) -> Result<()> {
    let targets = window.epochs().complete()?;
    let outcome = window.traffic().complete(None, Reach::Target);
    Signal::Completed.send(&window, &targets);
    outcome
}

fn end_exposure(window: &Window, patience: Patience) -> Result<bool> {
    let signals = window.epochs().exposure()?;
    let ended = hear(window.daemon(), &signals, patience);
    if ended {
        window.epochs().end_exposure();
    }
    Ok(ended)
}

pub fn win_wait(window: Window) -> Result<()> {
    end_exposure(&window, Patience::Block).map(drop)
}

pub fn win_test(window: Window, ended: Out<bool>) -> Result<()> {
    ended.set(end_exposure(&window, Patience::Poll)?);
    Ok(())
}
