//! Partitioned communication.

use super::prelude::*;
use crate::param::ProgramBuffer;

/// `buf`, `partitions`, `count` and `datatype`.
pub struct Partitioned<B>(B, usize);

impl<B: ProgramBuffer> Param for Partitioned<B> {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        let (partitions, count): (usize, usize) = (args.get(1)?, args.get(2)?);
        let (address, count): (Address, _) = (args.get(0)?, partitions.saturating_mul(count));
        // SAFETY: each partition has `count` items.
        Ok(Self(
            unsafe { address.buffer(0, count, args.get(3)?) }?,
            partitions,
        ))
    }
}

pub fn psend_init(
    Partitioned(buffer, partitions): Partitioned<Buffer>,
    dest: Rank,
    tag: Tag,
    comm: Comm,
    _: Info,
    request: Out<Request>,
) -> Result<()> {
    request.set(comm.psend_init(buffer, partitions, dest, tag)?);
    Ok(())
}

pub fn precv_init(
    Partitioned(buffer, partitions): Partitioned<BufferMut>,
    source: Rank,
    tag: Tag,
    comm: Comm,
    _: Info,
    request: Out<Request>,
) -> Result<()> {
    request.set(comm.precv_init(buffer, partitions, source, tag)?);
    Ok(())
}

fn mark_ready(
    request: Handle<Request>,
    partitions: impl IntoIterator<Item = usize>,
) -> Result<(), Failure> {
    request
        .with(|request| request.as_partitioned_send())??
        .mark_ready(partitions)
}

pub fn pready(partition: usize, request: Handle<Request>) -> Result<(), Failure> {
    mark_ready(request, [partition])
}

pub fn pready_range(low: usize, high: usize, request: Handle<Request>) -> Result<(), Failure> {
    mark_ready(request, low..=high)
}

pub fn pready_list(
    _length: usize,
    list: Array<usize>,
    request: Handle<Request>,
) -> Result<(), Failure> {
    mark_ready(request, list.to_vec()?)
}

pub fn parrived(
    request: Handle<Request>,
    partition: usize,
    flag: Out<bool>,
) -> Result<(), Failure> {
    let receive = || request.with(|request| request.as_partitioned_receive());
    flag.set(request.is_null() || receive()??.has_arrived(partition)?);
    Ok(())
}
