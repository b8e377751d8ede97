//! For each rule of simulated time, a program that goes wrong without it.

use smpi_coordinator::timeline::Status;
use smpi_mpi_core::engine::Patience;
use smpi_mpi_core::message::SendMode;
use smpi_mpi_core::time::Moment;

use crate::job::run_both_ways;
use crate::program::{Op, WAIT, pattern};

fn send(to: u32, tag: i64, bytes: usize) -> Op {
    Op::Send {
        to,
        context: 0,
        tag,
        bytes,
        mode: SendMode::Standard,
    }
}

fn receive(source: Option<u32>, tag: Option<i64>) -> Op {
    Op::Receive(pattern(0, source, tag))
}

fn probe(source: u32, patience: Patience) -> Op {
    Op::Probe {
        pattern: pattern(0, Some(source), None),
        claims: false,
        patience,
    }
}

/// Checks the start of each of the first things that rank 0 sees.
#[track_caller]
fn expect(programs: &[Vec<Op>], starts: &[&str]) {
    let run = run_both_ways(programs, 0..12);
    assert_eq!(run.status, Status::Finished);
    let seen = &run.seen[0];
    assert!(
        seen.len() >= starts.len()
            && seen
                .iter()
                .zip(starts)
                .all(|(seen, start)| seen.starts_with(start)),
        "{seen:?}"
    );
}

#[test]
fn a_lone_message_takes_latency_plus_size_over_bandwidth() {
    expect(
        &[vec![receive(Some(1), None)], vec![send(0, 0, 1000)]],
        &["got 1000", "time 11000000"],
    );
    expect(
        &[vec![receive(Some(1), None)], vec![send(0, 0, 30_000)]],
        &["got 30000", "time 40000000"],
    );
}

#[test]
fn only_a_large_message_waits_for_its_receive() {
    for late in [4_000, 50_000] {
        let receiver = vec![Op::Compute(late), receive(Some(1), None)];
        let (small, large) = (late.max(11_000) * 1000, (late + 40_000) * 1000);
        expect(
            &[receiver.clone(), vec![send(0, 0, 1000)]],
            &["got", &format!("time {small}")],
        );
        expect(
            &[receiver, vec![send(0, 0, 30_000)]],
            &["got", &format!("time {large}")],
        );
    }
}

#[test]
fn a_wildcard_takes_the_first_in_simulated_time_and_then_the_lower_rank() {
    let receiver = vec![receive(None, None), WAIT, receive(None, None), WAIT];
    expect(
        &[receiver.clone(), vec![send(0, 0, 1)], vec![send(0, 0, 1)]],
        &["got 1 bytes from 1"],
    );
    expect(
        &[
            receiver,
            vec![Op::Compute(1000), send(0, 0, 1)],
            vec![send(0, 0, 1)],
        ],
        &["got 1 bytes from 2"],
    );
}

#[test]
fn a_blocked_rank_does_not_hold_up_a_poll() {
    expect(
        &[
            vec![probe(1, Patience::Poll), send(1, 0, 1)],
            vec![receive(Some(0), None), WAIT],
        ],
        &["found nothing"],
    );
}

#[test]
fn envelopes_keep_their_order_whatever_the_size() {
    let receiver = vec![
        probe(1, Patience::Block),
        receive(Some(1), None),
        receive(Some(1), None),
    ];
    expect(
        &[receiver, vec![send(0, 1, 4000), send(0, 2, 1)]],
        &["found 4000", "got 4000", "got 1"],
    );
}

#[test]
fn a_cancellation_beats_a_message_that_is_later_in_simulated_time() {
    let receiver = vec![
        receive(Some(1), None),
        Op::Cancel,
        WAIT,
        receive(Some(1), None),
    ];
    expect(
        &[receiver, vec![Op::Compute(5000), send(0, 0, 1)]],
        &["Cancelled", "got 1"],
    );
}

#[test]
fn a_receive_behind_a_wildcard_is_open_too() {
    let receiver = vec![
        receive(None, Some(5)),
        receive(Some(1), None),
        receive(Some(1), Some(6)),
        WAIT,
    ];
    let sender = vec![send(0, 6, 1), send(0, 6, 2), send(0, 5, 3)];
    expect(&[receiver, sender], &["got 2", "got 3", "got 1"]);
}

#[test]
fn a_synchronous_send_ends_without_its_receipt() {
    let receiver = vec![
        receive(None, None),
        Op::Receive(pattern(2, Some(1), None)),
        WAIT,
    ];
    let synchronous = Op::Send {
        to: 0,
        context: 0,
        tag: 0,
        bytes: 1,
        mode: SendMode::Synchronous,
    };
    let other = Op::Send {
        to: 0,
        context: 2,
        tag: 0,
        bytes: 2,
        mode: SendMode::Standard,
    };
    expect(
        &[receiver, vec![synchronous, WAIT, other]],
        &["got 2", "got 1"],
    );
}

#[test]
fn a_collective_goes_on_while_its_rank_computes() {
    let busy = vec![Op::Allreduce(1), Op::Compute(1_000_000), WAIT];
    let run = run_both_ways(&[vec![Op::Allreduce(1), WAIT], busy.clone(), busy], 0..12);
    let picos: u64 = run.seen[0][1]
        .strip_prefix("time ")
        .unwrap()
        .parse()
        .unwrap();
    assert!(picos < 50_000_000, "{picos}");
}

#[test]
fn spinning_ends() {
    let late = vec![Op::Compute(1_000_000), send(0, 0, 0)];
    expect(
        &[vec![receive(Some(1), None), Op::Spin(10_101)], late],
        &["got 0", "time 1010000000"],
    );
    expect(
        &[vec![Op::SpinUntil(Moment(1_000_000_000))], vec![]],
        &["time 1000"],
    );
}

#[test]
fn a_deadlock_names_what_each_rank_waits_for() {
    let run = run_both_ways(
        &[vec![receive(Some(1), Some(7))], vec![send(0, 8, 30_000)]],
        0..12,
    );
    let Status::Deadlock(stuck) = run.status else {
        panic!("{run:?}")
    };
    assert!(
        stuck[0]
            .purpose
            .starts_with("for a message from rank 1 with tag 7 on")
    );
    assert!(
        stuck[1]
            .purpose
            .starts_with("for rank 0 to receive 30000 bytes with tag 8 on")
    );
}
