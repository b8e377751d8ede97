//! The three ways in which arguments describe a block for each peer.

use crate::buffer::{Buffer, Datatype};
use crate::prelude::*;

/// Nothing is checked until a block is asked for, since many ranks ignore these arguments.
pub trait Blocks: Param {
    fn address(&self) -> Address;

    /// `None` if its count is zero.
    fn block(&self, index: usize) -> Result<Option<Buffer>>;

    fn list(&self, indices: impl IntoIterator<Item = usize>) -> Result<Listed> {
        let mut listed = Listed::default();
        for index in indices {
            let block = self.block(index)?;
            listed
                .sizes
                .push(block.as_ref().map_or(0, |block| block.size() as u64));
            listed.buffers.extend(block);
        }
        Ok(listed)
    }
}

#[derive(Clone, Default)]
pub struct Listed {
    /// Of every block.
    pub sizes: Vec<u64>,
    /// Those whose count is not zero.
    pub buffers: Vec<Buffer>,
}

/// An address, a count and a datatype: blocks that follow one another.
pub struct Equal {
    address: Address,
    count: Result<usize>,
    datatype: Result<Datatype>,
}

impl Equal {
    /// The first `blocks` blocks, as one buffer.
    pub fn first(&self, blocks: usize) -> Result<Buffer> {
        Buffer::new(
            self.address,
            self.items_in(blocks)? as usize,
            self.datatype.clone()?,
        )
    }

    fn items_in(&self, blocks: usize) -> Result<i64> {
        let count = self.count.clone()?;
        (count as i64).checked_mul(blocks as i64).ok_or_else(|| {
            ErrorClass::Count.because(format!("{blocks} blocks of {count} items fit no memory"))
        })
    }
}

impl Param for Equal {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            address: args.get(0)?,
            count: args.get(1),
            datatype: args.get(2),
        })
    }
}

impl Blocks for Equal {
    fn address(&self) -> Address {
        self.address
    }

    fn block(&self, index: usize) -> Result<Option<Buffer>> {
        let (start, count) = (self.items_in(index)?, self.count.clone()?);
        let block = || Buffer::at(self.address, start, count, self.datatype.clone()?);
        (count > 0).then(block).transpose()
    }
}

/// An address, counts, displacements and `Types`.
pub struct Displaced<Types> {
    address: Address,
    counts: Array<usize>,
    displacements: Array<i64>,
    types: Types,
}

/// The `v` forms: one datatype, whose extent is the unit of the displacements.
pub type Varied = Displaced<Result<Datatype>>;

/// The `w` forms: a datatype for each block, and displacements in bytes.
pub type Typed = Displaced<Array<Datatype>>;

impl<Types> Displaced<Types> {
    fn place(
        &self,
        index: usize,
        buffer: impl FnOnce(i64, usize) -> Result<Buffer>,
    ) -> Result<Option<Buffer>> {
        match self.counts.get(index)? {
            0 => Ok(None),
            count => buffer(self.displacements.get(index)?, count).map(Some),
        }
    }
}

impl<Types: Param> Param for Displaced<Types> {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            address: args.get(0)?,
            counts: args.get(1)?,
            displacements: args.get(2)?,
            types: args.get(3)?,
        })
    }
}

impl Blocks for Varied {
    fn address(&self) -> Address {
        self.address
    }

    fn block(&self, index: usize) -> Result<Option<Buffer>> {
        self.place(index, |at, count| {
            Buffer::at(self.address, at, count, self.types.clone()?)
        })
    }
}

impl Blocks for Typed {
    fn address(&self) -> Address {
        self.address
    }

    fn block(&self, index: usize) -> Result<Option<Buffer>> {
        self.place(index, |at, count| {
            Buffer::displaced(self.address, at, count, self.types.get(index)?)
        })
    }
}
