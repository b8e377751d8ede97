/* Rank 0 sends messages of mixed sizes, which rank 1 polls for and must get in order. */
#include <mpi.h>

#include "check.h"

enum { MESSAGES = 60, LARGEST = 100000 };

int main(int argc, char **argv) {
  static char bytes[LARGEST];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Request requests[MESSAGES];
  for (int i = 0; i < MESSAGES; i++) {
    if (rank == 0) {
      MPI_Isend(bytes, i % 7 ? i : LARGEST, MPI_BYTE, 1, i, MPI_COMM_WORLD, &requests[i]);
      continue;
    }
    MPI_Status status;
    MPI_Irecv(bytes, LARGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[i]);
    for (int done = 0; !done;) MPI_Test(&requests[i], &done, &status);
    CHECK_EQ(status.MPI_TAG, i);
  }
  MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
  MPI_Finalize();
  return 0;
}
