/* unequal allreduce|alltoallv: sizes so different that the ranks' data takes different ways. */
#include "check.h"

static int in[1 << 18], out[1 << 18];

int main(int argc, char **argv) {
    int rank, none[4] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "allreduce"))
        MPI_Allreduce(in, out, rank == 2 ? 1 << 18 : 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    else
        MPI_Alltoallv(in, none, none, MPI_INT, out, (int[4]){0, rank == 0}, none, MPI_INT,
                      MPI_COMM_WORLD);
    return MPI_Finalize();
}
