#include "check.h"
#include <complex.h>
#include <float.h>
#include <stdint.h>

static int rank;

static void all_reduce(void *data, int count, MPI_Datatype type, MPI_Op op) {
    MPI_Allreduce(MPI_IN_PLACE, data, count, type, op, MPI_COMM_WORLD);
}

static void wide_floats(void) {
    long double fine = rank == 0 ? 1 : rank == 1 ? LDBL_EPSILON : 0;
    long double complex turn = I;
    _Float128 quad = rank == 0 ? 1 : rank == 1 ? 0x1p-112 : 0;
    struct { long double value; int index; } least = {rank ? -1.5L : 0, rank};
    all_reduce(&fine, 1, MPI_LONG_DOUBLE, MPI_SUM);
    CHECK(fine == 1 + LDBL_EPSILON);
    all_reduce(&turn, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD);
    CHECK(turn == -I);
    all_reduce(&quad, 1, MPI_REAL16, MPI_SUM);
    CHECK(quad - 1 == 0x1p-112);
    all_reduce(&least, 1, MPI_LONG_DOUBLE_INT, MPI_MINLOC);
    CHECK(least.value == -1.5L && least.index == 1);
}

/* As bits, since not every compiler has _Float16: 1.5 three times is 4.5. */
static void half_floats(void) {
    uint16_t half = 0x3e00;
    all_reduce(&half, 1, MPI_FLOAT16_T, MPI_SUM);
    CHECK_EQ(half, 0x4480);
}

static void unnamed_pair(void) {
    struct { float value; int64_t index; } best[2] = {{rank, 1LL << 40 | rank}, {0, -rank}};
    MPI_Datatype pair;
    MPI_Type_get_value_index(MPI_FLOAT, MPI_INT64_T, &pair);
    all_reduce(best, 2, pair, MPI_MAXLOC);
    CHECK_EQ(best[0].index, 1LL << 40 | 2);
    CHECK_EQ(best[1].index, -2);
}

struct digits { char untouched; long number; char count; };

static void append(void *in, void *inout, int *length, MPI_Datatype *type) {
    struct digits *left = in, *right = inout;
    int size;
    MPI_Type_size(*type, &size);
    CHECK_EQ(size, sizeof(long) + 1);
    CHECK_EQ((uintptr_t)left % _Alignof(struct digits), 0);
    for (int i = 0; i < *length; i++) {
        struct digits joined = left[i];
        for (int digit = 0; digit < right[i].count; digit++) joined.number *= 10;
        joined.number += right[i].number;
        joined.count += right[i].count;
        right[i] = joined;
    }
}

/* The operator does not commute, its type has gaps, and both are freed before it runs. */
static void user_operator(void) {
    struct digits data[3];
    MPI_Datatype fields, type;
    MPI_Op op;
    MPI_Request request;
    for (int i = 0; i < 3; i++) data[i] = (struct digits){'u', rank + i + 1, 1};
    MPI_Type_create_struct(
        2, (int[]){1, 1},
        (MPI_Aint[]){offsetof(struct digits, number), offsetof(struct digits, count)},
        (MPI_Datatype[]){MPI_LONG, MPI_CHAR}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(struct digits), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(append, 0, &op);
    MPI_Iallreduce(MPI_IN_PLACE, data, 3, type, op, MPI_COMM_WORLD, &request);
    MPI_Type_free(&fields);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++) CHECK(data[i].untouched == 'u' && data[i].number == 123 + 111 * i);
}

static void predefined_operator_on_a_derived_type(void) {
    int in[3] = {1, 2, 3}, inout[3] = {10, 20, 30};
    MPI_Datatype ends;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Reduce_local(in, inout, 1, ends, MPI_SUM);
    CHECK(inout[0] == 11 && inout[1] == 20 && inout[2] == 33);
    MPI_Type_free(&ends);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    wide_floats();
    half_floats();
    unnamed_pair();
    user_operator();
    predefined_operator_on_a_derived_type();
    return MPI_Finalize();
}
