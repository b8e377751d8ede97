/* behaviour NAME: one situation in which simulated and real time part ways. */
#define _GNU_SOURCE
#include <check.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int rank;

static double cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void send(int to) { MPI_Send(NULL, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD); }
static void receive(int from) { MPI_Recv(NULL, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

/* However long the rank waits for a core, the simulated time lies between two readings of its CPU clock. */
static void compute(double speed) {
    double outer = cpu_time(), start = MPI_Wtime(), inner = cpu_time();
    while (cpu_time() - inner < 0.03) {}
    double simulated = (MPI_Wtime() - start) * speed;
    CHECK(simulated > 0.029 && simulated <= cpu_time() - outer);
}

static volatile sig_atomic_t signalled;
static void note(int number) { signalled = number; }

/* Rank 1 goes on only once rank 0 has got past a wildcard receive, which needs news of rank 1. */
static void overtake(int uses_cpu) {
    int pid = getpid();
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    signal(SIGUSR1, note);
    if (!uses_cpu) sigprocmask(SIG_BLOCK, &wanted, NULL);
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (rank == 0) {
        send(2);
        receive(MPI_ANY_SOURCE);
        kill(pid, SIGUSR1);
    } else if (rank == 2) {
        receive(0);
        send(0);
    } else if (uses_cpu) {
        while (!signalled) {}
    } else {
        CHECK_EQ(sigwaitinfo(&wanted, NULL), SIGUSR1);
    }
}

static void spin(void) {
    if (rank == 0) {
        while (MPI_Wtime() < 0.001) {}
        send(1);
        send(1);
        return;
    }
    MPI_Request request;
    int done = 0;
    while (!done) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    receive(0);
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    for (done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    double now = MPI_Wtime();
    CHECK(now >= 0.002 && now < 0.002002);
}

/* Several times the credit, in one direction. */
static void flood(void) {
    for (int i = 0, got; i < 30000; i++) {
        if (rank == 0) {
            MPI_Send(&i, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(got, i);
        }
    }
}

/* As under a debugger, every thread of rank 1 stops while a large message is on its way. */
static void stop(void) {
    static char large[3 << 20];
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        large[sizeof large - 1] = 7;
        MPI_Send(large, sizeof large, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        return;
    }
    pid_t parent = getpid();
    if (fork() == 0) {
        kill(parent, SIGSTOP);
        usleep(500000);
        kill(parent, SIGCONT);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    MPI_Recv(large, sizeof large, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(large[sizeof large - 1], 7);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "compute")) compute(atof(argv[2]));
    else if (!strcmp(argv[1], "overtake")) overtake(1);
    else if (!strcmp(argv[1], "stall")) overtake(0);
    else if (!strcmp(argv[1], "spin")) spin();
    else if (!strcmp(argv[1], "flood")) flood();
    else if (!strcmp(argv[1], "stop")) stop();
    else CHECK(!"a known name");
    return MPI_Finalize();
}
