//! Collectives. One handler serves a call's blocking, nonblocking and persistent forms.

use smpi_rank_daemon::mpi::Role;

use super::prelude::*;
use crate::param::ProgramBuffer;

/// Decodes an argument only if this rank uses it.
fn used_if<T>(is_used: bool, decode: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    is_used.then(decode).transpose()
}

/// A rank's own block in a gather or a scatter.
fn own_block<B: ProgramBuffer>(role: Role, single: &Single) -> Result<Option<B>> {
    Ok(used_if(role.has_own_block(), || single.get())?.flatten())
}

/// The same in the `v` forms.
fn own_varied_block<B: ProgramBuffer>(role: Role, single: &Single) -> Result<Option<B>> {
    match role {
        Role::Member => single.get_unless_empty().map(Some),
        _ => own_block(role, single),
    }
}

pub fn barrier(form: Form) -> Result<()> {
    form.run(form.comm().barrier())
}

pub fn bcast(buffer: Result<BufferMut>, root: Rank, form: Form) -> Result<()> {
    let buffer = used_if(form.comm().role(root)? != Role::Idle, || buffer)?;
    form.run(
        form.comm()
            .bcast(buffer.unwrap_or_else(BufferMut::empty), root)?,
    )
}

pub fn gather(send: Single, receive: Equal, root: Rank, form: Form) -> Result<()> {
    let role = form.comm().role(root)?;
    let receive = used_if(role.is_root(), || form.whole(&receive))?;
    form.run(form.comm().gather(own_block(role, &send)?, receive, root)?)
}

pub fn gatherv(send: Single, receive: Varied, root: Rank, form: Form) -> Result<()> {
    let role = form.comm().role(root)?;
    let receive = used_if(role.is_root(), || form.per_peer(&receive))?;
    form.run(
        form.comm()
            .gatherv(own_varied_block(role, &send)?, receive, root)?,
    )
}

pub fn scatter(send: Equal, receive: Single, root: Rank, form: Form) -> Result<()> {
    let role = form.comm().role(root)?;
    let send = used_if(role.is_root(), || form.whole(&send))?;
    form.run(
        form.comm()
            .scatter(send, own_block(role, &receive)?, root)?,
    )
}

pub fn scatterv(send: Varied, receive: Single, root: Rank, form: Form) -> Result<()> {
    let role = form.comm().role(root)?;
    let send = used_if(role.is_root(), || form.per_peer(&send))?;
    form.run(
        form.comm()
            .scatterv(send, own_varied_block(role, &receive)?, root)?,
    )
}

pub fn allgather(send: Single, receive: Equal, form: Form) -> Result<()> {
    let receive: BufferMut = form.whole(&receive)?;
    form.run(form.comm().allgather(send.get()?, receive)?)
}

pub fn allgatherv(send: Single, receive: Varied, form: Form) -> Result<()> {
    let receive = form.per_peer(&receive)?;
    form.run(form.comm().allgatherv(send.get()?, receive)?)
}

pub fn alltoall(send: Equal, receive: Equal, form: Form) -> Result<()> {
    let receive: BufferMut = form.whole(&receive)?;
    let send = used_if(!send.is_in_place(), || form.whole(&send))?;
    form.run(form.comm().alltoall(send, receive)?)
}

/// Also `MPI_Alltoallw`.
pub fn alltoallv<P: PerPeer>(send: P, receive: P, form: Form) -> Result<()> {
    let receive = form.per_peer(&receive)?;
    let send = used_if(!send.is_in_place(), || form.per_peer(&send))?;
    form.run(form.comm().alltoallv(send, receive)?)
}

/// `sendbuf`, `recvbuf`, `Count`, `datatype` and `op`.
pub struct Reduction<Count = usize> {
    send: Address,
    receive: Address,
    count: Count,
    datatype: Datatype,
    op: Op,
}

impl<Count: Param> Param for Reduction<Count> {
    const WIDTH: usize = 5;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            datatype: args.get(3)?,
            send: args.get(0)?,
            receive: args.get(1)?,
            count: args.get(2)?,
            op: args.get(4)?,
        })
    }
}

impl Reduction {
    /// `None` for `MPI_IN_PLACE`.
    fn input(&self) -> Result<Option<Buffer>> {
        // SAFETY: `sendbuf` holds `count` items.
        used_if(!self.send.is_in_place(), || unsafe {
            self.buffer(self.send, self.count)
        })
    }

    fn output(&self) -> Result<BufferMut> {
        // SAFETY: `recvbuf` holds `count` items.
        unsafe { self.buffer(self.receive, self.count) }
    }
}

impl<Count> Reduction<Count> {
    /// # Safety
    /// As for [`Address::buffer`].
    unsafe fn buffer<B: ProgramBuffer>(&self, address: Address, count: usize) -> Result<B> {
        // SAFETY: the caller's promise.
        unsafe { address.buffer(0, count, self.datatype.clone()) }
    }

    /// The input and the output of a reduce-scatter.
    ///
    /// # Safety
    /// `total` must be the sum of all ranks' counts, or `None` if that overflows, and `own` ours.
    unsafe fn scattered(
        &self,
        total: Option<usize>,
        own: usize,
    ) -> Result<(Option<Buffer>, BufferMut)> {
        let overflow =
            || ErrorClass::Count.because("the counts add up to more than any memory holds");
        let (total, in_place) = (total.ok_or_else(overflow)?, self.send.is_in_place());
        // SAFETY: the input has every rank's items, and lies in `recvbuf` if it is in place.
        unsafe {
            let output = self.buffer(self.receive, if in_place { total } else { own })?;
            Ok((
                used_if(!in_place, || self.buffer(self.send, total))?,
                output,
            ))
        }
    }
}

pub fn reduce(reduction: Result<Reduction>, root: Rank, form: Form) -> Result<()> {
    let role = form.comm().role(root)?;
    let Some(reduction) = used_if(role != Role::Idle, || reduction)? else {
        return form.run(form.comm().reduce(None, None, &Op::NO_OP, root)?);
    };
    let output = used_if(role.is_root(), || reduction.output())?;
    let input = used_if(role.has_own_block(), || reduction.input())?.flatten();
    form.run(form.comm().reduce(input, output, &reduction.op, root)?)
}

pub fn allreduce(reduction: Reduction, form: Form) -> Result<()> {
    let output = reduction.output()?;
    form.run(
        form.comm()
            .allreduce(reduction.input()?, output, &reduction.op)?,
    )
}

pub fn reduce_scatter(reduction: Reduction<OpenArray<u64>>, form: Form) -> Result<()> {
    let comm = form.comm();
    // SAFETY: there is a count for each rank of the group.
    let counts = unsafe { reduction.count.with_len(comm.size()) }.to_vec()?;
    let total = counts
        .iter()
        .try_fold(0_usize, |sum, &count| sum.checked_add(count as usize));
    // SAFETY: these are the caller's counts.
    let (input, output) = unsafe { reduction.scattered(total, counts[comm.rank()] as usize) }?;
    form.run(comm.reduce_scatter(input, output, counts, &reduction.op)?)
}

pub fn reduce_scatter_block(reduction: Reduction, form: Form) -> Result<()> {
    let (comm, own) = (form.comm(), reduction.count);
    // SAFETY: every rank of the group has the same count.
    let (input, output) = unsafe { reduction.scattered(own.checked_mul(comm.size()), own) }?;
    form.run(comm.reduce_scatter_block(input, output, &reduction.op)?)
}

pub fn scan(reduction: Reduction, form: Form) -> Result<()> {
    let output = reduction.output()?;
    form.run(
        form.comm()
            .scan(reduction.input()?, output, &reduction.op)?,
    )
}

pub fn exscan(reduction: Reduction, form: Form) -> Result<()> {
    // Rank 0 receives nothing, so it may pass a null pointer.
    let is_used =
        form.comm().rank() > 0 || reduction.receive.get() != 0 || reduction.send.is_in_place();
    let output = used_if(is_used, || reduction.output())?;
    form.run(
        form.comm()
            .exscan(reduction.input()?, output, &reduction.op)?,
    )
}
