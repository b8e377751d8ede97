//! What programs ask about datatypes, and about messages in terms of them.

use smpi_mpi_core::datatype::Meaning;

use crate::api::prelude::*;

pub fn get_address(abi: &'static Abi, location: Address, address: Out<usize>) -> Result<()> {
    // A sentinel such as MPI_BOTTOM must come back with the value that the caller's ABI gives it.
    address.set(abi.export(Kind::Buffer, location.get() as i64) as usize);
    Ok(())
}

pub fn aint_add(base: i64, displacement: i64) -> Result<i64> {
    Ok(base.wrapping_add(displacement))
}

pub fn aint_diff(first: i64, second: i64) -> Result<i64> {
    Ok(first.wrapping_sub(second))
}

#[inline]
pub fn type_size(datatype: Datatype, size: Out<u64>) -> Result<()> {
    size.set(datatype.size());
    Ok(())
}

pub fn type_get_extent(datatype: Datatype, lower_bound: Out<i64>, extent: Out<i64>) -> Result<()> {
    lower_bound.set(datatype.lower_bound());
    extent.set(datatype.extent());
    Ok(())
}

pub fn type_get_true_extent(
    datatype: Datatype,
    lower_bound: Out<i64>,
    extent: Out<i64>,
) -> Result<()> {
    let span = datatype.layout().span();
    lower_bound.set(span.start);
    extent.set(span.end - span.start);
    Ok(())
}

pub fn type_extent(datatype: Datatype, extent: Out<i64>) -> Result<()> {
    extent.set(datatype.extent());
    Ok(())
}

pub fn type_lb(datatype: Datatype, bound: Out<i64>) -> Result<()> {
    bound.set(datatype.lower_bound());
    Ok(())
}

pub fn type_ub(datatype: Datatype, bound: Out<i64>) -> Result<()> {
    bound.set(datatype.lower_bound().wrapping_add(datatype.extent()));
    Ok(())
}

pub fn get_count(status: StatusPlace, datatype: Datatype, count: Out<Option<usize>>) -> Result<()> {
    count.set(status.get()?.count(&datatype));
    Ok(())
}

pub fn get_elements(
    status: StatusPlace,
    datatype: Datatype,
    count: Out<Option<usize>>,
) -> Result<()> {
    count.set(status.get()?.elements(&datatype));
    Ok(())
}

pub fn status_set_elements(place: StatusPlace, datatype: Datatype, count: u64) -> Result<()> {
    let mut status = place.get()?;
    status.set_elements(&datatype, count)?;
    place.set(&status);
    Ok(())
}

/// An argument about large counts, which only the `_c` forms have.
type IfLarge<T> = Option<T>;

fn missing_large_counts() -> Error {
    ErrorClass::Type.because("a large-count constructor made this datatype: use the _c form")
}

fn envelope(
    datatype: &Datatype,
    [integers, addresses, old_types]: [Out<usize>; 3],
    large_counts: IfLarge<Out<usize>>,
    combiner: Out<i32>,
) -> Result<()> {
    let contents = datatype.contents();
    match large_counts {
        Some(place) => place.set(contents.large_counts.len()),
        None if contents.large_counts.is_empty() => {}
        None => return Err(missing_large_counts()),
    }
    integers.set(contents.integers.len());
    addresses.set(contents.addresses.len());
    old_types.set(datatype.old_types().len());
    combiner.set(contents.combiner);
    Ok(())
}

pub fn type_get_envelope(
    datatype: Datatype,
    integers: Out<usize>,
    addresses: Out<usize>,
    old_types: Out<usize>,
    combiner: Out<i32>,
) -> Result<()> {
    envelope(&datatype, [integers, addresses, old_types], None, combiner)
}

pub fn type_get_envelope_c(
    datatype: Datatype,
    integers: Out<usize>,
    addresses: Out<usize>,
    large_counts: Out<usize>,
    old_types: Out<usize>,
    combiner: Out<i32>,
) -> Result<()> {
    envelope(
        &datatype,
        [integers, addresses, old_types],
        Some(large_counts),
        combiner,
    )
}

/// One array of `MPI_Type_get_contents`. All the sizes come first, then all the arrays.
pub struct ContentArray<T> {
    name: &'static str,
    size: usize,
    array: Array<T>,
}

impl<T: Encode> ContentArray<T> {
    fn new(args: Args, index: usize) -> Result<Self> {
        Ok(Self {
            name: args.remaining()[index].name,
            size: args.get(index)?,
            array: args.get(index + args.remaining().len() / 2)?,
        })
    }

    fn fill(&self, values: impl ExactSizeIterator<Item = T>) -> Result<()> {
        let (name, size, needed) = (self.name, self.size, values.len());
        ensure!(
            size >= needed,
            Arg,
            "{name} is {size}, but the datatype has {needed}"
        );
        self.array.fill(values)
    }
}

pub struct ContentArrays {
    integers: ContentArray<i64>,
    addresses: ContentArray<i64>,
    large_counts: IfLarge<ContentArray<i64>>,
    old_types: ContentArray<Datatype>,
}

impl Param for ContentArrays {
    fn from_args(args: Args) -> Result<Self> {
        let large = args.function().ends_with("_c");
        Ok(Self {
            integers: ContentArray::new(args, 0)?,
            addresses: ContentArray::new(args, 1)?,
            large_counts: large.then(|| ContentArray::new(args, 2)).transpose()?,
            old_types: ContentArray::new(args, 2 + usize::from(large))?,
        })
    }
}

pub fn type_get_contents(
    abi: &'static Abi,
    datatype: Datatype,
    arrays: ContentArrays,
) -> Result<()> {
    ensure!(
        datatype.named().is_none(),
        Type,
        "a named datatype has no contents"
    );
    let contents = datatype.contents();
    match arrays.large_counts {
        Some(array) => array.fill(contents.large_counts.into_iter())?,
        None if contents.large_counts.is_empty() => {}
        None => return Err(missing_large_counts()),
    }
    let export = |(meaning, value)| match meaning {
        Meaning::Number => value,
        Meaning::Order => abi.export(Kind::Order, value),
        Meaning::Distribution => abi.export(Kind::Distribution, value),
        Meaning::DefaultBlock => abi.export(Kind::Darg, value),
    };
    arrays
        .integers
        .fill(contents.integers.into_iter().map(export))?;
    arrays.addresses.fill(contents.addresses.into_iter())?;
    arrays
        .old_types
        .fill(datatype.old_types().iter().map(Datatype::committed))
}
