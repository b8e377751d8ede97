/* Ranks race for rank 0's cells. Each prints what it got, and when. */
#include "check.h"
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { ROUNDS = 4, BURST = 1500 };

int main(void) {
    MPI_Init(NULL, NULL);
    int rank, size, *cells, one = 1, got[ROUNDS];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win win;
    MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    printf("rank %d:", rank);

    /* Tickets go out in simulated order, in which the last rank comes first. */
    MPI_Win_fence(0, win);
    usleep(1000 * (size - rank));
    MPI_Fetch_and_op(&one, &got[0], MPI_INT, 0, 0, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(got[0], size - 1 - rank);

    /* Rank 1 starts more operations than may be outstanding. */
    for (int i = 0; rank == 1 && i < 3 * BURST; i++)
        MPI_Accumulate(&one, 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, win);
    MPI_Fetch_and_op(NULL, &got[0], MPI_INT, 0, 1, MPI_NO_OP, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    printf(" %d", got[0]);

    for (int i = 0; i < ROUNDS; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&got[i], 1, MPI_INT, 0, 2, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        int next = got[i] + 1;
        MPI_Put(&next, 1, MPI_INT, 0, 2, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
        printf(" %d", got[i]);
        usleep(7 * rank);
    }

    MPI_Win_lock_all(0, win);
    for (int i = 0, guess = 0; i < ROUNDS; guess = got[0]) {
        int next = guess + 1;
        MPI_Compare_and_swap(&next, &guess, &got[0], MPI_INT, 0, 3, win);
        MPI_Win_flush(0, win);
        if (got[0] == guess) i++, printf(" %d", guess);
    }
    MPI_Win_unlock_all(win);
    printf(" at %.12f\n", MPI_Wtime());

    MPI_Win_fence(0, win);
    int totals[4] = {size, 3 * BURST, size * ROUNDS, size * ROUNDS};
    for (int i = 0; rank == 0 && i < 4; i++) CHECK_EQ(cells[i], totals[i]);
    MPI_Win_free(&win);
    MPI_Finalize();
}
