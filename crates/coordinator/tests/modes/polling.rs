//! Polls that a rank answers by itself.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_coordinator::network::{Model, Network, NetworkSpec, Platform, Scenario, Topology};
use smpi_coordinator::timeline::{Status, Timeline};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::{Patience, Quorum};
use smpi_mpi_core::journal::{Entry, Goal, Lookahead, Notice, Outcome, Pacing, QuestionId};
use smpi_mpi_core::time::{Moment, Span};

use crate::cluster::Cluster;
use crate::job::{LATENCY, run_both_ways_on, timeline};
use crate::program::{Op, pattern};
use crate::random::programs;
use crate::replay::{record_on, replay_on};

const PROGRAMS: u64 = 120;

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
    let lookahead = Lookahead {
        quiet_until,
        ..Lookahead::default()
    };
    assert_eq!(answer.outcome, Outcome::Failed(lookahead));
}

/// Random programs with a loop of polls before each step. Some are long enough to skip.
fn polling_programs(random: &mut ChaCha8Rng) -> Vec<Vec<Op>> {
    let patience = Patience::Poll;
    let wait = |all, quorum| Op::Wait {
        all,
        quorum,
        patience,
    };
    let probe = |tag| Op::Probe {
        pattern: pattern(0, None, tag),
        claims: false,
        patience,
    };
    let polls = [
        wait(true, Quorum::Some),
        wait(false, Quorum::All),
        probe(None),
        probe(Some(1)),
        Op::Clock,
    ];
    let mut programs = programs(random);
    // The end of any computing wakes a rank that watches its window, and the modes cut computing
    // into different pieces. Runs that must repeat exactly have none.
    let has_windows = random.random_ratio(1, 3);
    let works: &[u64] = if has_windows { &[0] } else { &[0, 0, 70, 2500] };
    for program in &mut programs {
        let ops = std::mem::take(program);
        program.extend((has_windows && random.random()).then_some(Op::AddWindow));
        for op in ops {
            let work = Op::Compute(*works.choose(random).unwrap());
            let calls = random.random_range(1..3);
            let round: Vec<_> = polls
                .choose_multiple(random, calls)
                .chain([&work])
                .collect();
            let rounds = *[0, 1, 2, 7, 150].choose(random).unwrap();
            program.extend(round.repeat(rounds).into_iter().cloned());
            let op = match op {
                Op::Compute(nanos) if has_windows => Op::Sleep(nanos),
                op => op,
            };
            program.extend([Op::Clock, op]);
        }
    }
    programs
}

/// One of the three kinds of model, on which loops skip early.
fn timelines(random: &mut ChaCha8Rng) -> impl Fn(Pacing, usize) -> Timeline + use<> {
    let (cluster, kind) = (Cluster::random(random), random.random_range(0..3));
    move |pacing, ranks| {
        let platform = Platform::generated(Topology::Flat(8), LATENCY.seconds(), 1e9, 1);
        let model = Model {
            envelope_travels: kind == 1,
            ..Model::plain(4096)
        };
        let network = Network::new(NetworkSpec::new(platform.unwrap(), model, ranks));
        let mut timeline = match kind {
            0 => cluster.timeline(pacing, ranks),
            _ => Timeline::new(Scenario::new(network.unwrap()), pacing, ranks),
        };
        timeline.set_polls_before_skip(70);
        timeline
    }
}

#[test]
#[ignore = "long: run it with -- --ignored"]
fn programs_that_poll_between_all_steps_agree_with_lockstep() {
    for seed in 0..PROGRAMS {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let programs = polling_programs(random);
        run_both_ways_on(timelines(random), &programs, 2 * seed..2 * (seed + 1));
    }
}

#[test]
fn programs_that_poll_replay_to_the_same_time() {
    for seed in 0..PROGRAMS {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (programs, timeline) = (polling_programs(random), timelines(random));
        let timeline = || timeline(Pacing::RunAhead, programs.len());
        let (run, recording) = record_on(timeline(), &programs);
        if run.status == Status::Finished {
            let (_, findings, _) = replay_on(timeline(), &recording);
            assert_eq!(Moment::START + findings.total, run.end, "with seed {seed}");
        }
    }
}

#[test]
fn a_rank_that_is_not_next_has_its_poll_answered_while_another_is_silent() {
    let mut timeline = timeline(Pacing::RunAhead, 2);
    let poll = Entry::Wait {
        goal: Goal::NOTHING,
        patience: Some(Span::from_nanos(100)),
        question: Some(QuestionId(1)),
    };
    timeline.submit(ProcessId(1), [Entry::Compute(Span::from_micros(1)), poll]);
    assert_eq!(timeline.run(None), Status::HeldUpBy(ProcessId(0)));
    let Some((ProcessId(1), Notice::Answer(answer))) = timeline.poll_notice() else {
        panic!("the poll has no answer");
    };
    assert_eq!(answer.now, Moment::START + Span::from_nanos(1100));
}
