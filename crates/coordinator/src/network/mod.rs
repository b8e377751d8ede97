//! The simulated machine: hosts, links, routes, and the flows that share them.
