/* orders NAME: programs for three ranks whose order of events depends on the eager limit, since
 * a small send of rank 0's is received only much later. All but `unsafe` end under any limit. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int rank;

static void send_to(int to, int tag) {
    MPI_Send(&rank, 1, MPI_INT, to, tag, WORLD);
}

static int receive(int from, int tag) {
    int word;
    MPI_Recv(&word, 1, MPI_INT, from, tag, WORLD, MPI_STATUS_IGNORE);
    return word;
}

static void lock(void) {
    int *base;
    MPI_Win window;
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &base, &window);
    if (rank == 0) send_to(1, 0);
    else usleep(1000);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_unlock(0, window);
    if (rank == 1) receive(0, 0);
    MPI_Win_free(&window);
}

/* Rank 1 takes the first of two messages in the given way, then the small send, then the other. */
static void race(void (*take)(MPI_Request *)) {
    if (rank == 0) send_to(1, 0);
    if (rank == 2) usleep(1000);
    if (rank != 1) return send_to(1, 1);
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    take(requests);
    receive(0, 0);
    if (requests[0] == requests[1]) receive(MPI_ANY_SOURCE, 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void by_wildcard(MPI_Request *unused) {
    receive(MPI_ANY_SOURCE, 1);
}

static void by_probe(MPI_Request *unused) {
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, 1, WORLD, &status);
    receive(status.MPI_SOURCE, 1);
}

static void post_both(MPI_Request *requests) {
    static int words[2];
    for (int i = 0; i < 2; i++) MPI_Irecv(&words[i], 1, MPI_INT, 2 * i, 1, WORLD, &requests[i]);
}

static void by_waitany(MPI_Request *requests) {
    int which;
    post_both(requests);
    MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
}

static void by_test(MPI_Request *requests) {
    post_both(requests);
    for (int done = 0, i = 0; !done; i = 1 - i) MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
}

static void *send_late(void *unused) {
    receive(2, 2);
    send_to(1, 1);
    return NULL;
}

static void threads(void) {
    pthread_t other;
    if (rank == 0) {
        pthread_create(&other, NULL, send_late, NULL);
        send_to(1, 0);
        send_to(2, 3);
        pthread_join(other, NULL);
    } else if (rank == 1) {
        receive(0, 1);
        receive(0, 0);
    } else {
        usleep(1000);
        send_to(0, 2);
        receive(0, 3);
    }
}

/* The choice is over before the ranks send to each other, which does deadlock. */
static void unsafe(void) {
    if (rank == 2) return send_to(0, 1);
    if (rank == 0) receive(MPI_ANY_SOURCE, 1);
    send_to(1 - rank, 0);
    receive(1 - rank, 0);
}

int main(int argc, char **argv) {
    int provided, is_threaded = strcmp(argv[1], "threads") == 0;
    MPI_Init_thread(&argc, &argv, is_threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    if (strcmp(argv[1], "lock") == 0) lock();
    if (strcmp(argv[1], "wildcard") == 0) race(by_wildcard);
    if (strcmp(argv[1], "probe") == 0) race(by_probe);
    if (strcmp(argv[1], "waitany") == 0) race(by_waitany);
    if (strcmp(argv[1], "test") == 0) race(by_test);
    if (strcmp(argv[1], "unsafe") == 0) unsafe();
    if (is_threaded) threads();
    return MPI_Finalize();
}
