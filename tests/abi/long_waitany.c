/* A scan of a long array starts past the null handles that the last one found. It must still see a
   request that the program has put among those. */
#include "check.h"

enum { COUNT = 1000, REFILLED = 300 };

static MPI_Request requests[COUNT];

static int wait_any(void) {
    int index;
    MPI_Waitany(COUNT, requests, &index, MPI_STATUS_IGNORE);
    return index;
}

static void start_send(int index) {
    MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[index]);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int i = 0; i < COUNT - 1; i++) start_send(i);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[COUNT - 1]);
    for (int i = 0; i < COUNT - 1; i++) CHECK_EQ(wait_any(), i);
    start_send(REFILLED);
    CHECK_EQ(wait_any(), REFILLED);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    CHECK_EQ(wait_any(), COUNT - 1);
    CHECK_EQ(wait_any(), MPI_UNDEFINED);
    for (int i = 0; i < COUNT; i++) start_send(i);
    CHECK_EQ(wait_any(), 0);
    for (int i = 1; i < COUNT; i++) CHECK_EQ(wait_any(), i);
    return MPI_Finalize();
}
