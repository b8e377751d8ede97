//! An ABI, as data: its values of the constants, its widths of handles and its layout of a status.
//! The parameter types consult it, so that handlers see only the standard ABI's values.

mod foreign;
mod status;
mod translation;

pub use self::status::RawStatus;
use self::status::StatusLayout;
use self::translation::Translation;
use crate::constants;
use crate::table::{CONSTANTS, Class, FORTRAN_VERSION, Kind, Parameter};

#[derive(Clone, Copy)]
pub struct Abi {
    /// Whose ABI it is, unless the standard's.
    pub vendor: Option<&'static str>,
    /// Of the standard, as the caller's header states it.
    pub version: [i32; 2],
    pub status: StatusLayout,
    /// All but `MPI_File` and those of `MPI_T`.
    handles_are_ints: bool,
    /// By kind. Empty for the standard ABI.
    translations: &'static [Translation],
    /// The same ABI for Fortran callers. `None` if this is that one.
    fortran: Option<&'static Abi>,
}

const STANDARD_FORTRAN: Abi = Abi {
    vendor: None,
    version: FORTRAN_VERSION,
    status: StatusLayout::STANDARD,
    handles_are_ints: false,
    translations: &[],
    fortran: None,
};

pub static STANDARD: Abi = Abi {
    version: [constants::VERSION, constants::SUBVERSION],
    fortran: Some(&STANDARD_FORTRAN),
    ..STANDARD_FORTRAN
};

impl Abi {
    pub fn is_fortran(&self) -> bool {
        self.fortran.is_none()
    }

    pub fn for_fortran(&self) -> &Self {
        self.fortran.unwrap_or(self)
    }

    #[inline]
    fn translation(&self, kind: Kind) -> Option<&Translation> {
        let family = match kind {
            Kind::Root => Kind::Rank,
            Kind::Detached => Kind::Buffer,
            _ => kind,
        };
        self.translations.get(family as usize)
    }

    /// From the caller's value to the standard ABI's.
    #[inline]
    pub fn import(&self, kind: Kind, value: i64) -> i64 {
        self.translation(kind)
            .map_or(value, |translation| translation.import(value))
    }

    #[inline]
    pub fn export(&self, kind: Kind, value: i64) -> i64 {
        match kind {
            Kind::Index if self.is_fortran() && value >= 0 => value + 1,
            _ => self
                .translation(kind)
                .map_or(value, |translation| translation.export(value)),
        }
    }

    /// Whether one such value takes 32 bits, and not 64.
    #[inline(always)]
    pub fn is_narrow(&self, parameter: &Parameter) -> bool {
        use Kind::{Comm, Datatype, Errhandler, Group, Info, Message, Op, Request, Session, Win};
        match (parameter.class, parameter.kind) {
            (Class::Int, _) => true,
            (
                _,
                Comm | Datatype | Errhandler | Group | Info | Message | Op | Request | Session
                | Win,
            ) => self.handles_are_ints || self.is_fortran(),
            (_, Kind::File | Kind::IntPointer | Kind::IntAttribute | Kind::IntAint) => {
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
