/* noisy FACTOR: in each step one rank, in turn, computes FACTOR times as long as the others. */
#include <check.h>
#include <time.h>

static double cpu_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec + used.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 40; step++) {
        double work = 1e-3 * (step % size == rank ? atof(argv[1]) : 1);
        for (double start = cpu_time(); cpu_time() - start < work;) {}
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
