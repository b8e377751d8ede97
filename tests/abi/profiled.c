/* Counts calls of MPI_Allreduce, which MPI_Comm_dup would make too if it went through the exports. */
#include "check.h"

static int calls;

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    calls++;
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

int main(void) {
    MPI_Comm comm;
    int ranks = 1;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(ranks, 2);
    printf("%d call\n", calls);
    return MPI_Finalize();
}
