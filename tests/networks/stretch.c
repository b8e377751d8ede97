/* Each rank computes for the same CPU time, and prints how many times longer that was simulated. */
#include <mpi.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(void) {
  struct timespec now;
  syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime(), cpu_start = cpu_seconds(), spent;
  while ((spent = cpu_seconds() - cpu_start) < 0.05) {}
  printf("%d %f\n", rank, (MPI_Wtime() - start) / spent);
  MPI_Finalize();
  return 0;
}
