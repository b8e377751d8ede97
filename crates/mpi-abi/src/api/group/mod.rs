//! Groups.

use smpi_mpi_core::object::Comparison;

use crate::prelude::*;

impl Object for Group {
    const KIND: HandleKind = HandleKind::Group;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Group> = Registry::new();
        &REGISTRY
    }

    fn predefined(handle: i32) -> Option<Self> {
        (handle == constants::GROUP_EMPTY).then_some(Self::EMPTY)
    }

    fn into_handle(self) -> Handle<Self> {
        match self.size() {
            0 => Handle::from_raw(constants::GROUP_EMPTY),
            _ => Handle::new(self),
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

pub fn group_size(group: Group, size: Out<usize>) -> Result<()> {
    size.set(group.size());
    Ok(())
}

pub fn group_rank(daemon: &'static Daemon, group: Group, rank: Out<Option<usize>>) -> Result<()> {
    rank.set(group.rank_of(daemon.identity().process));
    Ok(())
}

pub fn group_translate_ranks(
    from: Group,
    count: usize,
    ranks: Array<i32>,
    to: Group,
    translated: Array<i64>,
) -> Result<()> {
    let translate = |rank: i32| match rank {
        constants::PROC_NULL => Ok(rank.encode()),
        _ => Ok(to
            .rank_of(from.process(from.checked_rank(rank.into())?))
            .encode()),
    };
    let ranks = ranks.to_vec(count)?.into_iter().map(translate);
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

pub fn group_incl(group: Group, count: usize, ranks: Array<i64>, result: Out<Group>) -> Result<()> {
    result.set(group.include(ranks.to_vec(count)?)?);
    Ok(())
}

pub fn group_excl(group: Group, count: usize, ranks: Array<i64>, result: Out<Group>) -> Result<()> {
    result.set(group.difference(&group.include(ranks.to_vec(count)?)?));
    Ok(())
}

fn in_ranges(group: &Group, count: usize, ranges: &Array<i64>) -> Result<Group> {
    group.include_ranges(ranges.to_vec(count * 3)?.as_chunks().0)
}

pub fn group_range_incl(
    group: Group,
    count: usize,
    ranges: Array<i64>,
    result: Out<Group>,
) -> Result<()> {
    result.set(in_ranges(&group, count, &ranges)?);
    Ok(())
}

pub fn group_range_excl(
    group: Group,
    count: usize,
    ranges: Array<i64>,
    result: Out<Group>,
) -> Result<()> {
    result.set(group.difference(&in_ranges(&group, count, &ranges)?));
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
