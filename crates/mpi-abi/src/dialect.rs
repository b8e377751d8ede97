//! How a caller spells values. Handlers never see this: the parameter types consult it.

use crate::status::StatusLayout;
use crate::table::{CONSTANTS, Class, Kind, Parameter};

pub struct Dialect {
    pub status: StatusLayout,
}

pub static STANDARD: Dialect = Dialect {
    status: StatusLayout::STANDARD,
};

impl Dialect {
    /// From the caller's value to the standard ABI's.
    pub fn import(&self, _kind: Kind, value: i64) -> i64 {
        value
    }

    pub fn export(&self, _kind: Kind, value: i64) -> i64 {
        value
    }

    /// Whether one such value takes 32 bits, and not 64.
    pub fn is_narrow(&self, parameter: &Parameter) -> bool {
        matches!(parameter.class, Class::Int)
    }

    /// The size of the caller's buffer for a kind of string that has a fixed one.
    pub fn capacity(&self, kind: Kind) -> Option<usize> {
        let limit = CONSTANTS.iter().find(|constant| constant.kind == kind)?;
        Some(self.export(kind, limit.value.into()) as usize)
    }
}
