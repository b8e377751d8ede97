//! Waits for any of many requests, and freed requests, take short cuts that must miss nothing.

use smpi_coordinator::timeline::Status;
use smpi_mpi_core::engine::{Patience, Quorum};
use smpi_mpi_core::message::SendMode;

use crate::job::run_both_ways;
use crate::program::{Op, WAIT, pattern};

fn send_later(tag: i64) -> [Op; 2] {
    let send = Op::Send {
        to: 0,
        context: 0,
        tag,
        bytes: 0,
        mode: SendMode::Standard,
    };
    [Op::Compute(1000), send]
}

fn receive(tag: i64) -> Op {
    Op::Receive(pattern(0, Some(1), Some(tag)))
}

#[test]
fn a_wait_for_any_ends_with_its_first_message_after_many_others() {
    let any = Op::Wait {
        all: true,
        quorum: Quorum::One,
        patience: Patience::Block,
    };
    let others = (100..110).flat_map(|tag| [receive(tag), Op::Free]);
    let receiver = others.chain((0..40).map(receive)).chain([any, Op::Clock]);
    let sender = (100..120).chain((0..40).rev()).flat_map(send_later);
    let run = run_both_ways(&[receiver.collect(), sender.collect()], 0..6);
    assert_eq!(run.status, Status::Finished);
    assert!(run.seen[0][0].contains("tag 39"), "{run:?}");
    assert_eq!(run.seen[0][1], "time 31000000");
}

#[test]
fn a_freed_receive_is_reaped_once_its_message_has_arrived() {
    let freed = (0..3).flat_map(|tag| [receive(tag), Op::Free]);
    let rest = [
        Op::Reap,
        receive(7),
        WAIT,
        Op::Reap,
        Op::Reap,
        Op::Sleep(9000),
        Op::Reap,
    ];
    let sender = [0, 1, 7, 2].into_iter().flat_map(send_later);
    let run = run_both_ways(&[freed.chain(rest).collect(), sender.collect()], 0..12);
    let reaped: Vec<_> = run.seen[0]
        .iter()
        .filter_map(|seen| seen.strip_prefix("reaped "))
        .collect();
    assert_eq!(reaped, ["0", "2", "0", "1"]);
}
