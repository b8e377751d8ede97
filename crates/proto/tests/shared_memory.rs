//! Frames through shared memory, in random orders of sending and receiving.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use smpi_mpi_core::ProcessId;
use smpi_proto::shm::{Segment, SegmentName, SharedEndpoint, Streams, Urgency};
use smpi_proto::{Error, Event};

const PROCESSES: u32 = 3;

fn attach(segment: &Arc<Segment>, process: u32) -> Result<SharedEndpoint, Error> {
    let doorbell = ([127, 0, 0, 1], 1000 + process as u16).into();
    SharedEndpoint::attach(segment.clone(), ProcessId(process), doorbell)
}

fn endpoints() -> Vec<SharedEndpoint> {
    let name = SegmentName::fresh();
    let created = Segment::create(name, PROCESSES as usize).unwrap();
    let open = || Arc::new(Segment::open(&created.path().unwrap(), name).unwrap());
    (0..PROCESSES)
        .map(|process| attach(&open(), process).unwrap())
        .collect()
}

fn receive(endpoint: &mut SharedEndpoint, streams: &mut Streams<u32>) -> Vec<(u32, u32, Bytes)> {
    endpoint.receive(|from, bytes| streams.feed(from, bytes));
    let frame = |event| match event {
        Event::Frame {
            from,
            message,
            payload,
        } => (from.0, message, payload),
        Event::Lost { cause, .. } => panic!("{cause}"),
    };
    std::iter::from_fn(|| streams.poll_event())
        .map(frame)
        .collect()
}

/// The ports on which it knocks.
fn send(from: &mut SharedEndpoint, to: u32, bytes: usize, urgency: Urgency) -> Vec<u16> {
    let mut ports = Vec::new();
    from.send(ProcessId(to), &0u32, vec![0; bytes].into(), urgency);
    from.flush(|address| ports.push(address.port()));
    ports
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn frames_arrive_whole_and_in_order(
        steps in prop::collection::vec(
            (0..PROCESSES, 0..PROCESSES, prop_oneof![9 => 0..300usize, 1 => 0..300_000usize], 0..20),
            0..600,
        )
    ) {
        let mut endpoints = endpoints();
        let mut streams: Vec<Streams<u32>> = (0..PROCESSES).map(|_| Streams::default()).collect();
        let mut expected = BTreeMap::<(u32, u32), VecDeque<(u32, Bytes)>>::new();
        let mut take = |to: u32, endpoints: &mut [SharedEndpoint], expected: &mut BTreeMap<_, VecDeque<_>>| {
            for (from, serial, payload) in receive(&mut endpoints[to as usize], &mut streams[to as usize]) {
                assert_eq!(expected.get_mut(&(from, to)).unwrap().pop_front(), Some((serial, payload)));
            }
        };
        for (serial, (from, to, bytes, action)) in (0..).zip(steps) {
            let payload: Bytes = u32::to_le_bytes(serial).repeat(bytes / 4).into();
            endpoints[from as usize].send(ProcessId(to), &serial, payload.clone(), Urgency::Ordinary);
            expected.entry((from, to)).or_default().push_back((serial, payload));
            match action {
                0 => take(to, &mut endpoints, &mut expected),
                1..5 => {}
                _ => endpoints[from as usize].flush(drop),
            }
        }
        while endpoints.iter().any(|endpoint| endpoint.needs_flush() || endpoint.has_input()) {
            (0..PROCESSES).for_each(|to| take(to, &mut endpoints, &mut expected));
            endpoints.iter_mut().for_each(|endpoint| endpoint.flush(drop));
        }
        prop_assert!(expected.values().all(VecDeque::is_empty));
    }
}

#[test]
fn a_receiver_that_has_stopped_holds_up_no_other() {
    let mut endpoints = endpoints();
    for bytes in [10, 3000, 100_000] {
        (0..300).for_each(|_| drop(send(&mut endpoints[0], 1, bytes, Urgency::Ordinary)));
    }
    send(&mut endpoints[0], 2, 50_000, Urgency::Ordinary);
    assert_eq!(receive(&mut endpoints[2], &mut Streams::default()).len(), 1);
}

#[test]
fn the_bell_rings_once_each_awaited_sender_has_sent() {
    let mut endpoints = endpoints();
    let bell = endpoints[2].bell().clone();
    bell.watch(Some(&[ProcessId(0), ProcessId(1)]));
    for (from, rings) in [(0, false), (0, false), (1, true)] {
        assert!(send(&mut endpoints[from], 2, 0, Urgency::Ordinary).is_empty());
        assert_eq!(bell.has_rung(), rings);
    }
    receive(&mut endpoints[2], &mut Streams::default());
    bell.watch(Some(&[]));
    send(&mut endpoints[0], 2, 0, Urgency::Awaited);
    assert!(bell.has_rung());
}

#[test]
fn the_doorbell_rings_once_for_what_is_urgent_enough() {
    let mut endpoints = endpoints();
    endpoints[1].bell().set_doorbell(Urgency::Urgent);
    assert_eq!(send(&mut endpoints[0], 1, 0, Urgency::Awaited), []);
    assert_eq!(send(&mut endpoints[0], 1, 0, Urgency::Urgent), [1001]);
    assert_eq!(send(&mut endpoints[0], 1, 0, Urgency::Urgent), []);
}

#[test]
fn another_job_s_memory_and_a_second_claim_are_refused() {
    let segment = Arc::new(Segment::create(SegmentName::fresh(), 1).unwrap());
    assert!(Segment::open(&segment.path().unwrap(), SegmentName::fresh()).is_err());
    assert!(attach(&segment, 0).is_ok());
    assert!(matches!(attach(&segment, 0), Err(Error::Joined(_))));
}
