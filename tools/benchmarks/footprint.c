/* Linked into a program, makes rank 0 print the most private memory of any rank, in KiB, at the end. */
#include <mpi.h>
#include <stdio.h>

int MPI_Finalize(void) {
  long total = 0, most, amount;
  int rank;
  char line[256];
  FILE *usage = fopen("/proc/self/smaps_rollup", "r");
  if (!usage) MPI_Abort(MPI_COMM_WORLD, 2);
  while (fgets(line, sizeof line, usage))
    if (sscanf(line, "Private_%*s %ld", &amount) == 1) total += amount;
  fclose(usage);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Reduce(&total, &most, 1, MPI_LONG, MPI_MAX, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%ld\n", most);
  return PMPI_Finalize();
}
