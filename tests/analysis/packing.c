/* Each of these handles a million bytes: packing, reducing, and sending from and to a strided buffer. */
#include <mpi.h>

enum { INTS = 250000 };
static int strided[2 * INTS], packed[INTS];

int main(int argc, char **argv) {
  int rank, position = 0;
  MPI_Datatype every_other;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Type_vector(INTS, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  if (rank == 0) {
    MPI_Pack(strided, 1, every_other, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Reduce_local(strided, packed, INTS, MPI_INT, MPI_SUM);
    MPI_Send(strided, 1, every_other, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(strided, 1, every_other, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Type_free(&every_other);
  return MPI_Finalize();
}
