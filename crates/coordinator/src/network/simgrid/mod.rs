//! SimGrid's platform files, profiles and settings.

mod cluster;
mod element;
mod profile;
mod reader;
mod routes;
mod settings;
#[cfg(test)]
mod tests;
mod traces;
mod values;

pub use reader::{PlatformFile, read_platform};
pub use settings::Settings;
