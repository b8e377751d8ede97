//! Why a network cannot be built, or cannot carry a message.

use smpi_mpi_core::time::Moment;
use thiserror::Error;

use super::source::Location;

#[derive(Clone, Debug, Error, PartialEq)]
pub enum NetworkError {
    #[error("a platform may have at most {0} hosts")]
    TooManyHosts(u32),
    #[error("a platform may have at most {0} links")]
    TooManyLinks(u64),
    #[error("the platform has no host `{name}`{hint}")]
    UnknownHost { name: String, hint: String },
    #[error("the platform has no link `{name}`{hint}")]
    UnknownLink { name: String, hint: String },
    #[error(transparent)]
    NoRoute(Box<NoRoute>),
    /// `resource` is a link or a host, as in "link `wan`".
    #[error("{resource} is needed at {at}, but it is down and never comes back")]
    DownForever { resource: String, at: Moment },
    #[error("the message would outlast the simulated clock's 213 days")]
    PastEndOfTime,
}

/// A zone of a platform file lacks a route between two of its members.
#[derive(Clone, Debug, Error, PartialEq)]
#[error(
    "{location}: zone `{zone}` has no route from `{}` to `{}`{}{hint}",
    members[0], members[1], self.purpose()
)]
pub struct NoRoute {
    /// Of the zone's element.
    pub location: Location,
    pub zone: String,
    pub members: [String; 2],
    /// The hosts that need the route, which may be inside those members.
    pub hosts: [String; 2],
    pub hint: &'static str,
}

impl NoRoute {
    fn purpose(&self) -> String {
        match &self.hosts {
            hosts if *hosts == self.members => String::new(),
            [from, to] => format!(", which `{from}` needs to reach `{to}`"),
        }
    }
}
