/* Every collective of an intracommunicator, in each form, in place and not. */
#include "forms.h"

#define WORLD MPI_COMM_WORLD
#define EACH(i) for (int i = 0; i < size; i++)
enum { ROOM = 64 };

static int rank, size, root, form, in_place, mine[ROOM], got[ROOM];
/* Even ranks have one item and odd ones none. Blocks lie in reverse, with gaps. */
static int counts[ROOM], places[ROOM];
/* An int and a gap. */
static MPI_Datatype spaced;
static MPI_Op append;

static void append_digits(void *in, void *inout, int *len, MPI_Datatype *type) {
    for (int *left = in, *right = inout, i = 0; i < *len; i++) {
        int shift = 1;
        while (shift <= right[i]) shift *= 10;
        right[i] += left[i] * shift;
    }
}

static int digits_up_to(int last) { return last < 1 ? 0 : digits_up_to(last - 1) * 10 + last; }

static void reset(void) {
    for (int i = 0; i < ROOM; i++) mine[i] = 100 * rank + i, got[i] = -1;
}

/* The send buffer, which in place is copied to `place` in the receive buffer. */
static void *source(int is_in_place, int place, int count) {
    if (!is_in_place) return mine;
    memcpy(got + place, mine, count * sizeof(int));
    return MPI_IN_PLACE;
}

static void rooted(void) {
    int here = in_place && rank == root;
    reset();
    RUN(Bcast, bcast, mine, 2, spaced, root, WORLD);
    CHECK(mine[0] == 100 * root && mine[1] == 100 * rank + 1 && mine[2] == 100 * root + 2);

    reset();
    RUN(Gather, gather, source(here, 2 * rank, 1), 1, MPI_INT, got, 1, spaced, root, WORLD);
    EACH(i) CHECK(got[2 * i] == (rank == root ? 100 * i : -1) && got[2 * i + 1] == -1);

    reset();
    RUN(Gatherv, gatherv, source(here, places[rank], counts[rank]), counts[rank], MPI_INT, got,
        counts, places, MPI_INT, root, WORLD);
    EACH(i) CHECK_EQ(got[places[i]], rank == root && counts[i] ? 100 * i : -1);

    reset();
    RUN(Scatter, scatter, mine, 1, spaced, here ? MPI_IN_PLACE : got, 1, MPI_INT, root, WORLD);
    CHECK_EQ(got[0], here ? -1 : 100 * root + 2 * rank);

    reset();
    RUN(Scatterv, scatterv, mine, counts, places, MPI_INT, here ? MPI_IN_PLACE : got, counts[rank],
        MPI_INT, root, WORLD);
    CHECK_EQ(got[0], here || !counts[rank] ? -1 : 100 * root + places[rank]);
}

static void among_all(void) {
    RUN(Barrier, barrier, WORLD);
    reset();
    RUN(Allgather, allgather, source(in_place, 2 * rank, 1), 1, MPI_INT, got, 1, spaced, WORLD);
    EACH(i) CHECK(got[2 * i] == 100 * i && got[2 * i + 1] == -1);

    reset();
    RUN(Allgatherv, allgatherv, source(in_place, places[rank], counts[rank]), counts[rank], MPI_INT,
        got, counts, places, MPI_INT, WORLD);
    EACH(i) CHECK_EQ(got[places[i]], counts[i] ? 100 * i : -1);

    reset();
    RUN(Alltoall, alltoall, source(in_place, 0, size), 1, MPI_INT, got, 1, MPI_INT, WORLD);
    EACH(i) CHECK_EQ(got[i], 100 * i + rank);

    int pairs[ROOM], bytes[ROOM];
    MPI_Datatype types[ROOM];
    EACH(i) {
        pairs[i] = (i + rank) % 3 > 0;
        bytes[i] = places[i] * sizeof(int);
        types[i] = pairs[i] ? spaced : MPI_DATATYPE_NULL;
    }
    reset();
    RUN(Alltoallv, alltoallv, source(in_place, 0, ROOM), pairs, places, MPI_INT, got, pairs, places,
        MPI_INT, WORLD);
    EACH(i) if (pairs[i]) CHECK_EQ(got[places[i]], 100 * i + places[rank]);

    reset();
    RUN(Alltoallw, alltoallw, source(in_place, 0, ROOM), pairs, bytes, types, got, pairs, bytes,
        types, WORLD);
    EACH(i) if (pairs[i]) CHECK_EQ(got[places[i]], 100 * i + places[rank]);
}

static void *digit(int is_in_place) {
    reset();
    EACH(i) mine[i] = rank + 1;
    return source(is_in_place, 0, size);
}

static void reductions(void) {
    RUN(Reduce, reduce, digit(in_place && rank == root), got, 2, MPI_INT, append, root, WORLD);
    if (size > 1) CHECK_EQ(got[1], rank == root ? digits_up_to(size) : -1);
    RUN(Allreduce, allreduce, digit(in_place), got, 1, MPI_INT, append, WORLD);
    CHECK_EQ(got[0], digits_up_to(size));
    RUN(Scan, scan, digit(in_place), got, 1, MPI_INT, append, WORLD);
    CHECK_EQ(got[0], digits_up_to(rank + 1));
    RUN(Exscan, exscan, digit(in_place), got, 1, MPI_INT, append, WORLD);
    CHECK_EQ(got[0], rank ? digits_up_to(rank) : in_place ? 1 : -1);

    int hundreds = 50 * size * (size - 1);
    reset();
    RUN(Reduce_scatter_block, reduce_scatter_block, source(in_place, 0, ROOM), got, 2, MPI_INT,
        MPI_SUM, WORLD);
    CHECK_EQ(got[1], hundreds + size * (2 * rank + 1));
    reset();
    RUN(Reduce_scatter, reduce_scatter, source(in_place, 0, ROOM), got, counts, MPI_INT, MPI_SUM,
        WORLD);
    if (counts[rank]) CHECK_EQ(got[0], hundreds + size * rank / 2);
}

/* Persistent collectives read their buffers anew at each start, and may start in any order. */
static void restarts(void) {
    MPI_Request requests[2];
    MPI_Allreduce_init_c(mine, got, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Allreduce_init_c(mine, got + 1, 1, MPI_INT, MPI_MIN, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 3; round++) {
        mine[0] = round + rank;
        MPI_Start(&requests[rank % 2]);
        MPI_Start(&requests[1 - rank % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(got[0] == round + size - 1 && got[1] == round);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(append_digits, 0, &append);
    EACH(i) counts[i] = 1 - i % 2, places[i] = 2 * (size - i);
    for (form = 0; form < FORMS; form++) {
        for (in_place = 0; in_place < 2; in_place++) {
            root = (form + 3 * in_place) % size;
            rooted();
            among_all();
            reductions();
        }
    }
    restarts();
    return MPI_Finalize();
}
