/* Each rank works on its right neighbour's window. All ranks must be on one host. */
#include "check.h"
#include <mpi.h>

enum { CELLS = 8 };
enum flavor { CREATE, ALLOCATE, SHARED, DYNAMIC, FLAVORS };
enum epoch { FENCE, POST, LOCK, LOCK_ALL, EPOCHS };

static int rank, size, left, right;

static MPI_Group group_of(int member) {
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    return group;
}

static void open_epoch(enum epoch epoch, MPI_Win win) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (epoch == POST) MPI_Win_post(group_of(left), 0, win);
    if (epoch == POST) MPI_Win_start(group_of(right), 0, win);
    if (epoch == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    if (epoch == LOCK_ALL) MPI_Win_lock_all(0, win);
}

static void close_epoch(enum epoch epoch, MPI_Win win) {
    if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (epoch == POST) MPI_Win_complete(win);
    for (int done = epoch != POST; !done;) MPI_Win_test(win, &done);
    if (epoch == LOCK) MPI_Win_unlock(right, win);
    if (epoch == LOCK_ALL) MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* `start` is the displacement of the neighbour's first cell, and `step` that of one cell. */
static void exercise(enum epoch epoch, MPI_Win win, int *cells, MPI_Aint start, int step) {
    MPI_Datatype alternate;
    MPI_Type_vector(2, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    for (int i = 0; i < CELLS; i++) cells[i] = 10 * rank + i;
    int pair[2] = {100 + rank, 200 + rank}, three = 3, expected = 10 * right + 6, old[5];
    MPI_Request request;

    open_epoch(epoch, win);
    MPI_Put(pair, 2, MPI_INT, right, start, 1, alternate, win);
    MPI_Rget(&old[0], 1, MPI_INT, right, start + step, 1, MPI_INT, win, &request);
    MPI_Accumulate(&three, 1, MPI_INT, right, start + 3 * step, 1, MPI_INT, MPI_SUM, win);
    MPI_Get_accumulate(&three, 1, MPI_INT, &old[1], 1, MPI_INT, right, start + 3 * step, 1,
                       MPI_INT, MPI_PROD, win);
    MPI_Fetch_and_op(NULL, &old[2], MPI_INT, right, start + 4 * step, MPI_NO_OP, win);
    MPI_Compare_and_swap(&three, &expected, &old[3], MPI_INT, right, start + 5 * step, win);
    MPI_Compare_and_swap(&three, &expected, &old[4], MPI_INT, right, start + 6 * step, win);
    MPI_Put(pair, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, win);
    MPI_Type_free(&alternate);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(old[0], 10 * right + 1);
    close_epoch(epoch, win);

    int r = 10 * right, m = 10 * rank;
    int fetched[5] = {r + 1, r + 6, r + 4, r + 5, r + 6};
    int stored[CELLS] = {100 + left, m + 1, 200 + left, 3 * (m + 6), m + 4, m + 5, 3, m + 7};
    for (int i = 0; i < 5; i++) CHECK_EQ(old[i], fetched[i]);
    for (int i = 0; i < CELLS; i++) CHECK_EQ(cells[i], stored[i]);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++) {
        int own[CELLS], *cells = own, step = 1, unit;
        MPI_Aint start = 0, bytes = sizeof own;
        MPI_Win win;
        if (flavor == CREATE) MPI_Win_create(own, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        if (flavor == ALLOCATE)
            MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
        if (flavor == SHARED)
            MPI_Win_allocate_shared(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
        if (flavor == DYNAMIC) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
            MPI_Win_attach(win, own, bytes);
            MPI_Get_address(own, &start);
            MPI_Sendrecv_replace(&start, 1, MPI_AINT, left, 0, right, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
            step = sizeof(int);
        }
        for (enum epoch epoch = 0; epoch < EPOCHS; epoch++) exercise(epoch, win, cells, start, step);
        if (flavor == SHARED) {
            int *theirs;
            MPI_Win_shared_query(win, right, &bytes, &unit, &theirs);
            CHECK(theirs == cells + (right - rank) * CELLS);
            CHECK_EQ(theirs[0], 100 + rank);
        }
        MPI_Win_free(&win);
    }
    MPI_Finalize();
}
