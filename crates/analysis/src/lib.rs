//! Turns runs into answers: recordings, replays, sweeps, reports, traces and summaries.
//!
//! `recording` and `findings` observe a timeline. `replay` and `sweep` feed one from a file.
#![forbid(unsafe_code)]

pub mod check;
pub mod diff;
pub mod findings;
pub mod input;
pub mod measuring;
pub mod output_file;
pub mod outputs;
mod page;
mod plot;
pub mod recording;
pub mod region;
pub mod replay;
mod report;
mod signature;
mod simgrid;
pub mod sources;
pub mod standstill;
pub mod status_line;
pub mod study;
pub mod subject;
pub mod summary;
pub mod sweep;
pub mod text;
mod trace;
