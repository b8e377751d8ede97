/* The collectives of an intercommunicator between ranks 0 and 1, and the three others. */
#include "forms.h"

int main(int argc, char **argv) {
    int world, rank, size, others, mine[12], got[12];
    MPI_Comm half, both;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world);
    int low = world < 2, first_other = low ? 2 : 0;
    MPI_Comm_split(MPI_COMM_WORLD, low, world, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, first_other, 0, &both);
    MPI_Comm_rank(both, &rank);
    MPI_Comm_size(both, &size);
    MPI_Comm_remote_size(both, &others);
    for (int i = 0; i < 12; i++) mine[i] = 100 * world + i;
    /* The groups send blocks of different sizes. */
    int give = low ? 1 : 2, take = 3 - give, hundreds = low ? 900 : 100;

    for (int form = 0; form < FORMS; form++) {
        int root_is_low = form % 2, root_in_world = root_is_low ? 1 : 3;
        int root = low != root_is_low ? 1 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL;
        RUN(Barrier, barrier, both);
        got[0] = world;
        RUN(Bcast, bcast, got, 1, MPI_INT, root, both);
        CHECK_EQ(got[0], root == 1 ? root_in_world : world);
        RUN(Scatter, scatter, mine, 1, MPI_INT, got, 1, MPI_INT, root, both);
        if (root == 1) CHECK_EQ(got[0], 100 * root_in_world + rank);
        RUN(Gather, gather, mine, 1, MPI_INT, got, 1, MPI_INT, root, both);
        if (root == MPI_ROOT) CHECK_EQ(got[1], 100 * (first_other + 1));
        RUN(Reduce, reduce, mine, got, 1, MPI_INT, MPI_SUM, root, both);
        if (root == MPI_ROOT) CHECK_EQ(got[0], hundreds);

        RUN(Allreduce, allreduce, mine, got, 2, MPI_INT, MPI_SUM, both);
        CHECK_EQ(got[1], hundreds + others);
        RUN(Reduce_scatter_block, reduce_scatter_block, mine, got, others, MPI_INT, MPI_SUM, both);
        CHECK_EQ(got[0], hundreds + others * rank * others);
        RUN(Allgather, allgather, mine, give, MPI_INT, got, take, MPI_INT, both);
        for (int i = 0; i < others; i++) CHECK_EQ(got[i * take], 100 * (first_other + i));
        RUN(Alltoall, alltoall, mine, give, MPI_INT, got, take, MPI_INT, both);
        for (int i = 0; i < others; i++) CHECK_EQ(got[i * take], 100 * (first_other + i) + rank * take);
    }

    MPI_Comm_set_errhandler(both, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, got, 1, MPI_INT, MPI_SUM, both), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Scan(mine, got, 1, MPI_INT, MPI_SUM, both), MPI_ERR_COMM);
    CHECK_EQ(MPI_Bcast(got, 1, MPI_INT, others, both), MPI_ERR_ROOT);
    return MPI_Finalize();
}
