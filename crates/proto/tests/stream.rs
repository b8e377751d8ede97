//! The frame decoder, on good bytes cut anywhere and on bad ones.

use std::collections::VecDeque;

use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::Collective;
use smpi_mpi_core::journal::{Definition, Entry, Goal, Lane, RequestId, TeamId};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::time::Span;
use smpi_proto::frames::ToCoordinator;
use smpi_proto::stream::{self, Decoder, Item};
use smpi_proto::{Error, codec};

const SENDER: ProcessId = ProcessId(3);

fn encode<T: serde::Serialize>(frames: &[(T, Vec<u8>)]) -> Vec<u8> {
    let mut chunks = VecDeque::from([stream::greeting(SENDER)]);
    frames.iter().for_each(|(message, payload)| {
        stream::encode(message, payload.clone().into(), &mut chunks);
    });
    chunks.make_contiguous().concat()
}

fn decode<T: serde::de::DeserializeOwned>(
    bytes: &[u8],
    chunk_size: usize,
) -> Result<Vec<Item<T>>, Error> {
    let (mut decoder, mut items) = (Decoder::default(), Vec::new());
    for mut chunk in bytes.chunks(chunk_size).map(Bytes::copy_from_slice) {
        while let Some(item) = decoder.next(&mut chunk)? {
            items.push(item);
        }
    }
    Ok(items)
}

fn journal() -> Vec<u8> {
    let (request, team) = (RequestId(300), TeamId(1));
    let members = [5, 2, 3].into_iter().map(ProcessId).collect();
    let entries = vec![
        Entry::Compute(Span(123_456)),
        Entry::Define(Box::new(Definition::Team {
            id: team,
            context: ContextId(4),
            members,
            split: None,
        })),
        Entry::Define(Box::new(Definition::TeamName {
            id: team,
            name: "grid".into(),
        })),
        Entry::Collective {
            request,
            team,
            lane: Lane(0),
            blocking: true,
            call: Box::new(Collective::Barrier),
        },
        Entry::Wait {
            goal: Goal::All([request].as_slice().into()),
            patience: None,
            question: None,
        },
    ];
    encode(&[(
        ToCoordinator::Journal {
            entries,
            unprompted: false,
            outside: Span::ZERO,
        },
        Vec::new(),
    )])
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn frames_survive_any_cutting(sizes in prop::collection::vec((any::<u64>(), 0..1500usize), 0..6), chunk_size in 1..2000usize) {
        let frames: Vec<(u64, Vec<u8>)> = sizes.into_iter().map(|(message, size)| (message, vec![message as u8; size])).collect();
        let expected = frames.iter().map(|(message, payload)| Item::Frame(*message, payload.clone().into()));
        let expected: Vec<Item<u64>> = [Item::Greeting(SENDER)].into_iter().chain(expected).collect();
        prop_assert_eq!(decode(&encode(&frames), chunk_size).unwrap(), expected);
    }

    #[test]
    fn damage_gives_one_verdict_however_it_is_cut(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6), chunk_size in 1..40usize) {
        let mut bytes = journal();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        let verdict = |chunk_size| format!("{:?}", decode::<ToCoordinator>(&bytes, chunk_size));
        prop_assert_eq!(verdict(chunk_size), verdict(usize::MAX));
    }
}

#[test]
fn foreign_versions_and_oversized_frames_are_refused() {
    let refusal = |place: usize, patch: &[u8]| {
        let mut bytes = journal();
        bytes[place..][..patch.len()].copy_from_slice(patch);
        decode::<ToCoordinator>(&bytes, usize::MAX).unwrap_err()
    };
    assert!(matches!(refusal(0, b"GET "), Error::Foreign));
    assert!(matches!(refusal(4, &[99]), Error::Version(99)));
    assert!(matches!(refusal(12, &[255; 4]), Error::TooLarge { .. }));
}

#[test]
fn a_huge_length_allocates_nothing() {
    let length_of_a_terabyte = [253, 0, 0, 0, 0, 0, 1, 0, 0];
    assert!(codec::decode::<String>(&length_of_a_terabyte).is_err());
}
