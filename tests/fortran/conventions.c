/* Calls the Fortran symbols as gfortran would: by reference, with the strings' lengths last. */
#include "check.h"

typedef void subroutine(void *, ...);
subroutine mpi_allreduce_, mpi_comm_get_attr_, mpi_info_create_, mpi_info_get_string_, mpi_info_set_,
    mpi_init_, mpi_irecv_, mpi_op_create_, mpi_send_, mpi_waitany_;
int mpi_fortran_in_place_, mpi_fortran_status_ignore_[8];

#define BY_REFERENCE(value) (&(int){(int)(intptr_t)(value)})

static void add(int *in, int *inout, int *length, int *type) {
    CHECK_EQ(*type, (intptr_t)MPI_INTEGER);
    for (int i = 0; i < *length; i++) inout[i] += in[i];
}

int main(void) {
    int *world = BY_REFERENCE(MPI_COMM_WORLD), *integer = BY_REFERENCE(MPI_INTEGER);
    int *one = BY_REFERENCE(1), *zero = BY_REFERENCE(0), *self = BY_REFERENCE(MPI_COMM_SELF);
    int ierror = -1, op, info, flag, index, number = 21, length = 3;
    int requests[2] = {*BY_REFERENCE(MPI_REQUEST_NULL)};
    char text[] = "xxxxx";
    MPI_Aint attribute;
    mpi_init_(&ierror);
    CHECK_EQ(ierror, MPI_SUCCESS);

    mpi_op_create_(add, one, &op, &ierror);
    mpi_allreduce_(&mpi_fortran_in_place_, &number, one, integer, &op, world, &ierror);
    CHECK_EQ(number, 42);

    mpi_irecv_(&number, one, integer, zero, zero, self, &requests[1], &ierror);
    mpi_send_(one, one, integer, zero, zero, self, &ierror);
    mpi_waitany_(BY_REFERENCE(2), requests, &index, mpi_fortran_status_ignore_, &ierror);
    CHECK(index == 2 && number == 1 && requests[1] == requests[0]);
    for (int i = 0; i < 8; i++) CHECK_EQ(mpi_fortran_status_ignore_[i], 0);

    mpi_info_create_(&info, &ierror);
    mpi_info_set_(&info, " key  ", "value  unseen", &ierror, (size_t)6, (size_t)7);
    mpi_info_get_string_(&info, "key", &length, text, &flag, &ierror, (size_t)3, (size_t)4);
    CHECK(flag && length == 5 && !strcmp(text, "val x"));

    mpi_comm_get_attr_(world, BY_REFERENCE(MPI_HOST), &attribute, &flag, &ierror);
    CHECK_EQ(attribute, MPI_PROC_NULL);
    return MPI_Finalize();
}
