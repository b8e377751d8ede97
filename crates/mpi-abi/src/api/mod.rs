//! The handlers: one module for each chapter of the table.

pub mod abi;
pub mod attribute;
pub mod collective;
pub mod communicator;
pub mod datatype;
pub mod dynamic;
pub mod environment;
pub mod error;
pub mod file;
pub mod group;
pub mod info;
pub mod one_sided;
pub mod operator;
pub mod partitioned;
pub mod point_to_point;
pub mod request;
pub mod session;
pub mod tool;
pub mod topology;
pub mod window;
