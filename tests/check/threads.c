/* Cases as in mistakes.c, which are wrong even under MPI_THREAD_MULTIPLE. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "../communicators/cases.h"

#include <pthread.h>

static void *barrier(void *unused) {
    MPI_Barrier(MPI_COMM_WORLD); /* collectives_at_once */
    return unused;
}

/* The other ranks come late, so that both of rank 0's threads wait. */
static void collectives_at_once(void) {
    pthread_t thread;
    if (rank > 0) CHECK_EQ(system("sleep 1"), 0);
    pthread_create(&thread, NULL, barrier, NULL);
    barrier(NULL);
    pthread_join(thread, NULL);
}

static void *finalise(void *unused) {
    MPI_Finalize(); /* finalised_elsewhere */
    return unused;
}

static void finalised_elsewhere(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, finalise, NULL);
    pthread_join(thread, NULL);
    exit(0);
}

RUN_CASES(CASE(collectives_at_once), CASE(finalised_elsewhere))
