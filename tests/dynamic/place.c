/* Spawns as many children as the argument says. Every process checks the variables of mpiexec
 * against MPI, and prints them with the size of the universe. */
#include "check.h"
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int variable(const char *name) {
    CHECK(getenv(name) != NULL);
    return atoi(getenv(name));
}

/* Returns the value that Hydra's variable, Open MPI's and MPI itself agree on. */
static int agreed(const char *hydra, const char *open_mpi, int (*query)(MPI_Comm, int *), MPI_Comm comm) {
    int value;
    query(comm, &value);
    CHECK_EQ(variable(hydra), value);
    CHECK_EQ(variable(open_mpi), value);
    return value;
}

int main(int argc, char **argv) {
    MPI_Comm parent, children, host;
    int *universe, found;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (argc > 1)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, atoi(argv[1]), MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &children, MPI_ERRCODES_IGNORE);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
    CHECK(found);
    if (getenv("OMPI_UNIVERSE_SIZE")) CHECK_EQ(variable("OMPI_UNIVERSE_SIZE"), *universe);
    printf("%s %d %d %d %d %d %d\n", parent == MPI_COMM_NULL ? "first" : "child",
           agreed("PMI_RANK", "OMPI_COMM_WORLD_RANK", MPI_Comm_rank, MPI_COMM_WORLD),
           agreed("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", MPI_Comm_size, MPI_COMM_WORLD),
           agreed("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", MPI_Comm_rank, host),
           agreed("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", MPI_Comm_size, host),
           variable("OMPI_COMM_WORLD_NODE_RANK"), *universe);
    MPI_Finalize();
}
