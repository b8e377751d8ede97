/* Cases as in mistakes.c, for the arguments of constructors, collectives, files and partitions. */
#include "../communicators/cases.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int cells[8], results[8];
static MPI_Comm comm;
static MPI_Request request;
static MPI_File file;

static void grids(void) {
    MPI_Cart_create(WORLD, 1, &size, (int[]){rank == 0}, 0, &comm); /* grids */
    MPI_Comm_free(&comm);
}

static void groups(void) {
    MPI_Group all, given;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 3, rank ? (int[]){0, 1, 2} : (int[]){0, 2, 1}, &given);
    MPI_Comm_create(WORLD, given, &comm); /* groups */
    MPI_Comm_free(&comm);
    MPI_Group_free(&given);
    MPI_Group_free(&all);
}

static void ring(int sources, MPI_Datatype type) {
    int next = (rank + 1) % size, last = (rank + size - 1) % size;
    MPI_Dist_graph_create_adjacent(WORLD, sources, &last, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm); /* edges */
    if (sources) MPI_Neighbor_alltoall(cells, 1, MPI_INT, results, 1, type, comm); /* neighbours */
    MPI_Comm_free(&comm);
}

static void edges(void) { ring(0, MPI_INT); }
static void neighbours(void) { ring(1, MPI_FLOAT); }
static void right_ring(void) { ring(1, MPI_INT); }

static void in_place(void) { MPI_Allreduce(rank ? MPI_IN_PLACE : cells, results, 1, MPI_INT, MPI_SUM, WORLD); /* in_place */ }

static void right_in_place(void) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, results, 2, MPI_INT, WORLD);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, results, 2, MPI_INT, MPI_SUM, WORLD);
    MPI_Gather(rank ? cells : MPI_IN_PLACE, 1, MPI_INT, results, 1, MPI_INT, 0, WORLD);
}

static void aliased(void) { MPI_Allreduce(cells, cells + 1, 2, MPI_INT, MPI_SUM, WORLD); /* aliased */ }

static void displacements(void) {
    MPI_Gatherv(cells, 2, MPI_INT, results, (int[]){2, 2, 2}, (int[]){4, 0, 1}, MPI_INT, 0, WORLD); /* displacements */
}

static void overlapping_type(int receives) {
    MPI_Datatype type;
    MPI_Type_vector(2, 2, 1, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 0 || receives) MPI_Bcast(cells, 1, type, 0, WORLD); /* received_twice */
    else MPI_Bcast(cells, 4, MPI_INT, 0, WORLD);
    MPI_Type_free(&type);
}

static void received_twice(void) { overlapping_type(1); }
static void right_sent_twice(void) { overlapping_type(0); }

static void freed_collective(void) {
    MPI_Ibarrier(WORLD, &request);
    MPI_Request_free(&request); /* freed_collective */
    MPI_Barrier(WORLD);
}

static void cancelled_collective(void) {
    MPI_Ibarrier(WORLD, &request);
    MPI_Cancel(&request); /* cancelled_collective */
    MPI_Wait(&request, IGNORE);
}

static void open_file(int mode) {
    MPI_File_open(WORLD, "file", MPI_MODE_CREATE | mode, MPI_INFO_NULL, &file); /* file_modes */
}

static void file_modes(void) { open_file(rank ? MPI_MODE_RDWR : MPI_MODE_WRONLY); }

static void file_buffer(void) {
    open_file(MPI_MODE_RDWR);
    MPI_File_iwrite_at(file, 32 * rank, cells, 8, MPI_INT, &request); /* file_buffer */
    cells[3] = 1;
    MPI_Wait(&request, IGNORE);
    MPI_File_close(&file);
}

static void partitions(int written, MPI_Datatype type) {
    if (rank == 0) MPI_Psend_init(cells, 2, 4, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else if (rank == 1) MPI_Precv_init(cells, 2, 4, type, 0, 0, WORLD, MPI_INFO_NULL, &request);
    else return;
    MPI_Start(&request); /* partition_types */
    if (rank == 0) {
        MPI_Pready(0, request); /* ready_partition */
        cells[written] = 1;
        MPI_Pready(1, request);
    }
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

static void ready_partition(void) { partitions(0, MPI_INT); }
static void partition_types(void) { partitions(4, MPI_FLOAT); }
static void right_partitions(void) { partitions(4, MPI_INT); }

static void info_leak(void) {
    MPI_Info info;
    MPI_Info_create(&info); /* info_leak */
}

RUN_CASES(CASE(grids), CASE(groups), CASE(edges), CASE(neighbours), CASE(right_ring), CASE(in_place),
          CASE(right_in_place), CASE(aliased), CASE(displacements), CASE(received_twice), CASE(right_sent_twice),
          CASE(freed_collective), CASE(cancelled_collective), CASE(file_modes), CASE(file_buffer),
          CASE(ready_partition), CASE(partition_types), CASE(right_partitions), CASE(info_leak))
