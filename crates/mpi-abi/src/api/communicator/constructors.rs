//! The calls that make communicators.

use std::path::Path;

use smpi_mpi_core::object::Choice;

use crate::api::info::InfoObject;
use crate::api::request::Request;
use crate::api::{attribute, session};
use crate::comm::Bridge;
use crate::prelude::*;

const RESOURCE_KEY: &str = "mpi_hw_resource_type";
/// MPICH 4.0's split by shared directory, whose type has the number of the resource-guided one.
/// Only ranks of one host are known to share a directory.
const DIRECTORY_KEY: &str = "nbhd_common_dirname";
/// The only level of the simulated machine: its hosts.
pub const HOST_RESOURCE: &str = "mpi_shared_memory";

/// Gives a duplicate its handle, hints and attributes.
fn furnish(original: Handle<Comm>, duplicate: &Comm, hints: &Info) -> Result<Handle<Comm>> {
    duplicate.add_hints(hints);
    let handle = duplicate.clone().into_handle();
    attribute::copy_attributes(original, handle)?;
    Ok(handle)
}

pub fn comm_dup(comm: Handle<Comm>, result: Out<Handle<Comm>>) -> Result<()> {
    comm_dup_with_info(comm, Info::default(), result)
}

pub fn comm_dup_with_info(
    comm: Handle<Comm>,
    hints: Info,
    result: Out<Handle<Comm>>,
) -> Result<()> {
    result.set(Handle::NULL);
    let (duplicate, agreement) = comm.get()?.start_duplicate(true)?;
    duplicate.finish_duplicate(duplicate.daemon().complete(agreement))?;
    result.set(furnish(comm, &duplicate, &hints)?);
    Ok(())
}

pub fn comm_idup(
    comm: Handle<Comm>,
    result: Out<Handle<Comm>>,
    request: Out<Request>,
) -> Result<()> {
    comm_idup_with_info(comm, Info::default(), result, request)
}

/// Attributes are copied at once, as the standard asks. Only the context comes later.
pub fn comm_idup_with_info(
    comm: Handle<Comm>,
    hints: Info,
    result: Out<Handle<Comm>>,
    request: Out<Request>,
) -> Result<()> {
    let original = comm.get()?;
    let (duplicate, agreement) = original.start_duplicate(false)?;
    result.set(Handle::NULL);
    result.set(furnish(comm, &duplicate, &hints)?);
    request.set(Request::new(
        agreement,
        original.blame().clone(),
        move |completion| {
            // The agreement runs on the original's team, which must outlive it.
            drop(original);
            duplicate
                .finish_duplicate(completion)
                .map(|()| Status::EMPTY)
        },
    ));
    Ok(())
}

pub fn comm_create(comm: Comm, group: Group, result: Out<Option<Comm>>) -> Result<()> {
    result.set(comm.derive(Some(group))?);
    Ok(())
}

pub fn comm_create_group(
    comm: Comm,
    group: Group,
    tag: Tag,
    result: Out<Option<Comm>>,
) -> Result<()> {
    result.set(comm.of_subgroup(group, tag.exact()? as i32)?);
    Ok(())
}

pub fn comm_split(
    comm: Comm,
    colour: Option<usize>,
    key: i32,
    result: Out<Option<Comm>>,
) -> Result<()> {
    let colour = colour.map(|colour| colour as u32);
    result.set(comm.split(Choice { colour, key })?);
    Ok(())
}

pub fn comm_split_type(
    comm: Comm,
    split_type: i32,
    key: i32,
    info: Option<InfoObject>,
    result: Out<Option<Comm>>,
) -> Result<()> {
    let (daemon, hints) = (
        comm.daemon(),
        info.as_ref().map(InfoObject::snapshot).unwrap_or_default(),
    );
    let host = daemon.host_of(comm.membership().me());
    let by_resource = (hints.get(RESOURCE_KEY) == Some(HOST_RESOURCE)).then_some(host);
    let colour = match split_type {
        constants::UNDEFINED => None,
        constants::COMM_TYPE_SHARED => Some(host),
        constants::COMM_TYPE_HW_GUIDED => by_resource,
        constants::COMM_TYPE_RESOURCE_GUIDED => by_resource.or_else(|| {
            if let Some(directory) = hints.get(DIRECTORY_KEY) {
                return Path::new(directory).is_dir().then_some(host);
            }
            let set = session::process_set(daemon, hints.get("mpi_pset_name")?).ok()?;
            Some(set.process(0).0)
        }),
        // This one must give a strict subset.
        constants::COMM_TYPE_HW_UNGUIDED => {
            let elsewhere = |process| daemon.host_of(process) != host;
            comm.group().iter().any(elsewhere).then_some(host)
        }
        _ => return Err(ErrorClass::Arg.because(format!("{split_type} is no split type"))),
    };
    let part = comm.split(Choice { colour, key })?;
    if let Some(part) = &part {
        part.add_hints(&hints);
        if split_type == constants::COMM_TYPE_HW_UNGUIDED {
            let resource = [(RESOURCE_KEY, HOST_RESOURCE)].into_iter().collect();
            part.add_hints(&resource);
            info.inspect(|info| info.merge(&resource));
        }
    }
    result.set(part);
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
    result.set(local.join(local_leader, || {
        let peer = peer?;
        Ok(Bridge::over(
            &peer,
            peer.peer(remote_leader?)?,
            tag?.exact()?,
        ))
    })?);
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
    make: impl FnOnce(Errhandler) -> Result<Option<Comm>>,
) -> Result<(), Failure> {
    errhandler.ensure_serves(HandleKind::Comm)?;
    let blame = Blame::new(HandleKind::Comm, errhandler.clone());
    let attempt = || {
        let (hints, result) = (hints?, result?);
        result.set(make(errhandler)?.inspect(|comm| comm.add_hints(&hints)));
        Ok(())
    };
    attempt().map_err(|error| blame.for_error(error))
}

pub fn comm_create_from_group(
    daemon: &'static Daemon,
    group: Result<Group>,
    name: Result<String>,
    hints: Result<Info>,
    errhandler: Errhandler,
    result: Result<Out<Option<Comm>>>,
) -> Result<(), Failure> {
    without_parent(errhandler, hints, result, |errhandler| {
        Comm::of_group(daemon, group?, &name?, errhandler)
    })
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn intercomm_create_from_groups(
    daemon: &'static Daemon,
    local: Result<Group>,
    local_leader: Result<usize>,
    remote: Result<Group>,
    remote_leader: Result<usize>,
    name: Result<String>,
    hints: Result<Info>,
    errhandler: Errhandler,
    result: Result<Out<Option<Comm>>>,
) -> Result<(), Failure> {
    without_parent(errhandler, hints, result, |errhandler| {
        let name = name?;
        if remote.as_ref().is_ok_and(|remote| remote.size() == 0) {
            return Ok(None);
        }
        let bridge = || {
            Ok(Bridge::named(
                &name,
                remote?.checked_process(remote_leader?)?,
            ))
        };
        let side = Comm::of_group(daemon, local?, &name, errhandler)?;
        side.map(|side| side.join(local_leader?, bridge))
            .transpose()
    })
}
