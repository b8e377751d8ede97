//! The calls that make and free datatypes.

use smpi_mpi_core::datatype::{
    self as core, Constructor, Distribution, Family, Format, Order, Predefined, Slice, Spread, Unit,
};

use super::Datatype;
use crate::api::attribute;
use crate::dialect::Dialect;
use crate::prelude::*;
use crate::table::{Kind, Parameter};

/// A constructor's last argument, which also knows whether the `_c` form was called.
pub struct NewType {
    place: Out<Datatype>,
    large_counts: bool,
}

impl NewType {
    fn build(self, constructor: Constructor, old_types: &[Datatype]) -> Result<()> {
        let old_types = old_types.iter().map(|old| old.definition().clone());
        let definition = core::Datatype::new(constructor, old_types.collect(), self.large_counts)?;
        self.place.set(match definition.is_predefined() {
            true => Datatype::committed(&definition),
            false => Datatype::uncommitted(definition),
        });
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
    count: usize,
    lengths: Array<i64>,
    Scaled(displacements, unit): Scaled<Array<i64>>,
    old: Datatype,
    new: NewType,
) -> Result<()> {
    let (lengths, displacements) = (lengths.to_vec(count)?, displacements.to_vec(count)?);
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
    count: usize,
    length: i64,
    Scaled(displacements, unit): Scaled<Array<i64>>,
    old: Datatype,
    new: NewType,
) -> Result<()> {
    let displacements = displacements.to_vec(count)?;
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
    count: usize,
    lengths: Array<i64>,
    displacements: Array<i64>,
    old_types: Array<Datatype>,
    new: NewType,
) -> Result<()> {
    let (lengths, displacements) = (lengths.to_vec(count)?, displacements.to_vec(count)?);
    new.build(
        Constructor::Struct {
            lengths,
            displacements,
        },
        &old_types.to_vec(count)?,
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
    dialect: &'static Dialect,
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
    // The standard ABI's default is an ordinary block size in the others.
    let as_written = |block| dialect.export(Kind::Darg, block);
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

/// Gives `MPI_DATATYPE_NULL` for types that `MPI_MINLOC` could not compare.
pub fn type_get_value_index(value: Datatype, index: Datatype, new: NewType) -> Result<()> {
    let value_name = value.named().filter(|name| name.is_ordered());
    let index_name = index.named().filter(|name| name.is_ordered());
    let pair = value_name
        .zip(index_name)
        .map(|(value, index)| Format::Pair(value, index));
    match Predefined::ALL
        .iter()
        .find(|name| Some(name.format()) == pair)
    {
        Some(&name) => new.place.set(name.into()),
        None if pair.is_some() && index_name.map(Predefined::family) == Some(Family::Integer) => {
            new.build(Constructor::ValueIndex, &[value, index])?;
        }
        None => new.place.set_null(HandleKind::Datatype),
    }
    Ok(())
}

pub fn type_match_size(class: i32, size: usize, matching: Out<Datatype>) -> Result<()> {
    use Predefined::*;
    let candidates: &[Predefined] = match class {
        constants::TYPECLASS_INTEGER => &[Integer1, Integer2, Integer4, Integer8, Integer16],
        constants::TYPECLASS_REAL => &[Real2, Real4, Real8, Real16],
        constants::TYPECLASS_COMPLEX => &[Complex4, Complex8, Complex16, Complex32],
        _ => return Err(ErrorClass::Arg.because(format!("{class} is no MPI_TYPECLASS_ constant"))),
    };
    let name = candidates.iter().find(|name| name.size() == size);
    let refusal = || ErrorClass::Arg.because(format!("no type of this class has {size} bytes"));
    matching.set((*name.ok_or_else(refusal)?).into());
    Ok(())
}

pub fn type_dup(original: Handle<Datatype>, new: Out<Handle<Datatype>>) -> Result<()> {
    let old = original.get()?;
    let definition = core::Datatype::new(Constructor::Dup, vec![old.definition().clone()], false)?;
    let duplicate = Datatype::uncommitted(definition);
    if old.is_committed() {
        duplicate.commit();
    }
    let duplicate = duplicate.into_handle();
    new.set(Handle::NULL);
    attribute::copy_attributes(original, duplicate)?;
    new.set(duplicate);
    Ok(())
}

pub fn type_commit(datatype: Out<Datatype>) -> Result<()> {
    datatype.get()?.commit();
    Ok(())
}

pub fn type_free(place: Out<Handle<Datatype>>) -> Result<()> {
    ensure!(
        !place.get()?.get()?.is_predefined(),
        Type,
        "a predefined datatype cannot be freed"
    );
    attribute::free(&place).map(drop)
}
