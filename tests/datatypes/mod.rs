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

#[test]
fn data_too_large_to_allocate_gives_no_mem_in_every_kind_of_call() {
    let folder = scratch_folder();
    let file = folder.path().join("file");
    launch(
        "-n 2",
        "tests/datatypes/too_large.c",
        file.to_str().unwrap(),
    )
    .success();
}
