//! Puts, gets, accumulates and atomics: their arguments, checked at the origin.

use std::sync::Arc;

use smpi_mpi_core::check::Signature;
use smpi_mpi_core::datatype::{Element, Family, Layout};
use smpi_mpi_core::one_sided::{AccessEpoch, Action, Operation};
use smpi_mpi_core::operator::Operator;
use smpi_mpi_core::{ErrorClass, Result, allocation, ensure};

use super::Window;
use super::outstanding::{Access, LARGEST_FLAG, Transfer};
use crate::mpi::check::{self, Class};
use crate::mpi::lifecycle::enter;
use crate::mpi::op::WIDE_FLOATS;
use crate::mpi::{Buffer, BufferMut, Datatype, Op, Rank, Request, Status};

/// Room behind the data for the operation's description.
const USUAL_HEADER_BYTES: usize = 128;

/// Items in another rank's part of a window.
pub struct TargetBuffer {
    rank: Rank,
    displacement: i64,
    is_one_predefined: bool,
    layout: Layout,
}

impl TargetBuffer {
    /// The displacement counts in the target's own unit.
    pub fn new(
        rank: impl Into<Rank>,
        displacement: i64,
        count: u64,
        datatype: &Datatype,
    ) -> Result<Self> {
        datatype.ensure_committed()?;
        Ok(Self {
            rank: rank.into(),
            displacement,
            is_one_predefined: count == 1 && datatype.is_predefined(),
            layout: datatype.layout_of(count)?,
        })
    }

    fn ensure_one_predefined(&self) -> Result<()> {
        ensure!(
            self.is_one_predefined,
            Type,
            "only one item of a predefined datatype is permitted here"
        );
        Ok(())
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
        let (extent, span) = (window.0.extents[rank], self.layout.span());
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

/// An operation that has started. The window's next synchronisation completes it.
pub struct RmaOperation<'window> {
    window: &'window Window,
    /// `None` if it is over already.
    transfer: Option<Arc<Transfer>>,
}

impl RmaOperation<'_> {
    /// A request that completes this operation alone, at the origin.
    pub fn request(self) -> Request<'static> {
        let slot = self.window.errhandler_slot().clone();
        match self.transfer.filter(|transfer| !transfer.is_buffered()) {
            Some(transfer) => Request::staged(slot, transfer),
            None => Request::done(slot, Status::EMPTY),
        }
    }
}

/// The origin's data is copied at once. A result is stored by some later call on the window, so its
/// buffer cannot be a borrowed one: see [`crate::mpi::OwnedBuffer`].
impl Window {
    pub fn put<'a>(
        &self,
        origin: impl Into<Buffer<'a>>,
        remote: TargetBuffer,
    ) -> Result<RmaOperation<'_>> {
        let _call = enter("MPI_Put")?;
        let origin = origin.into();
        let data = pack(&origin, &remote)?;
        self.operate(Action::Put, remote, (Some(&origin), data), None)
    }

    pub fn get(
        &self,
        result: impl Into<BufferMut<'static>>,
        remote: TargetBuffer,
    ) -> Result<RmaOperation<'_>> {
        let _call = enter("MPI_Get")?;
        self.operate(Action::Get, remote, (None, Vec::new()), Some(result.into()))
    }

    pub fn accumulate<'a>(
        &self,
        origin: impl Into<Buffer<'a>>,
        remote: TargetBuffer,
        op: &Op,
    ) -> Result<RmaOperation<'_>> {
        let _call = enter("MPI_Accumulate")?;
        let operator = op.predefined()?;
        let origin = origin.into();
        let data = operands(Some(&origin), &remote, operator)?;
        self.operate(
            Action::Accumulate(operator),
            remote,
            (Some(&origin), data),
            None,
        )
    }

    /// Fetches the target's data, and then accumulates. [`Op::NO_OP`] needs no origin.
    pub fn get_accumulate(
        &self,
        origin: Option<Buffer>,
        result: impl Into<BufferMut<'static>>,
        remote: TargetBuffer,
        op: &Op,
    ) -> Result<RmaOperation<'_>> {
        let _call = enter("MPI_Get_accumulate")?;
        let operator = op.predefined()?;
        let data = operands(origin.as_ref(), &remote, operator)?;
        let origin = origin.filter(|_| operator != Operator::NoOp);
        self.operate(
            Action::GetAccumulate(operator),
            remote,
            (origin.as_ref(), data),
            Some(result.into()),
        )
    }

    /// The same for one item of a predefined datatype.
    pub fn fetch_and_op(
        &self,
        origin: Option<Buffer>,
        result: impl Into<BufferMut<'static>>,
        remote: TargetBuffer,
        op: &Op,
    ) -> Result<RmaOperation<'_>> {
        remote.ensure_one_predefined()?;
        self.get_accumulate(origin, result, remote, op)
    }

    /// Fetches one item, and replaces it by `origin` if it equals `compare`.
    pub fn compare_and_swap(
        &self,
        origin: &Buffer,
        compare: &Buffer,
        result: impl Into<BufferMut<'static>>,
        remote: TargetBuffer,
    ) -> Result<RmaOperation<'_>> {
        let _call = enter("MPI_Compare_and_swap")?;
        remote.ensure_one_predefined()?;
        let family = match remote.layout.element() {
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
        ensure!(
            [origin.size(), compare.size()] == [remote.layout.size() as usize; 2],
            Type,
            "the origin, the value to compare with and the target differ in size"
        );
        let mut data = origin.pack()?;
        compare.region().pack_onto(&mut data)?;
        self.operate(
            Action::CompareAndSwap,
            remote,
            (Some(origin), data),
            Some(result.into()),
        )
    }

    fn operate(
        &self,
        action: Action,
        remote: TargetBuffer,
        origin: (Option<&Buffer>, Vec<u8>),
        result: Option<BufferMut<'static>>,
    ) -> Result<RmaOperation<'_>> {
        Ok(RmaOperation {
            window: self,
            transfer: start(self, action, remote, origin, result)?,
        })
    }
}

/// `None` if the operation is over already.
fn start(
    window: &Window,
    action: Action,
    remote: TargetBuffer,
    (origin, data): (Option<&Buffer>, Vec<u8>),
    result: Option<BufferMut<'static>>,
) -> Result<Option<Arc<Transfer>>> {
    if remote.rank == Rank::ProcNull {
        return Ok(None);
    }
    let rank = window.member(remote.rank)?;
    let target = window.comm().peer(rank)?;
    let epoch = window.epochs().access_to(target)?;
    let size = remote.layout.size();
    if let Some(result) = &result {
        ensure_fits(("the target", size), ("the buffer", result.size() as u64))?;
        // The reply is read where a failure could not be reported.
        allocation::ensure_available(size)?;
    }
    if size == 0 {
        return Ok(None);
    }
    if check::is_on() {
        check_types(origin, result.as_ref(), &remote.layout);
        if let Some(result) = result.as_ref().filter(|it| it.region().is_ordinary()) {
            check::own_memory::note_buffer(result.region(), true);
        }
    }
    let operation = Operation {
        action,
        offset: remote.offset(window, rank)?,
        layout: remote.layout,
    };

    let may_be_polling = epoch == AccessEpoch::SharedLock && rank == window.comm().rank();
    let seen = match &result {
        Some(_) if may_be_polling && size <= LARGEST_FLAG => peek(window, &operation, &data),
        _ => None,
    };
    if window
        .outstanding()
        .repeats_flag_read(operation.offset, &seen)
        && let Some((result, seen)) = result.as_ref().zip(seen)
    {
        window.daemon().charge_failed_poll();
        return result.region().unpack(&seen).map(|()| None);
    }

    let ordered = match epoch {
        // Waiting for simulated order makes ranks compute in turn, which is slow. The standard
        // leaves the order of plain accumulates open, so they wait only where runs can be identical.
        AccessEpoch::Active => {
            action.is_atomic() && (action.fetches() || !window.daemon().measures_compute())
        }
        // A program may poll a flag that a plain put sets, or poll it with a plain get.
        AccessEpoch::SharedLock => {
            size <= LARGEST_FLAG
                || (action.is_atomic()
                    && action.fetches()
                    && action != Action::GetAccumulate(Operator::NoOp))
                || !window.daemon().measures_compute()
        }
        AccessEpoch::ExclusiveLock => false,
    };
    // A request may free the origin's buffer at once.
    let has_no_request = |function: &str| !function.starts_with("MPI_R");
    let leases = [
        check::lease(origin, [], has_no_request),
        check::lease([], result.as_ref().map(BufferMut::as_buffer), |_| true),
    ];
    let access = Access {
        leases,
        target,
        epoch,
        operation,
        data,
        result,
        ordered,
    };
    window.outstanding().start(access).map(Some)
}

/// As in a send and a receive.
fn check_types(origin: Option<&Buffer>, result: Option<&BufferMut>, target: &Layout) {
    let of = |layout: &Layout| Signature::of(layout, layout.size());
    let put = origin.map(|origin| ("the origin", of(origin.layout()), "the target", of(target)));
    let got = result.map(|result| {
        (
            "the target",
            of(target),
            "the buffer",
            of(result.as_buffer().layout()),
        )
    });
    for (source, has, destination, takes) in
        put.into_iter().chain(got).filter(|it| !it.1.fits(&it.3))
    {
        check::report_here(Class::TypeMismatch, || {
            format!("{source} has {has}, but {destination} takes {takes}")
        });
    }
}

/// What an operation on the rank's own memory would fetch now, if it would change nothing.
fn peek(window: &Window, operation: &Operation, data: &[u8]) -> Option<Vec<u8>> {
    window.daemon().take_turn();
    let old = window
        .memory()
        .with_region(operation.offset, &operation.layout, |region| region.pack())
        .ok()?;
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

fn pack(origin: &Buffer, remote: &TargetBuffer) -> Result<Vec<u8>> {
    if remote.rank == Rank::ProcNull {
        return Ok(Vec::new());
    }
    let room = remote.layout.size();
    ensure_fits(("the origin", origin.size() as u64), ("the target", room))?;
    let mut data = Vec::new();
    allocation::reserve(&mut data, origin.size() + USUAL_HEADER_BYTES)?;
    origin.region().pack_onto(&mut data)?;
    Ok(data)
}

/// The packed operands, which `MPI_NO_OP` does without.
fn operands(origin: Option<&Buffer>, remote: &TargetBuffer, operator: Operator) -> Result<Vec<u8>> {
    if operator == Operator::NoOp {
        return Ok(Vec::new());
    }
    let origin =
        origin.ok_or_else(|| ErrorClass::Buffer.because("only MPI_NO_OP needs no origin"))?;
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
    pack(origin, remote)
}
