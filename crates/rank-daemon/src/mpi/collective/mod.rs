//! Collectives.
//!
//! Each method of [`Comm`] checks its arguments and gives a [`Collective`], which can then run in
//! any of the three forms. A buffer that is `None` stands for `MPI_IN_PLACE`, or is one that this
//! rank's [`Role`] does not use.

mod blocks;
mod movement;
mod reduction;
mod role;

use std::sync::Arc;

use smallvec::SmallVec;
use smpi_mpi_core::collective::Collective as Call;
use smpi_mpi_core::reducer::Reducer;
use smpi_mpi_core::{ErrorClass, Result, allocation, ensure};

pub use self::blocks::Blocks;
pub use self::role::Role;
use super::check::{self, Described, Lease};
use super::comm::output_of;
use super::lifecycle::enter;
use super::local_work::{self, scattered_bytes};
use super::{Buffer, BufferMut, Comm, Request, Status, tool};
use crate::{Completion, Lane, RequestId};

/// A checked call that has not started. Its input is packed when it starts, and its output is
/// unpacked when it ends, so the two may be the same memory.
#[must_use = "a collective does nothing until it is run or started"]
pub struct Collective<'a> {
    comm: Comm,
    function: &'static str,
    call: Call,
    input: SmallVec<[Buffer<'a>; 1]>,
    output: SmallVec<[BufferMut<'a>; 1]>,
    reducer: Option<Reducer>,
    operator: Option<&'static str>,
}

impl Comm {
    pub(super) fn collective<'a>(
        &self,
        function: &'static str,
        call: Call,
        input: impl IntoIterator<Item = Buffer<'a>>,
        output: impl IntoIterator<Item = BufferMut<'a>>,
    ) -> Collective<'a> {
        Collective {
            comm: self.clone(),
            function,
            call,
            input: input.into_iter().collect(),
            output: output.into_iter().collect(),
            reducer: None,
            operator: None,
        }
    }

    fn ensure_in_place_is_possible(&self) -> Result<()> {
        ensure!(
            !self.is_inter(),
            Buffer,
            "MPI_IN_PLACE is not permitted on an intercommunicator"
        );
        Ok(())
    }
}

// Each form takes its lane only once nothing can fail, so that a refused call can be made again.
impl<'a> Collective<'a> {
    /// The blocking form.
    pub fn run(self) -> Result<()> {
        let _call = enter(self.function)?;
        let input = self.pack()?;
        self.describe();
        self.lease(false);
        let _turn = check::Turn::take(&self.comm);
        let id = self.post(input, self.comm.team().next_lane(), true)?;
        self.unpack(self.comm.daemon().complete(id))
    }

    /// The nonblocking form.
    pub fn start(self) -> Result<Request<'a>> {
        let _call = enter(self.function)?;
        let input = self.pack()?;
        self.describe();
        let lane = self.comm.team().next_nonblocking_lane();
        Ok(Arc::new(self).request(input, lane)?.of_collective())
    }

    /// The persistent form. The request is inactive until it is started.
    pub fn persistent(self) -> Request<'a> {
        self.describe();
        let lane = self.comm.team().next_nonblocking_lane();
        let (slot, shared) = (self.comm.errhandler_slot().clone(), Arc::new(self));
        Request::persistent(slot, move || shared.clone().request(shared.pack()?, lane))
            .of_collective()
    }

    fn describe(&self) {
        if check::is_on() {
            let described = Described {
                call: &self.call,
                operator: self.operator,
                input: self.input.iter().collect(),
                output: self.output.iter().map(BufferMut::as_buffer).collect(),
            };
            check::describe_collective(&self.comm, Some(described));
        }
    }

    fn lease(&self, lasts: bool) -> Option<Box<Lease>> {
        let output = self.output.iter().map(BufferMut::as_buffer);
        check::lease(self.input.iter().map(|it| it as &Buffer), output, |_| lasts)
    }

    /// `None` if all of the input is folded memory.
    fn pack(&self) -> Result<Option<Vec<u8>>> {
        local_work::charge(self.input.iter().map(scattered_bytes).sum(), 0);
        let mut blocks = self.input.iter().filter(|it| it.size() > 0).peekable();
        if blocks.peek().is_some() && blocks.all(|it| it.region().is_folded()) {
            return Ok(None);
        }
        let total = |sum: usize, size| sum.saturating_add(size);
        let mut input = Vec::new();
        allocation::reserve(
            &mut input,
            self.input.iter().map(Buffer::size).fold(0, total),
        )?;
        // The daemon allocates the result later, where it could not report a failure.
        let output = self.output.iter().filter(|it| !it.region().is_folded());
        allocation::ensure_available(output.map(BufferMut::size).fold(0, total) as u64)?;
        for block in &self.input {
            block.region().pack_onto(&mut input)?;
        }
        Ok(Some(input))
    }

    fn post(&self, input: Option<Vec<u8>>, lane: Lane, blocking: bool) -> Result<RequestId> {
        tool::COLLECTIVES.count(self.input.iter().map(Buffer::size).sum());
        let (comm, call, reducer) = (&self.comm, self.call.clone(), self.reducer.clone());
        comm.daemon()
            .collective(comm.team(), lane, call, blocking, input, reducer)
    }

    fn unpack(&self, completion: Completion) -> Result<()> {
        let packed = output_of(completion)?;
        let blocks = self.output.iter().map(BufferMut::as_buffer);
        local_work::charge(blocks.map(scattered_bytes).sum(), 0);
        let mut rest = &packed[..];
        // A result that comes from folded memory alone is empty.
        let Some((last, others)) = self.output.split_last().filter(|_| !rest.is_empty()) else {
            return Ok(());
        };
        for block in others {
            let (head, tail) = rest.split_at(block.size());
            block.region().unpack(head)?;
            rest = tail;
        }
        last.region().unpack(rest)
    }

    /// The request holds the communicator, whose team must outlive the collective.
    fn request(self: Arc<Self>, input: Option<Vec<u8>>, lane: Lane) -> Result<Request<'a>> {
        let (id, slot) = (
            self.post(input, lane, false)?,
            self.comm.errhandler_slot().clone(),
        );
        let lease = self.lease(true);
        let finish = move |completion| self.unpack(completion).map(|()| Status::EMPTY);
        Ok(Request::new(id, slot, finish).holding(lease))
    }
}

/// Refuses a send buffer and a receive buffer that start at the same byte.
fn ensure_apart(send: &Buffer, receive: &Buffer) -> Result<()> {
    ensure!(
        send.start() != receive.start() || send.size() == 0 || receive.size() == 0,
        Buffer,
        "sendbuf and recvbuf are the same memory, which calls for MPI_IN_PLACE"
    );
    Ok(())
}

/// A buffer that this rank's role cannot do without.
fn needed<B>(buffer: Option<B>) -> Result<B> {
    buffer.ok_or_else(|| ErrorClass::Buffer.because("MPI_IN_PLACE is not permitted here"))
}
