/* planted FAULT [RANKS]: ten steps that share 8 ms of sleep among the ranks, with one fault. */
#include <check.h>
#include <unistd.h>

#define IS(name) (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    int rank, size, value = 0;
    static double many[20000];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 2) CHECK_EQ(atoi(argv[2]), size);
    if (IS("four") && size == 4) return puts("four ranks will not do"), 3;
    if (IS("region") || IS("start-up")) {
        usleep(rank == 0 ? 500000 : 0);
        MPI_Barrier(MPI_COMM_WORLD);
        if (IS("region")) MPI_Pcontrol(1);
    }
    for (int step = 0; step < 10; step++) {
        int work = 8000 / size;
        if (IS("serial") && rank == 0) work += 2000;
        if (IS("repeated")) work += 2000;
        if (IS("imbalance") && rank % 4 == 3) work *= 3;
        if (IS("weak")) work = 1000;
        if (IS("turns") && rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(work);
        if (IS("turns") && rank + 1 < size) MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
        if (IS("wildcard")) MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (IS("allreduce")) MPI_Allreduce(MPI_IN_PLACE, many, 20000, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* the extra one */
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); /* the usual one */
    }
    if (IS("region")) MPI_Pcontrol(0), usleep(300000);
    return MPI_Finalize();
}
