//! The datatype constructors: what each builds, and how `MPI_Type_get_contents` reports it.

use super::array::{self, Order, Slice, Spread};
use super::type_map::TypeMap;
use super::{Datatype, Element, Predefined};
use crate::{ErrorClass, Result, ensure};

/// `MPI_UNDEFINED` and `MPI_DISTRIBUTE_DFLT_DARG` in the standard ABI.
const UNDEFINED: i64 = -32766;
const DEFAULT_BLOCK: i64 = 19;

/// What strides and displacements count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Extents,
    Bytes,
}

/// A constructor with its arguments, apart from the old datatypes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constructor {
    Named(Predefined),
    Dup,
    Contiguous {
        count: i64,
    },
    Vector {
        count: i64,
        length: i64,
        stride: i64,
        unit: Unit,
    },
    Indexed {
        lengths: Vec<i64>,
        displacements: Vec<i64>,
        unit: Unit,
    },
    IndexedBlock {
        length: i64,
        displacements: Vec<i64>,
        unit: Unit,
    },
    /// Takes an old datatype for each block.
    Struct {
        lengths: Vec<i64>,
        displacements: Vec<i64>,
    },
    Subarray {
        slices: Vec<Slice>,
        order: Order,
    },
    Darray {
        processes: i64,
        rank: i64,
        spreads: Vec<Spread>,
        order: Order,
    },
    Resized {
        lower_bound: i64,
        extent: i64,
    },
    /// Fortran's `selected_real_kind`. Takes no old datatype.
    FortranReal {
        precision: Option<i64>,
        range: Option<i64>,
        complex: bool,
    },
    /// Fortran's `selected_int_kind`. Takes no old datatype.
    FortranInteger {
        range: i64,
    },
    /// Takes the value's and the index's datatypes.
    ValueIndex,
}

/// A constructor's arguments, as the standard lists them (MPI 5.0, section 5.1.13).
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// Numbered as in the standard ABI, like the constants among `integers`.
    pub combiner: i32,
    pub integers: Vec<(Meaning, i64)>,
    pub addresses: Vec<i64>,
    pub large_counts: Vec<i64>,
}

/// Which constants an integer argument may hold, since each ABI numbers them its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Number,
    Order,
    Distribution,
    DefaultBlock,
}

/// The three kinds of argument. A large-count constructor reports the last two as large counts.
#[derive(Clone, Copy)]
enum Kind {
    Integer(Meaning),
    Count,
    Address,
}

impl Unit {
    fn kind(self) -> Kind {
        match self {
            Self::Extents => Kind::Count,
            Self::Bytes => Kind::Address,
        }
    }

    fn in_bytes(self, number: i64, old: &TypeMap) -> Result<i128> {
        Ok(match self {
            Self::Extents => i128::from(number) * i128::from(old.extent()?),
            Self::Bytes => number.into(),
        })
    }
}

fn counted(count: i64) -> Result<i64> {
    ensure!(count >= 0, Count, "the count {count} is negative");
    Ok(count)
}

fn block(old: &TypeMap, length: i64, displacement: i64, unit: Unit) -> Result<TypeMap> {
    ensure!(length >= 0, Arg, "the block length {length} is negative");
    let block = old.contiguous(length)?;
    block.shifted(unit.in_bytes(displacement, old)?)
}

/// The kinds that gfortran selects, by decimal precision and exponent range.
fn real_kind(precision: Option<i64>, range: Option<i64>, complex: bool) -> Result<Predefined> {
    use Predefined::*;
    const EXTENDED_DIGITS: i64 = if cfg!(target_arch = "x86_64") { 18 } else { 33 };
    const KINDS: [(i64, i64, [Predefined; 2]); 4] = [
        (6, 37, [Real4, Complex8]),
        (15, 307, [Real8, Complex16]),
        (EXTENDED_DIGITS, 4931, [LongDouble, LongDoubleComplex]),
        (33, 4931, [Real16, Complex32]),
    ];
    ensure!(
        precision.is_some() || range.is_some(),
        Arg,
        "the precision and the range are both MPI_UNDEFINED"
    );
    let (precision, range) = (precision.unwrap_or(0), range.unwrap_or(0));
    let kind = KINDS
        .iter()
        .find(|kind| precision <= kind.0 && range <= kind.1);
    kind.map(|kind| kind.2[usize::from(complex)])
        .ok_or_else(|| {
            ErrorClass::Arg.because(format!(
            "no real kind has precision {precision} and range {range}; the largest has 33 and 4931"
        ))
        })
}

fn integer_kind(range: i64) -> Result<Predefined> {
    Ok(match range {
        ..=2 => Predefined::Integer1,
        3..=4 => Predefined::Integer2,
        5..=9 => Predefined::Integer4,
        10..=18 => Predefined::Integer8,
        19..=38 => Predefined::Integer16,
        _ => {
            let cause = format!("no integer kind has range {range}; the largest has 38");
            return Err(ErrorClass::Arg.because(cause));
        }
    })
}

impl Constructor {
    pub(super) fn build(&self, old: &[&TypeMap]) -> Result<TypeMap> {
        match (self, old) {
            (&Self::Named(name), []) => TypeMap::named(name),
            (Self::Dup, &[old]) => Ok(old.clone()),
            (&Self::Contiguous { count }, [old]) => old.contiguous(counted(count)?),
            (
                &Self::Vector {
                    count,
                    length,
                    stride,
                    unit,
                },
                [old],
            ) => {
                block(old, length, 0, unit)?.repeated(counted(count)?, unit.in_bytes(stride, old)?)
            }
            (
                Self::Indexed {
                    lengths,
                    displacements,
                    unit,
                },
                [old],
            ) => TypeMap::concatenate(
                (lengths.iter().zip(displacements))
                    .map(|(&length, &at)| block(old, length, at, *unit)),
            ),
            (
                Self::IndexedBlock {
                    length,
                    displacements,
                    unit,
                },
                [old],
            ) => {
                let block = block(old, *length, 0, *unit)?;
                let place = |&at| block.clone().shifted(unit.in_bytes(at, old)?);
                TypeMap::concatenate(displacements.iter().map(place))
            }
            (
                Self::Struct {
                    lengths,
                    displacements,
                },
                _,
            ) => TypeMap::concatenate(
                (lengths.iter().zip(displacements).zip(old))
                    .map(|((&length, &at), old)| block(old, length, at, Unit::Bytes)),
            ),
            (Self::Subarray { slices, order }, [old]) => array::subarray(old, slices, *order),
            (
                Self::Darray {
                    processes,
                    rank,
                    spreads,
                    order,
                },
                [old],
            ) => array::distributed(old, *processes, *rank, spreads, *order),
            (
                &Self::Resized {
                    lower_bound,
                    extent,
                },
                &[old],
            ) => old.clone().resized(lower_bound, extent.into()),
            (
                &Self::FortranReal {
                    precision,
                    range,
                    complex,
                },
                [],
            ) => TypeMap::named(real_kind(precision, range, complex)?),
            (&Self::FortranInteger { range }, []) => TypeMap::named(integer_kind(range)?),
            (Self::ValueIndex, [value, index]) => {
                match (value.layout.element(), index.layout.element()) {
                    (Some(Element::Scalar(value)), Some(Element::Scalar(index))) => {
                        TypeMap::pair(value, index)
                    }
                    _ => Err(ErrorClass::Type.because("a pair needs two scalar types")),
                }
            }
            _ => Err(ErrorClass::Intern.because("a constructor got the wrong number of types")),
        }
    }

    fn combiner(&self) -> i32 {
        let in_bytes = |unit: &Unit| i32::from(*unit == Unit::Bytes);
        match self {
            Self::Named(_) => 101,
            Self::Dup => 102,
            Self::Contiguous { .. } => 103,
            Self::Vector { unit, .. } => 104 + in_bytes(unit),
            Self::Indexed { unit, .. } => 106 + in_bytes(unit),
            Self::IndexedBlock { unit, .. } => 108 + in_bytes(unit),
            Self::Struct { .. } => 110,
            Self::Subarray { .. } => 111,
            Self::Darray { .. } => 112,
            Self::FortranReal { complex, .. } => 113 + i32::from(*complex),
            Self::FortranInteger { .. } => 115,
            Self::Resized { .. } => 116,
            Self::ValueIndex => 117,
        }
    }

    /// The arguments in the order of the constructor's C prototype.
    fn arguments(&self) -> Vec<(Kind, Vec<i64>)> {
        use Kind::{Address, Count, Integer};
        use Meaning::Number;
        fn column<T>(rows: &[T], field: impl Fn(&T) -> i64) -> Vec<i64> {
            rows.iter().map(field).collect()
        }
        let blocks = |lengths: &[i64], displacements: &[i64], unit: Unit| {
            vec![
                (Count, vec![displacements.len() as i64]),
                (Count, lengths.to_vec()),
                (unit.kind(), displacements.to_vec()),
            ]
        };
        match self {
            Self::Named(_) | Self::Dup | Self::ValueIndex => vec![],
            Self::Contiguous { count } => vec![(Count, vec![*count])],
            Self::Vector {
                count,
                length,
                stride,
                unit,
            } => vec![(Count, vec![*count, *length]), (unit.kind(), vec![*stride])],
            Self::Indexed {
                lengths,
                displacements,
                unit,
            } => blocks(lengths, displacements, *unit),
            Self::IndexedBlock {
                length,
                displacements,
                unit,
            } => blocks(&[*length], displacements, *unit),
            Self::Struct {
                lengths,
                displacements,
            } => blocks(lengths, displacements, Unit::Bytes),
            Self::Subarray { slices, order } => vec![
                (Integer(Number), vec![slices.len() as i64]),
                (Count, column(slices, |slice| slice.size)),
                (Count, column(slices, |slice| slice.subsize)),
                (Count, column(slices, |slice| slice.start)),
                (Integer(Meaning::Order), vec![*order as i64]),
            ],
            Self::Darray {
                processes,
                rank,
                spreads,
                order,
            } => vec![
                (
                    Integer(Number),
                    vec![*processes, *rank, spreads.len() as i64],
                ),
                (Count, column(spreads, |it| it.size)),
                (
                    Integer(Meaning::Distribution),
                    column(spreads, |it| it.distribution as i64),
                ),
            ]
            .into_iter()
            .chain(spreads.iter().map(|it| match it.block {
                Some(block) => (Integer(Number), vec![block]),
                None => (Integer(Meaning::DefaultBlock), vec![DEFAULT_BLOCK]),
            }))
            .chain([
                (Integer(Number), column(spreads, |it| it.processes)),
                (Integer(Meaning::Order), vec![*order as i64]),
            ])
            .collect(),
            Self::Resized {
                lower_bound,
                extent,
            } => vec![(Address, vec![*lower_bound, *extent])],
            Self::FortranReal {
                precision, range, ..
            } => vec![(
                Integer(Number),
                column(&[precision, range], |it| it.unwrap_or(UNDEFINED)),
            )],
            Self::FortranInteger { range } => vec![(Integer(Number), vec![*range])],
        }
    }
}

impl Datatype {
    /// The numbers that this type was made from. `old_types` has the rest.
    pub fn contents(&self) -> Contents {
        let mut contents = Contents {
            combiner: self.constructor().combiner(),
            ..Contents::default()
        };
        for (kind, numbers) in self.constructor().arguments() {
            let meaning = match kind {
                Kind::Integer(meaning) => meaning,
                _ => Meaning::Number,
            };
            match kind {
                Kind::Count | Kind::Address if self.0.large_counts => {
                    contents.large_counts.extend(numbers)
                }
                Kind::Address => contents.addresses.extend(numbers),
                _ => contents
                    .integers
                    .extend(numbers.into_iter().map(|number| (meaning, number))),
            }
        }
        contents
    }
}
