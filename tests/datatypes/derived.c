#include "check.h"

static int rank;

static void column_becomes_row(void) {
    double matrix[4][5], row[6];
    MPI_Datatype column;
    MPI_Status status;
    int count;
    for (int i = 0; i < 20; i++) matrix[i / 5][i % 5] = rank ? -1 : i;
    MPI_Type_vector(4, 1, 5, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    if (rank == 0) {
        MPI_Send(&matrix[0][2], 1, column, 1, 0, MPI_COMM_WORLD);
        MPI_Send(matrix, 3, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(row, 6, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < 4; i++) CHECK_EQ(row[i], 5 * i + 2);
        MPI_Recv(&matrix[0][1], 1, column, 0, 0, MPI_COMM_WORLD, &status);
        CHECK_EQ(matrix[2][1], 2);
        CHECK_EQ(matrix[3][1], -1);
        MPI_Get_count(&status, column, &count);
        CHECK_EQ(count, MPI_UNDEFINED);
        MPI_Get_elements(&status, column, &count);
        CHECK_EQ(count, 3);
    }
    MPI_Type_free(&column);
}

static void absolute_addresses(void) {
    static int far;
    char near = rank ? 0 : 'x';
    MPI_Aint addresses[2];
    MPI_Datatype both;
    far = rank ? 0 : 7;
    MPI_Get_address(&near, &addresses[0]);
    MPI_Get_address(&far, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_CHAR, MPI_INT}, &both);
    MPI_Type_commit(&both);
    MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD);
    CHECK(near == 'x' && far == 7);
    MPI_Type_free(&both);
}

static void large_counts(void) {
    MPI_Datatype huge, old;
    MPI_Count size, integers, addresses, counts, types, count;
    int small, combiner;
    MPI_Type_contiguous_c(1LL << 33, MPI_SHORT, &huge);
    MPI_Type_size(huge, &small);
    CHECK_EQ(small, MPI_UNDEFINED);
    MPI_Type_size_c(huge, &size);
    CHECK_EQ(size, 1LL << 34);
    MPI_Type_get_envelope_c(huge, &integers, &addresses, &counts, &types, &combiner);
    CHECK(integers == 0 && addresses == 0 && counts == 1 && types == 1);
    CHECK_EQ(combiner, MPI_COMBINER_CONTIGUOUS);
    MPI_Type_get_contents_c(huge, 0, 0, 1, 1, NULL, NULL, &count, &old);
    CHECK(count == 1LL << 33 && old == MPI_SHORT);
    MPI_Type_free(&huge);
}

static void removed_markers(void) {
    MPI_Datatype padded;
    MPI_Aint lower, upper;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6},
                    (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &padded);
    MPI_Type_lb(padded, &lower);
    MPI_Type_ub(padded, &upper);
    CHECK(lower == -3 && upper == 6);
    MPI_Type_free(&padded);
}

static void unnamed_predefined_types_are_shared(void) {
    MPI_Datatype first, second;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &first);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &second);
    CHECK(first == second);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &first);
    CHECK(first == MPI_DOUBLE_INT);
}

static void external32(void) {
    long out = -2, in = 0;
    long double third = 1.0L / 3, back = 0;
    unsigned char bytes[20];
    MPI_Aint position = 0;
    MPI_Pack_external("external32", &out, 1, MPI_LONG, bytes, sizeof bytes, &position);
    MPI_Pack_external("external32", &third, 1, MPI_LONG_DOUBLE, bytes, sizeof bytes, &position);
    CHECK_EQ(position, 20);
    CHECK(!memcmp(bytes, "\xff\xff\xff\xfe\x3f\xfd\x55\x55", 8));
    position = 0;
    MPI_Unpack_external("external32", bytes, sizeof bytes, &position, &in, 1, MPI_LONG);
    MPI_Unpack_external("external32", bytes, sizeof bytes, &position, &back, 1, MPI_LONG_DOUBLE);
    CHECK(in == out && back == third);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    column_becomes_row();
    absolute_addresses();
    large_counts();
    removed_markers();
    unnamed_predefined_types_are_shared();
    external32();
    return MPI_Finalize();
}
