//! SimGrid's platform files, profiles and settings.

mod cluster;
mod element;
mod error;
mod keys;
mod models;
mod profile;
mod reader;
mod routes;
mod settings;
#[cfg(test)]
mod tests;
mod traces;
mod values;
mod xml;

pub use error::{
    Cause, OpenError, Origin, PlatformError, ProfileError, RouteError, SettingCause, SettingError,
    Subject, TopologyError, ValueError, XmlError,
};
pub use reader::{PlatformFile, read_platform};
pub use settings::Settings;
