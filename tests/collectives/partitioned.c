/* Partitioned communication from rank 0 to rank 1. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { INTS = 240000 };

static int rank, data[INTS];

static MPI_Request end(int *buffer, int ints, int sent_in, int received_in) {
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(buffer, sent_in, ints / sent_in, MPI_INT, 1, 5, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(buffer, received_in, ints / received_in, MPI_INT, 0, 5, WORLD, MPI_INFO_NULL,
                       &request);
    return request;
}

static void pass_turn(int from) {
    if (rank == from) MPI_Send(NULL, 0, MPI_INT, 1 - from, 5, WORLD);
    else MPI_Recv(NULL, 0, MPI_INT, from, 5, WORLD, MPI_STATUS_IGNORE);
}

/* The second half arrives while the first is not yet ready. */
static void halves(int sent_in, int received_in) {
    MPI_Request request = end(data, INTS, sent_in, received_in);
    for (int round = 0; round < 3; round++) {
        int flag = 0, count;
        MPI_Status status;
        for (int i = 0; i < INTS; i++) data[i] = rank ? -1 : i + round;
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready_range(sent_in / 2, sent_in - 1, request);
            CHECK_EQ(MPI_Pready(sent_in - 1, request), MPI_ERR_ARG);
            CHECK_EQ(MPI_Pready(sent_in, request), MPI_ERR_ARG);
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        } else {
            while (!flag) MPI_Parrived(request, received_in - 1, &flag);
            CHECK_EQ(data[INTS - 1], INTS - 1 + round);
            MPI_Parrived(request, 0, &flag);
        }
        CHECK(!flag);
        pass_turn(1);
        for (int i = 0; rank == 0 && i < sent_in / 2; i++) MPI_Pready_list(1, &i, request);
        MPI_Wait(&request, &status);
        for (int i = 0; i < INTS; i++) CHECK_EQ(data[i], i + round);
        MPI_Get_count(&status, MPI_INT, &count);
        if (rank == 1) CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 5 && count == INTS);
    }
    MPI_Request_free(&request);
}

/* Ends match in the order of their creation, and a send ends while its receiver waits elsewhere. */
static void order(void) {
    int small = rank ? 0 : 7;
    MPI_Request first = end(data, INTS, 1, 1), second = end(&small, 1, 1, 1);
    MPI_Request both[2] = {rank ? first : second, rank ? second : first};
    MPI_Startall(2, both);
    if (rank == 0) {
        MPI_Pready(0, second);
        MPI_Pready(0, first);
        MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
        CHECK_EQ(MPI_Pready(0, first), MPI_ERR_REQUEST);
    }
    pass_turn(0);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    CHECK_EQ(small, 7);
    MPI_Request_free(&first);
    MPI_Request_free(&second);
}

/* A partition without elements has not arrived before it is ready. */
static void empty(void) {
    MPI_Request request = end(data, 0, 4, 2);
    int flag = 0;
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, 2, request);
    else {
        while (!flag) MPI_Parrived(request, 0, &flag);
        MPI_Parrived(request, 1, &flag);
        CHECK(!flag);
    }
    pass_turn(1);
    if (rank == 0) MPI_Pready(3, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    halves(4, 3);
    halves(1000, 8);
    order();
    empty();
    return MPI_Finalize();
}
