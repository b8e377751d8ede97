//! Finding variables, categories and enumerations.

use smpi_mpi_core::datatype::Predefined;
use smpi_rank_daemon::mpi::tool::{
    CATEGORIES, CONTROL, Category, Entry, PACINGS, PERFORMANCE, Setting, VariableClass,
};

use super::control::datatype_of;
use super::refusal;
use crate::api::prelude::*;
use crate::param::WantedText;

/// The handle of the only enumeration.
const PACING_ENUM: i64 = 1;

/// A result that the caller may decline with a null pointer.
pub struct Wanted<T>(Option<Out<T>>);

impl<T: Encode> Wanted<T> {
    fn set(&self, value: T) {
        if let Some(place) = &self.0 {
            place.set(value);
        }
    }
}

impl<T> Param for Wanted<T> {
    fn from_args(args: Args) -> Result<Self> {
        args.get(0).map(Self)
    }
}

impl Encode for VariableClass {
    fn encode(self) -> i64 {
        i64::from(match self {
            Self::Counter => constants::T_PVAR_CLASS_COUNTER,
            Self::Aggregate => constants::T_PVAR_CLASS_AGGREGATE,
        })
    }
}

/// From `datatype` to `bind`, which both kinds of variable describe alike.
pub struct Description {
    datatype: Wanted<Datatype>,
    enumeration: Wanted<i64>,
    text: WantedText,
    binding: Wanted<i32>,
}

impl Description {
    fn set(&self, datatype: Predefined, enumeration: Option<i64>, text: &str) -> Result<()> {
        self.datatype.set(datatype.into());
        self.enumeration
            .set(enumeration.unwrap_or(constants::T_ENUM_NULL.into()));
        self.binding.set(constants::T_BIND_NO_OBJECT);
        self.text.set(text)
    }
}

impl Param for Description {
    const WIDTH: usize = 5;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            datatype: args.get(0)?,
            enumeration: args.get(1)?,
            text: args.get(2)?,
            binding: args.get(4)?,
        })
    }
}

pub(super) fn entry<T>(entries: &'static [Entry<T>], index: i64) -> Result<&'static Entry<T>> {
    let found = usize::try_from(index)
        .ok()
        .and_then(|index| entries.get(index));
    found.ok_or_else(|| refusal(constants::T_ERR_INVALID_INDEX))
}

fn find<T>(
    entries: &[Entry<T>],
    fits: impl Fn(&Entry<T>) -> bool,
    index: Out<usize>,
) -> Result<()> {
    let found = entries.iter().position(fits);
    index.set(found.ok_or_else(|| refusal(constants::T_ERR_INVALID_NAME))?);
    Ok(())
}

/// Answers a question whose answer never changes.
pub fn always(number: usize) -> impl Fn(Out<usize>) -> Result<()> {
    move |answer| {
        answer.set(number);
        Ok(())
    }
}

pub fn t_cvar_get_num(count: Out<usize>) -> Result<()> {
    always(CONTROL.len())(count)
}

pub fn t_pvar_get_num(count: Out<usize>) -> Result<()> {
    always(PERFORMANCE.len())(count)
}

pub fn t_category_get_num(count: Out<usize>) -> Result<()> {
    always(CATEGORIES.len())(count)
}

pub fn t_cvar_get_index(name: String, index: Out<usize>) -> Result<()> {
    find(CONTROL, |entry| entry.name == name, index)
}

pub fn t_pvar_get_index(name: String, class: i64, index: Out<usize>) -> Result<()> {
    find(
        PERFORMANCE,
        |entry| entry.name == name && entry.facts.class.encode() == class,
        index,
    )
}

pub fn t_category_get_index(name: String, index: Out<usize>) -> Result<()> {
    find(CATEGORIES, |entry| entry.name == name, index)
}

pub fn t_cvar_get_info(
    index: i64,
    name: WantedText,
    verbosity: Wanted<i32>,
    description: Description,
    scope: Wanted<i32>,
) -> Result<()> {
    let variable = entry(CONTROL, index)?;
    verbosity.set(constants::T_VERBOSITY_USER_BASIC);
    scope.set(constants::T_SCOPE_READONLY);
    let enumeration = matches!(variable.facts, Setting::Pacing).then_some(PACING_ENUM);
    description.set(
        datatype_of(&variable.facts),
        enumeration,
        variable.description,
    )?;
    name.set(variable.name)
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn t_pvar_get_info(
    index: i64,
    name: WantedText,
    verbosity: Wanted<i32>,
    class: Wanted<VariableClass>,
    description: Description,
    read_only: Wanted<bool>,
    continuous: Wanted<bool>,
    atomic: Wanted<bool>,
) -> Result<()> {
    let variable = entry(PERFORMANCE, index)?;
    verbosity.set(constants::T_VERBOSITY_USER_BASIC);
    class.set(variable.facts.class);
    read_only.set(false);
    continuous.set(false);
    atomic.set(true);
    description.set(Predefined::UnsignedLongLong, None, variable.description)?;
    name.set(variable.name)
}

pub fn t_category_get_info(
    index: i64,
    name: WantedText,
    description: WantedText,
    control: Wanted<usize>,
    performance: Wanted<usize>,
    categories: Wanted<usize>,
) -> Result<()> {
    let category = entry(CATEGORIES, index)?;
    control.set(category.facts.control);
    performance.set(category.facts.performance);
    categories.set(0);
    description.set(category.description)?;
    name.set(category.name)
}

pub fn category_members(
    count: fn(&Category) -> usize,
) -> impl Fn(i64, usize, Array<usize>) -> Result<()> {
    move |index, _room, members| members.fill(0..count(&entry(CATEGORIES, index)?.facts))
}

pub fn t_category_get_num_events(index: i64, count: Out<usize>) -> Result<()> {
    entry(CATEGORIES, index)?;
    always(0)(count)
}

fn ensure_enumeration(handle: i64) -> Result<()> {
    (handle == PACING_ENUM)
        .then_some(())
        .ok_or_else(|| refusal(constants::T_ERR_INVALID_HANDLE))
}

pub fn t_enum_get_info(handle: i64, count: Wanted<usize>, name: WantedText) -> Result<()> {
    ensure_enumeration(handle)?;
    count.set(PACINGS.len());
    name.set("smpi_pacing")
}

pub fn t_enum_get_item(
    handle: i64,
    index: i64,
    value: Wanted<i64>,
    name: WantedText,
) -> Result<()> {
    ensure_enumeration(handle)?;
    let item = usize::try_from(index)
        .ok()
        .and_then(|index| PACINGS.get(index));
    name.set(
        item.ok_or_else(|| refusal(constants::T_ERR_INVALID_INDEX))?
            .0,
    )?;
    value.set(index);
    Ok(())
}
