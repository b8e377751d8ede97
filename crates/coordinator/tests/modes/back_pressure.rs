//! A sender that runs ahead: memory stays bounded, and results and times stay the same.
//!
//! The random programs also run with windows of all sizes.

use smpi_coordinator::timeline::Status;
use smpi_mpi_core::journal::Pacing;
use smpi_mpi_core::message::SendMode;

use crate::job::{Conditions, run, run_under, timeline};
use crate::memory::Usage;
use crate::program::{Op, WAIT, WAIT_ALL, pattern};

const BYTES: usize = 2000;
const WINDOW: usize = 10 * BYTES;
const MESSAGES: usize = 200;
const WORK: Op = Op::Compute(100_000);

fn send(to: u32, tag: i64, mode: SendMode) -> Op {
    Op::Send {
        to,
        context: 0,
        tag,
        bytes: BYTES,
        mode,
    }
}

fn receive(source: Option<u32>, tag: i64) -> Op {
    Op::Receive(pattern(0, source, Some(tag)))
}

fn repeat(ops: &[Op]) -> Vec<Op> {
    (0..MESSAGES).flat_map(|_| ops).cloned().collect()
}

fn flood(to: u32) -> Vec<Op> {
    repeat(&[send(to, 0, SendMode::Standard), WAIT])
}

fn drain(source: Option<u32>) -> Vec<Op> {
    repeat(&[WORK, receive(source, 0), WAIT])
}

/// Checks results, times and memory under several orders of real events.
#[track_caller]
fn check(programs: &[Vec<Op>], pacing: Pacing) -> Vec<Usage> {
    let without_window = run(programs, Pacing::Lockstep, 0);
    assert_eq!(without_window.status, Status::Finished);
    let mut usages = Vec::new();
    for seed in 0..4 {
        let conditions = Conditions {
            seed,
            checkpoint_interval: 32,
            send_window: WINDOW as u64,
            hasty_reviews: false,
        };
        let (run, _, usage) = run_under(conditions, timeline(pacing, programs.len()), programs);
        assert_eq!(run, without_window, "with seed {seed}");
        usages.extend(usage);
    }
    let bound = (programs.len() + 2) * WINDOW;
    assert!(usages.iter().all(|usage| usage.peak <= bound), "{usages:?}");
    usages
}

#[track_caller]
fn check_that_senders_wait(programs: &[Vec<Op>]) {
    let usages = check(programs, Pacing::RunAhead);
    assert!(
        usages.iter().all(|usage| usage.overflowed == 0),
        "{usages:?}"
    );
}

#[track_caller]
fn check_that_senders_go_on(programs: &[Vec<Op>], pacing: Pacing) {
    let usages = check(programs, pacing);
    assert!(usages.iter().any(|usage| usage.overflowed > 0));
}

#[test]
fn a_sender_waits_for_a_slow_receiver() {
    check_that_senders_wait(&[drain(Some(1)), flood(0)]);
    for mode in [SendMode::Buffered, SendMode::Synchronous] {
        check_that_senders_wait(&[drain(Some(1)), repeat(&[send(0, 0, mode)])]);
    }
}

#[test]
fn many_senders_wait_for_one_receiver() {
    let in_turn = [1, 2, 3].map(|source| [receive(Some(source), 0), WAIT, WORK]);
    check_that_senders_wait(&[repeat(in_turn.as_flattened()), flood(0), flood(0), flood(0)]);
}

#[test]
fn a_pipeline_waits_for_its_last_stage() {
    let middle = [
        receive(Some(0), 0),
        WAIT,
        send(2, 0, SendMode::Standard),
        WAIT,
    ];
    check_that_senders_wait(&[flood(1), repeat(&middle), drain(Some(1))]);
}

#[test]
fn collectives_wait_for_their_slowest_rank() {
    let (root, bytes, count) = (0, BYTES, BYTES as u64);
    for (call, slow) in [
        (Op::Bcast { root, bytes }, 3),
        (Op::Reduce { root, count }, 0),
    ] {
        let mut programs = vec![repeat(&[call.clone(), WAIT]); 4];
        programs[slow] = repeat(&[WORK, call, WAIT]);
        check_that_senders_wait(&programs);
    }
}

#[test]
fn ranks_may_flood_each_other_before_receiving() {
    for size in [2u32, 3] {
        let program = |rank: u32| {
            [
                flood((rank + 1) % size),
                drain(Some((rank + size - 1) % size)),
            ]
            .concat()
        };
        let programs: Vec<_> = (0..size).map(program).collect();
        check_that_senders_go_on(&programs, Pacing::RunAhead);
    }
}

#[test]
fn a_receiver_may_need_a_later_message_first() {
    let last = |to| vec![send(to, 1, SendMode::Standard), WAIT];
    let first = |source| vec![receive(Some(source), 1), WAIT];
    let direct = [[first(1), drain(Some(1))], [flood(0), last(0)]];
    check_that_senders_go_on(&direct.map(|parts| parts.concat()), Pacing::RunAhead);
    let relayed = [
        [first(2), drain(Some(1))],
        [flood(0), last(2)],
        [first(1), last(0)],
    ];
    check_that_senders_go_on(&relayed.map(|parts| parts.concat()), Pacing::RunAhead);
    let barrier = || vec![Op::Allreduce(1), WAIT_ALL];
    let behind_barrier = [[barrier(), drain(Some(1))], [flood(0), barrier()]];
    check_that_senders_go_on(
        &behind_barrier.map(|parts| parts.concat()),
        Pacing::RunAhead,
    );
}

#[test]
fn a_receiver_may_need_the_simulation_to_get_past_the_sender() {
    check_that_senders_go_on(&[drain(None), flood(0)], Pacing::RunAhead);
    check_that_senders_go_on(&[drain(Some(1)), flood(0)], Pacing::Lockstep);
}
