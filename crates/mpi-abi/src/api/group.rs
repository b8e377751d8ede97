//! Groups.

use smpi_rank_daemon::mpi::{Comparison, environment};

use super::prelude::*;

pub fn group_size(group: Group, size: Out<usize>) -> Result<()> {
    size.set(group.size());
    Ok(())
}

pub fn group_rank(group: Group, rank: Out<Option<usize>>) -> Result<()> {
    rank.set(environment::rank_in(&group)?);
    Ok(())
}

pub fn group_translate_ranks(
    from: Group,
    _count: usize,
    ranks: Array<i32>,
    to: Group,
    translated: Array<i64>,
) -> Result<()> {
    let translate = |rank: i32| match rank {
        constants::PROC_NULL => Ok(rank.encode()),
        _ => from.translate_rank(rank.into(), &to).map(Encode::encode),
    };
    let ranks = ranks.to_vec()?.into_iter().map(translate);
    translated.fill(ranks.collect::<Result<Vec<_>>>()?)
}

pub fn group_compare(first: Group, second: Group, result: Out<Comparison>) -> Result<()> {
    result.set(first.compare(&second));
    Ok(())
}

/// The handler of a set operation.
pub fn combined(
    operation: fn(&Group, &Group) -> Group,
) -> impl FnOnce(Group, Group, Out<Group>) -> Result<()> {
    move |first, second, result| {
        result.set(operation(&first, &second));
        Ok(())
    }
}

pub fn group_incl(
    group: Group,
    _count: usize,
    ranks: Array<i64>,
    result: Out<Group>,
) -> Result<()> {
    result.set(group.include(ranks.to_vec()?)?);
    Ok(())
}

pub fn group_excl(
    group: Group,
    _count: usize,
    ranks: Array<i64>,
    result: Out<Group>,
) -> Result<()> {
    result.set(group.exclude(ranks.to_vec()?)?);
    Ok(())
}

pub fn group_range_incl(
    group: Group,
    _count: usize,
    ranges: Array<i64>,
    result: Out<Group>,
) -> Result<()> {
    result.set(group.include_ranges(ranges.to_vec()?.as_chunks().0)?);
    Ok(())
}

pub fn group_range_excl(
    group: Group,
    _count: usize,
    ranges: Array<i64>,
    result: Out<Group>,
) -> Result<()> {
    result.set(group.exclude_ranges(ranges.to_vec()?.as_chunks().0)?);
    Ok(())
}

pub fn group_free(group: Out<Handle<Group>>) -> Result<()> {
    let handle = group.get()?;
    // Constructors hand out MPI_GROUP_EMPTY, so programs free it.
    if handle.raw() != constants::GROUP_EMPTY {
        handle.remove()?;
    }
    group.set(Handle::NULL);
    Ok(())
}
