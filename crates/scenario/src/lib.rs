//! The scenario: the simulated machine as flags and files describe it, for live runs and replays.
#![forbid(unsafe_code)]

pub mod cluster_file;
mod description;
mod disturbance;
mod files;
mod flags;
pub mod hostfile;
mod machine;
mod migration;
mod preset;
mod resolve;
#[cfg(test)]
mod tests;
mod topology;
pub mod units;

pub use self::files::Files;
pub use self::flags::{Compute, NetworkArgs};
pub use self::machine::Machine;
pub use self::preset::{Net, PRESETS, Preset};
pub use self::topology::TopologyFlag;
