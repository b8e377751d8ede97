//! The elements of a platform file: what may stand in each, and errors that point at them.

use std::borrow::Cow;

use super::error::{Cause, PlatformError, Subject, ValueError};
use super::xml::{self, Node};
use crate::network::source::{Location, Source, suggestion};

const ZONE_PARTS: &str = "zone cluster cabinet peer host router link backbone host_link route \
    zoneRoute bypassRoute bypassZoneRoute trace trace_connect prop config";

/// Each element with its attributes, and with the elements that it may hold.
const SCHEMA: [(&str, &str, &str); 19] = [
    ("platform", "version", ZONE_PARTS),
    ("zone", "id routing", ZONE_PARTS),
    ("config", "id", "prop"),
    ("prop", "id value", ""),
    (
        "host",
        "id speed core pstate speed_file availability_file state_file coordinates",
        "prop",
    ),
    ("router", "id coordinates", ""),
    (
        "peer",
        "id speed bw_in bw_out lat coordinates speed_file availability_file state_file",
        "",
    ),
    (
        "cluster",
        "id prefix suffix radical speed core bw lat sharing_policy topology topo_parameters bb_bw \
         bb_lat bb_sharing_policy router_id limiter_link loopback_bw loopback_lat",
        "prop",
    ),
    ("cabinet", "id prefix suffix radical speed bw lat", ""),
    (
        "link",
        "id bandwidth latency sharing_policy bandwidth_file latency_file state_file",
        "prop",
    ),
    ("backbone", "id bandwidth latency", ""),
    ("host_link", "id up down", ""),
    ("link_ctn", "id direction", ""),
    ("route", "src dst symmetrical", "link_ctn"),
    ("zoneRoute", "src dst gw_src gw_dst symmetrical", "link_ctn"),
    ("bypassRoute", "src dst", "link_ctn"),
    ("bypassZoneRoute", "src dst gw_src gw_dst", "link_ctn"),
    ("trace", "id file periodicity", ""),
    ("trace_connect", "kind trace element", ""),
];

/// Elements that have no bearing on MPI's times, with what they describe.
const IGNORED: [(&str, &str); 7] = [
    ("disk", "disks"),
    ("storage", "disks"),
    ("storage_type", "disks"),
    ("mount", "disks"),
    ("actor", "deployments"),
    ("process", "deployments"),
    ("random", "random generators"),
];

#[derive(Clone, Copy)]
pub struct Element<'a> {
    node: &'a Node<'a>,
    source: &'a Source,
}

impl<'a> Element<'a> {
    pub fn root(node: &'a Node<'a>, source: &'a Source) -> Self {
        Self { node, source }
    }

    /// Older names, such as `AS`, are translated to the current ones.
    pub fn name(self) -> &'a str {
        match self.node.name {
            "AS" => "zone",
            "ASroute" => "zoneRoute",
            "bypassASroute" => "bypassZoneRoute",
            name => name,
        }
    }

    /// Of its `<` in the file.
    pub fn offset(self) -> usize {
        self.source.offset_of(self.node.name) - 1
    }

    pub fn location(self) -> Location {
        self.source.locate(self.offset())
    }

    pub fn text(self) -> &'a str {
        self.node.text.as_ref().map_or("", |text| &text.content)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let children = self.node.children.iter();
        children.map(move |node| Self { node, ..self })
    }

    /// Checks the names of all elements and attributes from here down, and lists what is ignored.
    pub fn check(self, ignored: &mut impl FnMut(Self, &'static str)) -> Result<(), PlatformError> {
        let known = SCHEMA.iter().find(|(name, ..)| *name == self.name());
        let &(name, attributes, parts) = known.expect("the schema has each part that it allows");
        for &(attribute, _) in &self.node.attributes {
            let is_namespace = attribute.split(':').next() == Some("xmlns");
            if !is_namespace && !attributes.split(' ').any(|known| known == attribute) {
                let hint = suggestion(attribute, attributes.split(' '))
                    .unwrap_or_else(|| format!("; it takes {}", attributes.replace(' ', ", ")));
                let cause = Cause::UnknownAttribute {
                    element: name,
                    attribute: attribute.into(),
                    hint,
                };
                return Err(error_at(self.source, attribute, cause));
            }
        }
        if let Some(text) = self.node.text.as_ref().filter(|_| name != "trace") {
            let cause = Cause::StrayText {
                element: name,
                text: xml::excerpt(text.content.trim()),
            };
            return Err(error_at(self.source, text.start, cause));
        }
        for child in self.children() {
            match IGNORED.iter().find(|(name, _)| *name == child.name()) {
                Some((_, subject)) => ignored(child, subject),
                None if parts.split(' ').any(|part| part == child.name()) => {
                    child.check(ignored)?
                }
                None => {
                    return Err(child.bare_error(Cause::MisplacedElement {
                        element: child.name().into(),
                        parent: name,
                        hint: suggestion(child.name(), parts.split(' ')).unwrap_or_default(),
                    }));
                }
            }
        }
        Ok(())
    }

    /// An error whose cause says which element it is about.
    pub fn bare_error(self, cause: impl Into<Cause>) -> PlatformError {
        PlatformError {
            location: self.location(),
            subject: Subject::Unnamed,
            cause: Box::new(cause.into()),
        }
    }

    pub fn error(self, cause: impl Into<Cause>) -> PlatformError {
        PlatformError {
            subject: Subject::Element(self.name().into()),
            ..self.bare_error(cause)
        }
    }

    pub fn attribute_error(self, attribute: &str, cause: impl Into<Cause>) -> PlatformError {
        let place = self
            .find(attribute)
            .map_or(self.node.name, |&(name, _)| name);
        PlatformError {
            subject: Subject::Attribute {
                element: self.name().into(),
                attribute: attribute.into(),
            },
            ..error_at(self.source, place, cause)
        }
    }

    fn find(self, attribute: &str) -> Option<&'a (&'a str, Cow<'a, str>)> {
        let mut attributes = self.node.attributes.iter();
        attributes.find(|(name, _)| *name == attribute)
    }

    /// An empty attribute counts as absent.
    pub fn attribute(self, name: &str) -> Option<&'a str> {
        Some(self.find(name)?.1.trim()).filter(|value| !value.is_empty())
    }

    pub fn optional<T, E: Into<Cause>>(
        self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<Option<T>, PlatformError> {
        self.attribute(name)
            .map(read)
            .transpose()
            .map_err(|cause| self.attribute_error(name, cause))
    }

    pub fn required<T, E: Into<Cause>>(
        self,
        name: &'static str,
        read: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<T, PlatformError> {
        self.optional(name, read)?
            .ok_or_else(|| self.error(Cause::MissingAttribute(name)))
    }

    /// It may be empty, as in SimGrid.
    pub fn id(self) -> Result<&'a str, PlatformError> {
        let id = self.find("id").map(|(_, value)| value.trim());
        id.ok_or_else(|| self.error(Cause::MissingAttribute("id")))
    }

    /// One of some keywords, in any letter case.
    pub fn keyword<T: Copy>(
        self,
        name: &str,
        choices: &[(&'static str, T)],
    ) -> Result<Option<T>, PlatformError> {
        self.optional(name, |word| {
            let choice = choices
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(word));
            choice
                .map(|&(_, value)| value)
                .ok_or_else(|| ValueError::UnknownKeyword {
                    word: word.into(),
                    known: choices.iter().map(|&(known, _)| known).collect(),
                })
        })
    }
}

/// `place` is a slice of the source's text.
pub fn error_at(source: &Source, place: &str, cause: impl Into<Cause>) -> PlatformError {
    PlatformError {
        location: source.locate(source.offset_of(place)),
        subject: Subject::Unnamed,
        cause: Box::new(cause.into()),
    }
}
