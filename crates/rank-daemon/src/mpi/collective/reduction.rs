//! The collectives that apply an operator.

use smpi_mpi_core::collective::{Collective as Call, Operands};
use smpi_mpi_core::{ErrorClass, Result, ensure};

use super::{Collective, Role, ensure_apart, needed};
use crate::mpi::op::ensure_alike;
use crate::mpi::{Buffer, BufferMut, Comm, Op, Rank};

impl Comm {
    pub fn reduce<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: Option<BufferMut<'a>>,
        op: &Op,
        root: impl Into<Rank>,
    ) -> Result<Collective<'a>> {
        let (role, root) = self.role_and_root(root.into())?;
        let call = |operands| Call::Reduce { root, operands };
        match role {
            Role::Root => self.elementwise("MPI_Reduce", call, send, needed(receive)?, op),
            Role::Member => self.reduction("MPI_Reduce", call, needed(send)?, None, op),
            Role::InterRoot => {
                let output = needed(receive)?;
                let operands = operands_of(output.as_buffer(), op);
                op.bind(output.as_buffer().datatype())?;
                Ok(Collective {
                    operator: Some(op.name()),
                    ..self.collective("MPI_Reduce", call(operands), [], [output])
                })
            }
            Role::Idle => Ok(self.idle("MPI_Reduce")),
        }
    }

    pub fn allreduce<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: impl Into<BufferMut<'a>>,
        op: &Op,
    ) -> Result<Collective<'a>> {
        let call = |operands| Call::Allreduce { operands };
        self.elementwise("MPI_Allreduce", call, send, receive.into(), op)
    }

    /// `counts` says how many items of the result each rank gets. In place, `receive` holds the
    /// whole input, and gets this rank's items at its start.
    pub fn reduce_scatter<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: impl Into<BufferMut<'a>>,
        counts: Vec<u64>,
        op: &Op,
    ) -> Result<Collective<'a>> {
        let (given, size) = (counts.len(), self.size());
        ensure!(
            given == size,
            Arg,
            "there are {given} counts for {size} ranks"
        );
        let total = counts
            .iter()
            .try_fold(0_u64, |sum, &count| sum.checked_add(count));
        total.ok_or_else(|| {
            ErrorClass::Count.because("the counts add up to more than any memory holds")
        })?;
        let (input, output) = self.input_and_output(send, receive.into())?;
        let output = output.truncated(counts[self.rank()] as usize)?;
        let call = |operands| Call::ReduceScatter { operands, counts };
        self.reduction("MPI_Reduce_scatter", call, input, Some(output), op)
    }

    /// The same, with equal counts.
    pub fn reduce_scatter_block<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: impl Into<BufferMut<'a>>,
        op: &Op,
    ) -> Result<Collective<'a>> {
        let (input, output) = self.input_and_output(send, receive.into())?;
        let output = output.truncated(input.items_per_block(self.size())?)?;
        let call = |operands| Call::ReduceScatterBlock { operands };
        self.reduction("MPI_Reduce_scatter_block", call, input, Some(output), op)
    }

    pub fn scan<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: impl Into<BufferMut<'a>>,
        op: &Op,
    ) -> Result<Collective<'a>> {
        self.membership().ensure_intra()?;
        let call = |operands| Call::Scan { operands };
        self.elementwise("MPI_Scan", call, send, receive.into(), op)
    }

    /// Rank 0 receives nothing, so it may pass no buffer for that.
    pub fn exscan<'a>(
        &self,
        send: Option<Buffer<'a>>,
        receive: Option<BufferMut<'a>>,
        op: &Op,
    ) -> Result<Collective<'a>> {
        self.membership().ensure_intra()?;
        let call = |operands| Call::Exscan { operands };
        match receive {
            None if self.rank() == 0 => self.reduction("MPI_Exscan", call, needed(send)?, None, op),
            _ => self.elementwise("MPI_Exscan", call, send, needed(receive)?, op),
        }
    }

    fn input_and_output<'a>(
        &self,
        send: Option<Buffer<'a>>,
        output: BufferMut<'a>,
    ) -> Result<(Buffer<'a>, BufferMut<'a>)> {
        let input = match send {
            Some(input) => ensure_apart(&input, output.as_buffer()).map(|()| input)?,
            None => self
                .ensure_in_place_is_possible()
                .map(|()| output.as_input())?,
        };
        Ok((input, output))
    }

    /// For a rank that receives as many items as it gives.
    fn elementwise<'a>(
        &self,
        function: &'static str,
        call: impl FnOnce(Operands) -> Call,
        send: Option<Buffer<'a>>,
        output: BufferMut<'a>,
        op: &Op,
    ) -> Result<Collective<'a>> {
        let (input, output) = self.input_and_output(send, output)?;
        ensure_alike(&input, output.as_buffer())?;
        self.reduction(function, call, input, Some(output), op)
    }

    fn reduction<'a>(
        &self,
        function: &'static str,
        call: impl FnOnce(Operands) -> Call,
        input: Buffer<'a>,
        output: Option<BufferMut<'a>>,
        op: &Op,
    ) -> Result<Collective<'a>> {
        let reducer = Some(op.bind(input.datatype())?);
        op.ensure_memory_for(&input)?;
        let collective = self.collective(function, call(operands_of(&input, op)), [input], output);
        Ok(Collective {
            reducer,
            operator: Some(op.name()),
            ..collective
        })
    }
}

fn operands_of(buffer: &Buffer, op: &Op) -> Operands {
    Operands {
        count: buffer.count() as u64,
        element: buffer.datatype().size(),
        commutative: op.is_commutative(),
        derived: !buffer.datatype().is_predefined(),
    }
}
