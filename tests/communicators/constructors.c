/* Making, comparing and freeing communicators, on four ranks. */
#include "cases.h"

static int comparison(MPI_Comm a, MPI_Comm b) {
    int result;
    OK(MPI_Comm_compare(a, b, &result));
    return result;
}

static MPI_Comm split(MPI_Comm comm, int colour, int key) {
    MPI_Comm part;
    OK(MPI_Comm_split(comm, colour, key, &part));
    return part;
}

static MPI_Group subgroup(int count, const int *ranks) {
    MPI_Group world, group;
    OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    OK(MPI_Group_incl(world, count, ranks, &group));
    OK(MPI_Group_free(&world));
    return group;
}

static int sum_of_world_ranks(MPI_Comm comm) {
    int sum;
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    return sum;
}

static int topology_of(MPI_Comm comm) {
    int kind;
    OK(MPI_Topo_test(comm, &kind));
    return kind;
}

static void comparisons(void) {
    CHECK_EQ(comparison(MPI_COMM_WORLD, MPI_COMM_WORLD), MPI_IDENT);
    CHECK_EQ(comparison(MPI_COMM_WORLD, duplicate(MPI_COMM_WORLD)), MPI_CONGRUENT);
    CHECK_EQ(comparison(MPI_COMM_WORLD, split(MPI_COMM_WORLD, 0, -rank)), MPI_SIMILAR);
    CHECK_EQ(comparison(MPI_COMM_WORLD, MPI_COMM_SELF), MPI_UNEQUAL);
}

static void contexts_keep_messages_apart(void) {
    MPI_Comm copy = duplicate(MPI_COMM_WORLD);
    int values[] = {1, 2}, got;
    if (rank == 0) {
        OK(MPI_Send(&values[0], 1, MPI_INT, 1, 0, copy));
        OK(MPI_Send(&values[1], 1, MPI_INT, 1, 0, MPI_COMM_WORLD));
    } else if (rank == 1) {
        OK(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_EQ(got, 2);
        OK(MPI_Recv(&got, 1, MPI_INT, 0, 0, copy, MPI_STATUS_IGNORE));
        CHECK_EQ(got, 1);
    }
}

static void split_orders_by_key_then_rank(void) {
    int keys[] = {5, 0, 5, -1}, expected[] = {1, 0, 2};
    MPI_Comm part = split(MPI_COMM_WORLD, rank == 3 ? MPI_UNDEFINED : 7, keys[rank]);
    if (rank == 3) CHECK(part == MPI_COMM_NULL);
    else CHECK_EQ(rank_in(part), expected[rank]);
    CHECK_EQ(MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &part), MPI_ERR_ARG);
}

/* Two ranks share each simulated host. */
static void split_type_groups_by_host_and_orders_by_key(void) {
    MPI_Comm host;
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &host));
    CHECK_EQ(size_of(host), 2);
    CHECK_EQ(rank_in(host), 1 - rank % 2);
    CHECK_EQ(sum_of_world_ranks(host), rank < 2 ? 1 : 5);

    MPI_Info hints;
    OK(MPI_Info_create(&hints));
    OK(MPI_Info_set(hints, "nbhd_common_dirname", rank < 2 ? "." : "missing"));
    OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, hints, &host));
    if (rank < 2) CHECK_EQ(sum_of_world_ranks(host), 1);
    else CHECK(host == MPI_COMM_NULL);
    OK(MPI_Info_free(&hints));
}

static void create_takes_disjoint_groups(void) {
    int members[] = {2 + rank % 2, rank % 2};
    MPI_Comm half;
    OK(MPI_Comm_create(MPI_COMM_WORLD, subgroup(2, members), &half));
    CHECK_EQ(rank_in(half), rank < 2);
    CHECK_EQ(sum_of_world_ranks(half), members[0] + members[1]);
}

static void create_group_involves_only_its_members(void) {
    int members[] = {2, 1}, token = 0;
    MPI_Comm pair;
    /* Rank 0 blocks in another call until the communicator exists. */
    if (rank == 0) OK(MPI_Recv(&token, 1, MPI_INT, 1, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    if (rank != 1 && rank != 2) return;
    OK(MPI_Comm_create_group(MPI_COMM_WORLD, subgroup(2, members), 4, &pair));
    CHECK_EQ(rank_in(pair), 2 - rank);
    CHECK_EQ(sum_of_world_ranks(pair), 3);
    if (rank == 1) OK(MPI_Send(&token, 1, MPI_INT, 0, 4, MPI_COMM_WORLD));
}

static void what_a_new_communicator_inherits(void) {
    MPI_Comm grid;
    int periodic = 0, length;
    char name[MPI_MAX_OBJECT_NAME];
    OK(MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &grid));
    OK(MPI_Comm_set_name(grid, "grid  "));
    OK(MPI_Comm_get_name(grid, name, &length));
    CHECK(strcmp(name, "grid") == 0 && length == 4);

    MPI_Comm made[] = {duplicate(grid), split(grid, 0, 0)};
    CHECK_EQ(topology_of(made[0]), MPI_CART);
    CHECK_EQ(topology_of(made[1]), MPI_UNDEFINED);
    for (int i = 0; i < 2; i++) {
        MPI_Errhandler handler;
        OK(MPI_Comm_get_errhandler(made[i], &handler));
        CHECK(handler == MPI_ERRORS_RETURN);
        OK(MPI_Comm_get_name(made[i], name, &length));
        CHECK(length == 0 && name[0] == '\0');
    }
}

static void graph_topologies_survive_a_dup(void) {
    int index[] = {1, 2, 3, 4}, edges[] = {1, 2, 3, 0}, next = (rank + 1) % size, one = 1;
    MPI_Comm ring;
    OK(MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &ring));
    CHECK_EQ(topology_of(duplicate(ring)), MPI_GRAPH);
    OK(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &one, &next, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring));
    CHECK_EQ(topology_of(duplicate(ring)), MPI_DIST_GRAPH);
}

static void hints_are_copied_in_and_out(void) {
    const char *key = "mpi_assert_no_any_tag";
    MPI_Info mine, used;
    MPI_Comm comm;
    char value[8];
    int found, count;
    OK(MPI_Info_create(&mine));
    OK(MPI_Info_set(mine, key, "true"));
    OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, mine, &comm));
    OK(MPI_Info_set(mine, key, "false"));
    OK(MPI_Comm_get_info(comm, &used));
    OK(MPI_Info_get(used, key, 7, value, &found));
    CHECK(found && strcmp(value, "true") == 0);

    OK(MPI_Comm_set_info(comm, mine));
    OK(MPI_Comm_set_info(comm, used));
    OK(MPI_Comm_free(&comm));
    OK(MPI_Info_get_nkeys(mine, &count));
    OK(MPI_Info_get(mine, key, 7, value, &found));
    CHECK(count == 1 && strcmp(value, "false") == 0);
}

static void a_pending_request_outlives_the_handle(void) {
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int got = -1;
    OK(MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]));
    OK(MPI_Issend(&rank, 1, MPI_INT, rank ^ 1, 0, comm, &requests[1]));
    OK(MPI_Comm_free(&comm));
    CHECK(comm == MPI_COMM_NULL);
    OK(MPI_Waitall(2, requests, statuses));
    CHECK(got == (rank ^ 1) && statuses[0].MPI_SOURCE == got);
}

static void disconnect_waits_for_pending_communication(void) {
    static char data[1 << 20];
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    MPI_Request request;
    double start = MPI_Wtime();
    if (rank % 2 == 0) {
        memset(data, 7, sizeof data);
        OK(MPI_Isend(data, sizeof data, MPI_CHAR, rank + 1, 0, comm, &request));
    } else {
        OK(MPI_Irecv(data, sizeof data, MPI_CHAR, rank - 1, 0, comm, &request));
    }
    OK(MPI_Request_free(&request));
    OK(MPI_Comm_disconnect(&comm));
    CHECK(comm == MPI_COMM_NULL);
    CHECK_EQ(data[sizeof data - 1], 7);
    /* The pair shares a host, whose own link carries 10 GB/s. */
    CHECK(MPI_Wtime() - start >= sizeof data / 1e10);
}

static void idup_does_not_wait_for_the_others(void) {
    MPI_Comm copy;
    MPI_Request request;
    int token = 0;
    if (rank == 0) OK(MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request));
    if (rank == 1) OK(MPI_Ssend(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(sum_of_world_ranks(copy), 6);
}

static void intercommunicators(void) {
    int alone = rank == 2, remote;
    MPI_Comm inter, merged;
    OK(MPI_Intercomm_create(split(MPI_COMM_WORLD, alone, 0), 0, MPI_COMM_WORLD, alone ? 0 : 2, 9, &inter));
    OK(MPI_Comm_remote_size(inter, &remote));
    CHECK_EQ(remote, alone ? 3 : 1);
    CHECK_EQ(sum_of_world_ranks(duplicate(inter)), alone ? 4 : 2);

    MPI_Comm evens = split(inter, rank % 2, 0);
    if (rank % 2) CHECK(evens == MPI_COMM_NULL);
    else CHECK_EQ(sum_of_world_ranks(evens), 2 - rank);

    int expected[] = {1, 2, 0, 3};
    OK(MPI_Intercomm_merge(inter, !alone, &merged));
    CHECK_EQ(rank_in(merged), expected[rank]);
    CHECK_EQ(MPI_Comm_remote_size(merged, &remote), MPI_ERR_COMM);
}

static void a_refused_leader_releases_its_group(void) {
    MPI_Comm inter;
    int code = MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, 99, 0, &inter);
    CHECK_EQ(code, rank == 0 ? MPI_ERR_RANK : MPI_ERR_OTHER);
}

static void null_and_freed_communicators_are_refused(void) {
    MPI_Comm freed = duplicate(MPI_COMM_WORLD), copy = freed, result, world = MPI_COMM_WORLD;
    OK(MPI_Comm_free(&copy));
    MPI_Comm bad[] = {MPI_COMM_NULL, freed};
    for (int i = 0; i < 2; i++) {
        MPI_Group group;
        char name[MPI_MAX_OBJECT_NAME];
        int number, *value;
        CHECK_EQ(MPI_Comm_rank(bad[i], &number), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_group(bad[i], &group), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_compare(world, bad[i], &number), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_dup(bad[i], &result), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_split(bad[i], 0, 0, &result), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_set_name(bad[i], "x"), MPI_ERR_COMM);
        /* The one exception that the standard makes: the null handle has a name. */
        CHECK_EQ(MPI_Comm_get_name(bad[i], name, &number), i == 0 ? MPI_SUCCESS : MPI_ERR_COMM);
        if (i == 0) CHECK(strcmp(name, "MPI_COMM_NULL") == 0);
        CHECK_EQ(MPI_Comm_get_attr(bad[i], MPI_TAG_UB, &value, &number), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_set_errhandler(bad[i], MPI_ERRORS_RETURN), MPI_ERR_COMM);
        CHECK_EQ(MPI_Barrier(bad[i]), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_free(&bad[i]), MPI_ERR_COMM);
        CHECK_EQ(MPI_Comm_disconnect(&bad[i]), MPI_ERR_COMM);
    }
    CHECK_EQ(MPI_Comm_free(&world), MPI_ERR_COMM);
}

static void handles_convert_to_integers_and_back(void) {
    MPI_Comm comms[] = {MPI_COMM_NULL, MPI_COMM_WORLD, duplicate(MPI_COMM_WORLD)};
    for (int i = 0; i < 3; i++) {
        CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comms[i])) == comms[i]);
        CHECK(MPI_Comm_fromint(MPI_Comm_toint(comms[i])) == comms[i]);
    }
}

RUN_CASES(CASE(comparisons), CASE(contexts_keep_messages_apart), CASE(split_orders_by_key_then_rank),
          CASE(split_type_groups_by_host_and_orders_by_key), CASE(create_takes_disjoint_groups),
          CASE(create_group_involves_only_its_members), CASE(what_a_new_communicator_inherits),
          CASE(graph_topologies_survive_a_dup), CASE(hints_are_copied_in_and_out),
          CASE(a_pending_request_outlives_the_handle), CASE(disconnect_waits_for_pending_communication),
          CASE(idup_does_not_wait_for_the_others), CASE(intercommunicators),
          CASE(a_refused_leader_releases_its_group), CASE(null_and_freed_communicators_are_refused),
          CASE(handles_convert_to_integers_and_back))
