/* Built against a real MPI's header and run on ours, on two ranks. `constants.inc` holds our table. */
#include "check.h"

int main(void) {
    int rank, version, subversion, count, data[3] = {0};
    MPI_Init(NULL, NULL);
#include "constants.inc"
    MPI_Get_version(&version, &subversion);
    CHECK(version == MPI_VERSION && subversion == MPI_SUBVERSION);

    /* Two statuses and a guard, to see their size as well as their fields. */
    MPI_Request requests[2];
    MPI_Status statuses[3], guard;
    memset(statuses, 0x55, sizeof statuses);
    memset(&guard, 0x55, sizeof guard);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(data, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Get_count(&statuses[1], MPI_INT, &count);
    CHECK(statuses[1].MPI_SOURCE == 1 - rank && statuses[1].MPI_TAG == 9 && count == 1);
    CHECK(memcmp(&statuses[2], &guard, sizeof guard) == 0);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Isend(data, 3, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&count, 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, &requests[1]);
    CHECK_EQ(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE);
    return MPI_Finalize();
}
