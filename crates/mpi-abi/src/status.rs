//! `MPI_Status`, and where each dialect keeps its fields.

use std::ptr;

use smpi_mpi_core::Result;

use crate::constants;
use crate::dialect::Dialect;
use crate::param::{Args, Param, Place};
use crate::table::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
    pub error: i32,
}

/// Room for a status of any dialect.
pub(crate) type RawStatus = [i32; 8];

/// Positions in a status, counted in ints.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StatusLayout {
    pub len: usize,
    pub source: usize,
    pub tag: usize,
    pub error: usize,
    /// Two ints that only we read, which hold the bytes and whether it was cancelled.
    pub private: usize,
}

impl StatusLayout {
    pub const STANDARD: Self = Self {
        len: 8,
        source: 0,
        tag: 1,
        error: 2,
        private: 3,
    };
}

const CANCELLED_BIT: u32 = 63;

impl Status {
    pub const EMPTY: Self = Self {
        source: constants::ANY_SOURCE,
        tag: constants::ANY_TAG,
        bytes: 0,
        cancelled: false,
        error: constants::SUCCESS,
    };

    /// What a receive from `MPI_PROC_NULL` gives.
    pub const PROC_NULL: Self = Self {
        source: constants::PROC_NULL,
        ..Self::EMPTY
    };

    pub(crate) fn encode(&self, dialect: &Dialect, raw: &mut RawStatus) {
        let layout = &dialect.status;
        let export = |kind, value: i32| dialect.export(kind, value.into()) as i32;
        let private = self.bytes | u64::from(self.cancelled) << CANCELLED_BIT;
        raw[layout.source] = export(Kind::Rank, self.source);
        raw[layout.tag] = export(Kind::Tag, self.tag);
        raw[layout.error] = export(Kind::ErrorCode, self.error);
        raw[layout.private] = private as i32;
        raw[layout.private + 1] = (private >> 32) as i32;
    }

    pub(crate) fn decode(dialect: &Dialect, raw: &RawStatus) -> Self {
        let layout = &dialect.status;
        let import = |kind, index: usize| dialect.import(kind, raw[index].into()) as i32;
        let half = |index: usize| u64::from(raw[layout.private + index] as u32);
        let private = half(0) | half(1) << 32;
        Self {
            source: import(Kind::Rank, layout.source),
            tag: import(Kind::Tag, layout.tag),
            bytes: private & !(1 << CANCELLED_BIT),
            cancelled: private >> CANCELLED_BIT == 1,
            error: import(Kind::ErrorCode, layout.error),
        }
    }
}

/// A `status` argument, or an array of them. Writes to `MPI_STATUS_IGNORE` do nothing.
#[derive(Clone, Copy)]
pub struct StatusPlace(Place);

impl StatusPlace {
    pub fn is_ignored(self) -> bool {
        self.0.check().is_err()
    }

    /// An element of an array of statuses.
    pub fn at(mut self, index: usize) -> Self {
        if !self.is_ignored() {
            self.0.address += index * self.0.dialect.status.len * size_of::<i32>();
        }
        self
    }

    pub fn get(self) -> Result<Status> {
        let (from, dialect) = (self.0.check()?.address as *const i32, self.0.dialect);
        let mut raw = RawStatus::default();
        // SAFETY: the caller passed a status of its dialect, and none is longer than `raw`.
        unsafe { ptr::copy_nonoverlapping(from, raw.as_mut_ptr(), dialect.status.len) };
        Ok(Status::decode(dialect, &raw))
    }

    /// Leaves `MPI_ERROR` alone, as the calls that complete one request must.
    pub fn set(self, status: &Status) {
        self.write(status, Some(self.0.dialect.status.error));
    }

    pub fn set_with_error(self, status: &Status) {
        self.write(status, None);
    }

    fn write(self, status: &Status, skipped: Option<usize>) {
        if self.is_ignored() {
            return;
        }
        self.0.assert_writable();
        let mut raw = RawStatus::default();
        status.encode(self.0.dialect, &mut raw);
        for index in (0..self.0.dialect.status.len).filter(|&index| Some(index) != skipped) {
            // SAFETY: the caller passed a writable status of its dialect.
            unsafe { (self.0.address as *mut i32).add(index).write(raw[index]) };
        }
    }
}

impl Param for StatusPlace {
    fn from_args(args: Args) -> Result<Self> {
        assert_eq!(args.remaining()[0].kind, Kind::Status);
        Ok(Self(Place::of(args)))
    }
}
