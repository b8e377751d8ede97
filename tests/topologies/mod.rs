//! Virtual topologies.

use crate::support::*;

#[test]
fn a_grid_knows_its_coordinates_and_neighbours() {
    launch("-n 7", "tests/topologies/grid.c", "").success();
}

#[test]
fn graphs_know_their_edges() {
    launch("-n 4", "tests/topologies/graphs.c", "").success();
}
