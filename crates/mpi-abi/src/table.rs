//! The table of functions and constants, as the build script generates it from `table/`.

use crate::blame::Failure;
use crate::param::{Args, Handler};

pub struct Function {
    pub signature: Signature,
    pub chapter: Chapter,
    /// May be called while MPI is not initialised.
    pub anytime: bool,
    /// Costs less than stopping the compute clock would, so the clock runs on.
    pub lookup: bool,
    /// Is not in the standard ABI.
    pub extension: bool,
    pub handler: Option<ErasedHandler>,
}

pub type ErasedHandler = fn(Args<'_>) -> Result<i64, Failure>;

pub struct Signature {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    pub returns: Option<Kind>,
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub class: Class,
    pub passing: Passing,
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

    use super::*;

    #[test]
    fn the_table_holds_the_whole_standard_abi() {
        let standard = FUNCTIONS.iter().filter(|function| !function.extension);
        let (large, plain): (Vec<_>, Vec<_>) =
            standard.partition(|function| function.signature.name.ends_with("_c"));
        assert_eq!((plain.len(), large.len()), (503, 161));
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
