//! The arguments of collectives.
//!
//! Nothing is checked until a buffer is asked for, since many ranks ignore some of the arguments.
//! How many blocks an argument holds follows from the communicator, so it is [`Form`] that decodes them.

use smpi_rank_daemon::mpi::{Collective, Comm, Datatype, ErrorClass, Info, Request, Result};

use super::{Address, Args, OpenArray, Out, Param, ProgramBuffer};

/// The communicator and what follows it, which tells whether the call blocks or gives a request.
pub struct Form {
    comm: Comm,
    ending: Ending,
}

enum Ending {
    Blocking,
    Nonblocking(Out<Request<'static>>),
    Persistent(Out<Request<'static>>),
}

impl Param for Form {
    fn from_args(args: Args) -> Result<Self> {
        let comm = args.get(0)?;
        let ending = match args.remaining().len() {
            1 => Ending::Blocking,
            2 => Ending::Nonblocking(args.get(1)?),
            _ => {
                args.get::<Info>(1)?;
                Ending::Persistent(args.get(2)?)
            }
        };
        Ok(Self { comm, ending })
    }
}

impl Form {
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    pub fn run(&self, collective: Collective<'static>) -> Result<()> {
        match &self.ending {
            Ending::Blocking => collective.run()?,
            Ending::Nonblocking(request) => request.set(collective.start()?),
            Ending::Persistent(request) => request.set(collective.persistent()),
        }
        Ok(())
    }

    /// The blocks of all peers, as one buffer.
    pub fn whole<B: ProgramBuffer>(&self, Equal(single): &Equal) -> Result<B> {
        let count = single.items_in(self.comm.peers().size())? as usize;
        // SAFETY: the argument holds a block for each peer.
        unsafe { single.address.buffer(0, count, single.datatype.clone()?) }
    }

    /// The block of each peer, or `None` if its count is zero.
    pub fn per_peer<B: ProgramBuffer, Blocks: FromIterator<Option<B>>>(
        &self,
        blocks: &impl PerPeer,
    ) -> Result<Blocks> {
        // SAFETY: the argument holds a block for each peer.
        let block = |index| unsafe { blocks.block(index) };
        (0..self.comm.peers().size()).map(block).collect()
    }

    pub fn per_source<B: ProgramBuffer>(&self, blocks: &impl PerPeer) -> Result<Vec<B>> {
        // SAFETY: these are the communicator's neighbours.
        unsafe { per_neighbor(blocks, self.comm.neighborhood()?.sources) }
    }

    pub fn per_destination<B: ProgramBuffer>(&self, blocks: &impl PerPeer) -> Result<Vec<B>> {
        // SAFETY: these are the communicator's neighbours.
        unsafe { per_neighbor(blocks, self.comm.neighborhood()?.destinations) }
    }
}

/// The arguments for a place past the edge of a grid are ignored.
///
/// # Safety
/// The argument must hold a block for each of the neighbours.
unsafe fn per_neighbor<B: ProgramBuffer>(
    blocks: &impl PerPeer,
    neighbors: Vec<Option<usize>>,
) -> Result<Vec<B>> {
    let block = |(index, neighbor): (usize, Option<usize>)| {
        // SAFETY: the caller's promise.
        let block = neighbor
            .map(|_| unsafe { blocks.block(index) })
            .transpose()?;
        Ok(block.flatten().unwrap_or_else(B::empty))
    };
    neighbors.into_iter().enumerate().map(block).collect()
}

/// An address, a count and a datatype that describe one block.
pub struct Single {
    address: Address,
    count: Result<usize>,
    datatype: Result<Datatype>,
}

impl Single {
    /// `None` for `MPI_IN_PLACE`.
    pub fn get<B: ProgramBuffer>(&self) -> Result<Option<B>> {
        // SAFETY: the three arguments describe one buffer.
        let buffer = || unsafe {
            self.address
                .buffer(0, self.count.clone()?, self.datatype.clone()?)
        };
        (!self.address.is_in_place()).then(buffer).transpose()
    }

    /// Ignores the other arguments if the count is zero, and refuses `MPI_IN_PLACE`.
    pub fn get_unless_empty<B: ProgramBuffer>(&self) -> Result<B> {
        // SAFETY: there is one block.
        Ok(unsafe { self.block(0) }?.unwrap_or_else(B::empty))
    }

    fn items_in(&self, blocks: usize) -> Result<i64> {
        let count = self.count.clone()?;
        (count as i64).checked_mul(blocks as i64).ok_or_else(|| {
            ErrorClass::Count.because(format!("{blocks} blocks of {count} items fit no memory"))
        })
    }

    /// # Safety
    /// As for [`PerPeer::block`].
    unsafe fn block<B: ProgramBuffer>(&self, index: usize) -> Result<Option<B>> {
        let (first, count) = (self.items_in(index)?, self.count.clone()?);
        // SAFETY: the caller's promise.
        let block = || unsafe { displaced(self.address, first, count, self.datatype.clone()?) };
        (count > 0).then(block).transpose()
    }
}

impl Param for Single {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            address: args.get(0)?,
            count: args.get(1),
            datatype: args.get(2),
        })
    }
}

/// Items that start `first` extents from the address.
///
/// # Safety
/// As for [`Address::buffer`].
unsafe fn displaced<B: ProgramBuffer>(
    address: Address,
    first: i64,
    count: usize,
    datatype: Datatype,
) -> Result<B> {
    let Some(offset) = first.checked_mul(datatype.extent()) else {
        return Err(
            ErrorClass::Arg.because(format!("the displacement {first} is beyond any address"))
        );
    };
    // SAFETY: the caller's promise.
    unsafe { address.buffer(offset, count, datatype) }
}

/// The three ways in which arguments describe a block for each peer or neighbour.
pub trait PerPeer: Param {
    fn is_in_place(&self) -> bool;

    /// `None` if its count is zero.
    ///
    /// # Safety
    /// The standard must oblige the caller to describe a block at this index.
    unsafe fn block<B: ProgramBuffer>(&self, index: usize) -> Result<Option<B>>;
}

/// An address, a count and a datatype: blocks that follow one another.
pub struct Equal(Single);

/// An address, counts, displacements and `Types`.
pub struct Displaced<Types> {
    address: Address,
    counts: OpenArray<usize>,
    displacements: OpenArray<i64>,
    types: Types,
}

/// The `v` forms: one datatype, whose extent is the unit of the displacements.
pub type Varied = Displaced<Result<Datatype>>;

/// The `w` forms: a datatype for each block, and displacements in bytes.
pub type Typed = Displaced<OpenArray<Datatype>>;

impl Param for Equal {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        args.get(0).map(Self)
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

impl<Types> Displaced<Types> {
    /// The displacement and the count, unless that is zero.
    ///
    /// # Safety
    /// As for [`PerPeer::block`].
    unsafe fn entry(&self, index: usize) -> Result<Option<(i64, usize)>> {
        // SAFETY: the caller's promise.
        let (counts, displacements) = unsafe {
            (
                self.counts.with_len(index + 1),
                self.displacements.with_len(index + 1),
            )
        };
        Ok(match counts.get(index)? {
            0 => None,
            count => Some((displacements.get(index)?, count)),
        })
    }
}

impl PerPeer for Equal {
    fn is_in_place(&self) -> bool {
        self.0.address.is_in_place()
    }

    unsafe fn block<B: ProgramBuffer>(&self, index: usize) -> Result<Option<B>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.block(index) }
    }
}

impl PerPeer for Varied {
    fn is_in_place(&self) -> bool {
        self.address.is_in_place()
    }

    unsafe fn block<B: ProgramBuffer>(&self, index: usize) -> Result<Option<B>> {
        // SAFETY: the caller's promise.
        unsafe {
            let block = |(first, count)| displaced(self.address, first, count, self.types.clone()?);
            self.entry(index)?.map(block).transpose()
        }
    }
}

impl PerPeer for Typed {
    fn is_in_place(&self) -> bool {
        self.address.is_in_place()
    }

    unsafe fn block<B: ProgramBuffer>(&self, index: usize) -> Result<Option<B>> {
        // SAFETY: the caller's promise.
        unsafe {
            let types = self.types.with_len(index + 1);
            let block = |(offset, count)| self.address.buffer(offset, count, types.get(index)?);
            self.entry(index)?.map(block).transpose()
        }
    }
}
