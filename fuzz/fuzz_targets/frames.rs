//! Any bytes, however they are cut into packets, decode to the same frames or the same refusal.
//!
//!     cargo fuzz run --sanitizer none frames -- -max_total_time=60 -malloc_limit_mb=300000
//!
//! The limit allows for the address space that a payload's announced size reserves.
#![no_main]

use bytes::Bytes;
use serde::de::DeserializeOwned;
use smpi_proto::frames::{COORDINATOR, PeerMessage, ToCoordinator, ToRank};
use smpi_proto::stream::{Decoder, greeting};

fn decode<T: DeserializeOwned>(stream: &[u8], packet_size: usize) -> (usize, bool) {
    let (mut decoder, mut frames) = (Decoder::<T>::default(), 0);
    for mut packet in stream.chunks(packet_size).map(Bytes::copy_from_slice) {
        loop {
            match decoder.next(&mut packet) {
                Ok(Some(_)) => frames += 1,
                Ok(None) => break,
                // Only a payload that arrives in pieces needs memory of its own.
                Err(smpi_proto::Error::NoMemory(_)) => return (frames, false),
                Err(_) => return (frames, true),
            }
        }
    }
    (frames, false)
}

fn compare<T: DeserializeOwned>(stream: &[u8], packet_size: usize) {
    assert_eq!(
        decode::<T>(stream, stream.len().max(1)),
        decode::<T>(stream, packet_size)
    );
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, packet_size, body @ ..] = input else {
        return;
    };
    // A fuzzer seldom guesses a greeting, or the size of a head.
    let (greeting, size) = (greeting(COORDINATOR), (body.len() as u32).to_le_bytes());
    let stream = match choice / 3 % 3 {
        0 => body.to_vec(),
        1 => [&greeting, body].concat(),
        _ => [&greeting, &size[..], body].concat(),
    };
    let compare = [
        compare::<PeerMessage>,
        compare::<ToCoordinator>,
        compare::<ToRank>,
    ];
    compare[usize::from(choice % 3)](&stream, usize::from(*packet_size) + 1);
});
