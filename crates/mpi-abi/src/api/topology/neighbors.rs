//! Neighbourhood collectives.

use smpi_mpi_core::collective::Collective;

use super::lacks;
use crate::api::collective::{Blocks, Equal, Form, Listed, Operation};
use crate::prelude::*;

/// Takes each block's index with its neighbour. Gives each neighbour with its size.
fn list(
    blocks: &impl Blocks,
    links: impl Iterator<Item = (usize, usize)>,
) -> Result<(Vec<(usize, u64)>, Listed)> {
    let (indices, ranks): (Vec<_>, Vec<_>) = links.unzip();
    let listed = blocks.list(indices)?;
    Ok((
        ranks
            .into_iter()
            .zip(listed.sizes.iter().copied())
            .collect(),
        listed,
    ))
}

fn exchange(send: &impl Blocks, receive: &impl Blocks, one_block: bool, form: Form) -> Result<()> {
    let topology = form.comm.topology().ok_or_else(|| lacks("topology"))?;
    let around = topology.neighborhood(form.comm.rank());
    let outgoing = around
        .outgoing()
        .map(|(block, rank)| (if one_block { 0 } else { block }, rank));
    let (send, mut input) = list(send, outgoing)?;
    let (receive, output) = list(receive, around.incoming())?;
    if one_block {
        input.buffers.truncate(1);
    }
    let call = Collective::Neighbors {
        send,
        receive,
        one_block,
    };
    form.run(Operation::new(call, input.buffers, output.buffers))
}

pub fn neighbor_allgather<B: Blocks>(send: Equal, receive: B, form: Form) -> Result<()> {
    exchange(&send, &receive, true, form)
}

pub fn neighbor_alltoall<B: Blocks>(send: B, receive: B, form: Form) -> Result<()> {
    exchange(&send, &receive, false, form)
}
