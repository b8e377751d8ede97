/* Compares one-sided calls with messages between two ranks. Needs --compute off. */
#include "check.h"
#include <mpi.h>
#include <unistd.h>

enum { LARGE = 1 << 20 };

#define TIME(calls) ({ double start = MPI_Wtime(); calls; MPI_Wtime() - start; })
#define CHECK_NEAR(time, expected) CHECK((time) > 0.97 * (expected) && (time) < 1.03 * (expected))

static char data[LARGE];
static int rank;

static void ping_pong(int bytes) {
    if (rank == 0) MPI_Send(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(data, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(data, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    volatile char *memory;
    char one = 1, seen = 0;
    MPI_Win win;
    MPI_Win_allocate(LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    ping_pong(0);
    double trip = TIME(ping_pong(0)), large_trip = TIME(ping_pong(LARGE));

    if (rank == 0) {
        double lock = TIME(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win));
        double get = TIME(MPI_Get(data, 1, MPI_BYTE, 1, 0, 1, MPI_BYTE, win); MPI_Win_flush(1, win));
        double local = TIME(MPI_Put(data, 1, MPI_BYTE, 1, 0, 1, MPI_BYTE, win);
                            MPI_Win_flush_local(1, win));
        MPI_Win_flush(1, win);
        double put = TIME(MPI_Put(data, LARGE, MPI_BYTE, 1, 0, LARGE, MPI_BYTE, win);
                          MPI_Win_unlock(1, win));
        CHECK_NEAR(lock, trip);
        CHECK_NEAR(get, trip);
        CHECK(local < 0.01 * trip);
        CHECK_NEAR(put, large_trip);
    }

    /* A rank that watches its own memory sees a flag when it is put, not when it really lands. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int way = 0; way < 3; way++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        if (rank == 0) {
            usleep(2000);
            MPI_Put(&one, 1, MPI_BYTE, 1, way, 1, MPI_BYTE, win);
            MPI_Win_flush(1, win);
        } else if (way == 0) {
            while (!memory[way]) MPI_Win_sync(win);
        } else if (way == 1) {
            while (!memory[way]) MPI_Win_flush_all(win);
        } else {
            while (!seen) {
                MPI_Fetch_and_op(NULL, &seen, MPI_BYTE, 1, way, MPI_NO_OP, win);
                MPI_Win_flush(1, win);
            }
        }
        double waited = MPI_Wtime() - start;
        CHECK(waited > 2e-3 - trip && waited < 2e-3 + 2 * trip);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Finalize();
}
