/* timed NAME INTS [ROOT]: runs one collective from time zero, and prints when each rank ends it.
 * A name may start with "i", for the nonblocking form, and end with "+", for a derived datatype,
 * or "!", for an operator that is not commutative. SimGrid can run this too. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IF(Name, name, ...)                                         \
    if (!strcmp(wanted, #name)) MPI_##Name(__VA_ARGS__, MPI_COMM_WORLD); \
    if (!strcmp(wanted, "i" #name)) MPI_I##name(__VA_ARGS__, MPI_COMM_WORLD, &request);

static void ignore(void *in, void *inout, int *len, MPI_Datatype *type) {}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char *wanted = strndup(argv[1], strcspn(argv[1], "+!"));
    int n = atoi(argv[2]), root = argc > 3 ? atoi(argv[3]) : 0;
    MPI_Datatype type = MPI_INT;
    MPI_Op op = MPI_SUM;
    if (strchr(argv[1], '+')) {
        MPI_Type_contiguous(1, MPI_INT, &type);
        MPI_Type_commit(&type);
    }
    if (strpbrk(argv[1], "+!")) MPI_Op_create(ignore, !strchr(argv[1], '!'), &op);

    int *in = calloc(2 * n * size + 1, sizeof(int)), *out = calloc(2 * n * size + 1, sizeof(int));
    int counts[size], pairs[size], places[size];
    for (int i = 0; i < size; i++)
        counts[i] = (i + 1) % 3 * n, pairs[i] = (i + rank) % 3 * n, places[i] = 2 * n * i;

    MPI_Request request = MPI_REQUEST_NULL;
    if (!strcmp(wanted, "barrier")) MPI_Barrier(MPI_COMM_WORLD);
    IF(Bcast, bcast, in, n, type, root)
    IF(Gather, gather, in, n, type, out, n, type, root)
    IF(Gatherv, gatherv, in, counts[rank], type, out, counts, places, type, root)
    IF(Scatter, scatter, in, n, type, out, n, type, root)
    IF(Scatterv, scatterv, in, counts, places, type, out, counts[rank], type, root)
    IF(Allgather, allgather, in, n, type, out, n, type)
    IF(Allgatherv, allgatherv, in, counts[rank], type, out, counts, places, type)
    IF(Alltoall, alltoall, in, n, type, out, n, type)
    IF(Alltoallv, alltoallv, in, pairs, places, type, out, pairs, places, type)
    IF(Reduce, reduce, in, out, n, type, op, root)
    IF(Allreduce, allreduce, in, out, n, type, op)
    IF(Reduce_scatter, reduce_scatter, in, out, counts, type, op)
    IF(Reduce_scatter_block, reduce_scatter_block, in, out, n, type, op)
    IF(Scan, scan, in, out, n, type, op)
    IF(Exscan, exscan, in, out, n, type, op)
    if (request != MPI_REQUEST_NULL) MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("%d %.9e\n", rank, MPI_Wtime());
    return MPI_Finalize();
}
