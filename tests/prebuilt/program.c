/* A program as it is after being built against MPICH's or Open MPI's header, which this spells out. */
#include <stdio.h>

#ifdef OPEN_MPI
typedef void *Handle;
extern char ompi_mpi_comm_world[], ompi_mpi_int[], ompi_mpi_op_sum[], ompi_request_null[];
#define WORLD ompi_mpi_comm_world
#define INT ompi_mpi_int
#define SUM ompi_mpi_op_sum
#define REQUEST_NULL ompi_request_null
#define IN_PLACE ((void *)1)
enum { ANY_SOURCE = -1, PROC_NULL = -2 };
typedef struct { int source, tag, error, cancelled; long count; } Status;
#else
typedef int Handle;
enum { WORLD = 0x44000000, INT = 0x4c000405, SUM = 0x58000003, REQUEST_NULL = 0x2c000000 };
#define IN_PLACE ((void *)-1)
enum { ANY_SOURCE = -2, PROC_NULL = -1 };
typedef struct { int count[2], source, tag, error; } Status;
#endif
enum { ANY_TAG = -1 };

int MPI_Init(void *, void *), MPI_Finalize(void), MPI_Get_version(int *, int *);
int MPI_Comm_rank(Handle, int *), MPI_Comm_dup(Handle, Handle *);
int MPI_Isend(void *, int, Handle, int, int, Handle, Handle *);
int MPI_Irecv(void *, int, Handle, int, int, Handle, Handle *);
int MPI_Waitall(int, Handle *, Status *), MPI_Get_count(Status *, Handle, int *);
int MPI_Allreduce(void *, void *, int, Handle, Handle, Handle), MPI_Get_address(void *, void **);

int main(void) {
    Handle comm, requests[3];
    Status statuses[3];
    int rank, got, count, version, subversion;
    void *address;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Isend(&rank, 1, INT, 1 - rank, 7, comm, &requests[0]);
    MPI_Irecv(NULL, 0, INT, PROC_NULL, 0, comm, &requests[1]);
    MPI_Irecv(&got, 1, INT, ANY_SOURCE, ANY_TAG, comm, &requests[2]);
    MPI_Waitall(3, requests, statuses);
    MPI_Get_count(&statuses[2], INT, &count);
    MPI_Get_address(IN_PLACE, &address);
    int right = statuses[1].source == PROC_NULL && statuses[2].source == got && statuses[2].tag == 7 &&
                count == 1 && requests[2] == REQUEST_NULL && address == IN_PLACE;
    MPI_Allreduce(IN_PLACE, &right, 1, INT, SUM, comm);
    MPI_Get_version(&version, &subversion);
    if (rank == 0) printf("%d right, MPI %d.%d\n", right, version, subversion);
    return MPI_Finalize();
}
