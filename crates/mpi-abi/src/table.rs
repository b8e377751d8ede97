//! The table of functions and constants, as the build script generates it from `table/`.

pub struct Function {
    pub signature: Signature,
    pub chapter: Chapter,
    /// May be called while MPI is not initialised.
    pub anytime: bool,
    /// Takes less time than stopping the compute clock would, so the clock is left running.
    pub lookup: bool,
    /// Is not in the standard ABI.
    #[cfg_attr(not(test), expect(dead_code))]
    pub extension: bool,
}

pub struct Signature {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    pub returns: Option<Kind>,
}

impl Signature {
    /// Whether Fortran passes the address of what C passes by value. A generalized request's state
    /// is the exception: it stays an address all along, so that the callbacks can change the variable.
    pub fn fortran_adds_reference(&self, parameter: &Parameter) -> bool {
        let is_shared_state =
            parameter.kind == Kind::Pointer && self.name.starts_with("MPI_Grequest");
        parameter.passing == Passing::Value
            && !matches!(parameter.class, Class::Callback(_))
            && !is_shared_state
    }
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub class: Class,
    pub passing: Passing,
    /// For an array, the position of the parameter that gives its length, if one does.
    pub length: Option<usize>,
}

/// How a value is stored: see `table/shared/kinds.txt`.
#[derive(Clone, Copy)]
pub enum Class {
    Int,
    Wide,
    Handle,
    Pointer,
    Memory,
    Callback(&'static Signature),
}

/// In C, all but the first are passed as an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Value,
    In,
    Out,
    InOut,
}

pub struct Constant {
    pub name: &'static str,
    pub kind: Kind,
    pub value: i32,
}

include!(concat!(env!("OUT_DIR"), "/table.rs"));

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use smpi_mpi_core::datatype::Predefined;
    use smpi_rank_daemon::mpi::{Amode, Assertions, Status};

    use super::*;
    use crate::constants::*;

    #[test]
    fn the_table_holds_the_whole_standard_abi() {
        let standard = FUNCTIONS.iter().filter(|function| !function.extension);
        let (large, plain): (Vec<_>, Vec<_>) =
            standard.partition(|function| function.signature.name.ends_with("_c"));
        assert_eq!((plain.len(), large.len()), (503, 161));
    }

    #[test]
    fn the_header_and_the_rust_api_number_constants_alike() {
        for name in Predefined::ALL {
            let constant = CONSTANTS
                .iter()
                .find(|constant| constant.name == name.name());
            assert_eq!(
                constant.map(|it| it.value as u32),
                Some(name.code()),
                "{name:?}"
            );
        }
        let (empty, null) = (Status::EMPTY, Status::PROC_NULL);
        assert_eq!(
            [empty.source, empty.tag, null.source],
            [ANY_SOURCE, ANY_TAG, PROC_NULL]
        );
        for (amode, bits) in [
            (Amode::APPEND, MODE_APPEND),
            (Amode::CREATE, MODE_CREATE),
            (Amode::DELETE_ON_CLOSE, MODE_DELETE_ON_CLOSE),
            (Amode::EXCL, MODE_EXCL),
            (Amode::RDONLY, MODE_RDONLY),
            (Amode::RDWR, MODE_RDWR),
            (Amode::SEQUENTIAL, MODE_SEQUENTIAL),
            (Amode::UNIQUE_OPEN, MODE_UNIQUE_OPEN),
            (Amode::WRONLY, MODE_WRONLY),
        ] {
            assert_eq!(amode, Amode(bits));
        }
        for (assertion, bits) in [
            (Assertions::NO_CHECK, MODE_NOCHECK),
            (Assertions::NO_PRECEDE, MODE_NOPRECEDE),
            (Assertions::NO_PUT, MODE_NOPUT),
            (Assertions::NO_STORE, MODE_NOSTORE),
            (Assertions::NO_SUCCEED, MODE_NOSUCCEED),
        ] {
            assert_eq!(Ok(assertion), Assertions::from_bits(bits));
        }
    }

    #[test]
    fn the_coverage_page_is_current() {
        let generated = include_str!(concat!(env!("OUT_DIR"), "/mpi-coverage.md"));
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/mpi-coverage.md");
        if env::var_os("SMPI_BLESS").is_some() {
            fs::write(page, generated).unwrap();
        }
        assert!(
            fs::read_to_string(page).unwrap() == generated,
            "docs/mpi-coverage.md is stale: run this test with SMPI_BLESS=1"
        );
    }
}
