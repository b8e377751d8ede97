//! Neighbourhood collectives.
//!
//! They take a buffer for each entry of the [`Neighborhood`]. Those for places past the edge of a
//! grid are not used.

use smpi_mpi_core::collective::Collective as Call;
use smpi_mpi_core::{Result, ensure};

use super::{Neighborhood, lacks};
use crate::mpi::{Buffer, BufferMut, Collective, Comm};

impl Comm {
    pub fn neighborhood(&self) -> Result<Neighborhood> {
        let topology = self.topology().ok_or_else(|| lacks("topology"))?;
        Ok(topology.neighborhood(self.rank()))
    }

    /// Sends one buffer to every neighbour. Also the `v` form.
    pub fn neighbor_allgather<'a>(
        &self,
        send: Buffer<'a>,
        receive: Vec<BufferMut<'a>>,
    ) -> Result<Collective<'a>> {
        let around = self.neighborhood()?;
        let sizes = around
            .outgoing()
            .map(|(_, rank)| (rank, send.size() as u64));
        let sizes: Vec<_> = sizes.collect();
        let input = (!sizes.is_empty()).then_some(send);
        let (receive, output) = incoming(&around, receive)?;
        let call = Call::Neighbors {
            send: sizes,
            receive,
            one_block: true,
        };
        Ok(self.collective("MPI_Neighbor_allgather", call, input, output))
    }

    /// Also the `v` and `w` forms.
    pub fn neighbor_alltoall<'a>(
        &self,
        send: &[Buffer<'a>],
        receive: Vec<BufferMut<'a>>,
    ) -> Result<Collective<'a>> {
        let around = self.neighborhood()?;
        ensure_one_each(send.len(), around.destinations.len())?;
        let sizes = around
            .outgoing()
            .map(|(block, rank)| (rank, send[block].size() as u64));
        let input = around.outgoing().map(|(block, _)| send[block].clone());
        let (receive, output) = incoming(&around, receive)?;
        let call = Call::Neighbors {
            send: sizes.collect(),
            receive,
            one_block: false,
        };
        Ok(self.collective("MPI_Neighbor_alltoall", call, input, output))
    }
}

/// Neighbours, each with the size of its block.
type Sizes = Vec<(usize, u64)>;

fn incoming<'a>(
    around: &Neighborhood,
    blocks: Vec<BufferMut<'a>>,
) -> Result<(Sizes, Vec<BufferMut<'a>>)> {
    ensure_one_each(blocks.len(), around.sources.len())?;
    let used = |(source, block): (&Option<usize>, BufferMut<'a>)| {
        Some((((*source)?, block.size() as u64), block))
    };
    Ok(around.sources.iter().zip(blocks).filter_map(used).unzip())
}

fn ensure_one_each(buffers: usize, neighbors: usize) -> Result<()> {
    ensure!(
        buffers == neighbors,
        Arg,
        "there are {buffers} buffers for {neighbors} neighbours"
    );
    Ok(())
}
