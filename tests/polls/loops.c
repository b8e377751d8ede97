/* Loops of polls. In most, rank 0 sleeps and then ends the wait of rank 1, which prints the time. */
#include <unistd.h>

#include "check.h"

enum { TAGS = 300, LAST_TAG = TAGS - 1 };

static int rank, milliseconds, one = 1;
static const char *shape;

static int is(const char *name) { return strcmp(shape, name) == 0; }

static int probe(int tag) {
    int flag;
    MPI_Iprobe(0, tag, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    return flag;
}

static int test(MPI_Request *request) {
    int flag;
    MPI_Test(request, &flag, MPI_STATUS_IGNORE);
    return flag;
}

static void receive(int tag) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void wait_for_message(void) {
    int value, flag = 0, index;
    MPI_Request request, idle = MPI_REQUEST_NULL;
    MPI_Message message;
    if (is("improbe")) {
        while (!flag) MPI_Improbe(0, LAST_TAG, MPI_COMM_WORLD, &flag, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else if (is("tags")) {
        for (int tag = 1; !probe(tag); tag = tag % LAST_TAG + 1) {}
        receive(LAST_TAG);
    } else {
        MPI_Irecv(&value, 1, MPI_INT, 0, LAST_TAG, MPI_COMM_WORLD, &request);
        if (is("inactive")) MPI_Recv_init(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &idle);
        while (!test(&request)) {
            if (is("null") || is("inactive")) test(&idle);
            if (is("none_active")) MPI_Testany(1, &idle, &index, &flag, MPI_STATUS_IGNORE);
            if (is("found")) probe(0);
            if (is("clock")) MPI_Wtime();
        }
        if (is("inactive")) MPI_Request_free(&idle);
    }
    printf("%.9f\n", MPI_Wtime());
    receive(0);
}

static void message(void) {
    if (rank == 1) return wait_for_message();
    MPI_Send(&one, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    usleep(1000 * milliseconds);
    MPI_Send(&one, 1, MPI_INT, 1, LAST_TAG, MPI_COMM_WORLD);
}

static void wait_for_flag(MPI_Win window, volatile int *flag) {
    int seen = 0;
    while (!seen) {
        if (is("fetch")) {
            MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, 0, MPI_NO_OP, window);
            MPI_Win_flush(0, window);
        } else if (is("lock")) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Get(&seen, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
            MPI_Win_unlock(0, window);
        } else {
            if (is("flush"))
                for (int target = 0; target < 2; target++) MPI_Win_flush(target, window);
            else
                MPI_Win_sync(window);
            seen = *flag;
        }
    }
}

static void flag(void) {
    volatile int *flag;
    MPI_Win window;
    MPI_Aint size;
    int unit, owner = is("fetch") || is("lock") ? 0 : 1;
    if (is("shared")) {
        MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
        MPI_Win_shared_query(window, owner, &size, &unit, &flag);
    } else {
        MPI_Win_allocate(4, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
    }
    *flag = 0;
    if (!is("lock")) MPI_Win_lock_all(0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    if (rank == 1) {
        wait_for_flag(window, flag);
        printf("%.9f\n", MPI_Wtime() - start);
    } else {
        usleep(1000 * milliseconds);
        if (is("lock")) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, owner, 0, window);
        if (is("shared"))
            *flag = 1;
        else
            MPI_Accumulate(&one, 1, MPI_INT, owner, 0, 1, MPI_INT, MPI_REPLACE, window);
        if (is("lock")) MPI_Win_unlock(owner, window);
    }
    if (!is("lock")) MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void timeout(void) {
    while (MPI_Wtime() < milliseconds / 1e3) CHECK(!probe(1));
    printf("%.9f\n", MPI_Wtime());
}

static void name(void) {
    char port[MPI_MAX_PORT_NAME] = "port";
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0) {
        usleep(1000 * milliseconds);
        MPI_Publish_name("service", MPI_INFO_NULL, port);
    } else {
        while (MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS) {}
        printf("%.9f\n", MPI_Wtime());
    }
}

/* Polls that fail whatever happens. With "beside_sleep", rank 0 sleeps in place of polling. */
static void work(int polls) {
    if (rank == 0 && is("beside_sleep")) return (void)sleep(1);
    for (int round = 0; round < 2; round++) {
        double start = MPI_Wtime();
        for (int poll = 0; poll < polls; poll++) CHECK(!probe(1));
        if (rank == 1) printf("%.9f\n", MPI_Wtime() - start);
        usleep(1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    shape = argv[2];
    milliseconds = atoi(argv[3]);
    if (strcmp(argv[1], "flag") == 0) flag();
    if (strcmp(argv[1], "message") == 0) message();
    if (strcmp(argv[1], "work") == 0) work(atoi(argv[3]));
    if (strcmp(argv[1], "timeout") == 0 && rank == 1) timeout();
    if (strcmp(argv[1], "name") == 0) name();
    MPI_Finalize();
}
