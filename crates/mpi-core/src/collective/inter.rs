//! The collectives of an intercommunicator, in which each group receives from the other.
//!
//! Both planes take the same schedule. Data that a whole group needs is sent once, between the
//! groups' first ranks.

use std::ops::Range;

use super::family::direct::{self, Empty};
use super::family::{bcast, gather, reduce, reduce_scatter, scatter};
use super::plan::{Blocks, Layout, Plan, offsets};
use super::schedule::Region;
use super::shapes::Subgroup;
use super::{Collective, Operands};
use crate::{ErrorClass, Result};

/// Gives the region that holds the output.
pub fn build(plan: &mut Plan, call: &Collective) -> Result<Region> {
    let me = plan.place.rank;
    let (local, remote) = plan.place.groups();
    let group = Subgroup::of(local, me);
    let starts = |sizes: &[u64]| offsets(sizes.iter().copied());
    Ok(match *call {
        Collective::Barrier => allreduce(plan, group, remote.start, Operands::plain(0, 0)),
        Collective::Bcast { root, bytes } if me == root => {
            let data = plan.input(bytes);
            plan.send_and_wait(remote.start, data);
            Region::EMPTY
        }
        Collective::Bcast { root, bytes } => {
            let data = plan.buffer(bytes);
            if group.me == 0 {
                plan.receive_and_wait(root, data);
            }
            bcast::flat(plan, group, 0, data);
            data
        }
        Collective::Gather { root, bytes } => {
            gather::linear(plan, root, remote, Layout::Equal(bytes), Empty::Sent)
        }
        Collective::Gatherv { root, ref sizes } => gather::linear(
            plan,
            root,
            remote,
            Layout::At(&starts(sizes)),
            Empty::Skipped,
        ),
        Collective::Scatter { root, bytes } => {
            scatter::linear(plan, root, remote, Layout::Equal(bytes), Empty::Sent)
        }
        Collective::Scatterv { root, ref sizes } => scatter::linear(
            plan,
            root,
            remote,
            Layout::At(&starts(sizes)),
            Empty::Skipped,
        ),
        Collective::Allgather { bytes } => {
            allgather(plan, group, remote, bytes, Layout::Equal(bytes))
        }
        Collective::Allgatherv { send, ref receive } => {
            allgather(plan, group, remote, send, Layout::At(&starts(receive)))
        }
        Collective::Alltoall { bytes } => {
            alltoall(plan, remote, Layout::Equal(bytes), Layout::Equal(bytes))
        }
        Collective::Alltoallv {
            ref send,
            ref receive,
        } => alltoall(
            plan,
            remote,
            Layout::At(&starts(send)),
            Layout::At(&starts(receive)),
        ),
        Collective::Reduce { root, operands } if me == root => {
            let data = plan.buffer(operands.bytes());
            plan.receive_and_wait(remote.start, data);
            data
        }
        Collective::Reduce { root, operands } => {
            let data = plan.input(operands.bytes());
            reduce::flat(plan, group, 0, operands, data);
            if group.me == 0 {
                plan.send_and_wait(root, data);
            }
            Region::EMPTY
        }
        Collective::Allreduce { operands } => allreduce(plan, group, remote.start, operands),
        Collective::ReduceScatter {
            operands,
            ref counts,
        } => {
            let starts = offsets(counts.iter().map(|count| count * operands.element));
            let all = reduce_across(plan, group, remote.start, operands);
            reduce_scatter::scatter_from_first(
                plan,
                group,
                Blocks {
                    all,
                    layout: Layout::At(&starts),
                },
            )
        }
        Collective::ReduceScatterBlock { operands } => {
            let all = reduce_across(plan, group, remote.start, operands);
            let layout = Layout::shares(operands, group.size);
            reduce_scatter::scatter_from_first(plan, group, Blocks { all, layout })
        }
        Collective::Scan { .. } | Collective::Exscan { .. } | Collective::Neighbors { .. } => {
            let cause = format!("{} is not defined on an intercommunicator", call.name());
            return Err(ErrorClass::Comm.because(cause));
        }
        Collective::Bystander => Region::EMPTY,
    })
}

/// Leaves the other group's result at this group's first rank.
fn reduce_across(plan: &mut Plan, group: Subgroup, other: usize, operands: Operands) -> Region {
    let data = plan.input(operands.bytes());
    reduce::flat(plan, group, 0, operands, data);
    if group.me == 0 {
        plan.send(other, data);
        plan.receive_and_wait(other, data);
    }
    data
}

fn allreduce(plan: &mut Plan, group: Subgroup, other: usize, operands: Operands) -> Region {
    let data = reduce_across(plan, group, other, operands);
    bcast::flat(plan, group, 0, data);
    data
}

/// Only the other group knows all the sizes of this one's blocks, so its first rank gathers them.
fn allgather(
    plan: &mut Plan,
    group: Subgroup,
    remote: Range<usize>,
    send: u64,
    layout: Layout,
) -> Region {
    let own = plan.input(send);
    let blocks = plan.blocks(layout, remote.len());
    let senders = if group.me == 0 { remote.clone() } else { 0..0 };
    direct::exchange(
        plan,
        [(remote.start, own)],
        direct::each(senders, blocks),
        Empty::Sent,
    );
    bcast::flat(plan, group, 0, blocks.all);
    blocks.all
}

fn alltoall(plan: &mut Plan, remote: Range<usize>, send: Layout, receive: Layout) -> Region {
    let outgoing = plan.input_blocks(send, remote.len());
    let incoming = plan.blocks(receive, remote.len());
    let sends = direct::each(remote.clone(), outgoing);
    direct::exchange(plan, sends, direct::each(remote, incoming), Empty::Skipped);
    incoming.all
}
