#include "check.h"

static MPI_File file;
static const char *name;

static int open_as(int amode) {
    return MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file);
}

int main(int argc, char **argv) {
    MPI_Status status;
    int rank, data = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    name = argv[1];

    CHECK_EQ(open_as(MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(file == MPI_FILE_NULL);
    CHECK_EQ(open_as(MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    CHECK_EQ(open_as(rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);

    CHECK_EQ(open_as(MPI_MODE_WRONLY | MPI_MODE_CREATE), MPI_SUCCESS);
    CHECK_EQ(MPI_File_read(file, &data, 1, MPI_INT, &status), MPI_ERR_ACCESS);
    CHECK_EQ(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_EQ(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    CHECK_EQ(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, rank ? "native" : "unheard of", MPI_INFO_NULL),
             MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_EQ(MPI_File_write_at_all(file, -rank, &data, 0, MPI_INT, &status), rank ? MPI_ERR_ARG : MPI_SUCCESS);
    CHECK_EQ(MPI_File_write_all_end(file, &data, &status), MPI_ERR_IO);
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);

    CHECK_EQ(open_as(MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    CHECK_EQ(open_as(MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL), MPI_SUCCESS);
    CHECK_EQ(MPI_File_write_shared(file, &data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
    CHECK_EQ(MPI_File_read(file, &data, 1, MPI_INT, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
    return MPI_Finalize();
}
