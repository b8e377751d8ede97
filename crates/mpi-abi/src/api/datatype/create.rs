//! The calls that make and free datatypes.

use smpi_mpi_core::datatype::{Constructor, Distribution, Order, Slice, Spread, Unit};
use smpi_rank_daemon::mpi::TypeClass;

use crate::api::prelude::*;

/// A constructor's last argument, which also knows whether the `_c` form was called.
pub struct NewType {
    place: Out<Datatype>,
    large_counts: bool,
}

impl NewType {
    fn build(self, constructor: Constructor, old_types: &[Datatype]) -> Result<()> {
        self.place
            .set(Datatype::new(constructor, old_types, self.large_counts)?);
        Ok(())
    }
}

impl Param for NewType {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            place: args.get(0)?,
            large_counts: args.function().ends_with("_c"),
        })
    }
}

/// A stride or displacements, with the unit that the parameter's kind implies.
pub struct Scaled<T>(T, Unit);

impl<T: Param> Param for Scaled<T> {
    fn from_args(args: Args) -> Result<Self> {
        let unit = match args.remaining()[0].kind {
            Kind::Extent | Kind::IntAint => Unit::Bytes,
            _ => Unit::Extents,
        };
        Ok(Self(args.get(0)?, unit))
    }
}

impl Decode for Order {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let mut orders = [Self::C, Self::Fortran].into_iter();
        let order = orders.find(|&order| order as i64 == value);
        order.ok_or_else(|| parameter.refuse(value, "MPI_ORDER_C or MPI_ORDER_FORTRAN"))
    }
}

impl Decode for Distribution {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let mut distributions = [Self::None, Self::Block, Self::Cyclic].into_iter();
        let distribution = distributions.find(|&distribution| distribution as i64 == value);
        distribution
            .ok_or_else(|| parameter.refuse(value, "MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE"))
    }
}

pub fn type_contiguous(count: i64, old: Datatype, new: NewType) -> Result<()> {
    new.build(Constructor::Contiguous { count }, &[old])
}

pub fn type_vector(
    count: i64,
    length: i64,
    Scaled(stride, unit): Scaled<i64>,
    old: Datatype,
    new: NewType,
) -> Result<()> {
    new.build(
        Constructor::Vector {
            count,
            length,
            stride,
            unit,
        },
        &[old],
    )
}

pub fn type_indexed(
    _count: usize,
    lengths: Array<i64>,
    Scaled(displacements, unit): Scaled<Array<i64>>,
    old: Datatype,
    new: NewType,
) -> Result<()> {
    let (lengths, displacements) = (lengths.to_vec()?, displacements.to_vec()?);
    new.build(
        Constructor::Indexed {
            lengths,
            displacements,
            unit,
        },
        &[old],
    )
}

pub fn type_create_indexed_block(
    _count: usize,
    length: i64,
    Scaled(displacements, unit): Scaled<Array<i64>>,
    old: Datatype,
    new: NewType,
) -> Result<()> {
    let displacements = displacements.to_vec()?;
    new.build(
        Constructor::IndexedBlock {
            length,
            displacements,
            unit,
        },
        &[old],
    )
}

pub fn type_create_struct(
    _count: usize,
    lengths: Array<i64>,
    displacements: Array<i64>,
    old_types: Array<Datatype>,
    new: NewType,
) -> Result<()> {
    let (lengths, displacements) = (lengths.to_vec()?, displacements.to_vec()?);
    new.build(
        Constructor::Struct {
            lengths,
            displacements,
        },
        &old_types.to_vec()?,
    )
}

pub fn type_create_subarray(
    dimensions: usize,
    sizes: Array<i64>,
    subsizes: Array<i64>,
    starts: Array<i64>,
    order: Order,
    old: Datatype,
    new: NewType,
) -> Result<()> {
    let slice = |index| {
        Ok(Slice {
            size: sizes.get(index)?,
            subsize: subsizes.get(index)?,
            start: starts.get(index)?,
        })
    };
    let slices = (0..dimensions).map(slice).collect::<Result<_>>()?;
    new.build(Constructor::Subarray { slices, order }, &[old])
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn type_create_darray(
    abi: &'static Abi,
    processes: i64,
    rank: i64,
    dimensions: usize,
    sizes: Array<i64>,
    distributions: Array<Distribution>,
    blocks: Array<i64>,
    grid: Array<i64>,
    order: Order,
    old: Datatype,
    new: NewType,
) -> Result<()> {
    // The number that means the default in the standard ABI is an ordinary block size in the others.
    let as_written = |block| abi.export(Kind::Darg, block);
    let spread = |index| {
        Ok(Spread {
            size: sizes.get(index)?,
            distribution: distributions.get(index)?,
            block: unless(blocks.get(index)?, constants::DISTRIBUTE_DFLT_DARG).map(as_written),
            processes: grid.get(index)?,
        })
    };
    let spreads = (0..dimensions).map(spread).collect::<Result<_>>()?;
    new.build(
        Constructor::Darray {
            processes,
            rank,
            spreads,
            order,
        },
        &[old],
    )
}

fn unless(value: i64, sentinel: i32) -> Option<i64> {
    (value != sentinel.into()).then_some(value)
}

pub fn type_create_resized(
    old: Datatype,
    lower_bound: i64,
    extent: i64,
    new: NewType,
) -> Result<()> {
    new.build(
        Constructor::Resized {
            lower_bound,
            extent,
        },
        &[old],
    )
}

pub fn type_create_f90_real<const COMPLEX: bool>(
    precision: i64,
    range: i64,
    new: NewType,
) -> Result<()> {
    let [precision, range] = [precision, range].map(|value| unless(value, constants::UNDEFINED));
    new.build(
        Constructor::FortranReal {
            precision,
            range,
            complex: COMPLEX,
        },
        &[],
    )
}

pub fn type_create_f90_integer(range: i64, new: NewType) -> Result<()> {
    new.build(Constructor::FortranInteger { range }, &[])
}

pub fn type_get_value_index(
    value: Datatype,
    index: Datatype,
    pair: Out<Option<Datatype>>,
) -> Result<()> {
    pair.set(Datatype::value_index(&value, &index)?);
    Ok(())
}

pub fn type_match_size(class: i32, size: usize, matching: Out<Datatype>) -> Result<()> {
    let class = match class {
        constants::TYPECLASS_INTEGER => TypeClass::Integer,
        constants::TYPECLASS_REAL => TypeClass::Real,
        constants::TYPECLASS_COMPLEX => TypeClass::Complex,
        _ => return Err(ErrorClass::Arg.because(format!("{class} is no MPI_TYPECLASS_ constant"))),
    };
    matching.set(Datatype::match_size(class, size)?);
    Ok(())
}

pub fn type_dup(original: Datatype, new: Out<Datatype>) -> Result<()> {
    new.set_null(HandleKind::Datatype);
    new.set(original.dup()?);
    Ok(())
}

pub fn type_commit(datatype: Out<Datatype>) -> Result<()> {
    datatype.get()?.commit();
    Ok(())
}

pub fn type_free(datatype: Out<Handle<Datatype>>) -> Result<()> {
    datatype.free_with(Datatype::free)
}
