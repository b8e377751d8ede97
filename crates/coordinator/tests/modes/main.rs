//! Running ahead must give what lockstep gives, whatever the order of real events.
//!
//! These tests drive the real engines and the real timeline in one thread.

mod back_pressure;
mod cluster;
mod job;
mod many_requests;
mod memory;
mod one_sided;
mod polling;
mod program;
mod random;
mod replay;
mod rules;
