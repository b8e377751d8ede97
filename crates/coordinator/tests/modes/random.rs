//! Random programs.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_coordinator::timeline::Status;
use smpi_mpi_core::engine::{Patience, Quorum};
use smpi_mpi_core::message::{ContextId, SendMode};
use smpi_mpi_core::registry::RegistryRequest;

use crate::job::{EAGER_LIMIT, run_both_ways};
use crate::program::{Op, WAIT, locked, pattern};

/// Each send has its receive, so only a wildcard, a cancellation or an early wait can deadlock.
pub fn programs(random: &mut ChaCha8Rng) -> Vec<Vec<Op>> {
    let size = random.random_range(2..6);
    let mut programs = vec![Vec::new(); size];
    for _ in 0..random.random_range(5..40) {
        let (rank, peer) = (
            random.random_range(0..size),
            random.random_range(0..size) as u32,
        );
        let (context, tag) = (2 * random.random_range(0..2), random.random_range(0..3));
        let bytes = *[0, 1, 1000, EAGER_LIMIT - 1, EAGER_LIMIT, 30_000]
            .choose(random)
            .unwrap();
        let wanted = pattern(
            context,
            random.random_bool(0.8).then_some(peer),
            random.random_bool(0.8).then_some(tag),
        );
        let patience = if random.random() {
            Patience::Block
        } else {
            Patience::Poll
        };
        let ops = match random.random_range(0..20) {
            kind @ 0..8 => {
                let mode = *[
                    SendMode::Standard,
                    SendMode::Standard,
                    SendMode::Buffered,
                    SendMode::Synchronous,
                ]
                .choose(random)
                .unwrap();
                programs[peer as usize].push(Op::Send {
                    to: rank as u32,
                    context,
                    tag,
                    bytes,
                    mode,
                });
                match kind {
                    0 => vec![Op::Probe {
                        pattern: wanted,
                        claims: true,
                        patience: Patience::Block,
                    }],
                    1 => vec![
                        Op::Probe {
                            pattern: wanted,
                            claims: false,
                            patience,
                        },
                        Op::Receive(wanted),
                    ],
                    2 => vec![Op::Receive(wanted), Op::Cancel],
                    3 => vec![Op::Receive(wanted), WAIT],
                    _ => vec![Op::Receive(wanted)],
                }
            }
            8..11 => vec![Op::Compute(
                *[500, 1000, 10_000, 25_000].choose(random).unwrap(),
            )],
            11..14 => {
                let quorum = *[Quorum::All, Quorum::One, Quorum::Some]
                    .choose(random)
                    .unwrap();
                vec![Op::Wait {
                    all: random.random(),
                    quorum,
                    patience,
                }]
            }
            14 => vec![Op::Spin(30)],
            15 => vec![Op::Clock, Op::Clock, Op::Sleep(3000), Op::Clock],
            16 => vec![Op::AskRegistry(RegistryRequest::FetchAdd {
                counter: ContextId(0),
                delta: 1,
            })],
            17 => locked(peer, random.random()).to_vec(),
            kind => {
                let collective = if kind == 18 {
                    Op::Allreduce(bytes as u64)
                } else {
                    Op::Bcast { root: rank, bytes }
                };
                programs
                    .iter_mut()
                    .for_each(|program| program.push(collective.clone()));
                Vec::new()
            }
        };
        programs[rank].extend(ops);
    }
    programs
}

#[test]
fn random_programs_agree_with_lockstep() {
    const PROGRAMS: u64 = 600;
    let finishes = |seed: &u64| {
        let programs = programs(&mut ChaCha8Rng::seed_from_u64(*seed));
        run_both_ways(&programs, 6 * seed..6 * (seed + 1)).status == Status::Finished
    };
    let finished = (0..PROGRAMS).filter(finishes).count() as u64;
    assert!(
        finished > PROGRAMS / 2,
        "only {finished} programs ran to their end"
    );
}
