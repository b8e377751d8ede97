//! Partitioned communication.
//!
//! A partition travels as a message of its own as soon as it is ready. The two sides may divide the
//! buffer differently, so the sender's first start announces how it does.

mod channel;
mod receiver;
mod sender;

use std::any::Any;
use std::sync::Arc;

use smpi_mpi_core::{ErrorClass, Result};

pub(super) use self::channel::ChannelCounts;
use self::channel::{Channel, Direction};
pub use self::receiver::PartitionedReceive;
pub use self::sender::PartitionedSend;
use super::request::StagedWork;
use super::{Buffer, BufferMut, Comm, Rank, Request, Tag};

impl Comm {
    /// A persistent send of a buffer in equal partitions. See [`Request::as_partitioned_send`].
    pub fn psend_init(
        &self,
        buffer: Buffer<'static>,
        partitions: usize,
        dest: Rank,
        tag: Tag,
    ) -> Result<Request<'static>> {
        let channel = Channel::new(self, Direction::Out, (&buffer, partitions), dest, tag)?;
        Ok(self.partitioned(
            PartitionedSend::new(channel, buffer),
            PartitionedSend::start,
        ))
    }

    /// The matching receive. See [`Request::as_partitioned_receive`].
    pub fn precv_init(
        &self,
        buffer: BufferMut<'static>,
        partitions: usize,
        source: Rank,
        tag: Tag,
    ) -> Result<Request<'static>> {
        let channel = Channel::new(
            self,
            Direction::In,
            (buffer.as_buffer(), partitions),
            source,
            tag,
        )?;
        Ok(self.partitioned(
            PartitionedReceive::new(channel, buffer),
            PartitionedReceive::start,
        ))
    }

    fn partitioned<T: StagedWork + 'static>(
        &self,
        end: T,
        start: fn(&T) -> Result<()>,
    ) -> Request<'static> {
        let end = Arc::new(end);
        let (started, slot) = (end.clone(), self.errhandler_slot().clone());
        let start =
            move || start(&started).map(|()| Request::staged(slot.clone(), started.clone()));
        Request::persistent(self.errhandler_slot().clone(), start).with_attachment(end)
    }
}

impl Request<'static> {
    pub fn as_partitioned_send(&self) -> Result<Arc<PartitionedSend>> {
        self.made_by("MPI_Psend_init")
    }

    pub fn as_partitioned_receive(&self) -> Result<Arc<PartitionedReceive>> {
        self.made_by("MPI_Precv_init")
    }

    fn made_by<T: Any + Send + Sync>(&self, function: &str) -> Result<Arc<T>> {
        let refusal = || ErrorClass::Request.because(format!("the request is not from {function}"));
        self.attachment().ok_or_else(refusal)
    }
}
