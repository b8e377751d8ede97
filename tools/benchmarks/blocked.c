/* blocked SECONDS: rank 1 waits that long for rank 0, and prints the share of a core that it used. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc != 2) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Barrier(MPI_COMM_WORLD);
  clock_t start = clock();
  if (rank == 0) sleep(atoi(argv[1]));
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) printf("%g\n", (double)(clock() - start) / CLOCKS_PER_SEC / atoi(argv[1]));
  MPI_Finalize();
  return 0;
}
