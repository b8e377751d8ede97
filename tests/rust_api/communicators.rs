//! Communicators, groups, error handlers and sessions.

use std::sync::Arc;

use smpi_mpi_core::topology::{Axis, DistributedGraph, Edge, Graph};
use smpi_rank_daemon::mpi::{
    Bridge, Buffer, Caching, Comm, Comparison, Errhandler, ErrhandlerKind, ErrhandlerSlot,
    ErrorClass, Group, Info, Op, Result, SendMode, Session, SplitType, UserErrhandler,
};

use super::class_of;

on_each_rank! { 4:
    comparisons
    contexts_keep_messages_apart
    split_orders_by_key_then_rank
    split_type_groups_by_host_and_orders_by_key
    create_takes_disjoint_groups
    create_group_involves_only_its_members
    what_a_new_communicator_inherits
    graph_topologies_survive_a_dup
    hints_are_copied_in_and_out
    a_pending_request_outlives_its_communicator
    disconnect_waits_for_pending_communication
    idup_does_not_wait_for_the_others
    intercommunicators
    a_refused_leader_releases_its_group
    predefined_communicators_cannot_be_freed
    an_error_handler_is_a_closure
    a_session_gives_communicators
}

/// The members' ranks in the world, in order.
fn members(group: &Group) -> Vec<u32> {
    group.iter().map(|process| process.0).collect()
}

fn split(comm: &Comm, color: usize, key: i32) -> Result<Comm> {
    Ok(comm.split(Some(color as u32), key)?.unwrap())
}

fn sum_of_world_ranks(comm: &Comm) -> Result<u64> {
    let (own, mut sum) = ([Comm::world()?.rank() as u64], [0_u64]);
    comm.allreduce(Some(Buffer::from(&own)), &mut sum, &Op::SUM)?
        .run()?;
    Ok(sum[0])
}

fn comparisons(world: Comm) -> Result<()> {
    let reversed = split(&world, 0, -(world.rank() as i32))?;
    let others = [world.clone(), world.dup()?, reversed, Comm::self_comm()?];
    use Comparison::{Congruent, Identical, Similar, Unequal};
    assert_eq!(
        others.map(|other| world.compare(&other)),
        [Identical, Congruent, Similar, Unequal]
    );
    Ok(())
}

fn contexts_keep_messages_apart(world: Comm) -> Result<()> {
    let (copy, peer, mut got) = (world.dup()?, world.rank() ^ 1, [0]);
    world.send(&[1], peer, 0)?;
    copy.send(&[2], peer, 0)?;
    copy.recv(&mut got, peer, 0)?;
    assert_eq!(got, [2]);
    world.recv(&mut got, peer, 0)?;
    assert_eq!(got, [1]);
    Ok(())
}

fn split_orders_by_key_then_rank(world: Comm) -> Result<()> {
    let rank = world.rank();
    let part = world.split((rank != 1).then_some(7), (rank == 0).into())?;
    assert_eq!(
        part.map(|part| members(part.group())),
        (rank != 1).then(|| vec![2, 3, 0])
    );
    Ok(())
}

fn split_type_groups_by_host_and_orders_by_key(world: Comm) -> Result<()> {
    let (key, first) = (-(world.rank() as i32), world.rank() as u32 & !1);
    let host = world.split_type(Some(SplitType::Shared), key, &mut Info::default())?;
    assert_eq!(members(host.unwrap().group()), [first + 1, first]);
    assert!(world.split_type(None, key, &mut Info::default())?.is_none());
    Ok(())
}

fn create_takes_disjoint_groups(world: Comm) -> Result<()> {
    let ranks = if world.rank().is_multiple_of(2) {
        [2, 0]
    } else {
        [1, 3]
    };
    let part = world.create(&world.group().include(ranks)?)?.unwrap();
    assert_eq!(members(part.group()), ranks.map(|rank| rank as u32));
    assert_eq!(
        class_of(part.create(world.group())),
        Some(ErrorClass::Group)
    );
    Ok(())
}

fn create_group_involves_only_its_members(world: Comm) -> Result<()> {
    if world.rank() > 0 {
        let part = world
            .create_group(&world.group().exclude([0])?, 5)?
            .unwrap();
        assert_eq!(sum_of_world_ranks(&part)?, 6);
    }
    Ok(())
}

fn what_a_new_communicator_inherits(world: Comm) -> Result<()> {
    let axis = Axis {
        size: 4,
        periodic: true,
    };
    let ring = world.cart_create(vec![axis])?.unwrap();
    ring.set_name("ring  ");
    ring.errhandler_slot().set(Errhandler::Return)?;
    let (copy, part) = (ring.dup()?, split(&ring, 0, 0)?);
    assert_eq!(
        (ring.name(), world.name()),
        ("ring".into(), "MPI_COMM_WORLD".into())
    );
    assert_eq!(copy.cartesian()?.axes(), [axis]);
    assert!(part.topology().is_none());
    for new in [copy, part] {
        assert!(matches!(new.errhandler_slot().get(), Errhandler::Return));
        assert_eq!(new.name(), "");
    }
    Ok(())
}

fn graph_topologies_survive_a_dup(world: Comm) -> Result<()> {
    let star = world.graph_create(Graph::new(vec![2, 3, 4], vec![1, 2, 0, 0])?)?;
    assert_eq!(star.is_some(), world.rank() < 3);
    if let Some(star) = star {
        assert_eq!(star.dup()?.graph_neighbors(0)?, [1, 2]);
    }
    let edge = |step| Edge {
        rank: (world.rank() + step) % 4,
        weight: 9,
    };
    let ring = world.dist_graph_create(&[(world.rank(), &[edge(1)])], true)?;
    let expected = DistributedGraph {
        sources: vec![edge(3)],
        destinations: vec![edge(1)],
        weighted: true,
    };
    assert_eq!(ring.dup()?.dist_graph()?, &expected);
    Ok(())
}

fn hints_are_copied_in_and_out(world: Comm) -> Result<()> {
    const KEY: &str = "mpi_assert_no_any_tag";
    let mut hints: Info = [(KEY, "true")].into_iter().collect();
    let comm = world.dup_with_info(&hints)?;
    hints.delete(KEY)?;
    assert_eq!(comm.hints().get(KEY), Some("true"));
    assert_eq!(world.hints().get(KEY), Some("false"));
    Ok(())
}

fn a_pending_request_outlives_its_communicator(world: Comm) -> Result<()> {
    let (comm, peer, mut got) = (world.dup()?, world.rank() ^ 1, [0_u64]);
    let receive = comm.irecv(&mut got, peer, 3)?;
    comm.send(&[world.rank() as u64], peer, 3)?;
    comm.free()?;
    let status = receive.wait()?;
    assert_eq!(
        (status.source, status.tag, got),
        (peer as i32, 3, [peer as u64])
    );
    Ok(())
}

fn disconnect_waits_for_pending_communication(world: Comm) -> Result<()> {
    let (comm, peer, mut got) = (world.dup()?, world.rank() ^ 1, [0]);
    let mut send = comm.isend_in(
        SendMode::Synchronous,
        &Buffer::from(&[8]),
        peer.into(),
        0.into(),
    )?;
    let mut receive = comm.irecv(&mut got, peer, 0)?;
    comm.disconnect()?;
    assert!(send.test()?.is_some() && receive.test()?.is_some());
    drop(receive);
    assert_eq!(got, [8]);
    Ok(())
}

fn idup_does_not_wait_for_the_others(world: Comm) -> Result<()> {
    // Rank 1 starts only after a message that rank 0 sends once it has started.
    if world.rank() == 1 {
        world.recv(&mut [0], 0, 0)?;
    }
    let (copy, request) = world.idup(&Info::default())?;
    if world.rank() == 0 {
        world.send(&[0], 1, 0)?;
    }
    request.wait()?;
    assert_eq!(sum_of_world_ranks(&copy)?, 6);
    Ok(())
}

fn intercommunicators(world: Comm) -> Result<()> {
    let is_odd = world.rank() % 2 == 1;
    let side = split(&world, is_odd.into(), 0)?;
    let both = side.create_intercomm(0, || Bridge::new(&world, (!is_odd).into(), 0))?;
    assert_eq!(
        members(both.remote_group()?),
        if is_odd { [0, 2] } else { [1, 3] }
    );
    assert_eq!(class_of(side.remote_group()), Some(ErrorClass::Comm));
    assert_eq!(
        sum_of_world_ranks(&both.dup()?)?,
        if is_odd { 2 } else { 4 }
    );
    assert_eq!(members(both.merge(!is_odd)?.group()), [1, 3, 0, 2]);
    Ok(())
}

fn a_refused_leader_releases_its_group(world: Comm) -> Result<()> {
    let refused = world.create_intercomm(0, || Bridge::new(&world, 99, 0));
    let expected = if world.rank() == 0 {
        ErrorClass::Rank
    } else {
        ErrorClass::Other
    };
    assert_eq!(class_of(refused), Some(expected));
    Ok(())
}

fn predefined_communicators_cannot_be_freed(world: Comm) -> Result<()> {
    for comm in [world, Comm::self_comm()?] {
        assert_eq!(class_of(comm.free()), Some(ErrorClass::Comm));
    }
    Ok(())
}

fn an_error_handler_is_a_closure(world: Comm) -> Result<()> {
    let doubling = UserErrhandler::new(ErrhandlerKind::Comm, |_, code| 2 * code);
    world
        .errhandler_slot()
        .set(Errhandler::User(doubling.clone()))?;
    assert_eq!(world.dup()?.errhandler_slot().raise(4, ""), 8);
    assert_eq!(ErrhandlerSlot::fallback().raise(5, ""), 10);
    let of_files = ErrhandlerSlot::of_null_file().set(Errhandler::User(doubling.clone()));
    assert_eq!(class_of(of_files), Some(ErrorClass::Arg));
    world.errhandler_slot().set(Errhandler::Fatal)?;
    assert_eq!(Arc::strong_count(&doubling), 1);
    Ok(())
}

fn a_session_gives_communicators(world: Comm) -> Result<()> {
    let session = Session::init(&Info::default(), Errhandler::Return)?;
    let group = session.group("mpi://WORLD")?;
    let comm =
        Comm::create_from_group(&group, "test", &Info::default(), Errhandler::Return)?.unwrap();
    assert_eq!(comm.compare(&world), Comparison::Congruent);
    assert_eq!(sum_of_world_ranks(&comm)?, 6);
    assert_eq!(
        class_of(session.group("mpi://NOBODY")),
        Some(ErrorClass::Arg)
    );
    session.finalize()
}
