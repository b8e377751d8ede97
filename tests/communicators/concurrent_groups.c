/* Threads create communicators from one parent at once, and only their tags keep them apart. */
#include <pthread.h>
#include <stdint.h>

#include "check.h"

static MPI_Group world;

static void *create(void *argument) {
    int tag = (int)(intptr_t)argument, sum, size;
    for (int round = 0; round < 10; round++) {
        MPI_Comm comm;
        MPI_Comm_create_group(MPI_COMM_WORLD, world, tag, &comm);
        MPI_Comm_size(comm, &size);
        MPI_Allreduce(&tag, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQ(sum, tag * size);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[3];
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    for (intptr_t i = 0; i < 3; i++) pthread_create(&threads[i], NULL, create, (void *)i);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
