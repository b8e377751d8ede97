/* Each case has one mistake, or none if its name starts with `right`. Run it on 3 ranks.
 * A comment with a case's name marks each line that its finding must name. */
#include "../communicators/cases.h"
#include "watchpoints.h"

#include <pthread.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int in, cells[8];
static MPI_Request request, requests[2];

static void send_to(int peer) { MPI_Send(&rank, 1, MPI_INT, peer, 0, WORLD); }
static void receive_from(int peer) { MPI_Recv(&in, 1, MPI_INT, peer, 0, WORLD, IGNORE); }

static void kinds(void) {
    if (rank == 0) MPI_Bcast(&in, 1, MPI_INT, 0, WORLD);        /* kinds */
    else MPI_Reduce(&rank, &in, 1, MPI_INT, MPI_SUM, 0, WORLD); /* kinds */
}

static void roots(void) { MPI_Bcast(&in, 1, MPI_INT, rank % 2, WORLD); /* roots */ }

static void operators(void) { MPI_Allreduce(&rank, &in, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD); /* operators */ }

static void gathered_types(void) {
    MPI_Gather(&rank, 1, rank ? MPI_FLOAT : MPI_INT, cells, 1, MPI_INT, 0, WORLD); /* gathered_types */
}

static void types(void) {
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);         /* types */
    if (rank == 1) MPI_Recv(&in, 1, MPI_FLOAT, 0, 0, WORLD, IGNORE); /* types */
}

static void overwritten(void) {
    if (rank == 1) MPI_Recv(cells, 8, MPI_INT, 0, 0, WORLD, IGNORE);
    if (rank != 0) return;
    MPI_Isend(cells, 8, MPI_INT, 1, 0, WORLD, &request); /* overwritten */
    cells[5] = 1;
    MPI_Wait(&request, IGNORE); /* overwritten */
}

static void read_early(void) {
    if (rank == 1) send_to(0);
    if (rank != 0) return;
    say_if_watchpoints_are_granted();
    MPI_Irecv(&in, 1, MPI_INT, 1, 0, WORLD, &request); /* read_early */
    cells[1] = *(volatile int *)&in;                   /* read_early */
    MPI_Wait(&request, IGNORE);
}

static void shared_buffer(void) {
    if (rank > 0) return send_to(0);
    MPI_Irecv(cells, 2, MPI_INT, 1, 0, WORLD, &requests[0]);     /* shared_buffer */
    MPI_Irecv(cells + 1, 2, MPI_INT, 2, 0, WORLD, &requests[1]); /* shared_buffer */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void unfinished(void) {
    if (rank == 1) MPI_Irecv(&in, 1, MPI_INT, 0, 6, WORLD, &request); /* unfinished */
}

static void lost(void) {
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 5, WORLD); /* lost */
}

static void leak(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy); /* leak */
}

static void put(int offset) {
    MPI_Win window;
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank > 0) MPI_Put(&rank, 1, MPI_INT, 0, offset, 1, MPI_INT, window); /* conflict */ /* outside_window */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void conflict(void) { put(3); }
static void outside_window(void) { put(7 + rank); }
static void right_puts(void) { put(rank); }

static void ready_send(void) {
    if (rank == 0) MPI_Rsend(&rank, 1, MPI_INT, 1, 0, WORLD); /* ready_send */
    if (rank == 1) receive_from(0);
}

static void *synchronise(void *unused) {
    MPI_Barrier(MPI_COMM_SELF); /* thread_level */
    return unused;
}

static void thread_level(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, synchronise, NULL);
    pthread_join(thread, NULL);
}

static void bad_rank(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD); /* bad_rank */
}

static void deadlock(void) { MPI_Recv(&in, 1, MPI_INT, (rank + 1) % size, 0, WORLD, IGNORE); /* deadlock */ }

static void crash(void) {
    static int *volatile nowhere;
    if (rank == 1) *nowhere = 1; /* crash */
}

static void buffered_ring(void) {
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD); /* buffered_ring */
    receive_from((rank + size - 1) % size);
}

static void unsynchronised(void) {
    if (rank == 1) receive_from(0);
    MPI_Bcast(&in, 1, MPI_INT, 0, WORLD); /* unsynchronised */
    if (rank == 0) send_to(1);
}

/* Rank 2's message comes much later than rank 1's. */
static void send_in_turn(void) {
    usleep(1000 * rank);
    send_to(0);
}

static void wildcard(void) {
    if (rank > 0) return send_in_turn();
    MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* wildcard */
    receive_from(2);
}

static void any(void) {
    if (rank > 0) return send_in_turn();
    for (int i = 0; i < 2; i++) MPI_Irecv(cells + i, 1, MPI_INT, i + 1, 0, WORLD, requests + i);
    MPI_Waitany(2, requests, &in, IGNORE); /* any */
    if (in != 0) MPI_Abort(WORLD, 1);      /* any */
    MPI_Wait(&requests[1], IGNORE);
}

static void right_farm(void) {
    if (rank > 0) return send_in_turn();
    receive_from(MPI_ANY_SOURCE);
    printf("first %d\n", in);
    receive_from(MPI_ANY_SOURCE);
}

/* The barrier rules the other order out. */
static void right_wildcards(void) {
    for (int turn = 1; turn < size; turn++) {
        if (rank == turn) send_to(0);
        if (rank == 0) receive_from(MPI_ANY_SOURCE);
        CHECK(rank > 0 || in == turn);
        MPI_Barrier(WORLD);
    }
}

static void right_interleaved(void) {
    MPI_Datatype alternate;
    MPI_Type_vector(4, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    MPI_Irecv(cells, 1, alternate, (rank + 1) % size, 0, WORLD, &requests[0]);
    MPI_Isend(cells + 1, 1, alternate, (rank + size - 1) % size, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&alternate);
}

RUN_CASES(CASE(kinds), CASE(roots), CASE(operators), CASE(gathered_types), CASE(types), CASE(overwritten),
          CASE(read_early), CASE(shared_buffer), CASE(unfinished), CASE(lost), CASE(leak), CASE(conflict),
          CASE(outside_window), CASE(right_puts), CASE(ready_send), CASE(thread_level), CASE(bad_rank),
          CASE(deadlock), CASE(crash), CASE(buffered_ring), CASE(unsynchronised), CASE(wildcard), CASE(any),
          CASE(right_farm), CASE(right_wildcards), CASE(right_interleaved))
