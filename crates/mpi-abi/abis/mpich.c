/* What MPICH's library exports besides the MPI functions. */

DESCRIBE(.name = "MPICH", .handles_are_ints = 1,
         .status = {.len = 5, .private = 0, .source = 2, .tag = 3, .error = 4})

/* The header reads these from the library, so they can hold the standard ABI's values. */
const word MPI_UNWEIGHTED = 10, MPI_WEIGHTS_EMPTY = 11, MPI_T_PVAR_ALL_HANDLES = 1;

extern char mpipriv1_[], mpipriv2_[];
char *MPI_F_STATUS_IGNORE = mpipriv1_ + 8, *MPI_F_STATUSES_IGNORE = mpipriv2_;
extern char MPIR_F08_MPI_STATUS_IGNORE_OBJ[], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[];
char *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ;
char *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

#define IN_MODULE(name, value) const int __mpi_f08_compile_constants_MOD_##name = value;
FORTRAN_HANDLES(IN_MODULE)

COPY_FUNCTION(MPIR_Dup_fn, 1)

int MPIX_Query_hip_support(void) { return 0; }
int MPIX_Query_ze_support(void) { return 0; }
int MPIX_GPU_query_support(int kind, int *supported) { return *supported = 0; }

#define OLDER_NAME(thing)                \
    int PMPI_Remove_error_##thing(int); \
    int MPIX_Delete_error_##thing(int code) { return PMPI_Remove_error_##thing(code); }
OLDER_NAME(class)
OLDER_NAME(code)
OLDER_NAME(string)

CXX_HOOK(MPII_Errhandler_set_cxx)
CXX_HOOK(MPII_Keyval_set_proxy)
CXX_HOOK(MPII_Op_set_cxx)
