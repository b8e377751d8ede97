/* Large messages in each situation in which a sender may lend its buffer. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { COUNT = 100000 };
static int buffer[2 * COUNT], rank, serial;

/* The buffer is overwritten as soon as the send returns. */
static void send(int tag) {
    serial++;
    for (int i = 0; i < COUNT; i++) buffer[i] = serial + i;
    MPI_Send(buffer, COUNT, MPI_INT, 1, tag, MPI_COMM_WORLD);
    memset(buffer, 0, sizeof buffer);
}

static void check(int count, int stride) {
    serial++;
    for (int i = 0; i < count; i++) CHECK_EQ(buffer[i * stride], serial + i);
    CHECK_EQ(buffer[count * stride], 0);
    memset(buffer, 0, sizeof buffer);
}

static int receive(int count, MPI_Datatype type) {
    return MPI_Recv(buffer, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (argc > 1) {
        /* Rank 0 dies at some point of its sends. */
        if (rank == 0) ualarm(20000, 0);
        for (;;) rank == 0 ? send(0) : (void)receive(COUNT, MPI_INT);
    }
    MPI_Datatype spread;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    for (int round = 0; round < 3; round++) {
        if (rank == 0) {
            for (int message = 0; message < 4; message++) send(0);
            MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
        } else {
            CHECK_EQ(receive(COUNT, MPI_INT), MPI_SUCCESS);
            check(COUNT, 1);
            CHECK_EQ(receive(1, spread), MPI_SUCCESS);
            check(COUNT, 2);
            CHECK(receive(COUNT / 2, MPI_INT) != MPI_SUCCESS);
            check(COUNT / 2, 1);
            /* The sender must get past this one before the program waits for it. */
            MPI_Request request;
            MPI_Irecv(buffer, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
            MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            check(COUNT, 1);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Type_free(&spread);
    if (rank == 1) puts("done");
    MPI_Finalize();
}
