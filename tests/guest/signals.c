/* signals abort|malloc|clock|barrier: what a signal handler may do, wherever the signal lands. */
#include <check.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static const char *mode;
static volatile sig_atomic_t handled;

static int is(const char *name) { return !strcmp(mode, name); }

static void handle(int signal) {
    int finalized, rank;
    MPI_Finalized(&finalized);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (is("clock")) handled += MPI_Wtime() >= 0;
    else if (is("barrier")) MPI_Barrier(MPI_COMM_WORLD);
    else MPI_Abort(MPI_COMM_WORLD, 7);
}

int main(int argc, char **argv) {
    int rank, done = 0;
    mode = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    signal(SIGALRM, handle);
    /* These two are interrupted only while they wait in MPI for a rank that waits for real. */
    int waits = is("clock") || is("barrier");
    if (rank == 1) setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, waits ? 500000 : 20000}}, NULL);
    if (waits) {
        if (rank == 0) CHECK_EQ(system("sleep 1.5"), 0);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK_EQ(handled, rank);
        return MPI_Finalize();
    }
    for (;;) {
        void *volatile block = is("malloc") ? malloc(100000) : NULL;
        free(block);
        if (is("abort")) MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
}
