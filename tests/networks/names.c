/* Each rank prints its host's name, and how many ranks share that host. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  char name[MPI_MAX_PROCESSOR_NAME];
  int rank, length, neighbours;
  MPI_Comm host;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Get_processor_name(name, &length);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  printf("%d %s %d\n", rank, name, neighbours);
  MPI_Comm_free(&host);
  MPI_Finalize();
  return 0;
}
