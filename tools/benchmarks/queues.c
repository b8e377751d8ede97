/* queues CASE N: builds up N messages, receives or communicators between two ranks, and uses each
 * once. No case passes more than a few times N requests to MPI, so none needs quadratic time. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE

static int rank, n, *values;
static MPI_Request *requests;

static void send_tags(int first, int step) {
  for (int i = 0, tag = first; i < n; i++, tag += step) MPI_Send(&tag, 1, MPI_INT, 0, tag, WORLD);
}

static void post_tags(int source) {
  for (int tag = 0; tag < n; tag++) MPI_Irecv(values + tag, 1, MPI_INT, source, tag, WORLD, requests + tag);
}

static void verify(void) {
  for (int tag = 0; tag < n; tag++)
    if (values[tag] != tag) puts("WRONG"), exit(1);
}

static void ping_pong(void) {
  for (int i = 0; i < n; i++)
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, n, NULL, 0, MPI_INT, 1 - rank, n, WORLD, NO_STATUS);
}

enum How { RECEIVE, PROBE, CLAIM };

static void unexpected(int source, enum How how) {
  MPI_Message message;
  if (rank) send_tags(0, 1);
  MPI_Barrier(WORLD);
  if (rank) return;
  for (int tag = n; tag--;) {
    if (how == PROBE) MPI_Probe(source, tag, WORLD, NO_STATUS);
    if (how == CLAIM) MPI_Mprobe(source, tag, WORLD, &message, NO_STATUS);
    if (how == CLAIM) MPI_Mrecv(values + tag, 1, MPI_INT, &message, NO_STATUS);
    else MPI_Recv(values + tag, 1, MPI_INT, source, tag, WORLD, NO_STATUS);
  }
  verify();
}

static void tags(void) { unexpected(1, RECEIVE); }
static void wild_tags(void) { unexpected(MPI_ANY_SOURCE, RECEIVE); }
static void probes(void) { unexpected(1, PROBE); }
static void claims(void) { unexpected(MPI_ANY_SOURCE, CLAIM); }

static void posted_from(int source, void (*meanwhile)(void)) {
  if (!rank) post_tags(source);
  MPI_Barrier(WORLD);
  if (meanwhile) meanwhile();
  if (rank) return send_tags(n - 1, -1);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  verify();
}

static void posted(void) { posted_from(1, NULL); }
static void idle_wild(void) { posted_from(MPI_ANY_SOURCE, ping_pong); }

static void any_tag(void) {
  if (rank) return send_tags(0, 1);
  for (int i = 0; i < n; i++)
    MPI_Irecv(values + i, 1, MPI_INT, i % 2 ? 1 : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, requests + i);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  verify();
}

static void cancels(void) {
  if (rank) return;
  post_tags(1);
  for (int tag = n; tag--;) MPI_Cancel(requests + tag), MPI_Wait(requests + tag, NO_STATUS);
}

static void freed(void) {
  if (!rank) post_tags(1);
  for (int tag = 0; !rank && tag < n; tag++) MPI_Request_free(requests + tag);
  ping_pong();
  if (rank) send_tags(0, 1);
  ping_pong();
  if (!rank) verify();
}

/* One MPI_Waitany for N receives, during which N other messages arrive one by one. */
static void long_waitany(void) {
  int index;
  if (rank) {
    for (int i = 0; i < n; i++) MPI_Send(NULL, 0, MPI_INT, 0, n, WORLD), MPI_Wtime(), MPI_Wtime();
    return send_tags(0, 1);
  }
  post_tags(1);
  MPI_Waitany(n, requests, &index, NO_STATUS);
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < n; i++) MPI_Recv(NULL, 0, MPI_INT, 1, n, WORLD, NO_STATUS);
  verify();
}

/* Each call names eight of the N receives. */
static void short_waitany(void) {
  int index, done, indices[8];
  if (rank) return send_tags(n - 1, -1);
  post_tags(1);
  for (MPI_Request *some = requests; some + 8 <= requests + n; some += 8) {
    MPI_Waitany(8, some, &index, NO_STATUS);
    MPI_Testany(8, some, &index, &done, NO_STATUS);
    do MPI_Waitsome(8, some, &done, indices, MPI_STATUSES_IGNORE);
    while (done != MPI_UNDEFINED);
  }
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  verify();
}

/* Half as many, since a rank may hold only 32,768. */
static void comms(void) {
  n /= 2;
  MPI_Comm *all = malloc(n * sizeof *all);
  for (int i = 0; i < n; i++) MPI_Comm_dup(WORLD, all + i);
  for (int i = 0; rank && i < n; i++) MPI_Send(&i, 1, MPI_INT, 0, 0, all[i]);
  for (int i = n; !rank && i--;) MPI_Recv(values + i, 1, MPI_INT, MPI_ANY_SOURCE, 0, all[i], NO_STATUS);
  for (int i = 0; i < n; i++) MPI_Comm_free(all + i);
  if (!rank) verify();
}

#define CASE(name) {#name, name}
static const struct {
  const char *name;
  void (*run)(void);
} cases[] = {CASE(tags),    CASE(wild_tags), CASE(probes), CASE(claims),       CASE(posted),        CASE(idle_wild),
             CASE(any_tag), CASE(cancels),   CASE(freed),  CASE(long_waitany), CASE(short_waitany), CASE(comms)};

int main(int argc, char **argv) {
  size_t index = 0, count = sizeof cases / sizeof *cases;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  while (argc == 3 && index < count && strcmp(cases[index].name, argv[1])) index++;
  if (argc != 3 || index == count) MPI_Abort(WORLD, 2);
  n = atoi(argv[2]);
  values = calloc(n, sizeof *values);
  requests = calloc(n, sizeof *requests);
  cases[index].run();
  MPI_Finalize();
  return 0;
}
