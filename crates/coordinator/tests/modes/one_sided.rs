//! Fences, locks, atomics and shared counters.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_coordinator::timeline::Status;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::registry::Petition;
use smpi_mpi_core::time::{Moment, Span};

use crate::job::run_both_ways;
use crate::program::{Op, WAIT, WAIT_ALL, locked};

const FENCE: [Op; 3] = [WAIT_ALL, Op::Allreduce(1), WAIT];

/// Epochs between fences. In each, all ranks use puts to disjoint targets, or atomics, or locks.
fn programs(random: &mut ChaCha8Rng) -> Vec<Vec<Op>> {
    let size = random.random_range(2..6);
    let mut programs = vec![Vec::new(); size as usize];
    for _ in 0..random.random_range(1..5) {
        let (epoch, shift) = (random.random_range(0..3), random.random_range(0..size));
        for (rank, program) in (0..).zip(&mut programs) {
            for _ in 0..random.random_range(0..12) {
                let target = random.random_range(0..size.min(3));
                program.extend(match (random.random_range(0..8), epoch) {
                    (0, _) => vec![Op::Compute(random.random_range(500..30_000))],
                    (1, _) => vec![WAIT_ALL, Op::Clock],
                    (2, _) => vec![Op::Petition(Petition::FetchAdd {
                        counter: ContextId(0),
                        delta: 1,
                    })],
                    (_, 0) => vec![Op::LoneSwap((rank + shift) % size)],
                    (_, 1) => vec![Op::Swap(target)],
                    _ => locked(target, random.random()).to_vec(),
                });
            }
            program.extend(FENCE);
        }
    }
    programs
}

#[test]
fn random_epochs_agree_with_lockstep() {
    for seed in 0..80 {
        let programs = programs(&mut ChaCha8Rng::seed_from_u64(seed));
        let run = run_both_ways(&programs, 6 * seed..6 * (seed + 1));
        assert_eq!(run.status, Status::Finished, "{programs:?}");
    }
}

#[test]
fn an_operation_on_a_rank_itself_takes_time() {
    let program = vec![vec![Op::Swap(0), WAIT]; 10].concat();
    let run = run_both_ways(&[program], 0..6);
    assert!(run.end >= Moment::START + Span::from_micros(1), "{run:?}");
}
