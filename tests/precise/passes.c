/* A program that can tell its rehearsals, which have no output, from its other runs. */
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static void compute(double seconds) {
    clock_t start = clock();
    while (clock() - start < seconds * CLOCKS_PER_SEC) {}
}

/* Every kind of input that a rank's log must hold. */
static void communicate(int rank, int size, int number) {
    static int large[50000];
    int sum, flag = 0, got, *cell;
    MPI_Request request;
    MPI_Win window;
    MPI_Allreduce(&number, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, size * number);
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    MPI_Ssend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    while (!flag) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    CHECK_EQ((got + 1) % size, rank);
    for (int round = 0; round < 2; round++) {
        large[7] = rank ? 0 : number;
        if (rank == 0) MPI_Send(large, 50000, MPI_INT, 1, 1, MPI_COMM_WORLD);
        if (rank == 1) MPI_Recv(large, 50000, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(rank > 1 || large[7] == number);
    }
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&number, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQ(*cell, number);
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    int rank, size, number = 0;
    struct stat output;
    fstat(STDOUT_FILENO, &output);
    int is_rehearsal = !S_ISFIFO(output.st_mode);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) CHECK_EQ(scanf("%d", &number), 1);
    MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
    communicate(rank, size, number);
    if (strcmp(argv[1], "departs") == 0 && is_rehearsal) MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    compute(is_rehearsal ? 0.02 : 0.06);
    double time = MPI_Wtime() - start;
    if (rank == 0) printf("%d %.0f\n", number, time / 0.02);
    if (rank == 0 && strcmp(argv[1], "fails") == 0) return 3;
    MPI_Finalize();
}
