/* Rank 0 receives what rank 1 sends. */
#include <check.h>

#define WORLD MPI_COMM_WORLD
enum { LARGE = 50000 };

static int rank, data[LARGE];

static void modes(void) {
    static char attached[sizeof data + MPI_BSEND_OVERHEAD];
    MPI_Status status;
    int count;
    if (rank == 1) {
        CHECK_EQ(MPI_Bsend(data, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
        MPI_Buffer_attach(attached, sizeof attached);
        data[LARGE - 1] = 5;
        MPI_Bsend(data, LARGE, MPI_INT, 0, 1, WORLD);
        data[LARGE - 1] = 6;
        MPI_Ssend(data, LARGE, MPI_INT, 0, 2, WORLD);
        void *address;
        MPI_Buffer_detach(&address, &count);
        CHECK(address == attached && count == sizeof attached);
        return;
    }
    for (int tag = 2; tag > 0; tag--) {
        MPI_Recv(data, LARGE, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        CHECK(status.MPI_SOURCE == 1 && status.MPI_TAG == tag && count == LARGE);
        CHECK_EQ(data[LARGE - 1], 4 + tag);
    }
}

static void errors(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    CHECK_EQ(MPI_Send(data, 1, MPI_INT, 2, 0, WORLD), MPI_ERR_RANK);
    CHECK_EQ(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    CHECK_EQ(MPI_Send(data, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    for (int i = 0; i < 2; i++) {
        if (rank == 1) MPI_Isend(data, 1 + i, MPI_INT, 0, 3, WORLD, &requests[i]);
        else MPI_Irecv(data + i, 1, MPI_INT, 1, 3, WORLD, &requests[i]);
    }
    CHECK_EQ(MPI_Waitall(2, requests, statuses), rank == 0 ? MPI_ERR_IN_STATUS : MPI_SUCCESS);
    CHECK(rank == 1 || (statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE));
}

static void matched_probe(void) {
    MPI_Message message;
    int value;
    for (value = 0; rank == 1 && value < 2; value++) MPI_Send(&value, 1, MPI_INT, 0, 4, WORLD);
    if (rank == 1) return;
    MPI_Mprobe(1, 4, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 1, 4, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(value, 1);
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(value == 0 && message == MPI_MESSAGE_NULL);
}

static void persistent_and_cancelled(void) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status status;
    int value, index, cancelled;
    if (rank == 1) {
        MPI_Send_init(&value, 1, MPI_INT, 0, 5, WORLD, &requests[1]);
    } else {
        MPI_Recv_init(&value, 1, MPI_INT, 1, 5, WORLD, &requests[1]);
        MPI_Start(&requests[1]);
        MPI_Cancel(&requests[1]);
        MPI_Wait(&requests[1], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    MPI_Barrier(WORLD);
    for (int round = 0; round < 3; round++) {
        value = rank * round;
        MPI_Start(&requests[1]);
        MPI_Waitany(2, requests, &index, &status);
        CHECK(index == 1 && value == round);
    }
    MPI_Waitany(2, requests, &index, &status);
    CHECK_EQ(index, MPI_UNDEFINED);
    MPI_Request_free(&requests[1]);
}

/* The empty message overtakes the large one in simulated time, but tells the program of it. */
static void freed_receive(void) {
    MPI_Request request;
    data[LARGE - 1] = 8 * rank;
    if (rank == 1) MPI_Isend(data, LARGE, MPI_INT, 0, 6, WORLD, &request);
    else MPI_Irecv(data, LARGE, MPI_INT, 1, 6, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 7, NULL, 0, MPI_INT, 1 - rank, 7, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(data[LARGE - 1], 8);
}

/* A request that is always complete must not keep another from being found. */
static void fair_waitsome(void) {
    MPI_Request requests[2];
    int found, indices[2];
    MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, 8, WORLD, &requests[1]);
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, 8, WORLD);
    while (requests[1] != MPI_REQUEST_NULL) {
        MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
        MPI_Waitsome(2, requests, &found, indices, MPI_STATUSES_IGNORE);
        CHECK_EQ(indices[0], 0);
    }
}

static void finalize(void) {
    MPI_Sendrecv_replace(&rank, 1, MPI_INT, 1 - rank, 9, 1 - rank, 9, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    if (rank == 1) puts("done");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    modes();
    errors();
    matched_probe();
    persistent_and_cancelled();
    freed_receive();
    fair_waitsome();
    return atexit(finalize);
}
