/* loads_openmp LIBRARY: runs a loop of a library whose OpenMP runtime the program cannot see. */
#include <check.h>
#include <dlfcn.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    void (*run_loop)(const char *) = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "run_loop");
    double start = MPI_Wtime();
    run_loop("lock");
    CHECK(MPI_Wtime() - start > 0.06);
    return MPI_Finalize();
}
