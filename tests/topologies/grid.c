/* A 2 x 3 grid on 7 ranks, periodic along its first axis. */
#include "../collectives/forms.h"

static void neighbours(MPI_Comm grid, int rank, int left, int right) {
    int across = (rank + 3) % 6, mine[4], got[4];
    for (int form = 0; form < FORMS; form++) {
        for (int i = 0; i < 4; i++) mine[i] = 10 * rank + i, got[i] = -1;
        RUN(Neighbor_alltoall, neighbor_alltoall, mine, 1, MPI_INT, got, 1, MPI_INT, grid);
        /* Both neighbours on the first axis are one rank, whose blocks arrive crosswise. */
        CHECK(got[0] == 10 * across + 1 && got[1] == 10 * across);
        CHECK_EQ(got[2], left == MPI_PROC_NULL ? -1 : 10 * left + 3);
        CHECK_EQ(got[3], right == MPI_PROC_NULL ? -1 : 10 * right + 2);
        RUN(Neighbor_allgather, neighbor_allgather, &rank, 1, MPI_INT, got, 1, MPI_INT, grid);
        CHECK(got[0] == across && got[1] == across);
        CHECK_EQ(got[3], right == MPI_PROC_NULL ? -1 : right);
    }
}

int main(int argc, char **argv) {
    int rank, number, left, right, dims[2] = {2, 0}, periods[2] = {1, 0}, at[2];
    MPI_Comm grid, row, copy;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_Cartdim_get(MPI_COMM_WORLD, &number), MPI_ERR_TOPOLOGY);
    CHECK_EQ(MPI_Dims_create(7, 2, dims), MPI_ERR_DIMS);
    MPI_Dims_create(6, 2, dims);
    MPI_Cart_map(MPI_COMM_WORLD, 2, dims, periods, &number);
    CHECK_EQ(number, rank < 6 ? rank : MPI_UNDEFINED);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &grid);
    CHECK_EQ(grid == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return MPI_Finalize();

    MPI_Cart_coords(grid, rank, 2, at);
    CHECK(at[0] == rank / 3 && at[1] == rank % 3);
    at[0] -= 4;
    MPI_Cart_rank(grid, at, &number);
    CHECK_EQ(number, rank);
    at[1] = 3;
    CHECK_EQ(MPI_Cart_rank(grid, at, &number), MPI_ERR_ARG);
    CHECK_EQ(MPI_Cart_coords(grid, 6, 2, at), MPI_ERR_RANK);
    MPI_Cart_shift(grid, 1, 1, &left, &right);
    CHECK_EQ(left, rank % 3 == 0 ? MPI_PROC_NULL : rank - 1);
    CHECK_EQ(right, rank % 3 == 2 ? MPI_PROC_NULL : rank + 1);

    MPI_Comm_dup(grid, &copy);
    neighbours(copy, rank, left, right);

    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    MPI_Cart_get(row, 1, dims, periods, at);
    CHECK(dims[0] == 3 && !periods[0] && at[0] == rank % 3);
    MPI_Allreduce(&rank, &number, 1, MPI_INT, MPI_MIN, row);
    CHECK_EQ(number, rank / 3 * 3);
    return MPI_Finalize();
}
