/* workloads NAME ROUNDS BYTES: prints the mean time of a round, after rounds that warm up.
 *
 * NAME is a function below, or one of four collectives, which follow each other without a pause.
 * `workloads alone CALL BYTES...` times each call as the OSU benchmarks do: after a barrier, and
 * as the mean over the ranks. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { WINDOW = 32, WARM_ROUNDS = 2, ALONE_ROUNDS = 2 };

static int rank, ranks, bytes;
static char *outgoing, *incoming;

static void allocate(size_t blocks) {
    free(outgoing);
    /* Whole pages: some processors copy slowly between addresses that are a few bytes out of step. */
    size_t size = (blocks * bytes / 4096 + 1) * 4096;
    outgoing = memset(malloc(2 * size), 1, 2 * size);
    incoming = outgoing + size;
}

static void compute(int steps) {
    volatile double sum = 1;
    while (steps-- > 0) sum = sum * 0.5 + 1;
}

static void pingpong(void) {
    if (rank == 0) MPI_Send(outgoing, bytes, MPI_BYTE, 1, 0, WORLD);
    if (rank < 2) MPI_Recv(outgoing, bytes, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(outgoing, bytes, MPI_BYTE, 0, 0, WORLD);
}

static void stream(void) {
    MPI_Request requests[WINDOW];
    for (size_t i = 0; i < WINDOW; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (rank == 0) MPI_Isend(outgoing, bytes, MPI_BYTE, 1, 0, WORLD, &requests[i]);
        if (rank == 1) MPI_Irecv(incoming + i * bytes, bytes, MPI_BYTE, 0, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

/* Uneven computing, a swap in each dimension of a hypercube, and a sum. */
static void solver(void) {
    double residual = rank;
    compute(30000 + 5000 * rank);
    for (int distance = 1; distance < ranks; distance *= 2)
        MPI_Sendrecv(outgoing, bytes, MPI_BYTE, rank ^ distance, 0, incoming, bytes, MPI_BYTE,
                     rank ^ distance, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, WORLD);
}

/* A shift around a ring, which the program hopes to hide behind computing. */
static void overlap(void) {
    MPI_Request requests[2];
    MPI_Irecv(incoming, bytes, MPI_BYTE, (rank + ranks - 1) % ranks, 0, WORLD, &requests[0]);
    MPI_Isend(outgoing, bytes, MPI_BYTE, (rank + 1) % ranks, 0, WORLD, &requests[1]);
    compute(10 * bytes);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void allreduce(void) {
    MPI_Allreduce(outgoing, incoming, bytes / 4, MPI_FLOAT, MPI_SUM, WORLD);
}

static void bcast(void) { MPI_Bcast(outgoing, bytes, MPI_BYTE, 0, WORLD); }

static void allgather(void) {
    MPI_Allgather(outgoing, bytes, MPI_BYTE, incoming, bytes, MPI_BYTE, WORLD);
}

static void alltoall(void) {
    MPI_Alltoall(outgoing, bytes, MPI_BYTE, incoming, bytes, MPI_BYTE, WORLD);
}

typedef void Round(void);

/* Also makes room for the buffers. */
static Round *prepare(const char *name, const char *size) {
#define CASE(round, blocks) if (!strcmp(name, #round)) return allocate(blocks), round
    bytes = atoi(size);
    CASE(pingpong, 1); CASE(stream, WINDOW); CASE(solver, 1); CASE(overlap, 1);
    CASE(allreduce, 1); CASE(bcast, 1); CASE(allgather, ranks); CASE(alltoall, ranks);
    MPI_Abort(WORLD, 2);
    return NULL;
}

static double in_a_row(Round *round, int rounds) {
    for (int i = 0; i < WARM_ROUNDS; i++) round();
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < rounds; i++) round();
    MPI_Barrier(WORLD);
    return (MPI_Wtime() - start) / rounds;
}

static double alone(Round *round) {
    double spent = 0;
    for (int i = -WARM_ROUNDS; i < ALONE_ROUNDS; i++) {
        MPI_Barrier(WORLD);
        double start = MPI_Wtime();
        round();
        if (i >= 0) spent += MPI_Wtime() - start;
    }
    MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return spent / ALONE_ROUNDS / ranks;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (argc < 4) MPI_Abort(WORLD, 2);
    for (int i = 3; i < argc; i++) {
        double seconds = strcmp(argv[1], "alone") ? in_a_row(prepare(argv[1], argv[i]), atoi(argv[2]))
                                                  : alone(prepare(argv[2], argv[i]));
        if (rank == 0) printf("seconds %e\n", seconds);
    }
    return MPI_Finalize();
}
