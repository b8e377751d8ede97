#include "check.h"

/* The representation "digits" keeps an int as one character. */
static int digit_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = 1;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int to_digits(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset at, void *zero) {
    for (int i = 0; i < count; i++) ((char *)file)[i] = *(char *)zero + ((int *)memory)[at + i];
    return MPI_SUCCESS;
}

static int from_digits(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset at, void *zero) {
    for (int i = 0; i < count; i++) ((int *)memory)[at + i] = ((char *)file)[i] - *(char *)zero;
    return MPI_SUCCESS;
}

int main(int argc, char **argv) {
    MPI_File file;
    MPI_Datatype spaced;
    MPI_Status status;
    MPI_Aint extent;
    long longs[2] = {0};
    int ints[5] = {0}, count;
    MPI_Init(&argc, &argv);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_SELF, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);

    MPI_Type_vector(2, 1, 2, MPI_LONG, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, 0, MPI_LONG, spaced, "external32", MPI_INFO_NULL);
    MPI_File_get_type_extent(file, spaced, &extent);
    CHECK_EQ(extent, 12);
    MPI_File_write(file, (long[]){1, -2}, 2, MPI_LONG, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, longs, 2, MPI_LONG, MPI_STATUS_IGNORE);
    CHECK(longs[0] == 1 && longs[1] == -2);

    MPI_Register_datarep("digits", from_digits, to_digits, digit_extent, "0");
    MPI_File_set_view(file, 12, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL);
    MPI_File_write(file, (int[]){0, 7, 8}, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 1, ints, 5, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 2 && ints[0] == 7 && ints[1] == 8);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_File_write(file, longs, 1, MPI_LONG, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
    MPI_File_close(&file);
    return MPI_Finalize();
}
