/* Sessions, in a program that never calls MPI_Init. With an argument, it leaves the last one open. */
#include "check.h"

static int exchange(MPI_Session session) {
    MPI_Group world, halves[2];
    MPI_Comm inter;
    int rank, size, sum;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    MPI_Group_size(world, &size);
    for (int parity = 0; parity < 2; parity++)
        MPI_Group_range_incl(world, 1, (int[][3]){{parity, size - 1, 2}}, &halves[parity]);
    MPI_Intercomm_create_from_groups(halves[rank % 2], 1, halves[1 - rank % 2], 1, "halves", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &inter);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(sum, rank % 2 ? 2 : 4);
    return MPI_Comm_free(&inter);
}

int main(int argc, char **argv) {
    for (int round = 0; round < 2; round++) {
        MPI_Session session;
        MPI_Group group;
        int initialized;
        CHECK_EQ(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
        CHECK_EQ(MPI_Group_from_session_pset(session, "mpi://NOWHERE", &group), MPI_ERR_ARG);
        CHECK_EQ(exchange(session), MPI_SUCCESS);
        MPI_Initialized(&initialized);
        CHECK(!initialized);
        if (round == 1 && argc > 1) return 0;
        CHECK_EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
    }
}
