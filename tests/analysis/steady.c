/* steady SEED ROUNDS: a random mix of calls, none of whose results depends on time. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_RANKS = 8, MOST_BYTES = 100000 };

static char out[MOST_RANKS * MOST_BYTES], in[MOST_RANKS * MOST_BYTES];
static unsigned state;

/* Every rank draws the same numbers. */
static int draw(int bound) {
  state = state * 1664525 + 1013904223;
  return (state >> 8) % bound;
}

static void shift(MPI_Comm comm, int rank, int size, int bytes) {
  int by = draw(size), to = (rank + by) % size, from = (rank + size - by) % size;
  MPI_Request requests[2];
  switch (draw(4)) {
  case 0:
    MPI_Sendrecv(out, bytes, MPI_BYTE, to, 1, in, bytes, MPI_BYTE, from, 1, comm, MPI_STATUS_IGNORE);
    return;
  case 1:
    MPI_Irecv(in, bytes, MPI_BYTE, from, MPI_ANY_TAG, comm, &requests[0]);
    MPI_Send(out, bytes, MPI_BYTE, to, 2, comm);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    return;
  case 2:
    MPI_Issend(out, bytes, MPI_BYTE, to, 3, comm, &requests[0]);
    MPI_Probe(from, 3, comm, MPI_STATUS_IGNORE);
    MPI_Recv(in, bytes, MPI_BYTE, from, 3, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    return;
  default:
    MPI_Isend(out, bytes, MPI_BYTE, to, 4, comm, &requests[0]);
    MPI_Irecv(in, bytes, MPI_BYTE, from, 4, comm, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

static void act(MPI_Comm comm) {
  static const int sizes[] = {0, 8, 1000, 5000, 65535, MOST_BYTES};
  int rank, size, counts[MOST_RANKS], offsets[MOST_RANKS], bytes = sizes[draw(6)];
  MPI_Request request;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int i = 0; i < size; i++) counts[i] = bytes / (i + 1), offsets[i] = i * bytes;
  int root = draw(size), micros = draw(300);
  switch (draw(16)) {
  case 0: MPI_Barrier(comm); break;
  case 1: MPI_Bcast(out, bytes, MPI_BYTE, root, comm); break;
  case 2: MPI_Allreduce(out, in, bytes / 4, MPI_INT, MPI_BOR, comm); break;
  case 3: MPI_Reduce(out, in, bytes / 4, MPI_INT, MPI_BOR, root, comm); break;
  case 4: MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm); break;
  case 5: MPI_Gatherv(out, counts[rank], MPI_BYTE, in, counts, offsets, MPI_BYTE, root, comm); break;
  case 6:
    MPI_Iallgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm, &request);
    usleep(micros);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    break;
  case 7:
    if (rank == root) usleep(micros);
    break;
  case 8:
  case 9: MPI_Wtime(); break;
  case 10:
    /* Whether the sender waits, and whether a reading costs a tick, depend on the eager limit. */
    MPI_Wtime();
    if (rank == root) MPI_Send(out, bytes, MPI_BYTE, (root + 1) % size, 5, comm);
    if (rank == (root + 1) % size) MPI_Recv(in, bytes, MPI_BYTE, root, 5, comm, MPI_STATUS_IGNORE);
    MPI_Wtime();
    break;
  default: shift(comm, rank, size, bytes);
  }
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Comm half;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc != 3 || size < 4 || size > MOST_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);
  state = atoi(argv[1]);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  for (int round = atoi(argv[2]); round > 0; round--) act(draw(3) ? MPI_COMM_WORLD : half);

  MPI_Win_create(in, MOST_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  int bytes = draw(MOST_BYTES);
  MPI_Put(out, bytes, MPI_BYTE, (rank + 1) % size, 0, bytes, MPI_BYTE, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Comm_free(&half);
  MPI_Finalize();
  return 0;
}
