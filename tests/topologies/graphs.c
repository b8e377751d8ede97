/* Graphs on 4 ranks. */
#include "../collectives/forms.h"

static int rank;

/* A star around node 0, without rank 3. */
static void star(void) {
    int kind, nodes, edges, got[2];
    MPI_Comm graph;
    MPI_Graph_create(MPI_COMM_WORLD, 3, (int[]){2, 3, 4}, (int[]){2, 1, 0, 0}, 0, &graph);
    CHECK_EQ(graph == MPI_COMM_NULL, rank == 3);
    if (rank == 3) return;
    MPI_Topo_test(graph, &kind);
    MPI_Graphdims_get(graph, &nodes, &edges);
    CHECK(kind == MPI_GRAPH && nodes == 3 && edges == 4);
    MPI_Graph_neighbors(graph, 0, 2, got);
    CHECK(got[0] == 2 && got[1] == 1);
    for (int form = 0; form < FORMS; form++) {
        RUN(Neighbor_allgatherv, neighbor_allgatherv, &rank, 1, MPI_INT, got, (int[]){1, 1},
            (int[]){1, 0}, MPI_INT, graph);
        CHECK(rank ? got[1] == 0 : got[0] == 1 && got[1] == 2);
    }
}

/* Rank 3 alone names all edges: from each rank to the next, and to itself. */
static void told_by_one(void) {
    int in, out, weighted, sources[2], targets[2], in_weights[2], out_weights[2];
    int weights[] = {10, 0, 11, 1, 12, 2, 13, 3}, ends[] = {1, 0, 2, 1, 3, 2, 0, 3};
    MPI_Comm graph;
    MPI_Dist_graph_create(MPI_COMM_WORLD, rank == 3 ? 4 : 0, (int[]){0, 1, 2, 3}, (int[]){2, 2, 2, 2},
                          ends, rank == 3 ? weights : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    CHECK(in == 2 && out == 2 && weighted);
    MPI_Dist_graph_neighbors(graph, 2, sources, in_weights, 2, targets, out_weights);
    CHECK_EQ(sources[0] + sources[1], rank + (rank + 3) % 4);
    for (int form = 0; form < FORMS; form++) {
        int got[2] = {-1, -1}, ones[] = {1, 1};
        MPI_Aint places[] = {0, sizeof(int)};
        MPI_Datatype types[] = {MPI_INT, MPI_INT};
        RUN(Neighbor_alltoallw, neighbor_alltoallw, out_weights, ones, places, types, got, ones,
            places, types, graph);
        CHECK(got[0] == in_weights[0] && got[1] == in_weights[1]);
    }
}

/* Two edges from rank 0 to rank 1, whose blocks keep their order. */
static void adjacent(void) {
    int in, out, weighted, got[3] = {0}, counts[] = {2, 1}, places[] = {1, 0};
    MPI_Comm graph;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, rank == 1 ? 2 : 0, (int[]){0, 0}, MPI_UNWEIGHTED,
                                   rank == 0 ? 2 : 0, (int[]){1, 1}, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                   0, &graph);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    CHECK(in == 2 * (rank == 1) && out == 2 * (rank == 0) && !weighted);
    MPI_Neighbor_alltoallv((int[]){7, 8, 9}, counts, (int[]){0, 2}, MPI_INT, got, counts, places,
                           MPI_INT, graph);
    CHECK_EQ(100 * got[0] + 10 * got[1] + got[2], rank == 1 ? 978 : 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    star();
    told_by_one();
    adjacent();
    return MPI_Finalize();
}
