//! The commands: starting and watching a job, serving its coordinator, and compiling.

mod agent;
pub mod compiler;
pub mod error_report;
pub mod installation;
mod job;
pub mod launch;
mod logging;
mod machines;
mod options;
mod process_tree;
pub mod service;
pub mod takeover;
pub mod tool;
mod tools;
pub mod watchdog;
