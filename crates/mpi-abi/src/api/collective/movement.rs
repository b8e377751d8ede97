//! The collectives that move data unchanged.

use smpi_mpi_core::collective::Collective;

use super::blocks::{Blocks, Equal, Varied};
use super::operation::{Form, Operation, ensure_apart, ensure_in_place_is_possible};
use super::role::Role;
use crate::buffer::Buffer;
use crate::prelude::*;

fn bytes_in(buffer: &Buffer) -> u64 {
    buffer.size() as u64
}

/// The buffer that a rank has beside its block `own` of `blocks`. With `MPI_IN_PLACE`, none.
fn beside(single: &Equal, blocks: &impl Blocks, own: usize) -> Result<Option<Buffer>> {
    if single.address().is_in_place() {
        return Ok(None);
    }
    let single = single.first(1)?;
    if let Some(block) = blocks.block(own)? {
        ensure_apart(&single, &block)?;
    }
    Ok(Some(single))
}

/// What a rank adds to the `blocks` that it gathers itself.
fn contribution(send: &Equal, blocks: &impl Blocks, own: usize) -> Result<Option<Buffer>> {
    beside(send, blocks, own)?.map_or_else(|| blocks.block(own), |send| Ok(Some(send)))
}

pub fn barrier(form: Form) -> Result<()> {
    form.run(Operation::new(Collective::Barrier, [], []))
}

pub fn bcast(buffer: Result<Buffer>, root: Rank, form: Form) -> Result<()> {
    let call = |root, buffer: &Buffer| Collective::Bcast {
        root,
        bytes: bytes_in(buffer),
    };
    let operation = match Role::of(root, &form.comm)? {
        Role::Root { root, .. } => buffer.map(|data| Operation::new(call(root, &data), [data], [])),
        Role::Other { root } => buffer.map(|data| Operation::new(call(root, &data), [], [data])),
        Role::Bystander => Ok(Operation::bystander()),
    };
    form.run(operation?)
}

pub fn gather(send: Equal, receive: Equal, root: Rank, form: Form) -> Result<()> {
    let peers = form.comm.peers().size();
    let operation = match Role::of(root, &form.comm)? {
        Role::Root { root, own } => {
            let all = receive.first(peers)?;
            let own = own.map_or(Ok(None), |own| contribution(&send, &receive, own))?;
            let bytes = bytes_in(&all) / peers as u64;
            Operation::new(Collective::Gather { root, bytes }, own, [all])
        }
        Role::Other { root } => {
            let own = send.first(1)?;
            Operation::new(
                Collective::Gather {
                    root,
                    bytes: bytes_in(&own),
                },
                [own],
                [],
            )
        }
        Role::Bystander => Operation::bystander(),
    };
    form.run(operation)
}

pub fn gatherv(send: Equal, receive: Varied, root: Rank, form: Form) -> Result<()> {
    let operation = match Role::of(root, &form.comm)? {
        Role::Root { root, own } => {
            let all = receive.list(0..form.comm.peers().size())?;
            let own = own.map_or(Ok(None), |own| contribution(&send, &receive, own))?;
            Operation::new(
                Collective::Gatherv {
                    root,
                    sizes: all.sizes,
                },
                own,
                all.buffers,
            )
        }
        Role::Other { root } => {
            let own = send.list([0])?;
            Operation::new(
                Collective::Gatherv {
                    root,
                    sizes: own.sizes,
                },
                own.buffers,
                [],
            )
        }
        Role::Bystander => Operation::bystander(),
    };
    form.run(operation)
}

pub fn scatter(send: Equal, receive: Equal, root: Rank, form: Form) -> Result<()> {
    let peers = form.comm.peers().size();
    let operation = match Role::of(root, &form.comm)? {
        Role::Root { root, own } => {
            let all = send.first(peers)?;
            let own = own.map_or(Ok(None), |own| beside(&receive, &send, own))?;
            let bytes = bytes_in(&all) / peers as u64;
            Operation::new(Collective::Scatter { root, bytes }, [all], own)
        }
        Role::Other { root } => {
            let own = receive.first(1)?;
            Operation::new(
                Collective::Scatter {
                    root,
                    bytes: bytes_in(&own),
                },
                [],
                [own],
            )
        }
        Role::Bystander => Operation::bystander(),
    };
    form.run(operation)
}

pub fn scatterv(send: Varied, receive: Equal, root: Rank, form: Form) -> Result<()> {
    let operation = match Role::of(root, &form.comm)? {
        Role::Root { root, own } => {
            let all = send.list(0..form.comm.peers().size())?;
            let own = own.map_or(Ok(None), |own| beside(&receive, &send, own))?;
            Operation::new(
                Collective::Scatterv {
                    root,
                    sizes: all.sizes,
                },
                all.buffers,
                own,
            )
        }
        Role::Other { root } => {
            let own = receive.list([0])?;
            Operation::new(
                Collective::Scatterv {
                    root,
                    sizes: own.sizes,
                },
                [],
                own.buffers,
            )
        }
        Role::Bystander => Operation::bystander(),
    };
    form.run(operation)
}

/// A rank's block in an allgather, and its size.
fn given_to_all(send: &Equal, all: &impl Blocks, comm: &Comm) -> Result<(Option<Buffer>, u64)> {
    let own = match comm.is_inter() {
        true => Some(send.first(1)?),
        false => contribution(send, all, comm.rank())?,
    };
    let bytes = own.as_ref().map_or(0, bytes_in);
    Ok((own, bytes))
}

pub fn allgather(send: Equal, receive: Equal, form: Form) -> Result<()> {
    let peers = form.comm.peers().size();
    let all = receive.first(peers)?;
    let (own, send) = given_to_all(&send, &receive, &form.comm)?;
    let bytes = bytes_in(&all) / peers as u64;
    let call = match form.comm.is_inter() && send != bytes {
        true => Collective::Allgatherv {
            send,
            receive: vec![bytes; peers],
        },
        false => Collective::Allgather { bytes },
    };
    form.run(Operation::new(call, own, [all]))
}

pub fn allgatherv(send: Equal, receive: Varied, form: Form) -> Result<()> {
    let all = receive.list(0..form.comm.peers().size())?;
    let (own, send) = given_to_all(&send, &receive, &form.comm)?;
    let call = Collective::Allgatherv {
        send,
        receive: all.sizes,
    };
    form.run(Operation::new(call, own, all.buffers))
}

pub fn alltoall(send: Equal, receive: Equal, form: Form) -> Result<()> {
    let peers = form.comm.peers().size();
    let incoming = receive.first(peers)?;
    let outgoing = if send.address().is_in_place() {
        ensure_in_place_is_possible(&form.comm)?;
        incoming.clone()
    } else {
        let outgoing = send.first(peers)?;
        ensure_apart(&outgoing, &incoming)?;
        outgoing
    };
    let [send, bytes] = [&outgoing, &incoming].map(|all| bytes_in(all) / peers as u64);
    let call = match form.comm.is_inter() && send != bytes {
        true => Collective::Alltoallv {
            send: vec![send; peers],
            receive: vec![bytes; peers],
        },
        false => Collective::Alltoall { bytes },
    };
    form.run(Operation::new(call, [outgoing], [incoming]))
}

/// Also `MPI_Alltoallw`.
pub fn alltoallv<B: Blocks>(send: B, receive: B, form: Form) -> Result<()> {
    let peers = 0..form.comm.peers().size();
    let incoming = receive.list(peers.clone())?;
    let outgoing = if send.address().is_in_place() {
        ensure_in_place_is_possible(&form.comm)?;
        incoming.clone()
    } else {
        let outgoing = send.list(peers)?;
        let mut pairs = outgoing.buffers.iter().zip(&incoming.buffers);
        pairs.try_for_each(|(send, receive)| ensure_apart(send, receive))?;
        outgoing
    };
    let call = Collective::Alltoallv {
        send: outgoing.sizes,
        receive: incoming.sizes,
    };
    form.run(Operation::new(call, outgoing.buffers, incoming.buffers))
}
