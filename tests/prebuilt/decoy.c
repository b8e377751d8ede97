/* Plays the system's MPI, which must never run. */
#include <stdio.h>
#include <stdlib.h>

char ompi_mpi_comm_world[512], ompi_mpi_int[512], ompi_mpi_op_sum[2048], ompi_request_null[256];

void PMPI_Init(void) {
    puts("MPII_Init_thread");
    exit(0);
}

#define SAME(name) void name(void) { PMPI_Init(); }
SAME(MPI_Init) SAME(MPI_Finalize) SAME(MPI_Get_version) SAME(MPI_Comm_rank) SAME(MPI_Comm_dup)
SAME(MPI_Isend) SAME(MPI_Irecv) SAME(MPI_Waitall) SAME(MPI_Get_count) SAME(MPI_Allreduce)
SAME(MPI_Get_address)
