//! Polls that a rank answers by itself.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_coordinator::network::{Network, Scenario};
use smpi_coordinator::timeline::Timeline;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::{Patience, Quorum};
use smpi_mpi_core::journal::{Entry, Goal, Notice, Outcome, Pacing, QuestionId};
use smpi_mpi_core::time::{Moment, Span};

use crate::job::{LATENCY, run_both_ways};
use crate::program::{Op, pattern};
use crate::random::programs;

#[test]
fn a_rank_that_computes_cannot_reach_a_poller_within_a_latency() {
    let scenario = Scenario::new(Network::star(LATENCY, 1e9, 0));
    let mut timeline = Timeline::new(scenario, Pacing::RunAhead, 2);
    let poll = Entry::Wait {
        goal: Goal::Any(Default::default()),
        patience: Some(Span::from_nanos(100)),
        question: Some(QuestionId(1)),
    };
    let work = Span::from_micros(3);
    timeline.submit(ProcessId(0), [poll]);
    timeline.submit(ProcessId(1), [Entry::Compute(work)]);
    timeline.run(None);
    let Some((_, Notice::Answer(answer))) = timeline.poll_notice() else {
        panic!("the poll has no answer");
    };
    let quiet_until = Moment::START + work + LATENCY;
    assert_eq!(answer.outcome, Outcome::Failed { quiet_until });
}

#[test]
fn programs_that_poll_between_all_steps_agree_with_lockstep() {
    let patience = Patience::Poll;
    let polls = [
        Op::Wait {
            all: true,
            quorum: Quorum::Some,
            patience,
        },
        Op::Probe {
            pattern: pattern(0, None, None),
            claims: false,
            patience,
        },
    ];
    for seed in 0..100 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut programs = programs(random);
        for program in &mut programs {
            for op in std::mem::take(program) {
                let work = Op::Compute(*[0, 1000, 2500].choose(random).unwrap());
                let poll = polls.choose(random).unwrap();
                let rounds = random.random_range(0..8);
                program.extend((0..rounds).flat_map(|_| [work.clone(), poll.clone()]));
                program.extend([Op::Clock, op]);
            }
        }
        run_both_ways(&programs, 2 * seed..2 * (seed + 1));
    }
}
