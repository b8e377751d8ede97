//! Probes, and receives of the messages that matched probes set aside.

use smpi_rank_daemon::{Patience, RequestId};

use super::{Ending, pattern, receiving, status_of};
use crate::api::request::Request;
use crate::buffer::Buffer;
use crate::prelude::*;

pub struct Message {
    request: RequestId,
    comm: Comm,
}

impl Object for Message {
    const KIND: HandleKind = HandleKind::Message;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Message> = Registry::new();
        &REGISTRY
    }
}

const NO_PROC: Handle<Message> = Handle::from_raw(constants::MESSAGE_NO_PROC);

/// A flag makes it a poll, and a place for the message a matched probe.
fn look(
    source: Rank,
    tag: Tag,
    comm: Comm,
    flag: Option<Out<bool>>,
    message: Option<Out<Handle<Message>>>,
    place: StatusPlace,
) -> Result<()> {
    let patience = if flag.is_some() {
        Patience::Poll
    } else {
        Patience::Block
    };
    let found = match pattern(source, tag, &comm)? {
        None => Some((Status::PROC_NULL, NO_PROC)),
        Some(pattern) => comm
            .daemon()
            .probe(pattern, message.is_some(), patience)
            .map(|(found, claim)| {
                let status = status_of(found.envelope, found.bytes, &comm);
                (
                    status,
                    claim.map_or(Handle::NULL, |request| {
                        Handle::new(Message { request, comm })
                    }),
                )
            }),
    };
    flag.iter().for_each(|flag| flag.set(found.is_some()));
    message
        .iter()
        .for_each(|message| message.set(found.map_or(Handle::NULL, |(_, handle)| handle)));
    found.iter().for_each(|(status, _)| place.set(status));
    Ok(())
}

pub fn probe(source: Rank, tag: Tag, comm: Comm, status: StatusPlace) -> Result<()> {
    look(source, tag, comm, None, None, status)
}

pub fn iprobe(
    source: Rank,
    tag: Tag,
    comm: Comm,
    flag: Out<bool>,
    status: StatusPlace,
) -> Result<()> {
    look(source, tag, comm, Some(flag), None, status)
}

pub fn mprobe(
    source: Rank,
    tag: Tag,
    comm: Comm,
    message: Out<Handle<Message>>,
    status: StatusPlace,
) -> Result<()> {
    look(source, tag, comm, None, Some(message), status)
}

pub fn improbe(
    source: Rank,
    tag: Tag,
    comm: Comm,
    flag: Out<bool>,
    message: Out<Handle<Message>>,
    status: StatusPlace,
) -> Result<()> {
    look(source, tag, comm, Some(flag), Some(message), status)
}

pub fn mrecv(buffer: Buffer, message: Out<Handle<Message>>, ending: Ending) -> Result<(), Failure> {
    let request = match message.get()? {
        handle if handle == NO_PROC => Request::done(Blame::nobody(), Ok(Status::PROC_NULL)),
        handle => {
            let Message { request, comm } = handle.remove()?;
            comm.daemon().receive_claimed(request);
            receiving(request, buffer, comm)
        }
    };
    message.set(Handle::NULL);
    ending.of(request)
}
