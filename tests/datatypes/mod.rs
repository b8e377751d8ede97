//! Datatypes and operators.

use crate::support::*;

#[test]
fn derived_datatypes_carry_data_and_describe_themselves() {
    launch("-n 2", "tests/datatypes/derived.c", "").success();
}

#[test]
fn operators_reduce_every_format_and_layout() {
    launch("-n 3", "tests/datatypes/operators.c", "").success();
}

#[test]
fn bad_arguments_give_the_standards_error_classes() {
    launch("-n 1", "tests/datatypes/errors.c", "").success();
}
