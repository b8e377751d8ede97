//! Recordings and analyses of random programs.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use smpi_analysis::findings::{Activity, Analyst, Cost, Findings};
use smpi_analysis::recording::{Ending, Player, Record, Recorder, Source, encoding};
use smpi_coordinator::network::{Network, Scenario};
use smpi_coordinator::timeline::{Observer, Status, Timeline};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::{Patience, Quorum};
use smpi_mpi_core::journal::Pacing;
use smpi_mpi_core::time::{Moment, Span};

use crate::job::{Run, run_on};
use crate::program::{Op, WAIT, locked, pattern};
use crate::random::programs;

const PROGRAMS: u64 = 250;

/// Latency in nanoseconds, bytes per second, and the eager limit.
type Machine = (u64, f64, u64);

#[derive(Clone, Default)]
pub struct Recording(BTreeMap<ProcessId, VecDeque<Vec<Record>>>);

impl Source for Recording {
    type Error = Infallible;

    fn next_block(&mut self, process: ProcessId) -> Result<Option<Vec<Record>>, Infallible> {
        Ok(self.0.get_mut(&process).and_then(VecDeque::pop_front))
    }
}

fn machine(random: &mut ChaCha8Rng) -> Machine {
    (
        *[0, 300, 10_000, 77_000].choose(random).unwrap(),
        *[1e8, 1e9, f64::INFINITY].choose(random).unwrap(),
        *[1, 4096, 1 << 20].choose(random).unwrap(),
    )
}

fn timeline((latency, bandwidth, eager_limit): Machine, ranks: usize) -> Timeline {
    let network = Network::star(Span::from_nanos(latency), bandwidth, eager_limit);
    Timeline::new(Scenario::new(network), Pacing::RunAhead, ranks)
}

fn observe<O: Observer>(programs: &[Vec<Op>], machine: Machine, observer: O) -> (Run, Box<O>) {
    observe_on(timeline(machine, programs.len()), programs, observer)
}

fn observe_on<O: Observer>(
    mut timeline: Timeline,
    programs: &[Vec<Op>],
    observer: O,
) -> (Run, Box<O>) {
    timeline.observe(observer);
    let (run, mut timeline) = run_on(timeline, programs, 1);
    (run, timeline.dismiss().unwrap())
}

fn record(programs: &[Vec<Op>], machine: Machine) -> (Run, Recording) {
    record_on(timeline(machine, programs.len()), programs)
}

pub fn record_on(timeline: Timeline, programs: &[Vec<Op>]) -> (Run, Recording) {
    let (run, mut recorder) = observe_on(timeline, programs, Recorder::new(programs.len()));
    let mut recording = Recording::default();
    recorder.flush();
    for block in recorder.blocks() {
        let records = encoding::decode(&block.bytes).unwrap();
        recording
            .0
            .entry(block.process)
            .or_default()
            .push_back(records);
    }
    (run, recording)
}

fn replay(recording: &Recording, machine: Machine) -> (Ending, Findings, u64) {
    replay_on(timeline(machine, recording.0.len()), recording)
}

pub fn replay_on(timeline: Timeline, recording: &Recording) -> (Ending, Findings, u64) {
    let (ranks, mut source) = (recording.0.len(), recording.clone());
    let mut player = Player::new(timeline);
    player.timeline.observe(Analyst::new(ranks, false));
    let ending = std::iter::repeat_with(|| player.step(&mut source).unwrap())
        .flatten()
        .next();
    let mut analyst = player.timeline.dismiss::<Analyst>().unwrap();
    (
        ending.unwrap(),
        checked(analyst.finish(player.timeline.now())),
        player.choices,
    )
}

#[track_caller]
fn checked(findings: Findings) -> Findings {
    let sum =
        |spans: &mut dyn Iterator<Item = Span>| spans.fold(Span::ZERO, |sum, span| sum + span);
    for rank in &findings.ranks {
        assert_eq!(rank.total.total(), findings.total);
        assert_eq!(
            sum(&mut rank.slots.iter().map(|slot| slot.total())),
            findings.total
        );
    }
    assert_eq!(findings.breakdown().total(), findings.total);
    assert_eq!(
        sum(&mut findings.critical_path.iter().map(|(_, span)| *span)),
        findings.total
    );
    findings
}

/// Takes out all that depends on time, but for readings of the clock.
fn without_choices(mut programs: Vec<Vec<Op>>) -> Vec<Vec<Op>> {
    let mut receives = vec![Vec::new(); programs.len()];
    for (from, program) in (0..).zip(&programs) {
        for op in program {
            if let Op::Send {
                to, context, tag, ..
            } = *op
            {
                receives[to as usize].push(pattern(context, Some(from), Some(tag)));
            }
        }
    }
    for (program, mut receives) in programs.iter_mut().zip(receives) {
        let steady = |op| match op {
            Op::Receive(_) | Op::Probe { claims: true, .. } => receives.pop().map(Op::Receive),
            Op::Wait { all, .. } => Some(Op::Wait {
                all,
                quorum: Quorum::All,
                patience: Patience::Block,
            }),
            Op::Spin(_) | Op::Cancel => Some(Op::Clock),
            Op::Probe { .. } | Op::AskRegistry(_) => None,
            op => Some(op),
        };
        *program = program.drain(..).filter_map(steady).collect();
    }
    programs
}

#[test]
fn without_choices_a_replay_on_any_network_takes_the_time_of_a_live_run_there() {
    let mut compared = 0;
    for seed in 0..2 * PROGRAMS {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (programs, here, there) = (
            without_choices(programs(random)),
            machine(random),
            machine(random),
        );
        let (recorded, recording) = record(&programs, here);
        if recorded.status == Status::Finished {
            let (live, _) = run_on(timeline(there, programs.len()), &programs, seed);
            let (ending, findings, _) = replay(&recording, there);
            assert_eq!(
                ending == Ending::Finished,
                live.status == Status::Finished,
                "seed {seed}"
            );
            if ending == Ending::Finished {
                assert_eq!(Moment::START + findings.total, live.end, "seed {seed}");
                compared += 1;
            }
        }
    }
    assert!(
        compared > PROGRAMS / 2,
        "only {compared} programs were compared"
    );
}

#[test]
fn recorded_choices_give_the_same_time_here_and_no_deadlock_elsewhere() {
    for seed in 0..PROGRAMS {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (programs, here, there) = (programs(random), machine(random), machine(random));
        let (live, recording) = record(&programs, here);
        let (ending, findings, _) = replay(&recording, here);
        if live.status == Status::Finished {
            assert_eq!(Moment::START + findings.total, live.end, "seed {seed}");
            assert_eq!(ending, Ending::Finished, "seed {seed}");
            let (ending, ..) = replay(&recording, (there.0, there.1, here.2));
            assert_eq!(ending, Ending::Finished, "seed {seed}");
        } else {
            let stands_still = matches!(ending, Ending::Deadlock(_) | Ending::OrderNotKept(_));
            assert!(stands_still, "seed {seed}");
        }
    }
}

#[test]
fn an_analysis_accounts_for_all_the_time_and_changes_none() {
    for seed in 0..PROGRAMS {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (programs, machine) = (programs(random), machine(random));
        let (unobserved, _) = run_on(timeline(machine, programs.len()), &programs, 1);
        let (run, mut analyst) = observe(&programs, machine, Analyst::new(programs.len(), false));
        assert_eq!(
            (&run.status, run.end),
            (&unobserved.status, unobserved.end),
            "seed {seed}"
        );
        checked(analyst.finish(run.end));
    }
}

fn send(to: u32, bytes: usize) -> Op {
    Op::Send {
        to,
        context: 0,
        tag: 0,
        bytes,
        mode: smpi_mpi_core::message::SendMode::Standard,
    }
}

const SLOW: Machine = (1_000_000, 1e9, 4096);
const FAST: Machine = (1000, 1e9, 4096);

#[test]
fn a_wait_is_split_where_the_partner_arrives() {
    let receiver = vec![
        Op::Compute(20_000),
        Op::Receive(pattern(0, Some(1), Some(0))),
        WAIT,
    ];
    let programs = [receiver, vec![Op::Compute(50_000), send(0, 8000), WAIT]];
    let (_, findings, _) = replay(&record(&programs, SLOW).1, FAST);
    let micros = |span: Span| span.0 / 1_000_000;
    assert_eq!(
        Activity::ALL.map(|it| micros(findings.ranks[0].total[it])),
        [20, 9, 30, 0]
    );
    let path = findings
        .critical_path
        .iter()
        .map(|(step, span)| (step.cost, step.process.0, micros(*span)));
    let expected = [
        (Cost::Computing, 1, 50),
        (Cost::Bandwidth, 1, 8),
        (Cost::Latency, 1, 1),
    ];
    assert_eq!(path.collect::<Vec<_>>(), expected);
}

#[test]
fn a_spin_loop_gains_from_a_faster_network() {
    let programs = [
        vec![Op::Receive(pattern(0, Some(1), Some(0))), Op::Spin(1000)],
        vec![send(0, 0)],
    ];
    let (_, findings, choices) = replay(&record(&programs, SLOW).1, FAST);
    assert_eq!(findings.total, Span::from_micros(1));
    assert!(choices > 0);
}

#[test]
fn locks_keep_their_order() {
    // Rank 1 asks first only while the message to rank 0 is slow.
    let receive = [Op::Receive(pattern(0, Some(2), Some(0))), WAIT];
    let first = [&receive[..], &locked(2, true), &[Op::Compute(5_000_000)]].concat();
    let second = [&[Op::Compute(500_000)][..], &locked(2, true)].concat();
    let (_, recording) = record(&[first, second, vec![send(0, 0)]], SLOW);
    let (_, findings, _) = replay(&recording, (1000, f64::INFINITY, 4096));
    assert_eq!(findings.total, Span::from_micros(500 + 2 + 2 + 5000));
}
