/* Calls whose data does not fit the memory limit return MPI_ERR_NO_MEM, and MPI goes on working.
   The datatype has a stride of 0, so it holds 8 GiB of data in two ints. */
#include <sys/resource.h>

#include "check.h"

#define NO_MEM(call) CHECK_EQ(call, MPI_ERR_NO_MEM)

static const MPI_Comm world = MPI_COMM_WORLD;
static MPI_Datatype huge;
static int rank, in[4], out[4];

static void keep(void *input, void *output, int *count, MPI_Datatype *datatype) {}

static void sends(void) {
    MPI_Request request;
    int peer = 1 - rank;
    NO_MEM(MPI_Send(in, 1, huge, peer, 0, world));
    NO_MEM(MPI_Issend(in, 1, huge, peer, 0, world, &request));
    NO_MEM(MPI_Sendrecv(in, 1, huge, peer, 0, out, 1, MPI_INT, peer, 0, world, MPI_STATUS_IGNORE));
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    NO_MEM(MPI_Bsend(in, 1, huge, peer, 0, world));
    MPI_Send_init(in, 1, huge, peer, 0, world, &request);
    NO_MEM(MPI_Start(&request));
    MPI_Psend_init(in, 1, 1, huge, MPI_PROC_NULL, 0, world, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    NO_MEM(MPI_Pready(0, request));

    /* The failed MPI_Sendrecv has left no receive behind to take this message. */
    in[0] = rank;
    MPI_Sendrecv(in, 1, MPI_INT, peer, 0, out, 1, MPI_INT, peer, 0, world, MPI_STATUS_IGNORE);
    CHECK_EQ(out[0], peer);
}

static void collectives(void) {
    MPI_Request request;
    MPI_Datatype sparse;
    MPI_Op op;
    NO_MEM(MPI_Bcast(in, 1, huge, 0, world));
    NO_MEM(MPI_Ibcast(in, 1, huge, 0, world, &request));
    NO_MEM(MPI_Allreduce(in, out, 1, huge, MPI_SUM, world));
    NO_MEM(MPI_Gather(in, 1, huge, out, 1, huge, 0, world));
    NO_MEM(MPI_Scatter(in, 1, huge, out, 1, huge, 0, world));
    NO_MEM(MPI_Alltoall(in, 1, huge, out, 1, huge, world));
    NO_MEM(MPI_Reduce_local(in, out, 1, huge, MPI_SUM));

    /* The program's operator needs its operands laid out as the datatype says. */
    MPI_Type_create_hvector(2, 1, (MPI_Aint)1 << 33, MPI_INT, &sparse);
    MPI_Type_commit(&sparse);
    MPI_Op_create(keep, 1, &op);
    NO_MEM(MPI_Allreduce(in, out, 1, sparse, op, world));
    CHECK_EQ(MPI_Barrier(world), MPI_SUCCESS);
}

static void one_sided(void) {
    MPI_Win win;
    void *base;
    NO_MEM(MPI_Win_allocate((MPI_Aint)1 << 33, 1, MPI_INFO_NULL, world, &base, &win));
    NO_MEM(MPI_Win_allocate_shared((MPI_Aint)1 << 33, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win));
    MPI_Win_allocate(2 * sizeof(int), 1, MPI_INFO_NULL, world, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    NO_MEM(MPI_Put(in, 1, huge, 1 - rank, 0, 1, huge, win));
    NO_MEM(MPI_Get(out, 1, huge, 1 - rank, 0, 1, huge, win));
    NO_MEM(MPI_Accumulate(in, 1, huge, 1 - rank, 0, 1, huge, MPI_SUM, win));
    CHECK_EQ(MPI_Win_fence(0, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_free(&win), MPI_SUCCESS);
}

static void files(const char *name) {
    MPI_File file;
    MPI_File_open(world, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    NO_MEM(MPI_File_write_all(file, in, 1, huge, MPI_STATUS_IGNORE));
    NO_MEM(MPI_File_read_at(file, 0, out, 1, huge, MPI_STATUS_IGNORE));
    CHECK_EQ(MPI_File_close(&file), MPI_SUCCESS);
}

static void datatypes(void) {
    MPI_Aint position = 0;
    MPI_Datatype made;
    NO_MEM(MPI_Pack_external("external32", in, 1, huge, out, (MPI_Aint)1 << 34, &position));
    NO_MEM(MPI_Type_create_indexed_block(1 << 30, 1, in, MPI_INT, &made));
}

int main(int argc, char **argv) {
    struct rlimit limit = {2ul << 30, 2ul << 30};
    MPI_Init(&argc, &argv);
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Type_vector(1 << 30, 2, 0, MPI_INT, &huge);
    MPI_Type_commit(&huge);
    sends();
    collectives();
    one_sided();
    files(argv[1]);
    datatypes();
    return MPI_Finalize();
}
