//! Tests that start real processes.

mod abi;
mod analysis;
mod clocks;
mod collectives;
mod communicators;
mod datatypes;
mod doubts;
mod dynamic;
mod failures;
mod files;
mod fortran;
mod growth;
mod guest;
mod launch;
mod machines;
mod networks;
mod one_sided;
mod point_to_point;
mod polls;
mod prebuilt;
mod rust_api;
mod support;
mod threads;
mod time;
mod topologies;
mod transports;
