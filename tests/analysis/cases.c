/* cases NAME [NUMBER]: programs with one planted trait each. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, number;
static char out[1 << 20], in[1 << 20], *self;

static void compute(long turns) {
  for (volatile long i = 0; i < turns; i++) {}
}

static void ring(int bytes) {
  MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
}

static void late(void) {
  for (int step = 0; step < 5; step++) {
    ring(1000);
    compute(rank == number ? 4000000 : 100000);
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD); /* after the late work */
  }
}

static void sleepy(void) {
  for (int step = 0; step < 5; step++) {
    ring(100000);
    usleep(rank == number ? 900 : 300);
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD);
  }
}

static void rings(void) {
  for (int step = 0; step < 4; step++) {
    ring(number);
    MPI_Barrier(WORLD);
  }
}

/* Two wildcard receives stay open for the whole run. One matches at the end, and one is cancelled. */
static void lasting(void) {
  MPI_Request requests[2];
  MPI_Irecv(in, 1, MPI_BYTE, MPI_ANY_SOURCE, 8, WORLD, &requests[0]);
  MPI_Irecv(in + 1, 1, MPI_BYTE, MPI_ANY_SOURCE, 9, WORLD, &requests[1]);
  for (int step = 0; step < number; step++) ring(0);
  MPI_Cancel(&requests[1]);
  MPI_Barrier(WORLD);
  for (int tag = 8; tag <= 9; tag++) MPI_Send(out, 1, MPI_BYTE, (rank + 1) % size, tag, WORLD);
  MPI_Recv(in + 2, 1, MPI_BYTE, (rank + size - 1) % size, 9, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void locks(void) {
  MPI_Win window;
  MPI_Win_create(in, 1000, 1, MPI_INFO_NULL, WORLD, &window);
  for (int step = 0; step < 3; step++) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(out, 1000, MPI_BYTE, 0, 0, 1000, MPI_BYTE, window);
    MPI_Win_unlock(0, window);
    MPI_Win_lock_all(0, window);
    MPI_Fetch_and_op(out, out + 8, MPI_INT, 1, 0, MPI_SUM, window);
    MPI_Win_unlock_all(window);
  }
  MPI_Win_free(&window);
}

static void polls(void) {
  MPI_Request requests[2];
  MPI_Message message;
  int done = 0, which;
  MPI_Isend(out, 100000, MPI_BYTE, (rank + 1) % size, 0, WORLD, &requests[0]);
  while (!done) MPI_Improbe(MPI_ANY_SOURCE, 0, WORLD, &done, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(in, 100000, MPI_BYTE, &message, &requests[1]);
  MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
  for (done = 0; !done;) MPI_Test(&requests[1 - which], &done, MPI_STATUS_IGNORE);
}

static void *bounce(void *tag) {
  for (int step = 0; step < 10; step++) {
    if (rank == step % 2) MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, (long)tag, WORLD);
    else MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, (long)tag, WORLD, MPI_STATUS_IGNORE);
  }
  return NULL;
}

static void threads(void) {
  pthread_t other;
  pthread_create(&other, NULL, bounce, (void *)1);
  bounce(0);
  pthread_join(other, NULL);
}

static void spawn(void) {
  MPI_Comm other;
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    ring(1000);
    MPI_Comm_spawn(self, (char *[]){"spawn", NULL}, 2, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
  }
  MPI_Allreduce(out, in, 1000, MPI_INT, MPI_SUM, other);
  MPI_Comm_disconnect(&other);
}

static void deadlock(void) {
  ring(8);
  MPI_Recv(in, 1, MPI_BYTE, (rank + 1) % size, 7, WORLD, MPI_STATUS_IGNORE); /* never sent */
}

/* It ends only while its messages are under the eager limit. */
static void unsafe(void) {
  MPI_Send(out, 1000, MPI_BYTE, 1 - rank, 0, WORLD);
  MPI_Recv(in, 1000, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void aborts(void) {
  ring(0);
  MPI_Wtime();
  if (rank == 1) MPI_Abort(WORLD, 3);
  MPI_Barrier(WORLD);
}

/* Begins or ends a line for each byte of input. */
static void chatty(void) {
  for (int step = 0; step < 2; step++) {
    getchar();
    printf("begun ");
    fflush(stdout);
    getchar();
    printf("ended\n");
  }
}

static void endless(void) {
  ring(8);
  MPI_Wtime();
  for (;;) pause();
}

/* With jitter, each of these messages makes the solver share the link among all the others anew. */
static void flood(void) {
  enum { MESSAGES = 20000 };
  static MPI_Request requests[MESSAGES];
  for (int i = 0; i < MESSAGES; i++) MPI_Isend(out, 100 + i % 900, MPI_BYTE, 1 - rank, 0, WORLD, &requests[i]);
  printf("posted\n");
  for (int i = 0; i < MESSAGES; i++) MPI_Recv(in, 1000, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
  for (;;) pause();
}

#define CASE(name) {#name, name}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } cases[] = {CASE(late),    CASE(sleepy), CASE(rings),    CASE(lasting), CASE(locks),  CASE(polls),
               CASE(threads), CASE(spawn),  CASE(deadlock), CASE(unsafe),  CASE(aborts), CASE(chatty),
               CASE(endless), CASE(flood)};
  int provided;
  MPI_Init_thread(&argc, &argv, strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  self = argv[0];
  number = argc > 2 ? atoi(argv[2]) : 0;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    if (!strcmp(argv[1], cases[i].name)) {
      cases[i].run();
      return MPI_Finalize();
    }
  return 2;
}
