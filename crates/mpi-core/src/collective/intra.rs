//! The collectives of an intracommunicator.

use super::family::direct::{self, Empty};
use super::family::scan::Own;
use super::family::{
    allgather, allreduce, alltoall, barrier, bcast, gather, reduce, reduce_scatter, scan, scatter,
};
use super::plan::{Layout, Plan, offsets};
use super::schedule::Region;
use super::select::Selector;
use super::shapes::Subgroup;
use super::{Collective, Operands};

/// Gives the region that holds the output.
pub fn build(plan: &mut Plan, call: &Collective, selector: &Selector) -> Region {
    let (me, size) = (plan.place.rank, plan.place.size);
    let subgroup = Subgroup::of(0..size, me);
    match *call {
        Collective::Barrier => {
            barrier::build(plan, subgroup, selector.barrier());
            Region::EMPTY
        }
        Collective::Bcast { root, bytes } => {
            let data = if me == root {
                plan.input(bytes)
            } else {
                plan.buffer(bytes)
            };
            bcast::build(plan, subgroup, selector.bcast(bytes), root, data);
            if me == root { Region::EMPTY } else { data }
        }
        Collective::Gather { root, bytes } => {
            gather::build(plan, subgroup, selector.gather(bytes), root, bytes)
        }
        Collective::Gatherv { root, ref sizes } => {
            let starts = offsets(sizes.iter().copied());
            gather::linear(plan, root, 0..size, Layout::At(&starts), selector.empty())
        }
        Collective::Scatter { root, bytes } => {
            scatter::build(plan, subgroup, selector.scatter(bytes), root, bytes)
        }
        Collective::Scatterv { root, ref sizes } => {
            let starts = offsets(sizes.iter().copied());
            scatter::linear(plan, root, 0..size, Layout::At(&starts), selector.empty())
        }
        Collective::Allgather { bytes } => {
            let algorithm = selector.allgather(bytes * size as u64);
            let own = plan.input(bytes);
            allgather::build(
                plan,
                subgroup,
                algorithm,
                selector,
                Layout::Equal(bytes),
                own,
            )
        }
        Collective::Allgatherv { ref receive, .. } => {
            let starts = offsets(receive.iter().copied());
            let algorithm = selector.allgatherv(starts[size]);
            let own = plan.input(receive[me]);
            allgather::build(
                plan,
                subgroup,
                algorithm,
                selector,
                Layout::At(&starts),
                own,
            )
        }
        Collective::Alltoall { bytes } => {
            alltoall::build(plan, subgroup, selector.alltoall(bytes), bytes)
        }
        Collective::Alltoallv {
            ref send,
            ref receive,
        } => {
            let [send, receive] = [send, receive].map(|sizes| offsets(sizes.iter().copied()));
            let outgoing = plan.input_blocks(Layout::At(&send), size);
            let (algorithm, empty) = selector.alltoallv();
            alltoall::build_direct(
                plan,
                subgroup,
                algorithm,
                outgoing,
                Layout::At(&receive),
                empty,
            )
        }
        Collective::Reduce { root, operands } => {
            let data = plan.input(operands.bytes());
            reduce::build(
                plan,
                subgroup,
                selector.reduce(operands),
                root,
                operands,
                data,
            );
            if me == root { data } else { Region::EMPTY }
        }
        Collective::Allreduce { operands } => {
            let data = plan.input(operands.bytes());
            allreduce::build(
                plan,
                subgroup,
                selector.allreduce(operands),
                selector,
                operands,
                data,
            );
            data
        }
        Collective::ReduceScatter {
            operands,
            ref counts,
        } => {
            let starts = offsets(counts.iter().map(|count| count * operands.element));
            let equal = counts.iter().all(|&count| count == counts[0]);
            let blocks = plan.input_blocks(Layout::At(&starts), size);
            let algorithm = selector.reduce_scatter(operands, equal);
            reduce_scatter::build(plan, subgroup, algorithm, selector, operands, blocks)
        }
        Collective::ReduceScatterBlock { operands } => {
            let blocks = plan.input_blocks(Layout::shares(operands, size), size);
            let algorithm = selector.reduce_scatter_block(operands);
            reduce_scatter::build(plan, subgroup, algorithm, selector, operands, blocks)
        }
        Collective::Scan { operands } => prefix(plan, subgroup, selector, Own::Included, operands),
        Collective::Exscan { operands } => {
            prefix(plan, subgroup, selector, Own::Excluded, operands)
        }
        Collective::Neighbors {
            ref send,
            ref receive,
            one_block,
        } => neighbors(plan, send, receive, one_block),
        Collective::Bystander => Region::EMPTY,
    }
}

fn prefix(
    plan: &mut Plan,
    subgroup: Subgroup,
    selector: &Selector,
    own: Own,
    operands: Operands,
) -> Region {
    let data = plan.input(operands.bytes());
    scan::build(plan, subgroup, selector.scan(), own, data)
}

fn neighbors(
    plan: &mut Plan,
    send: &[(usize, u64)],
    receive: &[(usize, u64)],
    one_block: bool,
) -> Region {
    let starts = |blocks: &[(usize, u64)]| offsets(blocks.iter().map(|&(_, bytes)| bytes));
    let (send_starts, receive_starts) = (starts(send), starts(receive));
    let blocks = if one_block {
        send.len().min(1)
    } else {
        send.len()
    };
    let outgoing = plan.input_blocks(Layout::At(&send_starts), blocks);
    let incoming = plan.blocks(Layout::At(&receive_starts), receive.len());
    let sends = (send.iter().enumerate())
        .map(|(block, &(rank, _))| (rank, outgoing.one(if one_block { 0 } else { block })));
    let sources = receive.iter().map(|&(rank, _)| rank);
    direct::exchange(plan, sends, direct::each(sources, incoming), Empty::Sent);
    incoming.all
}
