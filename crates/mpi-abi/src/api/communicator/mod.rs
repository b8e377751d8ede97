//! Communicators.

mod constructors;

use smpi_mpi_core::object::Comparison;

pub use self::constructors::*;
use super::attribute;
use crate::prelude::*;

pub fn comm_rank(comm: Comm, rank: Out<usize>) -> Result<()> {
    rank.set(comm.rank());
    Ok(())
}

pub fn comm_size(comm: Comm, size: Out<usize>) -> Result<()> {
    size.set(comm.size());
    Ok(())
}

pub fn comm_group(comm: Comm, group: Out<Group>) -> Result<()> {
    group.set(comm.group().clone());
    Ok(())
}

pub fn comm_test_inter(comm: Comm, flag: Out<bool>) -> Result<()> {
    flag.set(comm.is_inter());
    Ok(())
}

pub fn comm_remote_size(comm: Comm, size: Out<usize>) -> Result<()> {
    size.set(comm.membership().remote()?.size());
    Ok(())
}

pub fn comm_remote_group(comm: Comm, group: Out<Group>) -> Result<()> {
    group.set(comm.membership().remote()?.clone());
    Ok(())
}

pub fn comm_compare(first: Comm, second: Comm, result: Out<Comparison>) -> Result<()> {
    result.set(match first == second {
        true => Comparison::Identical,
        false => first.membership().compare(second.membership()),
    });
    Ok(())
}

pub fn comm_set_info(comm: Comm, hints: Info) -> Result<()> {
    comm.add_hints(&hints);
    Ok(())
}

pub fn comm_get_info(comm: Comm, hints: Out<Info>) -> Result<()> {
    hints.set(comm.hints());
    Ok(())
}

pub fn comm_free(comm: Out<Handle<Comm>>) -> Result<()> {
    attribute::free(&comm).map(drop)
}

pub fn comm_disconnect(comm: Out<Handle<Comm>>) -> Result<()> {
    let comm = attribute::free(&comm)?;
    comm.daemon().drain(comm.context());
    // Once every member has drained, nobody has anything left to hand over.
    comm.allgather(vec![0]).map(drop)
}
