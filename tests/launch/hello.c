/* Prints the rank, the size, the program's number and the sum of all ranks. */
#include "check.h"

int main(int argc, char **argv) {
    int rank, size, sum, found, *app;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d of %d, program %d, sum %d\n", rank, size, found ? *app : 0, sum);
    return MPI_Finalize();
}
