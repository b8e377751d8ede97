/* What Open MPI's library exports besides the MPI functions and its handles' objects. */

DESCRIBE(.name = "Open MPI", .status = {.len = 6, .source = 0, .tag = 1, .error = 2, .private = 4})

extern char mpi_fortran_status_ignore_[], mpi_fortran_statuses_ignore_[];
char *MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_;
char *MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;

/* Some versions' mpi_f08 has the handles as variables. */
#define IN_MODULE(name, value) const int __mpi_f08_types_MOD_##name = value, ompi_f08_##name = value;
FORTRAN_HANDLES(IN_MODULE)

#define CALLBACKS(prefix)                           \
    COPY_FUNCTION(prefix##_DUP_FN, 1)               \
    COPY_FUNCTION(prefix##_NULL_COPY_FN, 0)         \
    int prefix##_NULL_DELETE_FN(void) { return 0; }

CALLBACKS(OMPI_C_MPI)
CALLBACKS(OMPI_C_MPI_COMM)
CALLBACKS(OMPI_C_MPI_TYPE)
CALLBACKS(OMPI_C_MPI_WIN)

int MPIX_Query_rocm_support(void) { return 0; }

/* Datatypes that the standard does not have. Programs that name them load, and a call refuses them. */
char ompi_mpi_2cplex[512], ompi_mpi_2dblcplex[512], ompi_mpi_ldblcplex[512];
char ompi_mpi_c_short_float_complex[512];

/* Its C++ library, which most C++ programs link without using, does not load without these. */
char ompi_mpi_errors_throw_exceptions[1024], ompi_errcodes_intern[120], ompi_registered_datareps[64];
int ompi_errcode_intern_lastused;
CXX_HOOK(ompi_attr_create_keyval)
CXX_HOOK(ompi_errhandler_create)
CXX_HOOK(ompi_errhandler_invoke)
CXX_HOOK(ompi_op_set_cxx_callback)
