/* run_ahead CASE: some ranks send 64 MiB more than others have received so far. Every payload must
 * arrive intact, and no rank may keep that backlog in memory. Rank 0 prints the time at the end. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "check.h"

enum { INTS = 8192, MESSAGES = 2048, MOST_GROWTH_MIB = 40, LATER = 1 };
#define WORLD MPI_COMM_WORLD

static int rank, size;

static long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

static int *mark(int *data, int serial) {
    data[0] = data[INTS - 1] = serial;
    return data;
}

static void verify(const int *data, int serial) {
    CHECK_EQ(data[0], serial);
    CHECK_EQ(data[INTS - 1], serial);
}

static void flood(int to, int count) {
    int data[INTS] = {0};
    for (int i = 0; i < count; i++) MPI_Send(mark(data, i), INTS, MPI_INT, to, 0, WORLD);
}

static void receive(int from, int serial) {
    int data[INTS];
    MPI_Recv(data, INTS, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
    verify(data, serial);
}

static void drain(int from, int count) {
    for (int i = 0; i < count; i++) receive(from, i);
}

static void many_senders(void) {
    if (rank) flood(0, MESSAGES);
    for (int i = 0; !rank && i < MESSAGES; i++)
        for (int from = 1; from < size; from++) receive(from, i);
}

static void wildcard(void) { rank ? flood(0, MESSAGES) : drain(MPI_ANY_SOURCE, MESSAGES); }

static void ring(void) {
    flood((rank + 1) % size, MESSAGES);
    drain((rank + size - 1) % size, MESSAGES);
}

static void barrier_first(void) {
    if (rank) flood(0, MESSAGES);
    MPI_Barrier(WORLD);
    if (!rank) drain(1, MESSAGES);
}

static void polled_message_first(void) {
    int found = 0;
    if (rank) flood(0, MESSAGES), MPI_Send(NULL, 0, MPI_INT, 0, LATER, WORLD);
    else {
        while (!found) MPI_Iprobe(1, LATER, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 1, LATER, WORLD, MPI_STATUS_IGNORE);
        drain(1, MESSAGES);
    }
}

/* The receiver makes no call until the sender is two windows ahead. */
static void flag_first(void) {
    enum { COUNT = 256 };
    atomic_int *flag;
    int unit;
    MPI_Aint bytes;
    MPI_Win window;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *flag, 1, MPI_INFO_NULL, WORLD, &flag, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &flag);
    if (!rank) *flag = 0;
    MPI_Barrier(WORLD);
    if (rank) flood(0, COUNT), *flag = 1;
    else {
        while (!*flag) {}
        drain(1, COUNT);
    }
    MPI_Win_free(&window);
}

static void large_isends(void) {
    enum { LARGE = 32 * INTS, COUNT = MESSAGES / 32 };
    static int data[LARGE];
    MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT; i++)
        if (rank) MPI_Isend(data, LARGE, MPI_INT, 0, 0, WORLD, requests + i);
        else MPI_Recv(data, LARGE, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank) MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

static void collectives(void) {
    static int data[INTS], gathered[2 * INTS];
    CHECK_EQ(size, 2);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Bcast(mark(data, rank ? -1 : i), INTS, MPI_INT, 0, WORLD);
        verify(data, i);
    }
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Gather(mark(data, i), INTS, MPI_INT, gathered, INTS, MPI_INT, 0, WORLD);
        if (!rank) verify(gathered + INTS, i);
    }
}

static void puts_in_one_epoch(void) {
    static int data[INTS], exposed[INTS];
    MPI_Win window;
    MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    for (int i = 0; rank && i < MESSAGES; i++) MPI_Put(mark(data, 7), INTS, MPI_INT, 0, 0, INTS, MPI_INT, window);
    MPI_Win_fence(0, window);
    if (!rank) verify(exposed, 7);
    MPI_Win_free(&window);
}

static void *flood_other(void *unused) {
    flood(1 - rank, MESSAGES);
    return unused;
}

static void threads(void) {
    pthread_t sender;
    pthread_create(&sender, NULL, flood_other, NULL);
    drain(1 - rank, MESSAGES);
    pthread_join(sender, NULL);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {CASE(many_senders), CASE(wildcard),     CASE(ring),        CASE(barrier_first),     CASE(polled_message_first),
             CASE(flag_first),   CASE(large_isends), CASE(collectives), CASE(puts_in_one_epoch), CASE(threads)};

int main(int argc, char **argv) {
    int provided, index = 0;
    while (strcmp(cases[index].name, argv[1])) CHECK(++index < sizeof cases / sizeof *cases);
    MPI_Init_thread(&argc, &argv, cases[index].run == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    long before = peak_mib();
    cases[index].run();
    long growth = peak_mib() - before;
    CHECK_EQ(growth > MOST_GROWTH_MIB ? growth : 0, 0);
    if (!rank) printf("%.9f\n", MPI_Wtime());
    MPI_Finalize();
}
