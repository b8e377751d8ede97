// An exception passes through the library's frames, which needs both to use one unwinder.
#include <mpi.h>

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
    MPI_Errhandler throwing;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(throw_code, &throwing);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, throwing);
    try {
        MPI_Send(nullptr, 0, MPI_INT, -7, 0, MPI_COMM_WORLD);
    } catch (int) {
        return MPI_Finalize();
    }
    return 1;
}
