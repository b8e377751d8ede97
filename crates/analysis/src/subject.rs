//! The run that an output describes.

use smpi_scenario::NetworkArgs;

/// What is run, and on which simulated machine.
#[derive(Clone, Debug)]
pub struct Subject {
    pub command: String,
    pub ranks: usize,
    pub network: NetworkArgs,
}
