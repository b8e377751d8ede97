/* Exit handlers, like C++'s static destructors, run after the thread's own storage is destroyed. */
#include <unistd.h>

#include "check.h"

static void finish(void) {
    int ranks = 1;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPI_Barrier(MPI_COMM_NULL) != MPI_ERR_COMM) _exit(1);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (ranks != 3) _exit(1);
    MPI_Finalize();
}

int main(void) {
    MPI_Init(NULL, NULL);
    return atexit(finish);
}
