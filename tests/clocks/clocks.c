/* clocks simulated|real: compares the C library's clocks with MPI_Wtime. */
#define _GNU_SOURCE
#include <check.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static double time_of_day(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec + 1e-6 * now.tv_usec;
}

static struct timespec in(clockid_t clock, double delay) {
    double moment = seconds(clock) + delay;
    return (struct timespec){moment, (moment - floor(moment)) * 1e9};
}

static void sleep_700_seconds(void) {
    sleep(100);
    usleep(100000000);
    nanosleep(&(struct timespec){100, 0}, NULL);
    clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){100, 0}, NULL);
    struct timespec deadline = in(CLOCK_REALTIME, 100);
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL);
    poll(NULL, 0, 100000);
    select(0, NULL, NULL, NULL, &(struct timeval){100, 0});
}

/* The simulated clock is far ahead of the real one by now, so untranslated deadlines would hang. */
static void *time_out(void *unused) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    pthread_mutex_lock(&mutex);
    double start = seconds(CLOCK_MONOTONIC);
    struct timespec deadline = in(CLOCK_REALTIME, 0.01);
    CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &deadline), ETIMEDOUT);
    deadline = in(CLOCK_MONOTONIC, 0.01);
    CHECK(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &deadline) < 0 && errno == ETIMEDOUT);
    CHECK(seconds(CLOCK_MONOTONIC) - start > 0.0199);
    return unused;
}

int main(int argc, char **argv) {
    int rank, status;
    pthread_t thread;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = MPI_Wtime(), monotonic = seconds(CLOCK_MONOTONIC), day = time_of_day(), sent = 0;
    time_t calendar = time(NULL);
    if (!strcmp(argv[1], "real")) {
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(MPI_Wtime() - start >= 1000 && seconds(CLOCK_MONOTONIC) - monotonic < 500);
        return MPI_Finalize();
    }
    if (rank == 0) {
        sleep_700_seconds();
        sent = time_of_day();
    }
    MPI_Bcast(&sent, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    CHECK(fabs(MPI_Wtime() - start - (700 + rank)) < 1e-4);
    CHECK(fabs(seconds(CLOCK_MONOTONIC) - monotonic - (700 + rank)) < 1e-4);
    CHECK(fabs(time_of_day() - day - (700 + rank)) < 1e-4);
    CHECK(fabs(time_of_day() - sent - rank) < 1e-4);
    CHECK(labs(time(NULL) - calendar - (700 + rank)) <= 1);

    time_out(NULL);
    pthread_create(&thread, NULL, time_out, NULL);
    pthread_join(thread, NULL);

    if (fork() == 0) _exit(seconds(CLOCK_MONOTONIC) - monotonic > 500);
    CHECK(wait(&status) > 0 && status == 0);
    return MPI_Finalize();
}
