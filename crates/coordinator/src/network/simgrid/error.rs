//! What can be wrong with a platform file, a profile or a setting.

use std::fmt;

use smpi_mpi_core::collective::ChoiceError;
use thiserror::Error;

use crate::network::{Location, NetworkError, suggestion};

/// Why the caller could not read a file that the platform names.
pub type OpenError = Box<dyn std::error::Error + Send + Sync>;

/// A fault in a platform file, or in a profile that it names.
#[derive(Debug, Error)]
#[error("{location}: {subject}{cause}")]
pub struct PlatformError {
    pub location: Location,
    pub subject: Subject,
    pub cause: Box<Cause>,
}

/// What stands at the location of a fault.
#[derive(Debug)]
pub enum Subject {
    /// The cause says it.
    Unnamed,
    Element(String),
    Attribute {
        element: String,
        attribute: String,
    },
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unnamed => Ok(()),
            Self::Element(element) => write!(f, "<{element}>: "),
            Self::Attribute { element, attribute } => write!(f, "`{attribute}` of <{element}>: "),
        }
    }
}

#[derive(Debug, Error)]
pub enum Cause {
    #[error(transparent)]
    Xml(#[from] XmlError),
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Topology(#[from] TopologyError),
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error(transparent)]
    Setting(#[from] SettingCause),
    #[error(transparent)]
    Network(#[from] NetworkError),
    #[error("{0:#}")]
    Open(OpenError),

    #[error("a platform file holds one <platform>, not <{0}>")]
    NotAPlatform(String),
    #[error("version {0} is not 4 or 4.1; SimGrid's simgrid_update_xml converts older files")]
    Version(String),
    #[error("<{element}> is not supported in <{parent}>{hint}")]
    MisplacedElement {
        element: String,
        parent: &'static str,
        hint: String,
    },
    #[error("<{element}> has no attribute `{attribute}`{hint}")]
    UnknownAttribute {
        element: &'static str,
        attribute: String,
        hint: String,
    },
    #[error("the attribute `{0}` is missing")]
    MissingAttribute(&'static str),
    #[error("<{element}> holds stray text: `{text}`")]
    StrayText { element: &'static str, text: String },

    #[error("there is no {kind} `{name}`{hint}")]
    UnknownName {
        kind: &'static str,
        name: String,
        hint: String,
    },
    #[error("there is already a {kind} `{name}`")]
    DuplicateName { kind: &'static str, name: String },
    #[error("`{0}` is not a host")]
    NotAHost(String),
    #[error("the platform has no host")]
    NoHost,
    #[error("a platform may have at most {0} settings")]
    TooManySettings(usize),
}

impl Cause {
    pub(super) fn unknown_name(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        Self::UnknownName {
            kind,
            name: name.into(),
            hint: suggestion(name, known).unwrap_or_default(),
        }
    }
}

#[derive(Debug, Error)]
pub enum XmlError {
    #[error("{}, at `{excerpt}`", detail(error))]
    Syntax {
        error: quick_xml::Error,
        excerpt: String,
    },
    #[error("expected name=\"value\", found `{0}`")]
    MalformedAttribute(String),
    #[error("the attribute `{0}` is given twice")]
    DuplicateAttribute(String),
    #[error("the value in `{0}` runs into a `<`; is its closing quote missing?")]
    TagInValue(String),
    #[error("a comment may not stand inside a tag; move it before the tag")]
    CommentInTag,
    #[error("<{0}> is never closed")]
    Unclosed(String),
    #[error("`{0}` stands outside <platform>")]
    OutsideRoot(String),
    #[error("the file has no <platform>")]
    NoRoot,
    #[error("entity declarations are not supported")]
    EntityDeclaration,
    #[error("elements may nest at most {0} deep")]
    TooDeep(usize),
    #[error("an element may have at most {0} attributes")]
    TooManyAttributes(usize),
}

/// The parser's own message gives only the kind of error, and its source says what is wrong.
fn detail(error: &dyn std::error::Error) -> &dyn std::error::Error {
    error.source().unwrap_or(error)
}

/// A number, a unit, a keyword or a table that cannot be read.
#[derive(Debug, Error)]
pub enum ValueError {
    #[error("`{text}` is not {expected}")]
    Malformed {
        text: String,
        expected: &'static str,
    },
    #[error("`{text}` is not a quantity such as {examples}")]
    NotAQuantity {
        text: String,
        examples: &'static str,
    },
    #[error("unknown unit `{unit}`; SimGrid's are written as in {examples}")]
    UnknownUnit {
        unit: String,
        examples: &'static str,
    },
    #[error("`{word}` is not supported, only {}", known.join(", "))]
    UnknownKeyword {
        word: String,
        known: Vec<&'static str>,
    },
    #[error("`{text}` is not one of the {speeds} speeds, counted from 0")]
    UnknownPowerState { text: String, speeds: usize },
    #[error("it must be above zero")]
    NotPositive,
    #[error("it may have at most {0} bytes")]
    TooLong(usize),
}

impl ValueError {
    pub(super) fn malformed(text: &str, expected: &'static str) -> Self {
        Self::Malformed {
            text: text.into(),
            expected,
        }
    }
}

/// A fault in the shape of a cluster, or of a zone with Cluster routing.
#[derive(Debug, Error)]
pub enum TopologyError {
    #[error("its sizes multiply to {needed} hosts, but `radical` names {named}")]
    TooFewHosts { needed: u64, named: usize },
    #[error("a fat tree is written levels;children;parents;cables, as in 2;4,4;1,2;1,2")]
    MalformedFatTree,
    #[error("a fat tree may have at most {0} levels")]
    TooManyLevels(usize),
    #[error("each of the three lists needs {0} numbers, one for each level")]
    UnevenLevels(usize),
    #[error(
        "a dragonfly is written groups,links;chassis,links;routers,links;hosts, as in 3,4;4,3;5,1;2"
    )]
    MalformedDragonfly,
    #[error("it needs a `bb_bw` above zero")]
    BackboneWithoutBandwidth,
    #[error("the zone has a backbone already")]
    SecondBackbone,
    #[error("the host has its links already")]
    SecondHostLink,
    #[error("it belongs in a zone with Cluster or Vivaldi routing")]
    NotInStar,
}

#[derive(Debug, Error)]
pub enum RouteError {
    #[error("a route needs at least one <link_ctn>")]
    NoLink,
    #[error(
        "there is already a route from `{from}` to `{to}`; a route holds both ways unless it has symmetrical=\"NO\""
    )]
    Duplicate { from: String, to: String },
    #[error("only zones with Full, Floyd or Dijkstra routing take routes")]
    ZoneTakesNone,
    #[error("`{0}` is a zone, and a gateway is a host or a router")]
    GatewayIsZone(String),
    #[error("`{0}` is a zone, which takes a <zoneRoute>")]
    NeedsZoneRoute(String),
    #[error("`{0}` is not a zone, so it is its own gateway")]
    NeedsNoGateway(String),
    #[error("`{name}` is not declared directly in zone `{zone}`")]
    NotAMember { name: String, zone: String },
    #[error("`{name}` is not inside zone `{zone}`")]
    NotInside { name: String, zone: String },
    #[error("link `{0}` is SPLITDUPLEX, so it needs a direction, UP or DOWN")]
    NeedsDirection(String),
}

#[derive(Debug, Error)]
pub enum ProfileError {
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error("a line needs a time and a value")]
    IncompleteLine,
    #[error("`{0}` lacks a parameter")]
    MissingParameter(String),
    #[error("time {time} comes after time {previous}")]
    OutOfOrder { time: f64, previous: f64 },
    #[error("a random time needs a `STOCHASTIC` line before it")]
    RandomTime,
    #[error("`PERIODICITY` goes with neither `LOOPAFTER` nor `STOCHASTIC`")]
    PeriodWithLoop,
    #[error("the period, {period}, is shorter than the last time, {last_time}")]
    PeriodTooShort { period: f64, last_time: f64 },
}

/// A fault in a setting, from `--cfg` or from a platform's `<config>`.
#[derive(Debug, Error)]
#[error("{origin}: {cause}")]
pub struct SettingError {
    pub origin: Origin,
    pub cause: Box<SettingCause>,
}

/// Where the user wrote a setting.
#[derive(Clone, Debug)]
pub enum Origin {
    /// With the setting as it was typed.
    Flag(String),
    File {
        location: Location,
        key: String,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(setting) => write!(f, "--cfg={setting}"),
            Self::File { location, key } => write!(f, "{location}: {key}"),
        }
    }
}

#[derive(Debug, Error)]
pub enum SettingCause {
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Algorithm(#[from] ChoiceError),
    #[error("expected KEY:VALUE")]
    NoValue,
    #[error("unknown key `{key}`{hint}")]
    UnknownKey { key: String, hint: String },
    #[error("this is not supported: {0}")]
    Unsupported(&'static str),
    #[error("there is no model `{0}` here, only SMPI, LV08, CM02 and raw")]
    UnknownModel(String),
    #[error("the selectors are default, mpich, ompi, mvapich2, impi and automatic")]
    UnknownSelector,
    #[error("it may not exceed smpi/send-is-detached-thresh, which is {0}")]
    AboveEagerLimit(u64),
}
