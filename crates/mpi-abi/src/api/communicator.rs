//! Communicators.

use smpi_rank_daemon::mpi::{Bridge, Comparison, ErrhandlerKind, SplitType};

use super::prelude::*;
use crate::handle::InfoObject;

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
    size.set(comm.remote_group()?.size());
    Ok(())
}

pub fn comm_remote_group(comm: Comm, group: Out<Group>) -> Result<()> {
    group.set(comm.remote_group()?.clone());
    Ok(())
}

pub fn comm_compare(first: Comm, second: Comm, result: Out<Comparison>) -> Result<()> {
    result.set(first.compare(&second));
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
    comm.free_with(Comm::free)
}

pub fn comm_disconnect(comm: Out<Handle<Comm>>) -> Result<()> {
    comm.free_with(Comm::disconnect)
}

pub fn comm_dup(comm: Handle<Comm>, result: Out<Comm>) -> Result<()> {
    comm_dup_with_info(comm, Info::default(), result)
}

pub fn comm_dup_with_info(comm: Handle<Comm>, hints: Info, result: Out<Comm>) -> Result<()> {
    result.set_null(HandleKind::Comm);
    result.set(comm.get()?.dup_with_info(&hints)?);
    Ok(())
}

pub fn comm_idup(comm: Comm, result: Out<Comm>, request: Out<Request>) -> Result<()> {
    comm_idup_with_info(comm, Info::default(), result, request)
}

pub fn comm_idup_with_info(
    comm: Comm,
    hints: Info,
    result: Out<Comm>,
    request: Out<Request>,
) -> Result<()> {
    result.set_null(HandleKind::Comm);
    let (duplicate, agreement) = comm.idup(&hints)?;
    result.set(duplicate);
    request.set(agreement);
    Ok(())
}

pub fn comm_create(comm: Comm, group: Group, result: Out<Option<Comm>>) -> Result<()> {
    result.set(comm.create(&group)?);
    Ok(())
}

pub fn comm_create_group(
    comm: Comm,
    group: Group,
    tag: Tag,
    result: Out<Option<Comm>>,
) -> Result<()> {
    result.set(comm.create_group(&group, tag)?);
    Ok(())
}

pub fn comm_split(
    comm: Comm,
    color: Option<usize>,
    key: i32,
    result: Out<Option<Comm>>,
) -> Result<()> {
    result.set(comm.split(color.map(|color| color as u32), key)?);
    Ok(())
}

pub fn comm_split_type(
    comm: Comm,
    split_type: i32,
    key: i32,
    info: Option<InfoObject>,
    result: Out<Option<Comm>>,
) -> Result<()> {
    let split_type = match split_type {
        constants::UNDEFINED => None,
        constants::COMM_TYPE_SHARED => Some(SplitType::Shared),
        constants::COMM_TYPE_HW_GUIDED => Some(SplitType::HardwareGuided),
        constants::COMM_TYPE_RESOURCE_GUIDED => Some(SplitType::ResourceGuided),
        constants::COMM_TYPE_HW_UNGUIDED => Some(SplitType::HardwareUnguided),
        _ => return Err(ErrorClass::Arg.because(format!("{split_type} is no split type"))),
    };
    let info = info.unwrap_or_else(|| Info::default().into());
    // A copy, because other threads may read the object while this one waits.
    let mut hints = lock(&info.0).clone();
    result.set(comm.split_type(split_type, key, &mut hints)?);
    if split_type == Some(SplitType::HardwareUnguided) {
        lock(&info.0).merge(&hints);
    }
    Ok(())
}

pub fn intercomm_create(
    local: Comm,
    local_leader: usize,
    peer: Result<Comm>,
    remote_leader: Result<usize>,
    tag: Result<Tag>,
    result: Out<Comm>,
) -> Result<()> {
    let bridge = || Bridge::new(&peer?, remote_leader?, tag?);
    result.set(local.create_intercomm(local_leader, bridge)?);
    Ok(())
}

pub fn intercomm_merge(comm: Comm, high: bool, result: Out<Comm>) -> Result<()> {
    result.set(comm.merge(high)?);
    Ok(())
}

/// For the calls that have no parent: the handler that they are given also gets their own errors.
fn without_parent(
    errhandler: Errhandler,
    hints: Result<Info>,
    result: Result<Out<Option<Comm>>>,
    make: impl FnOnce(&Info, Errhandler) -> Result<Option<Comm>>,
) -> Result<(), Failure> {
    let slot = ErrhandlerSlot::new(ErrhandlerKind::Comm, errhandler.clone())?;
    let attempt = || {
        let (hints, result) = (hints?, result?);
        make(&hints, errhandler).map(|comm| result.set(comm))
    };
    attempt().map_err(|error| slot.claim(error))
}

pub fn comm_create_from_group(
    group: Result<Group>,
    name: Result<String>,
    hints: Result<Info>,
    errhandler: Errhandler,
    result: Result<Out<Option<Comm>>>,
) -> Result<(), Failure> {
    without_parent(errhandler, hints, result, |hints, errhandler| {
        Comm::create_from_group(&group?, &name?, hints, errhandler)
    })
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn intercomm_create_from_groups(
    local: Result<Group>,
    local_leader: Result<usize>,
    remote: Result<Group>,
    remote_leader: Result<usize>,
    name: Result<String>,
    hints: Result<Info>,
    errhandler: Errhandler,
    result: Result<Out<Option<Comm>>>,
) -> Result<(), Failure> {
    without_parent(errhandler, hints, result, |hints, errhandler| {
        // An empty group has no leader, so that argument is ignored.
        let side = |group: Result<Group>, leader: Result<usize>| {
            let group = group?;
            let leader = if group.size() == 0 { 0 } else { leader? };
            Ok((group, leader))
        };
        let (name, remote) = (name?, side(remote, remote_leader));
        let (local, leader) = side(local, local_leader)?;
        Comm::create_intercomm_from_groups((&local, leader), remote, &name, hints, errhandler)
    })
}
