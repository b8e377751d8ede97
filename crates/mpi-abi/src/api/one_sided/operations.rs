//! Puts, gets, accumulates and atomics: their arguments, checked at the origin.

use std::sync::Arc;

use smpi_mpi_core::datatype::{Element, Family, Layout};
use smpi_mpi_core::one_sided::{Action, Operation, Permit};
use smpi_mpi_core::operator::Operator;

use super::poll_in_vain;
use super::traffic::{Order, Transfer};
use crate::api::operator::WIDE_FLOATS;
use crate::api::request::Request;
use crate::api::window::Window;
use crate::buffer::{Buffer, Datatype, Op};
use crate::prelude::*;

/// A program that reads more than this at once is not watching a flag.
const LARGEST_FLAG: u64 = 64;
/// Room behind the data for the operation's description.
const USUAL_HEADER_BYTES: usize = 128;

/// The target's rank, displacement, count and datatype.
pub struct Remote {
    rank: Rank,
    displacement: i64,
    layout: Layout,
}

impl Remote {
    fn new(rank: Rank, displacement: i64, count: u64, datatype: &Datatype) -> Result<Self> {
        datatype.ensure_committed()?;
        Ok(Self {
            rank,
            displacement,
            layout: datatype.layout_of(count)?,
        })
    }

    /// Bytes from the base. Only the target knows what is attached to a dynamic window.
    fn offset(&self, window: &Window, rank: usize) -> Result<i64> {
        let displacement = self.displacement;
        if window.is_dynamic() {
            return Ok(displacement);
        }
        ensure!(
            displacement >= 0,
            Disp,
            "target_disp is {displacement}, but must be 0 or more"
        );
        let (extent, span) = (window.extent_of(rank), self.layout.span());
        let offset = i128::from(displacement) * i128::from(extent.unit);
        let [start, end] = [span.start, span.end].map(|bound| offset + i128::from(bound));
        ensure!(
            start >= 0 && end <= extent.size as i128,
            RmaRange,
            "the data lies at bytes {start} to {end} of rank {rank}'s window, which has {}",
            extent.size
        );
        Ok(offset as i64)
    }
}

impl Param for Remote {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        Self::new(args.get(0)?, args.get(1)?, args.get(2)?, &args.get(3)?)
    }
}

/// The window, and after it the request if the function has one.
pub struct Channel {
    window: Window,
    request: Option<Out<Request>>,
}

impl Param for Channel {
    fn from_args(args: Args) -> Result<Self> {
        let has_request = args.remaining().len() > 1;
        Ok(Self {
            window: args.get(0)?,
            request: has_request.then(|| args.get(1)).transpose()?,
        })
    }
}

impl Channel {
    fn run(
        self,
        action: Action,
        remote: Remote,
        data: Vec<u8>,
        result: Option<Buffer>,
    ) -> Result<()> {
        let transfer = start(&self.window, action, remote, data, result)?;
        if let Some(request) = self.request {
            let blame = self.window.blame().clone();
            request.set(match transfer.filter(|transfer| !transfer.is_buffered()) {
                Some(transfer) => Request::custom(blame, transfer),
                None => Request::done(blame, Ok(Status::EMPTY)),
            });
        }
        Ok(())
    }
}

/// `None` if the operation is over already.
fn start(
    window: &Window,
    action: Action,
    remote: Remote,
    data: Vec<u8>,
    result: Option<Buffer>,
) -> Result<Option<Arc<Transfer>>> {
    if remote.rank == Rank::ProcNull {
        return Ok(None);
    }
    let rank = window.member(remote.rank)?;
    let target = window.comm().peer(rank)?;
    let permit = window.epochs().permit(target)?;
    let size = remote.layout.size();
    if let Some(result) = &result {
        ensure_fits(("the target", size), ("the buffer", result.size() as u64))?;
    }
    if size == 0 {
        return Ok(None);
    }
    let operation = Operation {
        action,
        offset: remote.offset(window, rank)?,
        layout: remote.layout,
    };

    let may_watch = permit == Permit::SharedLock && rank == window.comm().rank();
    let seen = match &result {
        Some(_) if may_watch && size <= LARGEST_FLAG => peek(window, &operation, &data),
        _ => None,
    };
    if window.traffic().repeats_look(operation.offset, &seen)
        && let Some((result, seen)) = result.as_ref().zip(seen)
    {
        poll_in_vain(window.daemon());
        return result.unpack(&seen).map(|()| None);
    }

    let ordered = match permit {
        // Order is dear when computing comes between calls. An accumulate's is open anyway, and
        // matters only where runs can be identical.
        Permit::Active => {
            action.is_atomic() && (action.fetches() || !window.daemon().measures_compute())
        }
        // A program may watch for a plain put, or watch with a plain get.
        Permit::SharedLock => true,
        Permit::ExclusiveLock => false,
    };
    let order = Order {
        target,
        operation,
        data,
        result,
        ordered,
    };
    window.traffic().start(order).map(Some)
}

/// What an operation on the rank's own memory would fetch now, if it would change nothing.
fn peek(window: &Window, operation: &Operation, data: &[u8]) -> Option<Vec<u8>> {
    window.daemon().take_turn();
    let old = window.memory().peek(operation).ok()?;
    operation.action.only_reads(data, &old).then_some(old)
}

fn ensure_fits((source, bytes): (&str, u64), (destination, room): (&str, u64)) -> Result<()> {
    ensure!(
        bytes <= room,
        Truncate,
        "{source} has {bytes} bytes, but {destination} has room for {room}"
    );
    Ok(())
}

fn pack(origin: &Buffer, remote: &Remote) -> Result<Vec<u8>> {
    if remote.rank == Rank::ProcNull {
        return Ok(Vec::new());
    }
    let room = remote.layout.size();
    ensure_fits(("the origin", origin.size() as u64), ("the target", room))?;
    let mut data = Vec::with_capacity(origin.size() + USUAL_HEADER_BYTES);
    origin.pack_onto(&mut data);
    Ok(data)
}

/// The packed operands, which `MPI_NO_OP` does without.
fn operands(origin: Result<Buffer>, remote: &Remote, operator: Operator) -> Result<Vec<u8>> {
    if operator == Operator::NoOp {
        return Ok(Vec::new());
    }
    let origin = origin?;
    if operator != Operator::Replace && origin.size() > 0 {
        operator.bind(&remote.layout, &WIDE_FLOATS)?;
        let format = |layout: &Layout| match layout.element()? {
            Element::Scalar(value) | Element::Pair { value, .. } => Some(value.format()),
        };
        ensure!(
            remote.layout.size() == 0 || format(origin.layout()) == format(&remote.layout),
            Type,
            "the origin's and the target's datatypes are made of different predefined types"
        );
    }
    pack(&origin, remote)
}

pub fn put(origin: Buffer, remote: Remote, channel: Channel) -> Result<()> {
    let data = pack(&origin, &remote)?;
    channel.run(Action::Put, remote, data, None)
}

pub fn get(origin: Buffer, remote: Remote, channel: Channel) -> Result<()> {
    channel.run(Action::Get, remote, Vec::new(), Some(origin))
}

pub fn accumulate(origin: Buffer, remote: Remote, op: Op, channel: Channel) -> Result<()> {
    let operator = op.operator()?;
    let data = operands(Ok(origin), &remote, operator)?;
    channel.run(Action::Accumulate(operator), remote, data, None)
}

pub fn get_accumulate(
    origin: Result<Buffer>,
    result: Buffer,
    remote: Remote,
    op: Op,
    channel: Channel,
) -> Result<()> {
    let operator = op.operator()?;
    let data = operands(origin, &remote, operator)?;
    channel.run(Action::GetAccumulate(operator), remote, data, Some(result))
}

/// The result's address, the datatype, and the target's rank and displacement, for one element.
pub struct Single(Buffer, Remote);

impl Single {
    fn operand(&self, address: Address) -> Result<Buffer> {
        Buffer::new(address, 1, self.0.datatype().clone())
    }
}

impl Param for Single {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        let datatype: Datatype = args.get(1)?;
        ensure!(
            datatype.is_predefined(),
            Type,
            "only predefined datatypes are permitted here"
        );
        let remote = Remote::new(args.get(2)?, args.get(3)?, 1, &datatype)?;
        Ok(Self(Buffer::new(args.get(0)?, 1, datatype)?, remote))
    }
}

pub fn fetch_and_op(origin: Address, single: Single, op: Op, channel: Channel) -> Result<()> {
    get_accumulate(single.operand(origin), single.0, single.1, op, channel)
}

pub fn compare_and_swap(
    origin: Address,
    compare: Address,
    single: Single,
    channel: Channel,
) -> Result<()> {
    let family = match single.1.layout.element() {
        Some(Element::Scalar(scalar)) => Some(scalar.family()),
        _ => None,
    };
    ensure!(
        matches!(
            family,
            Some(Family::Integer | Family::Logical | Family::Byte)
        ),
        Type,
        "the datatype must be an integer, a logical or MPI_BYTE"
    );
    let mut data = single.operand(origin)?.pack();
    single.operand(compare)?.pack_onto(&mut data);
    channel.run(Action::CompareAndSwap, single.1, data, Some(single.0))
}
