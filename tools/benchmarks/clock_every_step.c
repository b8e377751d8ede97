/* Linked into halo, makes it read the clock in every step. */
#include <mpi.h>

int MPI_Allreduce(const void *mine, void *all, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  int result = PMPI_Allreduce(mine, all, count, type, op, comm);
  MPI_Wtime();
  return result;
}
