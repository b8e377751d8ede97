//! One-sided communication.

use smpi_rank_daemon::mpi::{Assertions, LockType, RmaOperation, TargetBuffer};

use super::prelude::*;

impl Decode for Assertions {
    fn decode(value: i64, _: &Parameter) -> Result<Self> {
        Self::from_bits(value as i32)
    }
}

/// The target's rank, displacement, count and datatype.
impl Param for TargetBuffer {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        Self::new(
            args.get::<Rank>(0)?,
            args.get(1)?,
            args.get(2)?,
            &args.get(3)?,
        )
    }
}

/// What follows the window: a request, in the functions whose name starts with `R`.
pub struct OptionalRequest(Option<Out<Request>>);

impl OptionalRequest {
    fn set(self, operation: Result<RmaOperation>) -> Result<()> {
        let operation = operation?;
        if let Some(request) = self.0 {
            request.set(operation.request());
        }
        Ok(())
    }
}

impl Param for OptionalRequest {
    fn from_args(args: Args) -> Result<Self> {
        (!args.remaining().is_empty())
            .then(|| args.get(0))
            .transpose()
            .map(Self)
    }
}

pub fn put(
    origin: Buffer,
    target: TargetBuffer,
    window: Window,
    request: OptionalRequest,
) -> Result<()> {
    request.set(window.put(origin, target))
}

pub fn get(
    result: BufferMut,
    target: TargetBuffer,
    window: Window,
    request: OptionalRequest,
) -> Result<()> {
    request.set(window.get(result, target))
}

pub fn accumulate(
    origin: Buffer,
    target: TargetBuffer,
    op: Op,
    window: Window,
    request: OptionalRequest,
) -> Result<()> {
    request.set(window.accumulate(origin, target, &op))
}

pub fn get_accumulate(
    origin: Result<Buffer>,
    result: BufferMut,
    target: TargetBuffer,
    op: Op,
    window: Window,
    request: OptionalRequest,
) -> Result<()> {
    let origin = op.takes_operands().then_some(origin).transpose()?;
    request.set(window.get_accumulate(origin, result, target, &op))
}

/// The result's address, the datatype, and the target's rank and displacement, for one item.
pub struct OneItem {
    result: BufferMut,
    target: TargetBuffer,
}

impl OneItem {
    fn operand(&self, address: Address) -> Result<Buffer> {
        // SAFETY: every buffer of these calls holds one item.
        unsafe { address.buffer(0, 1, self.result.as_buffer().datatype().clone()) }
    }
}

impl Param for OneItem {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        let datatype: Datatype = args.get(1)?;
        Ok(Self {
            target: TargetBuffer::new(args.get::<Rank>(2)?, args.get(3)?, 1, &datatype)?,
            // SAFETY: every buffer of these calls holds one item.
            result: unsafe { args.get::<Address>(0)?.buffer(0, 1, datatype) }?,
        })
    }
}

pub fn fetch_and_op(origin: Address, item: OneItem, op: Op, window: Window) -> Result<()> {
    let origin = op
        .takes_operands()
        .then(|| item.operand(origin))
        .transpose()?;
    window
        .fetch_and_op(origin, item.result, item.target, &op)
        .map(drop)
}

pub fn compare_and_swap(
    origin: Address,
    compare: Address,
    item: OneItem,
    window: Window,
) -> Result<()> {
    let (origin, compare) = (item.operand(origin)?, item.operand(compare)?);
    window
        .compare_and_swap(&origin, &compare, item.result, item.target)
        .map(drop)
}

pub fn win_fence(assertions: Assertions, window: Window) -> Result<()> {
    window.fence(assertions)
}

pub fn win_post(origins: Group, assertions: Assertions, window: Window) -> Result<()> {
    window.post(&origins, assertions)
}

pub fn win_start(targets: Group, assertions: Assertions, window: Window) -> Result<()> {
    window.start(&targets, assertions)
}

pub fn win_complete(window: Window) -> Result<()> {
    window.complete()
}

pub fn win_wait(window: Window) -> Result<()> {
    window.wait()
}

pub fn win_test(window: Window, has_ended: Out<bool>) -> Result<()> {
    has_ended.set(window.test()?);
    Ok(())
}

pub fn win_lock(lock_type: i32, rank: Rank, assertions: Assertions, window: Window) -> Result<()> {
    let lock_type = match lock_type {
        constants::LOCK_EXCLUSIVE => LockType::Exclusive,
        constants::LOCK_SHARED => LockType::Shared,
        _ => {
            let cause = format!(
                "lock_type is {lock_type}, but must be MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED"
            );
            return Err(ErrorClass::Locktype.because(cause));
        }
    };
    window.lock(lock_type, rank, assertions)
}

pub fn win_lock_all(assertions: Assertions, window: Window) -> Result<()> {
    window.lock_all(assertions)
}

pub fn win_unlock(rank: Rank, window: Window) -> Result<()> {
    window.unlock(rank)
}

pub fn win_unlock_all(window: Window) -> Result<()> {
    window.unlock_all()
}

pub fn flush(complete_at: CompleteAt) -> impl Fn(Rank, Window) -> Result<()> {
    move |rank, window| window.flush(rank, complete_at)
}

pub fn flush_all(complete_at: CompleteAt) -> impl Fn(Window) -> Result<()> {
    move |window| window.flush_all(complete_at)
}

pub fn win_sync(window: Window) -> Result<()> {
    window.sync()
}
