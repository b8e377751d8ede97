//! Values that fit one machine word.

use smpi_mpi_core::{Error, ErrorClass, Result};
use smpi_rank_daemon::mpi::{Comparison, Rank, Tag};

use crate::constants;
use crate::table::{Kind, Parameter};

/// Can be made from a value of the standard ABI, whether passed directly or read from memory.
pub trait Decode: Sized {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self>;
}

pub trait Encode {
    fn encode(self) -> i64;
}

impl Parameter {
    /// An error of the class that suits this parameter's kind.
    #[cold]
    pub fn refuse(&self, value: i64, permitted: &str) -> Error {
        let class = match self.kind {
            Kind::Count => ErrorClass::Count,
            Kind::Rank => ErrorClass::Rank,
            Kind::Root => ErrorClass::Root,
            Kind::Tag => ErrorClass::Tag,
            _ if self.name.ends_with("count") => ErrorClass::Count,
            _ => ErrorClass::Arg,
        };
        class.because(format!("{} is {value}, but must be {permitted}", self.name))
    }
}

macro_rules! integers {
    ($($integer:ty: $permitted:literal,)*) => {$(
        impl Decode for $integer {
            fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
                Self::try_from(value).map_err(|_| parameter.refuse(value, $permitted))
            }
        }

        impl Encode for $integer {
            fn encode(self) -> i64 {
                self as i64
            }
        }
    )*};
}

integers! {
    i32: "within the range of an int",
    u32: "from 0 to 4294967295",
    i64: "an integer",
    isize: "an integer",
    u64: "0 or more",
    usize: "0 or more",
}

impl Decode for bool {
    fn decode(value: i64, _: &Parameter) -> Result<Self> {
        Ok(value != 0)
    }
}

impl Encode for bool {
    fn encode(self) -> i64 {
        self.into()
    }
}

impl Encode for () {
    fn encode(self) -> i64 {
        constants::SUCCESS.into()
    }
}

impl Encode for f64 {
    fn encode(self) -> i64 {
        self.to_bits() as i64
    }
}

/// `None` is `MPI_UNDEFINED`.
impl Decode for Option<usize> {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        match usize::try_from(value) {
            Ok(value) => Ok(Some(value)),
            Err(_) if value == constants::UNDEFINED.into() => Ok(None),
            Err(_) => Err(parameter.refuse(value, "0 or more, or MPI_UNDEFINED")),
        }
    }
}

impl Encode for Option<usize> {
    fn encode(self) -> i64 {
        self.map_or(constants::UNDEFINED.into(), Encode::encode)
    }
}

impl Decode for Rank {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        match i32::try_from(value) {
            Ok(rank @ 0..) => Ok(Self::Of(rank as usize)),
            Ok(constants::ANY_SOURCE) => Ok(Self::Any),
            Ok(constants::PROC_NULL) => Ok(Self::ProcNull),
            Ok(constants::ROOT) => Ok(Self::Root),
            _ => Err(parameter.refuse(value, "0 or more")),
        }
    }
}

impl Encode for Rank {
    fn encode(self) -> i64 {
        match self {
            Self::Of(rank) => rank.encode(),
            Self::Any => constants::ANY_SOURCE.into(),
            Self::ProcNull => constants::PROC_NULL.into(),
            Self::Root => constants::ROOT.into(),
        }
    }
}

impl Decode for Tag {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        match i32::try_from(value) {
            Ok(tag @ 0..) => Ok(Self::Of(tag)),
            Ok(constants::ANY_TAG) => Ok(Self::Any),
            _ => Err(parameter.refuse(value, "from 0 to MPI_TAG_UB")),
        }
    }
}

impl Encode for Comparison {
    fn encode(self) -> i64 {
        i64::from(match self {
            Self::Identical => constants::IDENT,
            Self::Congruent => constants::CONGRUENT,
            Self::Similar => constants::SIMILAR,
            Self::Unequal => constants::UNEQUAL,
        })
    }
}
