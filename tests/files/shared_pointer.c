/* Rank 2 is the last to write in real time, but the second in simulated time. */
#include "check.h"

int main(int argc, char **argv) {
    static const int exchanges[] = {0, 4, 2, 6};
    MPI_File file;
    MPI_Offset offset;
    char text[4];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);

    if (rank == 2)
        for (volatile int spin = 0; spin < 20000000; spin++) {}
    /* Rank 0 has nothing else to do after its write, and answers each of these. */
    for (int i = 0; i < exchanges[rank]; i++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    text[0] = '0' + rank;
    MPI_File_write_shared(file, text, 1, MPI_CHAR, MPI_STATUS_IGNORE);
    for (int i = 0; rank == 0 && i < 12; i++) {
        MPI_Status status;
        MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Send(NULL, 0, MPI_BYTE, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    }

    memset(text, 'a' + rank, sizeof text);
    MPI_File_write_ordered(file, text, rank + 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_APPEND | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_get_position_shared(file, &offset);
    CHECK_EQ(offset, 14);
    MPI_File_close(&file);
    return MPI_Finalize();
}
