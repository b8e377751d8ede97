/* traffic SEED: rounds of random messages; prints when each rank ends each send and receive.
 * All ranks draw the same list and play their parts in its order, so none can deadlock. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 3, MESSAGES = 24, LARGEST = 3000000 };

static uint64_t state;

static int draw(int bound) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (int)((state >> 33) % bound);
}

static void report(int rank, int message) { printf("%d:%d %.12e\n", rank, message, MPI_Wtime()); }

int main(int argc, char **argv) {
  static const int scales[] = {1, 300, 2000, 20000, 130000, 130000, LARGEST};
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc != 2 || size < 2) MPI_Abort(MPI_COMM_WORLD, 2);
  state = strtoull(argv[1], NULL, 10);
  char *buffers = calloc(MESSAGES, LARGEST);

  for (int round = 0; round < ROUNDS; round++) {
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
      int from = draw(size), to = (from + 1 + draw(size - 1)) % size, tag = round * MESSAGES + i;
      int bytes = draw(scales[draw(7)]), send_kind = draw(12), receive_kind = draw(12);
      int sleeper = draw(3 * size), pause = 1 + draw(300);
      char *buffer = buffers + (size_t)i * LARGEST;
      MPI_Request *request = &requests[i];
      *request = MPI_REQUEST_NULL;
      if (rank == sleeper) usleep(pause);
      if (rank == from) {
        if (send_kind == 0) MPI_Send(buffer, bytes, MPI_BYTE, to, tag, MPI_COMM_WORLD);
        if (send_kind == 1) MPI_Ssend(buffer, bytes, MPI_BYTE, to, tag, MPI_COMM_WORLD);
        if (send_kind == 2) MPI_Issend(buffer, bytes, MPI_BYTE, to, tag, MPI_COMM_WORLD, request);
        if (send_kind >= 3) MPI_Isend(buffer, bytes, MPI_BYTE, to, tag, MPI_COMM_WORLD, request);
      } else if (rank == to && receive_kind == 0) {
        MPI_Recv(buffer, bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      } else if (rank == to) {
        MPI_Irecv(buffer, bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, request);
      }
      if ((rank == from || rank == to) && *request == MPI_REQUEST_NULL) report(rank, tag);
    }
    for (int i = 0; i < MESSAGES; i++) {
      if (requests[i] == MPI_REQUEST_NULL) continue;
      MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
      report(rank, round * MESSAGES + i);
    }
  }
  free(buffers);
  MPI_Finalize();
  return 0;
}
