/* polling probe|test ROUNDS one|all: computes for about 10 us and polls, ROUNDS times, on rank 0 or
 * on all ranks. What they poll for is sent only afterwards. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void spin(long turns) {
  for (volatile long i = 0; i < turns; i++) {}
}

static long turns_in_10us(void) {
  enum { TURNS = 5000000 };
  clock_t start = clock();
  spin(TURNS);
  return TURNS * 10e-6 * CLOCKS_PER_SEC / (clock() - start);
}

int main(int argc, char **argv) {
  int rank, size, found = 0;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc != 4) MPI_Abort(MPI_COMM_WORLD, 2);
  int probes = !strcmp(argv[1], "probe"), rounds = rank == 0 || !strcmp(argv[3], "all") ? atoi(argv[2]) : 0;
  long turns = turns_in_10us();

  MPI_Irecv(NULL, 0, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, &request);
  for (int round = 0; round < rounds && !found; round++) {
    spin(turns);
    if (probes) MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    else MPI_Test(&request, &found, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(NULL, 0, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 0) puts(found ? "WRONG" : "ok");
  MPI_Finalize();
  return 0;
}
