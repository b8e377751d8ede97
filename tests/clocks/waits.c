/* waits NAME: waits for things outside MPI, on one rank unless the case says otherwise. */
#define _GNU_SOURCE
#include <check.h>
#include <errno.h>
#include <linux/futex.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TAKES(seconds, call)                                                                       \
    do {                                                                                           \
        double start = MPI_Wtime();                                                                \
        call;                                                                                      \
        CHECK_EQ(llround((MPI_Wtime() - start) * 1e5), llround((seconds) * 1e5));                  \
    } while (0)

static const struct timespec SHORT = {0, 20000000};
static int ends[2];

static void timeouts(void) {
    struct pollfd silent = {ends[0], POLLIN};
    struct epoll_event event;
    int epoll = epoll_create1(0), word = 0;
    fd_set set;
    sigset_t signals;
    sigemptyset(&signals);
    TAKES(0.02, poll(&silent, 1, 20));
    TAKES(0.02, ppoll(&silent, 1, &SHORT, NULL));
    TAKES(0.02, ppoll(NULL, 0, &SHORT, NULL));
    TAKES(0.02, epoll_wait(epoll, &event, 1, 20));
    TAKES(0.02, epoll_pwait(epoll, &event, 1, 20, &signals));
    FD_ZERO(&set);
    TAKES(0.02, select(1, &set, NULL, NULL, &(struct timeval){0, 20000}));
    TAKES(0.02, pselect(1, &set, NULL, NULL, &SHORT, NULL));
    TAKES(0.02, sigtimedwait(&signals, NULL, &SHORT));
    TAKES(0.02, syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &SHORT));
    CHECK_EQ(errno, ETIMEDOUT);
    CHECK_EQ(write(ends[1], "", 1), 1);
    TAKES(0, CHECK_EQ(poll(&silent, 1, 100000), 1));
}

static struct itimerspec soon(clockid_t clock) {
    struct itimerspec setting = {0};
    clock_gettime(clock, &setting.it_value);
    long nanos = setting.it_value.tv_nsec + SHORT.tv_nsec;
    setting.it_value = (struct timespec){setting.it_value.tv_sec + nanos / 1000000000, nanos % 1000000000};
    return setting;
}

/* The simulated clock is far ahead of the real one, so an untranslated deadline would hang. */
static void timers(void) {
    uint64_t ticks;
    sigset_t signals;
    int signal;
    sleep(10000);
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
        int fd = timerfd_create(clock, 0);
        struct itimerspec setting = soon(clock);
        TAKES(0.02, timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL); CHECK_EQ(read(fd, &ticks, 8), 8));
        TAKES(0.02, timerfd_settime(fd, 0, &(struct itimerspec){.it_value = SHORT}, NULL); poll(&(struct pollfd){fd, POLLIN}, 1, -1));
        timer_t timer;
        timer_create(clock, NULL, &timer);
        setting = soon(clock);
        TAKES(0.02, timer_settime(timer, TIMER_ABSTIME, &setting, NULL); sigwait(&signals, &signal));
    }
    timer_t cpu;
    struct itimerspec hour = {.it_value = {3600, 0}}, left;
    timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &cpu);
    timer_settime(cpu, TIMER_ABSTIME, &hour, NULL);
    timer_gettime(cpu, &left);
    CHECK(left.it_value.tv_sec > 3500 && left.it_value.tv_sec < 3600);
}

/* An event loop reaches its deadline although input keeps waking it. */
static void chatter(void) {
    char byte;
    pid_t child = fork();
    if (child == 0)
        while (write(ends[1], "", 1) == 1) usleep(2000);
    for (double end = MPI_Wtime() + 0.2; MPI_Wtime() < end;)
        if (poll(&(struct pollfd){ends[0], POLLIN}, 1, 200) == 1) CHECK_EQ(read(ends[0], &byte, 1), 1);
    kill(child, SIGKILL);
    CHECK(MPI_Wtime() < 1);
}

static void child(void) {
    if (fork() == 0) usleep(300000), _exit(0);
    while (waitpid(-1, NULL, WNOHANG) == 0) {
        CHECK(MPI_Wtime() < 30);
        usleep(10000);
    }
}

/* The file's writer is no child of this process. */
static void file(void) {
    CHECK_EQ(system("(sleep 0.3; touch made) &"), 0);
    for (int tries = 0; access("made", F_OK); tries++) {
        CHECK(tries < 300);
        usleep(100000);
    }
}

/* On two ranks. The simulation must not run on to rank 1's time while rank 0 really waits. */
static void overtaken(int rank) {
    if (rank == 0) TAKES(0.6, poll(&(struct pollfd){ends[0], POLLIN}, 1, 600));
    else TAKES(100, sleep(100));
}

int main(int argc, char **argv) {
    struct timespec before, after;
    int rank;
    clock_gettime(CLOCK_MONOTONIC, &before);
    MPI_Init(&argc, &argv);
    clock_gettime(CLOCK_MONOTONIC, &after);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK_EQ(pipe(ends), 0);
    double start_up = after.tv_sec - before.tv_sec + 1e-9 * (after.tv_nsec - before.tv_nsec);
    CHECK(start_up >= 0 && start_up < 120);
    if (!strcmp(argv[1], "timeouts")) timeouts();
    if (!strcmp(argv[1], "timers")) timers();
    if (!strcmp(argv[1], "chatter")) chatter();
    if (!strcmp(argv[1], "child")) child();
    if (!strcmp(argv[1], "file")) file();
    if (!strcmp(argv[1], "overtaken")) overtaken(rank);
    return MPI_Finalize();
}
