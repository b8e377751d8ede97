/* Rank 0 is the server, and the other two together are its client. */
#include "check.h"
#include <arpa/inet.h>
#include <mpi.h>
#include <unistd.h>

static int rank;

static void check_link(MPI_Comm link, int expected) {
    int sum, mine = rank + 1;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, link);
    CHECK_EQ(sum, expected);
    MPI_Comm_disconnect(&link);
}

static void serve(MPI_Comm side) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm link;
    usleep(1000);
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("service", MPI_INFO_NULL, port);
    CHECK_EQ(MPI_Publish_name("service", MPI_INFO_NULL, "other"), MPI_ERR_SERVICE);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &link);
    check_link(link, 5);
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(1000);
    MPI_Close_port(port);
    CHECK_EQ(MPI_Close_port(port), MPI_ERR_PORT);
    CHECK_EQ(MPI_Unpublish_name("service", MPI_INFO_NULL, port), MPI_SUCCESS);
    CHECK_EQ(MPI_Lookup_name("service", MPI_INFO_NULL, port), MPI_ERR_NAME);
}

static void call(MPI_Comm side) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm link;
    MPI_Info brief;
    while (MPI_Lookup_name("service", MPI_INFO_NULL, port) != MPI_SUCCESS) {}
    CHECK_EQ(MPI_Comm_connect(port, MPI_INFO_NULL, 1, side, &link), MPI_SUCCESS);
    check_link(link, 1);

    MPI_Info_create(&brief);
    MPI_Info_set(brief, "timeout", "0.02");
    double start = MPI_Wtime();
    CHECK_EQ(MPI_Comm_connect(port, brief, 0, side, &link), MPI_ERR_PORT);
    CHECK(link == MPI_COMM_NULL && MPI_Wtime() - start >= 0.02);
    MPI_Barrier(MPI_COMM_WORLD);
    /* The server closes the port instead of accepting. */
    CHECK_EQ(MPI_Comm_connect(port, MPI_INFO_NULL, 0, side, &link), MPI_ERR_PORT);
    CHECK(MPI_Wtime() - start < 100);
}

static void join(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    MPI_Comm link;
    if (rank == 0) {
        CHECK(!bind(fd, (struct sockaddr *)&address, length) && !listen(fd, 1));
        getsockname(fd, (struct sockaddr *)&address, &length);
        MPI_Send(&address, sizeof address, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        fd = accept(fd, NULL, NULL);
    } else {
        MPI_Recv(&address, sizeof address, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(!connect(fd, (struct sockaddr *)&address, length));
    }
    CHECK_EQ(MPI_Comm_join(fd, &link), MPI_SUCCESS);
    check_link(link, 2 - rank);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm side;
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    (rank == 0 ? serve : call)(side);
    if (rank < 2) join();
    MPI_Finalize();
}
