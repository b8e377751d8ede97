//! XML elements that know their place in the file, and what may stand in each.

use std::fmt::Display;

use roxmltree::{Document, Node, ParsingOptions};

use crate::network::source::{Source, suggestion};

const MAX_NESTING: usize = 100;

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
    node: Node<'a, 'a>,
    source: &'a Source,
}

/// No DTD is fetched: the parser has no way to.
pub fn parse(source: &Source) -> Result<Document<'_>, String> {
    check_nesting(source)?;
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    Document::parse_with_options(&source.text, options).map_err(|error| {
        let cause = error
            .to_string()
            .replace(&format!(" at {}", error.pos()), "");
        match error {
            roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode => {
                source.locate(source.text.len(), cause)
            }
            _ => format!("{}:{}: {cause}", source.name, error.pos()),
        }
    })
}

/// The parser recurses on elements and multiplies entities, so both are bounded before it runs.
fn check_nesting(source: &Source) -> Result<(), String> {
    let (text, mut offset, mut depth) = (&source.text, 0, 0_usize);
    while let Some(start) = text[offset..].find('<').map(|found| offset + found) {
        let rest = &text[start + 1..];
        let past = |end: &str| rest.find(end).map_or(rest.len(), |found| found + end.len());
        let length = match rest.as_bytes() {
            [b'!', b'-', b'-', ..] => past("-->"),
            [b'!', b'[', ..] => past("]]>"),
            [b'!', b'E', b'N', ..] => {
                return Err(source.locate(start, "entity declarations are not supported"));
            }
            [b'!', ..] => 0,
            [b'?', ..] => past("?>"),
            [b'/', ..] => {
                depth = depth.saturating_sub(1);
                0
            }
            _ => {
                let mut quote = None;
                let end = rest.bytes().position(|byte| {
                    match quote {
                        None if byte == b'"' || byte == b'\'' => quote = Some(byte),
                        Some(open) if open == byte => quote = None,
                        _ => {}
                    }
                    quote.is_none() && byte == b'>'
                });
                let end = end.unwrap_or(rest.len());
                depth += usize::from(!rest[..end].ends_with('/'));
                end
            }
        };
        if depth > MAX_NESTING {
            return Err(source.locate(
                start,
                format!("elements may nest at most {MAX_NESTING} deep"),
            ));
        }
        offset = start + 1 + length;
    }
    Ok(())
}

impl<'a> Element<'a> {
    pub fn root(document: &'a Document<'a>, source: &'a Source) -> Self {
        Self {
            node: document.root_element(),
            source,
        }
    }

    /// In today's spelling.
    pub fn name(self) -> &'a str {
        match self.node.tag_name().name() {
            "AS" => "zone",
            "ASroute" => "zoneRoute",
            "bypassASroute" => "bypassZoneRoute",
            name => name,
        }
    }

    pub fn offset(self) -> usize {
        self.node.range().start
    }

    pub fn text(self) -> String {
        self.node
            .children()
            .filter(Node::is_text)
            .filter_map(|node| node.text())
            .collect()
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.node
            .children()
            .filter(Node::is_element)
            .map(move |node| Self { node, ..self })
    }

    /// Checks the names of all elements and attributes from here down, and lists what is ignored.
    pub fn check(self, ignored: &mut impl FnMut(Self, &'static str)) -> Result<(), String> {
        let known = SCHEMA.iter().find(|(name, ..)| *name == self.name());
        let (name, attributes, parts) = known.ok_or_else(|| self.fault("unknown element"))?;
        for attribute in self.node.attributes().map(|attribute| attribute.name()) {
            if !attributes.split(' ').any(|known| known == attribute) {
                let hint = suggestion(attribute, attributes.split(' '))
                    .unwrap_or_else(|| format!("; it takes {}", attributes.replace(' ', ", ")));
                return Err(self.locate_attribute(
                    attribute,
                    format!("<{name}> has no attribute `{attribute}`{hint}"),
                ));
            }
        }
        let stray = self
            .node
            .children()
            .find(|node| node.is_text() && node.text().is_some_and(|text| !text.trim().is_empty()));
        if let Some(node) = stray.filter(|_| *name != "trace") {
            let rest = &self.source.text[node.range().start..];
            return Err(self.source.locate(
                self.source.text.len() - rest.trim_start().len(),
                format!("<{name}> holds stray text"),
            ));
        }
        for child in self.children() {
            match IGNORED.iter().find(|(name, _)| *name == child.name()) {
                Some((_, subject)) => ignored(child, subject),
                None if parts.split(' ').any(|part| part == child.name()) => {
                    child.check(ignored)?
                }
                None => {
                    let hint = suggestion(child.name(), parts.split(' ')).unwrap_or_default();
                    return Err(child.locate(format!(
                        "<{}> is not supported in <{name}>{hint}",
                        child.name()
                    )));
                }
            }
        }
        Ok(())
    }

    pub fn locate(self, text: impl Display) -> String {
        self.source.locate(self.offset(), text)
    }

    pub fn fault(self, cause: impl Display) -> String {
        self.locate(format!("<{}>: {cause}", self.name()))
    }

    pub fn attribute_fault(self, attribute: &str, cause: impl Display) -> String {
        self.locate_attribute(
            attribute,
            format!("`{attribute}` of <{}>: {cause}", self.name()),
        )
    }

    fn locate_attribute(self, attribute: &str, text: String) -> String {
        let offset = self
            .node
            .attribute_node(attribute)
            .map_or(self.offset(), |found| found.range().start);
        self.source.locate(offset, text)
    }

    /// An empty attribute counts as absent.
    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.node
            .attribute(name)
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    pub fn optional<T>(
        self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.attribute(name)
            .map(read)
            .transpose()
            .map_err(|cause| self.attribute_fault(name, cause))
    }

    pub fn required<T>(
        self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<T, String> {
        self.optional(name, read)?
            .ok_or_else(|| self.fault(format!("the attribute `{name}` is missing")))
    }

    pub fn id(self) -> Result<&'a str, String> {
        self.required("id", Ok)
    }

    /// One of some keywords, in any letter case.
    pub fn keyword<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        self.optional(name, |word| {
            let choice = choices
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(word));
            choice.map(|&(_, value)| value).ok_or_else(|| {
                let known: Vec<_> = choices.iter().map(|&(known, _)| known).collect();
                format!("`{word}` is not supported, only {}", known.join(", "))
            })
        })
    }
}
