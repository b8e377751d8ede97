/* threads NAME [funneled]: one way of using threads with MPI, at the right thread level or too low a one. */
#include <check.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 3 };
static int rank;

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void *exchange(void *tag) {
    for (int round = 0, value; round < 20; round++) {
        value = round;
        if (round % 2 == rank) MPI_Ssend(&value, 1, MPI_INT, 1 - rank, (long)tag, MPI_COMM_WORLD);
        else MPI_Recv(&value, 1, MPI_INT, 1 - rank, (long)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, round);
    }
    return NULL;
}

static void *receive(void *tag) {
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, (long)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static void *send_late(void *tag) {
    usleep(400000);
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, (long)tag, MPI_COMM_WORLD);
    return NULL;
}

/* Each rank starts the two barriers in the other's order. */
static MPI_Comm comms[2];

static void *barrier(void *index) {
    if ((long)index != rank) CHECK_EQ(system("sleep 0.1"), 0);
    MPI_Barrier(comms[(long)index]);
    return NULL;
}

static sem_t *semaphore;

static void post(int signal) { sem_post(semaphore); }

static void *send_when_posted(void *tag) {
    while (sem_wait(semaphore)) {}
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, (long)tag, MPI_COMM_WORLD);
    return NULL;
}

static _Atomic int has_exchanged;

static void *exchange_and_tell(void *tag) {
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 0, NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    has_exchanged = 1;
    return NULL;
}

static void *compute(void *index) {
    struct timespec used;
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    while (used.tv_nsec < 20000000 * ((long)index + 1));
    return NULL;
}

static void *call_and_compute(void *index) {
    MPI_Barrier(MPI_COMM_SELF);
    compute(index);
    MPI_Barrier(MPI_COMM_SELF);
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t helper;
    int level = argc > 2 ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK_EQ(provided, level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "exchange")) {
        in_threads(exchange);
    } else if (!strcmp(argv[1], "deadlock")) {
        in_threads(receive);
    } else if (!strcmp(argv[1], "late")) {
        pthread_create(&helper, NULL, send_late, NULL);
        receive(NULL);
        pthread_join(helper, NULL);
    } else if (!strcmp(argv[1], "spin")) {
        MPI_Barrier(MPI_COMM_WORLD);
        pthread_create(&helper, NULL, exchange_and_tell, NULL);
        while (!has_exchanged) {}
        pthread_join(helper, NULL);
    } else if (!strcmp(argv[1], "crossed")) {
        for (int i = 0; i < 2; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        pthread_create(&helper, NULL, barrier, (void *)1);
        barrier(0);
        pthread_join(helper, NULL);
    } else if (!strcmp(argv[1], "child") || !strcmp(argv[1], "alarm")) {
        int by_child = !strcmp(argv[1], "child"), sharing = by_child ? MAP_SHARED : MAP_PRIVATE;
        semaphore = mmap(NULL, sizeof *semaphore, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
        sem_init(semaphore, by_child, 0);
        if (!by_child) signal(SIGALRM, post), alarm(1);
        else if (fork() == 0) sleep(1), post(0), _exit(0);
        pthread_create(&helper, NULL, send_when_posted, NULL);
        receive(NULL);
        pthread_join(helper, NULL);
    } else if (!strcmp(argv[1], "beside")) {
        /* The messages take half a millisecond, and the helper 60 ms. */
        double start = MPI_Wtime();
        pthread_create(&helper, NULL, call_and_compute, (void *)2);
        exchange(NULL);
        CHECK(MPI_Wtime() - start < 0.02);
        pthread_join(helper, NULL);
        CHECK(MPI_Wtime() - start > 0.055 && MPI_Wtime() - start < 0.09);
    } else {
        /* The threads use 20, 40 and 60 ms of CPU, whatever else the machine does. */
        double start = MPI_Wtime();
        in_threads(compute);
        double stretch = MPI_Wtime() - start;
        CHECK(stretch > 0.055 && stretch < 0.09);
        if (!strcmp(argv[1], "number")) printf("%f\n", stretch);
        if (!strcmp(argv[1], "word")) puts("done");
    }
    return MPI_Finalize();
}
