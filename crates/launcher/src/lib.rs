//! The commands: starting and watching a job, serving its coordinator, and reporting.

pub mod scenario;
pub mod service;
pub mod tools;
