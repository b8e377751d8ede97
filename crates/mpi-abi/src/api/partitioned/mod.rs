//! Partitioned communication.
//!
//! A partition travels as a message of its own as soon as it is ready. The two sides may cut the
//! buffer differently, so the sender's first start announces its own cut.

mod channel;
mod receiver;
mod sender;

use std::any::Any;
use std::sync::Arc;

use self::channel::{Channel, Direction};
use self::receiver::Receiver;
use self::sender::Sender;
use super::request::{Custom, Request};
use crate::prelude::*;

fn persistent<T: Custom + 'static>(blame: Blame, end: T, start: fn(&T)) -> Request {
    let end = Arc::new(end);
    let (started, blamed) = (end.clone(), blame.clone());
    let start = move || {
        start(&started);
        Ok(Request::custom(blamed.clone(), started.clone()))
    };
    Request::persistent(blame, start).with_attachment(end)
}

pub fn psend_init(channel: Channel, _: Info, request: Out<Request>) -> Result<()> {
    let (blame, channel) = (channel.blame(), channel.numbered(Direction::Out));
    request.set(persistent(blame, Sender::new(channel), Sender::start));
    Ok(())
}

pub fn precv_init(channel: Channel, _: Info, request: Out<Request>) -> Result<()> {
    let (blame, channel) = (channel.blame(), channel.numbered(Direction::In));
    request.set(persistent(blame, Receiver::new(channel), Receiver::start));
    Ok(())
}

fn end_of<T: Any + Send + Sync>(request: Handle<Request>, maker: &str) -> Result<Arc<T>> {
    let end = request.with(|request| request.attachment())?;
    end.ok_or_else(|| ErrorClass::Request.because(format!("the request is not from {maker}")))
}

fn mark_ready(
    request: Handle<Request>,
    partitions: impl Iterator<Item = usize>,
) -> Result<(), Failure> {
    let sender = end_of::<Sender>(request, "MPI_Psend_init")?;
    sender
        .mark_ready(partitions)
        .map_err(|error| sender.channel.blame().for_error(error))
}

pub fn pready(partition: usize, request: Handle<Request>) -> Result<(), Failure> {
    mark_ready(request, partition..=partition)
}

pub fn pready_range(low: usize, high: usize, request: Handle<Request>) -> Result<(), Failure> {
    mark_ready(request, low..=high)
}

pub fn pready_list(
    len: usize,
    list: Array<usize>,
    request: Handle<Request>,
) -> Result<(), Failure> {
    mark_ready(request, list.to_vec(len)?.into_iter())
}

pub fn parrived(
    request: Handle<Request>,
    partition: usize,
    flag: Out<bool>,
) -> Result<(), Failure> {
    if request.is_null() {
        flag.set(true);
        return Ok(());
    }
    let receiver = end_of::<Receiver>(request, "MPI_Precv_init")?;
    let arrived = receiver.has_arrived(partition);
    flag.set(arrived.map_err(|error| receiver.channel.blame().for_error(error))?);
    Ok(())
}
