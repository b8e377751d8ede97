//! How a caller spells values. Handlers never see this: the parameter types consult it.

use crate::status::StatusLayout;
use crate::table::{CONSTANTS, Class, Kind, Parameter};

pub struct Dialect {
    pub status: StatusLayout,
    /// The same ABI as Fortran spells it. `None` if this is that one.
    fortran: Option<&'static Dialect>,
}

pub static STANDARD: Dialect = Dialect {
    status: StatusLayout::STANDARD,
    fortran: Some(&Dialect {
        status: StatusLayout::STANDARD,
        fortran: None,
    }),
};

impl Dialect {
    pub fn is_fortran(&self) -> bool {
        self.fortran.is_none()
    }

    pub fn for_fortran(&self) -> &Self {
        self.fortran.unwrap_or(self)
    }

    /// From the caller's value to the standard ABI's.
    pub fn import(&self, _kind: Kind, value: i64) -> i64 {
        value
    }

    pub fn export(&self, kind: Kind, value: i64) -> i64 {
        match kind {
            Kind::Index if self.is_fortran() && value >= 0 => value + 1,
            _ => value,
        }
    }

    /// Whether one such value takes 32 bits, and not 64.
    pub fn is_narrow(&self, parameter: &Parameter) -> bool {
        match (parameter.class, parameter.kind) {
            (Class::Int, _) => true,
            (Class::Handle, _) | (_, Kind::IntPointer | Kind::IntAttribute | Kind::IntAint) => {
                self.is_fortran()
            }
            _ => false,
        }
    }

    /// The size of the caller's buffer for a kind of string that has a fixed one.
    pub fn capacity(&self, kind: Kind) -> Option<usize> {
        let limit = CONSTANTS.iter().find(|constant| constant.kind == kind)?;
        Some(self.export(kind, limit.value.into()) as usize)
    }
}
