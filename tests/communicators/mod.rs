//! Communicators, groups, attributes, error handlers and sessions.

use crate::support::launch;

/// One test for each named case of a C program.
macro_rules! cases {
    ($program:ident, $flags:literal: $($case:ident)*) => {$(
        #[test]
        fn $case() {
            let source = concat!("tests/communicators/", stringify!($program), ".c");
            launch($flags, source, stringify!($case)).success();
        }
    )*};
}

cases! { constructors, "-n 4 --ranks-per-host 2":
    comparisons
    contexts_keep_messages_apart
    split_orders_by_key_then_rank
    split_type_groups_by_host_and_orders_by_key
    create_takes_disjoint_groups
    create_group_involves_only_its_members
    what_a_new_communicator_inherits
    graph_topologies_survive_a_dup
    hints_are_copied_in_and_out
    a_pending_request_outlives_the_handle
    disconnect_waits_for_pending_communication
    idup_does_not_wait_for_the_others
    intercommunicators
    a_refused_leader_releases_its_group
    null_and_freed_communicators_are_refused
    handles_convert_to_integers_and_back
}

cases! { attributes, "-n 2":
    setting_again_deletes_the_old_value
    a_freed_key_lives_until_its_last_attribute_goes
    dup_asks_each_copy_callback
    a_failed_copy_destroys_the_duplicate
    a_failed_delete_keeps_the_value
    a_callback_may_free_a_communicator
    each_kind_of_object_has_its_own_keys
    predefined_attributes_are_read_only
    many_attributes_keep_their_values
}

cases! { errors, "-n 1":
    a_handler_outlives_its_handle
    self_takes_stray_errors_once_it_has_a_handler
    the_error_string_has_the_function_and_the_value
    added_codes_have_a_class_and_a_string
}

#[test]
fn finalize_deletes_the_attributes_of_self_newest_first() {
    let case = "finalize_deletes_the_attributes_of_self";
    let order = launch("-n 2", "tests/communicators/attributes.c", case).success();
    assert_eq!(order.trim(), "cba");
}

#[test]
fn a_fatal_error_names_the_function_the_value_and_the_class() {
    launch("-n 2", "tests/communicators/errors.c", "fatal")
        .failure(13, &["MPI_Comm_split", "-41", "MPI_ERR_ARG"]);
}

#[test]
fn a_call_after_finalize_is_refused() {
    launch("-n 1", "tests/communicators/errors.c", "after_finalize")
        .failure(16, &["MPI_Barrier", "finalised"]);
}

#[test]
fn tags_keep_concurrent_calls_of_create_group_apart() {
    launch("-n 3", "tests/communicators/concurrent_groups.c", "").success();
}

#[test]
fn sessions_follow_one_another_without_init() {
    launch("-n 4", "tests/communicators/sessions.c", "").success();
}

#[test]
fn a_session_left_open_fails_the_job() {
    launch("-n 4", "tests/communicators/sessions.c", "open").failure(1, &["without"]);
}
