/* Threads that share MPI and nothing else, in a program with much thread-local data. */
#include <check.h>
#include <pthread.h>
#include <time.h>

enum { THREADS = 2, LARGEST = 200000 };
static __thread char buffer[4 << 20];
static int rank;

static void *exchange(void *tag) {
    for (int round = 0; round < 12; round++) {
        int size = round % 3 ? 8 : LARGEST;
        memset(buffer, round + rank, size);
        MPI_Sendrecv_replace(buffer, size, MPI_CHAR, 1 - rank, (long)tag, 1 - rank, (long)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(buffer[size - 1], round + 1 - rank);
        /* While this rank computes, the daemon's own thread takes the next message. */
        for (clock_t start = clock(); clock() - start < rank * CLOCKS_PER_SEC / 500;) {}
    }
    return NULL;
}

int main(int argc, char **argv) {
    int level;
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    exchange(0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16 << 20);
    for (long i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], &attributes, exchange, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
