//! Fences, locks, atomics and shared counters.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_coordinator::network::{Network, Scenario};
use smpi_coordinator::timeline::{Status, Timeline};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Goal, Notice, Outcome, Pacing, Query, QuestionId};
use smpi_mpi_core::message::{ContextId, SendMode};
use smpi_mpi_core::registry::RegistryRequest;
use smpi_mpi_core::time::{Moment, Span};

use crate::job::{LATENCY, run_both_ways};
use crate::program::{Op, WAIT, WAIT_ALL, locked, pattern};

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
                    (2, _) => vec![Op::AskRegistry(RegistryRequest::FetchAdd {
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

/// Rank 0 swaps alone, releases rank 1 in one of three ways, and then races with it.
#[test]
fn a_rank_that_was_alone_takes_turns_again_once_it_releases_another() {
    let swaps = vec![vec![Op::Swap(2), WAIT, Op::Compute(3000)]; 8].concat();
    let send = Op::Send {
        to: 1,
        context: 0,
        tag: 0,
        bytes: 1,
        mode: SendMode::Standard,
    };
    let receive = Op::Receive(pattern(0, Some(0), None));
    let bcast = Op::Bcast { root: 0, bytes: 1 };
    let [lock, .., unlock] = locked(0, true);
    let ways = [
        (vec![], send, vec![receive, WAIT], vec![]),
        (
            vec![],
            bcast.clone(),
            vec![bcast.clone(), WAIT],
            vec![bcast],
        ),
        (vec![lock.clone()], unlock, vec![lock], vec![]),
    ];
    for (prelude, release, wait, bystander) in ways {
        let programs = [
            [&prelude[..], &swaps, &[release], &swaps, &FENCE].concat(),
            [&wait[..], &swaps, &FENCE].concat(),
            [&bystander[..], &FENCE].concat(),
        ];
        assert_eq!(run_both_ways(&programs, 0..24).status, Status::Finished);
    }
}

#[test]
fn a_rank_is_alone_only_while_nothing_else_can_happen() {
    let outcome_beside = |other: Entry| {
        let scenario = Scenario::new(Network::star(LATENCY, 1e9, 0));
        let mut timeline = Timeline::new(scenario, Pacing::RunAhead, 2);
        let (query, question) = (Query::Clock, QuestionId(1));
        timeline.submit(ProcessId(0), [other]);
        timeline.submit(ProcessId(1), [Entry::Ask { query, question }]);
        timeline.run(None);
        match timeline.poll_notice() {
            Some((_, Notice::Answer(answer))) => answer.outcome,
            notice => panic!("{notice:?} is no answer"),
        }
    };
    let wait = |patience| Entry::Wait {
        goal: Goal::Any(Default::default()),
        patience,
        question: None,
    };
    assert_eq!(outcome_beside(wait(None)), Outcome::Alone);
    assert_eq!(outcome_beside(wait(Some(LATENCY))), Outcome::Done);
    assert_eq!(outcome_beside(Entry::Compute(LATENCY)), Outcome::Done);
}

#[test]
fn an_operation_on_a_rank_itself_takes_time() {
    let program = vec![vec![Op::Swap(0), WAIT]; 10].concat();
    let run = run_both_ways(&[program], 0..6);
    assert!(run.end >= Moment::START + Span::from_micros(1), "{run:?}");
}
