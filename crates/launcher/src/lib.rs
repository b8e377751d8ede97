//! The commands: starting and watching a job, serving its coordinator, and reporting.

mod agent;
pub mod analysis;
pub mod compiler;
pub mod error_report;
pub mod installation;
mod job;
pub mod launch;
mod machines;
mod options;
pub mod output_file;
mod process_tree;
pub mod scenario;
pub mod service;
pub mod takeover;
pub mod tools;
pub mod watchdog;
