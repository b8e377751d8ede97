//! A checked collective call, and the three forms in which it may run.

use std::sync::Arc;

use smallvec::SmallVec;
use smpi_mpi_core::collective::Collective;
use smpi_mpi_core::reducer::Reducer;
use smpi_rank_daemon::{Completion, Lane, RequestId};

use crate::api::request::Request;
use crate::api::tool::COLLECTIVES;
use crate::buffer::Buffer;
use crate::prelude::*;

type Buffers = SmallVec<[Buffer; 1]>;

/// The input is packed when it starts, and the output unpacked when it ends, so the two may be
/// the same memory. That is all there is to `MPI_IN_PLACE`.
pub struct Operation {
    call: Collective,
    input: Buffers,
    output: Buffers,
    reducer: Option<Reducer>,
}

impl Operation {
    pub fn new(
        call: Collective,
        input: impl IntoIterator<Item = Buffer>,
        output: impl IntoIterator<Item = Buffer>,
    ) -> Self {
        Self {
            call,
            input: input.into_iter().collect(),
            output: output.into_iter().collect(),
            reducer: None,
        }
    }

    pub fn bystander() -> Self {
        Self::new(Collective::Bystander, [], [])
    }

    pub fn reducing(self, reducer: Reducer) -> Self {
        Self {
            reducer: Some(reducer),
            ..self
        }
    }

    fn start(&self, comm: &Comm, lane: Lane, blocking: bool) -> Result<RequestId> {
        let mut input = Vec::with_capacity(self.input.iter().map(|block| block.size()).sum());
        self.input
            .iter()
            .for_each(|block| block.pack_onto(&mut input));
        COLLECTIVES.count(input.len());
        let (call, reducer) = (self.call.clone(), self.reducer.clone());
        comm.daemon()
            .collective(comm.team(), lane, call, blocking, input, reducer)
    }

    fn finish(&self, completion: Completion) -> Result<()> {
        let packed = output_of(completion)?;
        let mut rest = &packed[..];
        let Some((last, others)) = self.output.split_last() else {
            return Ok(());
        };
        for block in others {
            let (head, tail) = rest.split_at(block.size());
            block.unpack(head)?;
            rest = tail;
        }
        last.unpack(rest)
    }

    fn request(self: Arc<Self>, comm: Comm, lane: Lane) -> Result<Request> {
        let id = self.start(&comm, lane, false)?;
        Ok(Request::new(id, comm.blame().clone(), move |completion| {
            // The team must outlive its collectives, even if the user frees the communicator.
            let _comm = comm;
            self.finish(completion).map(|()| Status::EMPTY)
        }))
    }
}

/// The communicator and what follows it, which tells the form.
pub struct Form {
    pub comm: Comm,
    ending: Ending,
}

enum Ending {
    Blocking,
    Nonblocking(Out<Request>),
    Persistent(Out<Request>),
}

impl Param for Form {
    fn from_args(args: Args) -> Result<Self> {
        let comm = args.get(0)?;
        let ending = match args.remaining().len() {
            1 => Ending::Blocking,
            2 => Ending::Nonblocking(args.get(1)?),
            _ => {
                args.get::<Info>(1)?;
                Ending::Persistent(args.get(2)?)
            }
        };
        Ok(Self { comm, ending })
    }
}

impl Form {
    /// The lane is taken only now, so that a call which was refused can be made again.
    pub fn run(self, operation: Operation) -> Result<()> {
        let comm = self.comm;
        let lane = match self.ending {
            Ending::Blocking => comm.team().next_lane(),
            _ => comm.team().next_nonblocking_lane(),
        };
        match self.ending {
            Ending::Blocking => {
                let id = operation.start(&comm, lane, true)?;
                operation.finish(comm.daemon().complete(id))?;
            }
            Ending::Nonblocking(request) => request.set(Arc::new(operation).request(comm, lane)?),
            Ending::Persistent(request) => {
                let (operation, blame) = (Arc::new(operation), comm.blame().clone());
                let start = move || operation.clone().request(comm.clone(), lane);
                request.set(Request::persistent(blame, start));
            }
        }
        Ok(())
    }
}

/// Refuses a send buffer and a receive buffer that start at the same byte.
pub fn ensure_apart(send: &Buffer, receive: &Buffer) -> Result<()> {
    ensure!(
        send.start() != receive.start() || send.size() == 0 || receive.size() == 0,
        Buffer,
        "sendbuf and recvbuf are the same memory, which calls for MPI_IN_PLACE"
    );
    Ok(())
}

pub fn ensure_in_place_is_possible(comm: &Comm) -> Result<()> {
    ensure!(
        !comm.is_inter(),
        Buffer,
        "MPI_IN_PLACE is not permitted on an intercommunicator"
    );
    Ok(())
}

pub fn output_of(completion: Completion) -> Result<Vec<u8>> {
    match completion {
        Completion::Collective(output) => output,
        _ => unreachable!("a collective cannot be cancelled"),
    }
}
