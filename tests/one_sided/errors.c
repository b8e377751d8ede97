/* Two ranks on different hosts. With an argument, errors on MPI_COMM_WORLD stay fatal. */
#include "check.h"
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, cells[2] = {0}, values[3] = {0};
    float real = 1;
    void *base;
    MPI_Win win;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm_rank(world, &rank);
    int peer = 1 - rank;
    if (argc == 1) MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);

    CHECK_EQ(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_RMA_SHARED);
    CHECK_EQ(MPI_Win_create(cells, -1, 1, MPI_INFO_NULL, world, &win), MPI_ERR_SIZE);
    CHECK_EQ(MPI_Win_create(cells, 8, 0, MPI_INFO_NULL, world, &win), MPI_ERR_DISP);
    MPI_Aint too_much = rank ? (MPI_Aint)1 << 62 : 8;
    CHECK_EQ(MPI_Win_allocate(too_much, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_NO_MEM);

    MPI_Win_create(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, world, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Put(values, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_EQ(MPI_Win_attach(win, values, 4), MPI_ERR_RMA_FLAVOR);
    CHECK_EQ(MPI_Win_fence(1, win), MPI_ERR_ASSERT);
    CHECK_EQ(MPI_Win_lock(0, peer, 0, win), MPI_ERR_LOCKTYPE);
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
    CHECK_EQ(MPI_Put(values, 1, MPI_INT, rank, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_EQ(MPI_Put(values, 1, MPI_INT, 2, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_EQ(MPI_Put(values, 2, MPI_INT, peer, 1, 2, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_EQ(MPI_Put(values, 1, MPI_INT, peer, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    CHECK_EQ(MPI_Put(values, 3, MPI_INT, peer, 0, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Get(values, 1, MPI_INT, peer, 0, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Accumulate(&real, 1, MPI_FLOAT, peer, 0, 1, MPI_INT, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Fetch_and_op(&real, values, MPI_FLOAT, peer, 0, MPI_BOR, win), MPI_ERR_OP);
    CHECK_EQ(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(peer, win);
    MPI_Win_free(&win);

    MPI_Win_create_dynamic(MPI_INFO_NULL, world, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_attach(win, cells, sizeof cells);
    CHECK_EQ(MPI_Win_attach(win, &cells[1], 4), MPI_ERR_RMA_ATTACH);
    CHECK_EQ(MPI_Win_detach(win, values), MPI_ERR_BASE);
    MPI_Win_fence(0, win);
    CHECK_EQ(MPI_Put(values, 1, MPI_INT, peer, 64, 1, MPI_INT, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_fence(0, win), MPI_ERR_RMA_RANGE);
    MPI_Win_free(&win);
    MPI_Finalize();
}
