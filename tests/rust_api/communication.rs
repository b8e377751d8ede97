//! Buffers, requests, collectives, windows and files.

use smpi_rank_daemon::mpi::{
    Amode, Assertions, Buffer, BufferMut, Comm, Completed, Datatype, ErrorClass, Extent, File,
    Info, Op, OwnedBuffer, Position, Rank, Result, SendMode, Tag, TargetBuffer, WaitMode, Window,
};

use super::class_of;
use crate::support::scratch_folder;

on_each_rank! { 2:
    a_datatype_must_stay_within_its_slice
    a_dropped_receive_leaves_its_buffer_alone
    waiting_for_any_finds_each_request_once
    a_persistent_request_sees_changes_to_an_owned_buffer
    collectives_check_their_buffers
    an_operator_is_a_closure
    a_window_accumulates_in_pieces
    ranks_write_a_file_in_order
}

fn a_datatype_must_stay_within_its_slice(world: Comm) -> Result<()> {
    let (values, mut got) = ([1, 2, 3, 4, 5], [0; 3]);
    let alternate = Datatype::of::<i32>().vector(3, 1, 2)?;
    alternate.commit();
    let too_long = Buffer::from(&values[1..]).with_datatype(1, &alternate);
    assert_eq!(class_of(too_long), Some(ErrorClass::Buffer));
    world.send(
        Buffer::from(&values).with_datatype(1, &alternate)?,
        1 - world.rank(),
        4,
    )?;
    let status = world.recv(&mut got, Rank::Any, Tag::Any)?;
    assert_eq!(
        (got, status.count(&Datatype::of::<i32>())),
        ([1, 3, 5], Some(3))
    );
    Ok(())
}

fn a_dropped_receive_leaves_its_buffer_alone(world: Comm) -> Result<()> {
    let (peer, mut first, mut second) = (1 - world.rank(), [0], [0]);
    drop(world.irecv(&mut first, peer, 0)?);
    world.send(&[1], peer, 0)?;
    world.send(&[2], peer, 0)?;
    world.recv(&mut second, peer, 0)?;
    assert_eq!([first, second], [[0], [2]]);
    Ok(())
}

fn waiting_for_any_finds_each_request_once(world: Comm) -> Result<()> {
    let (peer, mut got) = (1 - world.rank(), [[0]; 3]);
    let receives = (0..)
        .zip(&mut got)
        .map(|(tag, place)| world.irecv(place, peer, tag));
    let mut receives = receives.collect::<Result<Vec<_>>>()?;
    for tag in [2, 0, 1] {
        world.send(&[10 + tag], peer, tag)?;
    }
    let mut tags = Vec::new();
    while let Completed::Found((index, outcome)) = WaitMode::Wait.any(receives.as_mut_slice())? {
        assert_eq!(outcome.into_result()?.tag, index as i32);
        tags.push(index);
    }
    drop(receives);
    tags.sort_unstable();
    assert_eq!((tags, got), (vec![0, 1, 2], [[10], [11], [12]]));
    Ok(())
}

fn a_persistent_request_sees_changes_to_an_owned_buffer(world: Comm) -> Result<()> {
    let (peer, tag) = (Rank::Of(1 - world.rank()), Tag::Of(0));
    let (outgoing, incoming) = (OwnedBuffer::new(&[7, 0])?, OwnedBuffer::new(&[0, 0])?);
    let mut requests = [
        world.send_init(SendMode::Standard, Buffer::from(&outgoing), peer, tag)?,
        world.recv_init(BufferMut::from(&incoming), peer, tag)?,
    ];
    for round in 1..3 {
        outgoing.write(1, &[round])?;
        requests
            .iter_mut()
            .try_for_each(|request| request.start())?;
        WaitMode::Wait.all(requests.as_mut_slice())?;
        assert_eq!(incoming.to_vec()?, [7, round]);
    }
    assert_eq!(class_of(outgoing.write(2, &[0])), Some(ErrorClass::Count));
    Ok(())
}

fn collectives_check_their_buffers(world: Comm) -> Result<()> {
    assert_eq!(
        class_of(world.allgather(None, &mut [0; 3])),
        Some(ErrorClass::Count)
    );
    let of_floats = Some(Buffer::from(&[0.0_f32]));
    assert_eq!(
        class_of(world.allreduce(of_floats, &mut [0], &Op::SUM)),
        Some(ErrorClass::Type)
    );
    let mut all = [0; 2];
    all[world.rank()] = 5 + world.rank() as i32;
    world.allgather(None, &mut all)?.start()?.wait()?;
    assert_eq!(all, [5, 6]);
    Ok(())
}

fn an_operator_is_a_closure(world: Comm) -> Result<()> {
    let (appends, mut digits) = (
        Op::new(false, |left: u64, right| 10 * left + right),
        [1 + world.rank() as u64],
    );
    world.allreduce(None, &mut digits, &appends)?.run()?;
    assert_eq!(digits, [12]);
    Ok(())
}

/// The target applies a long accumulate a few thousand bytes at a time.
fn a_window_accumulates_in_pieces(world: Comm) -> Result<()> {
    const COUNT: usize = 3001;
    let values: Vec<i64> = (0..COUNT as i64).collect();
    let first = || TargetBuffer::new(0, 0, COUNT as u64, &Datatype::of::<i64>());
    let window = Window::allocate(&world, Extent::new(8 * COUNT, 8)?, &Info::default())?;
    window.store(0, &values)?;
    window.fence(Assertions::NONE)?;
    window.accumulate(&values, first()?, &Op::SUM)?;
    window.fence(Assertions::NONE)?;
    let fetched = OwnedBuffer::new(&values)?;
    window.get(&fetched, first()?)?;
    window.fence(Assertions::NO_SUCCEED)?;
    assert!(
        fetched
            .to_vec()?
            .into_iter()
            .eq(values.iter().map(|value| 3 * value))
    );
    assert_eq!(
        class_of(window.load(8, &mut vec![0_i64; COUNT])),
        Some(ErrorClass::RmaRange)
    );
    window.free()
}

fn ranks_write_a_file_in_order(world: Comm) -> Result<()> {
    let (folder, mut name) = (scratch_folder(), [0_u8; 4096]);
    let path = folder
        .path()
        .join("file")
        .into_os_string()
        .into_encoded_bytes();
    name[..path.len()].copy_from_slice(&path);
    world.bcast(&mut name, 0)?.run()?;
    let name = str::from_utf8(&name).unwrap().trim_end_matches('\0');

    let file = File::open(&world, name, Amode::CREATE | Amode::RDWR, &Info::default())?;
    let (own, mut all) = ([world.rank() as u8 + 1; 2], [0_u8; 5]);
    file.write(Position::Shared, &own).collective().run()?;
    let status = file.read(Position::Offset(0), &mut all).run()?;
    assert_eq!((status.bytes, all), (4, [1, 1, 2, 2, 0]));
    file.close()
}
