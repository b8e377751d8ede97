//! The (address, count, datatype) that most MPI calls take.

mod region;

use std::ops::Deref;

use smpi_mpi_core::datatype::Predefined;

pub use self::region::Region;
pub use crate::api::datatype::Datatype;
pub use crate::api::operator::Op;
use crate::prelude::*;

/// Nothing is mapped below this.
const LOWEST_ADDRESS: usize = 4096;

/// Checked items in the program's memory. As a parameter it takes three arguments, and
/// `Option<Buffer>` is `None` for `MPI_IN_PLACE`, whose count and datatype are ignored.
#[derive(Clone)]
pub struct Buffer {
    region: Region,
    count: usize,
    datatype: Datatype,
}

impl Buffer {
    /// `count` must be what the caller said that the address holds.
    pub fn new(address: Address, count: usize, datatype: Datatype) -> Result<Self> {
        Self::displaced(address, 0, count, datatype)
    }

    /// Items that start `bytes` from the address.
    pub fn displaced(
        address: Address,
        bytes: i64,
        count: usize,
        datatype: Datatype,
    ) -> Result<Self> {
        datatype.ensure_committed()?;
        let layout = datatype.layout_of(count as u64)?;
        // SAFETY: the standard obliges the caller to keep the memory that its arguments describe.
        let region = unsafe { Region::new(address.get().wrapping_add(bytes as usize), layout) };
        if address.get() < LOWEST_ADDRESS {
            ensure!(
                !address.is_in_place(),
                Buffer,
                "MPI_IN_PLACE is not permitted here"
            );
            // Only absolute addresses make sense of MPI_BOTTOM.
            ensure!(
                region.size() == 0 || region.start() >= LOWEST_ADDRESS,
                Buffer,
                "the buffer is a null pointer, but the count is {count}"
            );
        }
        Ok(Self {
            region,
            count,
            datatype,
        })
    }

    /// Items that start `index` extents from the address.
    pub fn at(address: Address, index: i64, count: usize, datatype: Datatype) -> Result<Self> {
        let Some(bytes) = index.checked_mul(datatype.extent()) else {
            let cause = format!("the displacement {index} is beyond any address");
            return Err(ErrorClass::Arg.because(cause));
        };
        Self::displaced(address, bytes, count, datatype)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }
}

impl Deref for Buffer {
    type Target = Region;

    fn deref(&self) -> &Region {
        &self.region
    }
}

impl Param for Buffer {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        let count = args.get(1)?;
        // Like MPICH, we let an empty message go without a datatype.
        let datatype = match count {
            0 => args
                .get::<Option<Datatype>>(2)?
                .unwrap_or(Predefined::Byte.into()),
            _ => args.get(2)?,
        };
        Self::new(args.get(0)?, count, datatype)
    }
}

impl Param for Option<Buffer> {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        let in_place = args.get::<Address>(0)?.is_in_place();
        (!in_place).then(|| args.get(0)).transpose()
    }
}
