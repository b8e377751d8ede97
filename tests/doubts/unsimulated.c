/* unsimulated NAME: two ranks that do one thing which the simulation does not cover. */
#include <check.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

static int rank;

/* Rank `server` takes one byte from rank 1. */
static void talk(int type, int server) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, type, 0), client = socket(AF_INET, type, 0);
    char byte = 0;
    CHECK_EQ(bind(listener, (void *)&address, sizeof address), 0);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    if (type == SOCK_STREAM) listen(listener, 1);
    MPI_Bcast(&address, sizeof address, MPI_BYTE, server, MPI_COMM_WORLD);
    if (rank == 1 && type == SOCK_STREAM) CHECK_EQ(connect(client, (void *)&address, sizeof address), 0);
    if (rank == 1) CHECK_EQ(sendto(client, &byte, 1, 0, type == SOCK_STREAM ? NULL : (void *)&address, sizeof address), 1);
    if (rank == server) CHECK_EQ(read(type == SOCK_STREAM ? accept(listener, NULL, NULL) : listener, &byte, 1), 1);
}

static void *barrier(void *unused) {
    MPI_Barrier(MPI_COMM_WORLD);
    return NULL;
}

static void spin(void) {
    volatile int *flag;
    int unit;
    MPI_Aint size;
    MPI_Win window;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *flag, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &flag);
    MPI_Win_lock_all(0, window);
    if (rank == 0) *flag = 1;
    do MPI_Win_sync(window);
    while (!*flag);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    int level;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sleep(100);
    barrier(NULL);
    if (!strcmp(argv[1], "tcp")) talk(SOCK_STREAM, 0);
    if (!strcmp(argv[1], "udp")) talk(SOCK_DGRAM, 0);
    if (!strcmp(argv[1], "itself")) talk(SOCK_STREAM, 1);
    if (!strcmp(argv[1], "threads")) pthread_create(&thread, NULL, barrier, NULL), pthread_join(thread, NULL);
    if (!strcmp(argv[1], "timeout")) poll(&(struct pollfd){-1}, 1, 1);
    if (!strcmp(argv[1], "sleeps")) usleep(1), usleep(1);
    if (!strcmp(argv[1], "spin")) spin();
    return MPI_Finalize();
}
