/* Two parents spawn three children. Each process prints its place and its time. */
#include "check.h"
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static MPI_Comm spawn(char *program) {
    MPI_Comm children;
    MPI_Info elsewhere;
    int codes[3], counts[2] = {1, 2};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Comm_spawn("./no such program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0,
                            MPI_COMM_WORLD, &children, codes), MPI_ERR_SPAWN);
    CHECK(children == MPI_COMM_NULL);

    MPI_Info_create(&elsewhere);
    MPI_Info_set(elsewhere, "wdir", "/");
    setenv("PASSED", "on", 1);
    MPI_Info_set(elsewhere, "env", "COLOUR=red=ish\n\nPASSED\nEMPTY=");
    char *commands[2] = {program, program}, *first[] = {"0", NULL}, *second[] = {"1", NULL};
    char **arguments[2] = {first, second};
    MPI_Info hints[2] = {MPI_INFO_NULL, elsewhere};
    usleep(5000);
    CHECK_EQ(MPI_Comm_spawn_multiple(2, commands, arguments, counts, hints, 1, MPI_COMM_WORLD,
                                     &children, codes), MPI_SUCCESS);
    for (int i = 0; i < 3; i++) CHECK_EQ(codes[i], MPI_SUCCESS);
    return children;
}

static void check_child(char *argument) {
    int *app, found;
    char directory[4096];
    if (strcmp(getenv("INHERITED"), "yes")) MPI_Abort(MPI_COMM_WORLD, 7);
    CHECK(MPI_Wtime() >= 5e-3);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found);
    CHECK_EQ(*app, atoi(argument));
    CHECK_EQ(!strcmp(getcwd(directory, sizeof directory), "/"), *app);
    CHECK_EQ(getenv("COLOUR") != NULL, *app);
    if (*app) {
        CHECK(!strcmp(getenv("COLOUR"), "red=ish"));
        CHECK(!strcmp(getenv("PASSED"), "on") && !*getenv("EMPTY"));
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm parent, other, all, host;
    MPI_Comm_get_parent(&parent);
    int is_child = parent != MPI_COMM_NULL, rank, size, sharing;
    if (is_child) check_child(argv[1]);
    other = is_child ? parent : spawn(argv[0]);

    MPI_Intercomm_merge(other, is_child, &all);
    MPI_Comm_rank(all, &rank);
    MPI_Comm_size(all, &size);
    CHECK_EQ(size, 5);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &sharing);
    CHECK_EQ(sharing, 1);
    MPI_Comm_disconnect(&other);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
    printf("%d at %.12f\n", rank, MPI_Wtime());
    MPI_Finalize();
}
