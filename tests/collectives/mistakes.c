/* Wrong arguments give the standard's classes, and leave the communicator usable. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv) {
    int rank, size, a[8] = {0}, b[8];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Bcast(a, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_EQ(MPI_Bcast(a, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    CHECK_EQ(MPI_Bcast(a, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_EQ(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Allreduce(a, a, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Allreduce(a, b, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
    CHECK_EQ(MPI_Allgather(a + rank, 1, MPI_INT, a, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Allgather(a, 1, MPI_DATATYPE_NULL, b, 1, MPI_INT, WORLD), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Alltoallv(a, NULL, a, MPI_INT, b, a, a, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_EQ(MPI_Neighbor_alltoall(a, 1, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);

    /* Ranks that hear of it through others learn of a wrong size too. */
    int too_long[] = {MPI_SUCCESS, MPI_ERR_TRUNCATE, MPI_ERR_TRUNCATE, MPI_ERR_NOT_SAME};
    CHECK_EQ(MPI_Bcast(a, rank ? 1 : 2, MPI_INT, 0, WORLD), too_long[rank]);
    CHECK_EQ(MPI_Bcast(a, rank ? 2 : 1, MPI_INT, 0, WORLD), rank ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
    CHECK(MPI_Allreduce(a, b, rank == 2 ? 2 : 1, MPI_INT, MPI_SUM, WORLD) != MPI_SUCCESS);

    /* A nonblocking collective never matches a blocking one, in whichever order they come. */
    MPI_Request request;
    if (rank == 0) MPI_Iallreduce(&size, b, 1, MPI_INT, MPI_SUM, WORLD, &request);
    CHECK_EQ(MPI_Barrier(WORLD), MPI_SUCCESS);
    if (rank != 0) MPI_Iallreduce(&size, b, 1, MPI_INT, MPI_SUM, WORLD, &request);
    CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQ(b[0], size * size);

    /* What matters only at the root is ignored elsewhere. */
    CHECK_EQ(MPI_Gather(&rank, 1, MPI_INT, rank ? NULL : b, rank ? -1 : 1,
                        rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD), MPI_SUCCESS);
    if (rank == 0) CHECK_EQ(b[size - 1], size - 1);
    return MPI_Finalize();
}
