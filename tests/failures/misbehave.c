/* misbehave HOW [CODE]: every rank says that it is ready, and the last one then misbehaves. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    int rank, size, word, code = argc > 2 ? atoi(argv[2]) : 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("ready\n");
    MPI_Barrier(MPI_COMM_WORLD);
    int culprit = rank == size - 1;

    if (strcmp(argv[1], "fail-late") == 0) {
        MPI_Finalize();
        if (culprit) return code;
        usleep(600000);
        printf("results\n");
        return 0;
    }
    if (strcmp(argv[1], "await-input") == 0) {
        if (rank == 0) word = getchar();
        MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD);
        printf("%c\n", word);
        return MPI_Finalize();
    }
    if (culprit && strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, code);
    if (culprit && strcmp(argv[1], "exit") == 0) exit(code);
    if (culprit && strcmp(argv[1], "raise") == 0) raise(code);
    while (culprit && strcmp(argv[1], "hang") == 0) pause();
    MPI_Recv(&word, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
