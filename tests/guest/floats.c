/* floats traps|flags: the library leaves the floating-point environment as the program set it. */
#define _GNU_SOURCE
#include <check.h>
#include <fenv.h>
#include <float.h>
#include <time.h>
#include <unistd.h>

static int callbacks;

static void check_rounding(void) {
    volatile double one = 1, tiny = DBL_MIN;
    CHECK_EQ(fegetround(), FE_UPWARD);
    fenv_t saved;
    feholdexcept(&saved);
    CHECK(one + tiny > one);
    fesetenv(&saved);
}

static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type) {
    check_rounding();
    callbacks++;
}

static int on_delete(MPI_Comm comm, int key, void *value, void *extra) {
    check_rounding();
    callbacks++;
    return feraiseexcept(*(int *)value);
}

/* Each of these computes with floats somewhere in the library. */
static void use_mpi(int rank) {
    static char large[1 << 20];
    double huge = DBL_MAX, *exposed;
    long double wide = LDBL_MAX;
    int dimensions[2] = {0, 0}, value = 0, sum;
    MPI_Op op;
    MPI_Win window;
    MPI_Allreduce(MPI_IN_PLACE, &huge, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Bcast(large, sizeof large, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_Dims_create(12, 2, dimensions);
    usleep(3);
    time(NULL);
    MPI_Wtime();
    MPI_Op_create(keep_first, 1, &op);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
    MPI_Reduce_local(&value, &sum, 1, MPI_INT, op);

    /* The target spins, so the daemon's own thread does this sum, which overflows. */
    MPI_Win_allocate(sizeof *exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    const double most = DBL_MAX;
    *exposed = most;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Accumulate(&most, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, MPI_SUM, window);
        MPI_Win_unlock(1, window);
    } else {
        while (*(volatile double *)exposed == most) {}
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    int rank, key, raised = 0, traps = strcmp(argv[1], "traps") ? 0 : FE_ALL_EXCEPT;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(traps);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    use_mpi(rank);
    CHECK_EQ(fetestexcept(FE_ALL_EXCEPT), 0);

    /* A flag that the program or its callback raises stays raised. */
    if (!traps) feraiseexcept(FE_OVERFLOW), raised = FE_DIVBYZERO;
    int before = fetestexcept(FE_ALL_EXCEPT);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &raised);
    MPI_Finalize();
    CHECK_EQ(fetestexcept(FE_ALL_EXCEPT), before | raised);
    CHECK_EQ(fegetexcept(), traps);
    CHECK(callbacks >= 2);
    check_rounding();
    return 0;
}
