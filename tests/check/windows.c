/* Cases as in mistakes.c, in each of which rank 1 reaches rank 0's part of a window. */
#include "../communicators/cases.h"
#include "watchpoints.h"

static int cells[8], values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
static MPI_Win window;

static void fence(void) { MPI_Win_fence(0, window); /* stored */ /* stored_first */ }

static void open_window(void) {
    MPI_Win_create(cells, sizeof cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    fence();
}

static void close_window(void) {
    fence();
    MPI_Win_free(&window);
}

static void put(void) {
    if (rank == 1) MPI_Put(values, 4, MPI_INT, 0, 0, 4, MPI_INT, window); /* stored */ /* stored_first */ /* sent */
}

static void stored(void) {
    open_window();
    put();
    if (rank == 0) usleep(1000), cells[2] = -1;
    close_window();
}

/* The put overwrites what the rank has stored, before the rank calls MPI again. */
static void stored_first(void) {
    open_window();
    if (rank == 0) cells[2] = -1;
    CHECK_EQ(system(rank == 0 ? "sleep 0.5" : "sleep 0.1"), 0);
    put();
    close_window();
}

static void sent(void) {
    open_window();
    put();
    if (rank == 0) MPI_Send(cells + 3, 2, MPI_INT, 2, 0, MPI_COMM_WORLD); /* sent */
    if (rank == 2) MPI_Recv(values, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    close_window();
}

static void fetched_into(void) {
    open_window();
    if (rank == 1) MPI_Get(values, 4, MPI_INT, 0, 0, 4, MPI_INT, window);    /* fetched_into */
    if (rank == 0) MPI_Get(cells + 1, 1, MPI_INT, 2, 0, 1, MPI_INT, window); /* fetched_into */
    close_window();
}

static void load_early(void) {
    if (rank == 0) say_if_watchpoints_are_granted();
    open_window();
    put();
    if (rank == 0) values[0] = *(volatile int *)cells; /* load_early */
    close_window();
}

static void two_windows(void) {
    MPI_Win second;
    open_window();
    MPI_Win_create(cells + 2, sizeof *cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &second);
    MPI_Win_fence(0, second);
    put();
    if (rank == 2) MPI_Put(values, 1, MPI_INT, 0, 0, 1, MPI_INT, second); /* two_windows */
    MPI_Win_fence(0, second);
    close_window();
    MPI_Win_free(&second);
}

static void accumulate(MPI_Datatype type, int offset, MPI_Op op) {
    open_window();
    if (rank == 1) MPI_Accumulate(values, 2, MPI_INT, 0, 0, 2, MPI_INT, MPI_SUM, window);
    if (rank == 2) MPI_Accumulate(values, 2, type, 0, offset, 2, type, op, window); /* atomic_types */ /* misaligned */ /* atomic_operators */
    close_window();
}

static void atomic_types(void) { accumulate(MPI_FLOAT, 0, MPI_SUM); }
static void misaligned(void) { accumulate(MPI_INT, 1, MPI_SUM); }
static void atomic_operators(void) { accumulate(MPI_INT, 0, MPI_PROD); }
static void right_atomics(void) { accumulate(MPI_INT, sizeof(int), MPI_SUM); }

static void no_put(void) {
    open_window();
    MPI_Win_fence(MPI_MODE_NOPUT, window); /* no_put */
    put();
    close_window();
}

static void no_precede(void) {
    open_window();
    put();
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window); /* no_precede */
    close_window();
}

static void assertions(void) {
    open_window();
    MPI_Win_fence(rank ? MPI_MODE_NOSUCCEED : 0, window); /* assertions */
    close_window();
}

static void locked_in_fence(void) {
    open_window();
    put();
    MPI_Win_lock_all(0, window); /* locked_in_fence */
    MPI_Win_unlock_all(window);
    close_window();
}

/* Stores beside the put's bytes, and stores, loads and results of gets in the epochs between. */
static void right_epochs(void) {
    open_window();
    for (int round = 1; round < 4; round++) {
        put();
        cells[4] = round;
        fence();
        CHECK(rank > 0 || cells[0] == 1);
        cells[1] = round;
        if (rank == 0) MPI_Get(cells + 2, 1, MPI_INT, 2, 4 * sizeof(int), 1, MPI_INT, window);
        MPI_Win_fence(MPI_MODE_NOPUT, window);
        if (rank == 2) MPI_Get(values, 4, MPI_INT, 0, 0, 4, MPI_INT, window);
        fence();
    }
    close_window();
}

static void right_between(void) {
    open_window();
    if (rank == 0) cells[0] = cells[2] = -1;
    if (rank == 1) MPI_Put(values, 1, MPI_INT, 0, sizeof(int), 1, MPI_INT, window);
    close_window();
}

/* The unified model allows a rank to poll its own part. */
static void right_polling(void) {
    open_window();
    MPI_Win_lock_all(0, window);
    put();
    if (rank == 1) MPI_Win_flush(0, window);
    while (rank == 0 && *(volatile int *)(cells + 3) == 0) MPI_Win_sync(window);
    cells[3] = 0;
    MPI_Win_unlock_all(window);
    close_window();
}

RUN_CASES(CASE(stored), CASE(stored_first), CASE(sent), CASE(fetched_into), CASE(load_early), CASE(two_windows),
          CASE(atomic_types), CASE(misaligned), CASE(atomic_operators), CASE(right_atomics), CASE(no_put),
          CASE(no_precede), CASE(assertions), CASE(locked_in_fence), CASE(right_epochs), CASE(right_between),
          CASE(right_polling))
