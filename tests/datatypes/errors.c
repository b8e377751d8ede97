#include "check.h"

int main(int argc, char **argv) {
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Datatype type, predefined = MPI_INT;
    MPI_Op sum = MPI_SUM;
    int data[4] = {0}, packed[4], position = 0, number;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);

    CHECK_EQ(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_EQ(MPI_Type_contiguous_c(1LL << 62, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_EQ(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Type_indexed(1, NULL, data, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_EQ(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type),
             MPI_ERR_ARG);
    CHECK_EQ(MPI_Type_free(&predefined), MPI_ERR_TYPE);

    MPI_Type_contiguous_c(2, MPI_INT, &type);
    CHECK_EQ(MPI_Type_get_envelope(type, &number, &number, &number, &number), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Pack(data, 1, type, packed, sizeof packed, &position, self), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Pack(NULL, 1, MPI_INT, packed, sizeof packed, &position, self), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Pack(data, 4, MPI_INT, packed, 15, &position, self), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Unpack(packed, 15, &position, data, 4, MPI_INT, self), MPI_ERR_TRUNCATE);
    CHECK_EQ(MPI_Pack(data, 1, MPI_DATATYPE_NULL, packed, 15, &position, self), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Pack(NULL, 0, MPI_DATATYPE_NULL, packed, 15, &position, self), MPI_SUCCESS);
    CHECK_EQ(position, 0);

    CHECK_EQ(MPI_Reduce_local(data, packed, 1, MPI_FLOAT, MPI_BAND), MPI_ERR_OP);
    CHECK_EQ(MPI_Reduce_local(data, packed, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
    CHECK_EQ(MPI_Reduce_local(MPI_IN_PLACE, packed, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Op_free(&sum), MPI_ERR_OP);
    return MPI_Finalize();
}
