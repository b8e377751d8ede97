//! Reduction operators.

use super::prelude::*;
use crate::handle::with_handle;

/// Calls the program's function, in several steps if it cannot take the whole count.
fn apply(function: Callback, input: &mpi::Buffer, output: &mut mpi::BufferMut) -> Result<()> {
    let (output, most) = (output.as_buffer(), function.max_count());
    let (count, datatype) = (output.count(), output.datatype());
    assert!(input.count() == count && input.datatype() == datatype);
    with_handle(datatype, |handle| {
        (0..count).step_by(most).try_for_each(|first| {
            let at =
                |buffer: &mpi::Buffer| buffer.address() as i64 + first as i64 * datatype.extent();
            let length = most.min(count - first) as i64;
            // SAFETY: both buffers hold these items.
            unsafe { function.call(&mut [at(input), at(output), length, handle]) }
        })
    })
}

pub fn op_create(function: Callback, commutative: bool, op: Out<Op>) -> Result<()> {
    let function = function.required()?;
    op.set(Op::on_buffers(commutative, move |input, output| {
        apply(function, input, output)
    }));
    Ok(())
}

pub fn op_free(op: Out<Handle<Op>>) -> Result<()> {
    op.take().map(drop)
}

pub fn op_commutative(op: Op, answer: Out<bool>) -> Result<()> {
    answer.set(op.is_commutative());
    Ok(())
}

pub fn reduce_local(input: Address, mut output: BufferMut, op: Op) -> Result<()> {
    let (count, datatype) = (
        output.as_buffer().count(),
        output.as_buffer().datatype().clone(),
    );
    // SAFETY: the count and the datatype describe both buffers.
    let input: Buffer = unsafe { input.buffer(0, count, datatype) }?;
    op.reduce_local(&input, &mut output)
}
