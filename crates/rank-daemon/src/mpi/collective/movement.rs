//! The collectives that move data unchanged.
//!
//! Where a plain buffer serves all peers, it is cut into one equal block for each.

use smpi_mpi_core::Result;
use smpi_mpi_core::collective::Collective as Call;

use super::{Blocks, Collective, Role, ensure_apart, needed};
use crate::mpi::{Buffer, BufferMut, Comm, Rank};

impl Comm {
    pub fn barrier<'a>(&self) -> Collective<'a> {
        self.collective("MPI_Barrier", Call::Barrier, [], [])
    }

    /// The root's buffer is only read.
    pub fn bcast<'a>(
        &self,
        buffer: impl Into<BufferMut<'a>>,
        root: impl Into<Rank>,
    ) -> Result<Collective<'a>> {
        let ((role, root), buffer) = (self.role_and_root(root.into())?, buffer.into());
        let bytes = buffer.size() as u64;
        let call = Call::Bcast { root, bytes };
        Ok(match role {
            Role::Root | Role::InterRoot => {
                self.collective("MPI_Bcast", call, [buffer.as_input()], [])
            }
            Role::Member => self.collective("MPI_Bcast", call, [], [buffer]),
            Role::Idle => self.idle("MPI_Bcast"),
        })
    }

    pub fn gather<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: Option<BufferMut<'a>>,
        root: impl Into<Rank>,
    ) -> Result<Collective<'a>> {
        let (role, root) = self.role_and_root(root.into())?;
        let (own, all, bytes) = match role {
            Role::Root | Role::InterRoot => {
                let all = needed(receive)?;
                let bytes = self.bytes_per_peer(all.as_buffer())?;
                let own = (role == Role::Root).then(|| self.contribution_to_equal(send, &all));
                (own.transpose()?.flatten(), Some(all), bytes)
            }
            Role::Member => {
                let own = needed(send)?;
                let bytes = own.size() as u64;
                (Some(own), None, bytes)
            }
            Role::Idle => return Ok(self.idle("MPI_Gather")),
        };
        Ok(self.collective("MPI_Gather", Call::Gather { root, bytes }, own, all))
    }

    pub fn gatherv<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: Option<Blocks<BufferMut<'a>>>,
        root: impl Into<Rank>,
    ) -> Result<Collective<'a>> {
        let (role, root) = self.role_and_root(root.into())?;
        let (own, all, sizes) = match role {
            Role::Root | Role::InterRoot => {
                let all = needed(receive)?;
                let own = (role == Role::Root).then(|| self.contribution_to_blocks(send, &all));
                (own.transpose()?.flatten(), all.buffers, all.sizes)
            }
            Role::Member => {
                let own = needed(send)?;
                let sizes = vec![own.size() as u64];
                (Some(own), Vec::new(), sizes)
            }
            Role::Idle => return Ok(self.idle("MPI_Gatherv")),
        };
        Ok(self.collective("MPI_Gatherv", Call::Gatherv { root, sizes }, own, all))
    }

    pub fn scatter<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: Option<BufferMut<'a>>,
        root: impl Into<Rank>,
    ) -> Result<Collective<'a>> {
        let (role, root) = self.role_and_root(root.into())?;
        let (all, own, bytes) = match role {
            Role::Root | Role::InterRoot => {
                let (all, own) = (needed(send)?, receive.filter(|_| role == Role::Root));
                let bytes = self.bytes_per_peer(&all)?;
                if let Some(own) = &own {
                    ensure_apart(&self.own_block(&all)?, own.as_buffer())?;
                }
                (Some(all), own, bytes)
            }
            Role::Member => {
                let own = needed(receive)?;
                let bytes = own.size() as u64;
                (None, Some(own), bytes)
            }
            Role::Idle => return Ok(self.idle("MPI_Scatter")),
        };
        Ok(self.collective("MPI_Scatter", Call::Scatter { root, bytes }, all, own))
    }

    pub fn scatterv<'a>(
        &self,
        send: Option<Blocks<Buffer<'a>>>,
        receive: Option<BufferMut<'a>>,
        root: impl Into<Rank>,
    ) -> Result<Collective<'a>> {
        let (role, root) = self.role_and_root(root.into())?;
        let (all, own, sizes) = match role {
            Role::Root | Role::InterRoot => {
                let (all, own) = (needed(send)?, receive.filter(|_| role == Role::Root));
                if let Some((block, own)) = all.get(self.rank()).zip(own.as_ref()) {
                    ensure_apart(block, own.as_buffer())?;
                }
                (all.buffers, own, all.sizes)
            }
            Role::Member => {
                let own = needed(receive)?;
                let sizes = vec![own.size() as u64];
                (Vec::new(), Some(own), sizes)
            }
            Role::Idle => return Ok(self.idle("MPI_Scatterv")),
        };
        Ok(self.collective("MPI_Scatterv", Call::Scatterv { root, sizes }, all, own))
    }

    pub fn allgather<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: impl Into<BufferMut<'a>>,
    ) -> Result<Collective<'a>> {
        let all = receive.into();
        let bytes = self.bytes_per_peer(all.as_buffer())?;
        let own = match self.is_inter() {
            true => Some(needed(send)?),
            false => self.contribution_to_equal(send, &all)?,
        };
        let send = own.as_ref().map_or(0, Buffer::size) as u64;
        let call = match self.is_inter() && send != bytes {
            true => Call::Allgatherv {
                send,
                receive: vec![bytes; self.peers().size()],
            },
            false => Call::Allgather { bytes },
        };
        Ok(self.collective("MPI_Allgather", call, own, [all]))
    }

    pub fn allgatherv<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: Blocks<BufferMut<'a>>,
    ) -> Result<Collective<'a>> {
        let own = match self.is_inter() {
            true => Some(needed(send)?),
            false => self.contribution_to_blocks(send, &receive)?,
        };
        let call = Call::Allgatherv {
            send: own.as_ref().map_or(0, Buffer::size) as u64,
            receive: receive.sizes,
        };
        Ok(self.collective("MPI_Allgatherv", call, own, receive.buffers))
    }

    pub fn alltoall<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: impl Into<BufferMut<'a>>,
    ) -> Result<Collective<'a>> {
        let incoming = receive.into();
        let outgoing = match send {
            Some(outgoing) => ensure_apart(&outgoing, incoming.as_buffer()).map(|()| outgoing)?,
            None => self
                .ensure_in_place_is_possible()
                .map(|()| incoming.as_input())?,
        };
        let (send, bytes) = (
            self.bytes_per_peer(&outgoing)?,
            self.bytes_per_peer(incoming.as_buffer())?,
        );
        let call = match self.is_inter() && send != bytes {
            true => Call::Alltoallv {
                send: vec![send; self.peers().size()],
                receive: vec![bytes; self.peers().size()],
            },
            false => Call::Alltoall { bytes },
        };
        Ok(self.collective("MPI_Alltoall", call, [outgoing], [incoming]))
    }

    /// Also `MPI_Alltoallw`, since each block has a datatype of its own.
    pub fn alltoallv<'a>(
        &self,
        send: Option<Blocks<Buffer<'a>>>,
        receive: Blocks<BufferMut<'a>>,
    ) -> Result<Collective<'a>> {
        let (send, outgoing) = match send {
            Some(Blocks { sizes, buffers }) => {
                let mut pairs = buffers.iter().zip(&receive.buffers);
                pairs.try_for_each(|(send, receive)| ensure_apart(send, receive.as_buffer()))?;
                (sizes, buffers)
            }
            None => {
                self.ensure_in_place_is_possible()?;
                let buffers = receive.buffers.iter().map(BufferMut::as_input);
                (receive.sizes.clone(), buffers.collect())
            }
        };
        let call = Call::Alltoallv {
            send,
            receive: receive.sizes,
        };
        Ok(self.collective("MPI_Alltoallv", call, outgoing, receive.buffers))
    }

    pub(super) fn idle<'a>(&self, function: &'static str) -> Collective<'a> {
        self.collective(function, Call::Bystander, [], [])
    }

    fn bytes_per_peer(&self, all: &Buffer) -> Result<u64> {
        Ok(all.items_per_block(self.peers().size())? as u64 * all.datatype().size())
    }

    fn own_block<'a>(&self, all: &Buffer<'a>) -> Result<Buffer<'a>> {
        let count = all.items_per_block(self.size())?;
        all.items(self.rank() * count, count)
    }

    fn contribution_to_equal<'a>(
        &self,
        send: Option<Buffer<'a>>,
        all: &BufferMut<'a>,
    ) -> Result<Option<Buffer<'a>>> {
        contribution(send, Some(self.own_block(&all.as_input())?))
    }

    fn contribution_to_blocks<'a>(
        &self,
        send: Option<Buffer<'a>>,
        all: &Blocks<BufferMut<'a>>,
    ) -> Result<Option<Buffer<'a>>> {
        contribution(send, all.get(self.rank()).map(BufferMut::as_input))
    }
}

/// What a rank adds to the blocks that it gathers itself: its send buffer, or its block in place.
fn contribution<'a>(
    send: Option<Buffer<'a>>,
    own_block: Option<Buffer<'a>>,
) -> Result<Option<Buffer<'a>>> {
    if let Some((send, own_block)) = send.as_ref().zip(own_block.as_ref()) {
        ensure_apart(send, own_block)?;
    }
    Ok(send.or(own_block))
}
