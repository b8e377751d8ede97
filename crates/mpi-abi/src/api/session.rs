//! Sessions.

use smpi_rank_daemon::mpi::ErrhandlerKind;

use super::prelude::*;
use crate::param::NegotiatedText;

/// The handler that it is given also gets its own errors.
pub fn session_init(
    hints: Result<Info>,
    errhandler: Errhandler,
    session: Result<Out<Session>>,
) -> Result<(), Failure> {
    let slot = ErrhandlerSlot::new(ErrhandlerKind::Session, errhandler.clone())?;
    let attempt = || {
        let (hints, session) = (hints?, session?);
        Session::init(&hints, errhandler).map(|opened| session.set(opened))
    };
    attempt().map_err(|error| slot.claim(error))
}

pub fn session_finalize(session: Out<Handle<Session>>) -> Result<()> {
    session.take()?.finalize()
}

pub fn session_get_info(session: Session, hints: Out<Info>) -> Result<()> {
    hints.set(session.hints());
    Ok(())
}

pub fn session_get_num_psets(_: Session, _: Info, count: Out<usize>) -> Result<()> {
    count.set(Session::PROCESS_SETS.len());
    Ok(())
}

pub fn session_get_nth_pset(
    session: Session,
    _: Info,
    index: usize,
    name: NegotiatedText,
) -> Result<()> {
    name.set(session.nth_process_set(index)?)
}

pub fn session_get_pset_info(session: Session, name: String, info: Out<Info>) -> Result<()> {
    info.set(session.process_set_info(&name)?);
    Ok(())
}

pub fn group_from_session_pset(session: Session, name: String, group: Out<Group>) -> Result<()> {
    group.set(session.group(&name)?);
    Ok(())
}
