/* openmp LOOP...: prints the simulated time of each loop over 16 items, in items' times. */
#include <check.h>
#include <omp.h>
#include <time.h>

enum { ITEMS = 16, ITEM_NANOSECONDS = 4000000 };

static long long cpu_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000000LL + used.tv_nsec;
}

/* It uses the same CPU time, whatever else the machine does. */
static void item(void) {
    for (long long start = cpu_time(); cpu_time() - start < ITEM_NANOSECONDS;) {}
}

void run_loop(const char *name) {
    omp_lock_t lock;
    omp_init_lock(&lock);
    int count = 0;
    if (!strcmp(name, "dynamic")) {
#pragma omp parallel for schedule(dynamic) reduction(+ : count)
        for (int i = 0; i < ITEMS; i++) item(), count++;
    } else if (!strcmp(name, "tasks")) {
#pragma omp parallel
#pragma omp single
#pragma omp taskloop grainsize(1) reduction(+ : count)
        for (int i = 0; i < ITEMS; i++) item(), count++;
    } else if (!strcmp(name, "turns")) {
#pragma omp parallel reduction(+ : count)
        for (int i = 0; i < ITEMS; i++) {
            if (i % omp_get_num_threads() == omp_get_thread_num()) item(), count++;
#pragma omp barrier
        }
    } else {
#pragma omp parallel for schedule(static) reduction(+ : count)
        for (int i = 0; i < ITEMS; i++) {
            if (!strcmp(name, "critical")) {
#pragma omp critical
                item();
            } else if (!strcmp(name, "lock")) {
                omp_set_lock(&lock), item(), omp_unset_lock(&lock);
            } else {
                item();
            }
            count++;
        }
    }
    CHECK_EQ(count, ITEMS);
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    for (int i = 1; i < argc; i++) {
        double start = MPI_Wtime();
        run_loop(argv[i]);
        printf("%f\n", (MPI_Wtime() - start) * 1e9 / ITEM_NANOSECONDS);
    }
    return MPI_Finalize();
}
