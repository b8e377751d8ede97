//! Arguments that are statuses.

use std::ptr;

use smpi_rank_daemon::mpi::{Failure, Outcome, Outcomes, Request, Result, Status};

use super::{Args, LOWEST_ADDRESS, Out, Param, Place};
use crate::abi::RawStatus;
use crate::table::Kind;

/// A `status` argument. Writes to `MPI_STATUS_IGNORE` do nothing.
#[derive(Clone, Copy)]
pub struct StatusPlace(Place);

impl StatusPlace {
    pub fn get(self) -> Result<Status> {
        let (from, abi) = (self.0.check()?.address as *const i32, self.0.abi);
        let mut raw = RawStatus::default();
        // SAFETY: the caller passed a status of its ABI, and none is longer than `raw`.
        unsafe { ptr::copy_nonoverlapping(from, raw.as_mut_ptr(), abi.status.len) };
        Ok(abi.decode_status(&raw))
    }

    /// Leaves `MPI_ERROR` alone, as the calls that complete one request must.
    pub fn set(self, status: &Status) {
        self.write(status, Some(self.0.abi.status.error));
    }

    pub fn set_with_error(self, status: &Status) {
        self.write(status, None);
    }

    /// Sets the status, and returns the error.
    pub fn report(self, outcome: Outcome) -> Result<(), Failure> {
        self.set(&outcome.status);
        outcome.error.map_or(Ok(()), Err)
    }

    fn is_ignored(self) -> bool {
        self.0.address < LOWEST_ADDRESS
    }

    fn write(self, status: &Status, skipped: Option<usize>) {
        if self.is_ignored() {
            return;
        }
        self.0.assert_writable();
        let raw = self.0.abi.encode_status(status);
        for index in (0..self.0.abi.status.len).filter(|&index| Some(index) != skipped) {
            // SAFETY: the caller passed a writable status of its ABI.
            unsafe { (self.0.address as *mut i32).add(index).write(raw[index]) };
        }
    }
}

impl Param for StatusPlace {
    fn from_args(args: Args) -> Result<Self> {
        assert_eq!(args.parameter().kind, Kind::Status);
        Ok(Self(Place::of(args)))
    }
}

/// An array of statuses, or `MPI_STATUSES_IGNORE`.
pub struct StatusArray {
    first: StatusPlace,
    len: usize,
}

impl StatusArray {
    /// The error fields are set only if the call fails, as the standard asks.
    pub fn report(&self, Outcomes { statuses, failure }: Outcomes) -> Result<(), Failure> {
        let Place { address, abi, .. } = self.first.0;
        let len = if self.first.is_ignored() { 0 } else { self.len };
        for (index, status) in (0..len).zip(&statuses) {
            let address = address + index * abi.status.len * size_of::<i32>();
            let skipped = failure.is_none().then_some(abi.status.error);
            StatusPlace(Place {
                address,
                ..self.first.0
            })
            .write(status, skipped);
        }
        failure.map_or(Ok(()), Err)
    }
}

impl Param for StatusArray {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            first: args.get(0)?,
            len: args.length().expect("the table gives the array's length"),
        })
    }
}

/// The last argument of a call that has both a blocking and a nonblocking form.
pub enum Ending {
    Blocking(StatusPlace),
    Nonblocking(Out<Request<'static>>),
}

impl Ending {
    /// Waits for the request, or hands it to the caller.
    pub fn take(self, request: Request<'static>) -> Result<(), Failure> {
        match self {
            Self::Blocking(status) => status.report(request.wait_for_outcome()?)?,
            Self::Nonblocking(place) => place.set(request),
        }
        Ok(())
    }
}

impl Param for Ending {
    fn from_args(args: Args) -> Result<Self> {
        match args.parameter().kind {
            Kind::Request => args.get(0).map(Self::Nonblocking),
            _ => args.get(0).map(Self::Blocking),
        }
    }
}
