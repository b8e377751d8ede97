/* Each of 3 ranks sees every third int, and has more of them than move in one piece. */
#include "check.h"

enum { EACH = 300000 };
static int data[EACH + 10];

int main(int argc, char **argv) {
    MPI_File file;
    MPI_Datatype every_third;
    MPI_Status status;
    MPI_Request request;
    MPI_Offset offset;
    int rank, count;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR,
                  MPI_INFO_NULL, &file);
    MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &every_third);
    MPI_Type_commit(&every_third);
    MPI_File_set_view(file, rank * sizeof(int), MPI_INT, every_third, "native", MPI_INFO_NULL);
    MPI_Type_free(&every_third);

    for (int i = 0; i < EACH; i++) data[i] = 3 * i + rank;
    MPI_File_write_all_begin(file, data, 10, MPI_INT);
    MPI_File_write_all_end(file, data, MPI_STATUS_IGNORE);
    MPI_File_iwrite_all(file, data + 10, EACH - 10, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_File_seek(file, -1, MPI_SEEK_END);
    MPI_File_get_position(file, &offset);
    CHECK_EQ(offset, EACH - 1);
    MPI_File_get_byte_offset(file, 5, &offset);
    CHECK_EQ(offset, (15 + rank) * sizeof(int));

    memset(data, 0, sizeof data);
    MPI_File_set_atomicity(file, 1);
    MPI_File_read_at(file, 1, data, EACH + 10, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK_EQ(count, EACH - 1);
    for (int i = 0; i < EACH; i++) CHECK_EQ(data[i], i < count ? 3 * (i + 1) + rank : 0);
    MPI_File_close(&file);
    return MPI_Finalize();
}
