/* SimGrid's macros, in a program that smpicc builds too. Rank 0 prints the simulated time. */
#include <smpi/smpi.h>

#include "../communicators/cases.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { MIB = 1 << 20, GIB = 1 << 30 };

static void print_time(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) printf("%.9f\n", MPI_Wtime());
}

static void declared(void) {
    smpi_execute(1);
    smpi_execute_benched(10);
    smpi_execute_flops(1e11);
    smpi_execute_flops_benched(1e12);
    SMPI_SAMPLE_FLOPS(1e13) { abort(); }
    SMPI_SAMPLE_DELAY(1e5) abort();
    print_time();
}

static void exchange(char *from, char *to, int bytes) {
    int count, block = bytes / size;
    MPI_Status status;
    smpi_execute_flops(1e7 * (rank + 1));
    OK(MPI_Sendrecv(from, bytes, MPI_CHAR, (rank + 1) % size, 0, to, bytes, MPI_CHAR, (rank + size - 1) % size, 0, WORLD, &status));
    MPI_Get_count(&status, MPI_CHAR, &count);
    CHECK_EQ(count, bytes);
    OK(MPI_Bcast(from, bytes, MPI_CHAR, 0, WORLD));
    OK(MPI_Allreduce(from, to, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD));
    OK(MPI_Alltoall(from, block, MPI_CHAR, to, block, MPI_CHAR, WORLD));
    OK(MPI_Allgather(from, block, MPI_CHAR, to, block, MPI_CHAR, WORLD));
    OK(MPI_Gather(from, block, MPI_CHAR, to, block, MPI_CHAR, 0, WORLD));
    OK(MPI_Scatter(from, block, MPI_CHAR, to, block, MPI_CHAR, 0, WORLD));
    print_time();
}

/* Copying any of this would run out of memory, or at least of patience. */
static void huge(void) {
    char *memory = SMPI_SHARED_MALLOC(4L * GIB);
    memory[4L * GIB - 1] = 1;
    exchange(memory, memory + 2L * GIB, GIB);
    SMPI_SHARED_FREE(memory);
}

static void ordinary(void) { exchange(calloc(MIB, 1), calloc(MIB, 1), MIB); }

static void folded(void) { exchange(SMPI_SHARED_MALLOC(MIB), SMPI_SHARED_MALLOC(MIB), MIB); }

static void mixed(void) {
    exchange(rank % 2 ? SMPI_SHARED_MALLOC(MIB) : calloc(MIB, 1), rank / 2 ? SMPI_SHARED_MALLOC(MIB) : calloc(MIB, 1), MIB);
}

static void partial(void) {
    size_t blocks[] = {100, 3 * MIB, 3 * MIB + 50, 4 * MIB - 7};
    char *memory = rank ? calloc(4, MIB) : SMPI_PARTIAL_SHARED_MALLOC(4 * MIB, blocks, 2);
    if (rank == 0) memset(memory, 1, 4 * MIB);
    if (rank == 0) MPI_Send(memory + 10, 4 * MIB - 10, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(memory + 10, 4 * MIB - 10, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 10; rank == 1 && i < 4 * MIB; i++)
        CHECK_EQ(memory[i], i < blocks[0] || (i >= blocks[1] && i < blocks[2]) || i >= blocks[3]);
    free(memory);
}

static int is_folded(volatile char *memory) {
    memory[0] = 1, memory[MIB] = 2;
    int shares_pages = memory[0] == 2;
    free((void *)memory);
    return shares_pages;
}

static void allocators(void) {
    printf("%d", is_folded(SMPI_SHARED_MALLOC(2 * MIB)));
    printf("%d", is_folded(malloc(2 * MIB)));
    printf("%d", is_folded(malloc(8 * MIB)));
    printf("%d", is_folded(calloc(8, MIB)));
    printf("%d\n", is_folded(realloc(malloc(8), 8 * MIB)));
}

static double cpu_seconds(void) {
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void work(void) {
    for (double start = cpu_seconds(); cpu_seconds() - start < 0.002;) {}
}

static void sampled(void) {
    int runs[3] = {0}, all[3];
    double start = MPI_Wtime();
    for (int round = 0; round < 2; round++) {
        SMPI_SAMPLE_LOCAL(int i = 0, i < 500, i++, 3, -1) { work(), runs[0]++; }
    }
    double middle = MPI_Wtime();
    SMPI_SAMPLE_GLOBAL(int i = 0, i < 1000, i++, 3, -1) { work(), runs[1]++; }
    double end = MPI_Wtime();
    SMPI_SAMPLE_LOCAL(int i = 0, i < 1000, i++, 100, 10) { work(), runs[2]++; }
    /* A thousand iterations are charged, of which each takes at least 2 ms. */
    CHECK(middle - start > 1.9 && end - middle > 1.9);
    MPI_Reduce(runs, all, 3, MPI_INT, MPI_SUM, 0, WORLD);
    if (rank == 0) printf("%d %d %d\n", all[0], all[1], all[2]);
}

RUN_CASES(CASE(declared), CASE(huge), CASE(ordinary), CASE(folded), CASE(mixed), CASE(partial), CASE(allocators), CASE(sampled))
