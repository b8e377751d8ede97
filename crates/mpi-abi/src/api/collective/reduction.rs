//! The collectives that apply an operator.

use smpi_mpi_core::collective::{Collective, Operands};
use smpi_mpi_core::reducer::Reducer;

use super::operation::{Form, Operation, ensure_apart, ensure_in_place_is_possible};
use super::role::Role;
use crate::buffer::{Buffer, Datatype, Op};
use crate::prelude::*;

/// `sendbuf`, `recvbuf`, `Count`, `datatype` and `op`.
pub struct Reduction<Count = usize> {
    send: Address,
    receive: Address,
    count: Count,
    datatype: Datatype,
    reducer: Reducer,
}

impl<Count: Param> Param for Reduction<Count> {
    const WIDTH: usize = 5;

    fn from_args(args: Args) -> Result<Self> {
        let datatype = args.get(3)?;
        Ok(Self {
            send: args.get(0)?,
            receive: args.get(1)?,
            count: args.get(2)?,
            reducer: args.get::<Op>(4)?.bind(&datatype)?,
            datatype,
        })
    }
}

impl<Count> Reduction<Count> {
    fn buffer(&self, address: Address, count: usize) -> Result<Buffer> {
        Buffer::new(address, count, self.datatype.clone())
    }

    fn operands(&self, count: usize) -> Operands {
        Operands {
            count: count as u64,
            element: self.datatype.size(),
            commutative: self.reducer.commutative,
            derived: !self.datatype.is_predefined(),
        }
    }

    /// For a rank that gives `count` items and, unless its `share` is `None`, receives some.
    fn operation(
        self,
        comm: &Comm,
        count: usize,
        share: Option<usize>,
        call: impl FnOnce(Operands) -> Collective,
    ) -> Result<Operation> {
        let output = share
            .map(|share| self.buffer(self.receive, share))
            .transpose()?;
        let input = if self.send.is_in_place() {
            ensure_in_place_is_possible(comm)?;
            self.buffer(self.receive, count)?
        } else {
            let input = self.buffer(self.send, count)?;
            output
                .iter()
                .try_for_each(|output| ensure_apart(&input, output))?;
            input
        };
        Ok(Operation::new(call(self.operands(count)), [input], output).reducing(self.reducer))
    }
}

pub fn reduce(reduction: Result<Reduction>, root: Rank, form: Form) -> Result<()> {
    let (root, own) = match Role::of(root, &form.comm)? {
        Role::Root { root, own } => (root, own),
        Role::Other { root } => {
            let reduction = reduction?;
            let input = reduction.buffer(reduction.send, reduction.count)?;
            let call = Collective::Reduce {
                root,
                operands: reduction.operands(reduction.count),
            };
            return form.run(Operation::new(call, [input], []).reducing(reduction.reducer));
        }
        Role::Bystander => return form.run(Operation::bystander()),
    };
    let reduction = reduction?;
    let (count, call) = (reduction.count, |operands| Collective::Reduce {
        root,
        operands,
    });
    let operation = if own.is_some() {
        reduction.operation(&form.comm, count, Some(count), call)?
    } else {
        let output = reduction.buffer(reduction.receive, count)?;
        Operation::new(call(reduction.operands(count)), [], [output])
    };
    form.run(operation)
}

pub fn allreduce(reduction: Reduction, form: Form) -> Result<()> {
    let (count, call) = (reduction.count, |operands| Collective::Allreduce {
        operands,
    });
    let operation = reduction.operation(&form.comm, count, Some(count), call)?;
    form.run(operation)
}

fn too_many() -> Error {
    ErrorClass::Count.because("the counts add up to more than any memory holds")
}

pub fn reduce_scatter(reduction: Reduction<Array<u64>>, form: Form) -> Result<()> {
    let counts = reduction.count.to_vec(form.comm.size())?;
    let total = counts
        .iter()
        .try_fold(0u64, |sum, &count| sum.checked_add(count));
    let total = total.ok_or_else(too_many)? as usize;
    let share = counts[form.comm.rank()] as usize;
    let call = |operands| Collective::ReduceScatter { operands, counts };
    let operation = reduction.operation(&form.comm, total, Some(share), call)?;
    form.run(operation)
}

pub fn reduce_scatter_block(reduction: Reduction, form: Form) -> Result<()> {
    let share = reduction.count;
    let total = share.checked_mul(form.comm.size()).ok_or_else(too_many)?;
    let call = |operands| Collective::ReduceScatterBlock { operands };
    let operation = reduction.operation(&form.comm, total, Some(share), call)?;
    form.run(operation)
}

pub fn scan(reduction: Reduction, form: Form) -> Result<()> {
    form.comm.membership().ensure_intra()?;
    let (count, call) = (reduction.count, |operands| Collective::Scan { operands });
    let operation = reduction.operation(&form.comm, count, Some(count), call)?;
    form.run(operation)
}

pub fn exscan(reduction: Reduction, form: Form) -> Result<()> {
    form.comm.membership().ensure_intra()?;
    // Rank 0 receives nothing, so it may pass no buffer. One that it does pass is checked.
    let has_output = form.comm.rank() > 0 || reduction.receive.get() != 0;
    let (count, call) = (reduction.count, |operands| Collective::Exscan { operands });
    let operation = reduction.operation(&form.comm, count, has_output.then_some(count), call)?;
    form.run(operation)
}
