//! The attributes and elements that give a host or a link a profile.

use std::path::Path;
use std::sync::Arc;

use super::element::{Element, error_at};
use super::error::{Cause, PlatformError};
use super::reader::Reader;
use super::{profile, values, xml};
use crate::network::Source;
use crate::network::platform::zone::PointKind;
use crate::network::profile::Profile;

impl<'a> Reader<'a, '_> {
    pub(super) fn profile_file(
        &mut self,
        element: Element<'a>,
        attribute: &str,
    ) -> Result<Option<Arc<Profile>>, PlatformError> {
        let Some(name) = element.attribute(attribute) else {
            return Ok(None);
        };
        if !self.profiles.contains_key(name) {
            let file = (self.find_file(name))
                .map_err(|cause| element.attribute_error(attribute, cause))?;
            let (profile, oddities) = profile::parse(&file.text, 0.0, &mut self.random)
                .map_err(|(place, cause)| error_at(&file, place, cause))?;
            let locate = |place| file.locate(file.offset_of(place));
            if oddities.is_empty_profile {
                self.warn_at("empty profiles", || {
                    (
                        file.locate(0),
                        "the profile has no line with a time and a value, so it has no effect"
                            .into(),
                    )
                });
            }
            if let Some(word) = oddities.surplus_word {
                self.warn_at("surplus words", || (locate(word), surplus_warning(word)));
            }
            // For a state, anything that is not above zero is the usual way to write "off".
            if let Some(line) = oddities.negative_line.filter(|_| attribute != "state_file") {
                self.warn_at("negative values", || {
                    (locate(line), "a negative value counts as 0".into())
                });
            }
            self.profiles.insert(name, Arc::new(profile));
        }
        Ok(self.profiles.get(name).cloned())
    }

    /// Tries the name as it is, and then in each folder of the `path` setting.
    fn find_file(&mut self, name: &str) -> Result<Source, Cause> {
        (self.open)(Path::new(name)).or_else(|error| {
            let mut folders = self.search_path.iter().chain(self.settings.search_path());
            let found = folders.find_map(|folder| (self.open)(&Path::new(folder).join(name)).ok());
            found.ok_or(Cause::Open(error))
        })
    }

    pub(super) fn trace(&mut self, element: Element<'a>) -> Result<(), PlatformError> {
        let period = element.optional("periodicity", values::signed_number)?;
        let profile = match self.profile_file(element, "file")? {
            Some(profile) => profile,
            None => {
                let (profile, oddities) =
                    profile::parse(element.text(), period.unwrap_or(0.0), &mut self.random)
                        .map_err(|(_, cause)| element.error(cause))?;
                if let Some(word) = oddities.surplus_word {
                    self.warn(element, "surplus words", || surplus_warning(word));
                }
                Arc::new(profile)
            }
        };
        let name = element.id()?;
        match self.traces.insert(name, profile) {
            Some(_) => Err(element.error(Cause::DuplicateName {
                kind: "trace",
                name: name.into(),
            })),
            None => Ok(()),
        }
    }

    pub(super) fn connect_trace(&mut self, element: Element<'a>) -> Result<(), PlatformError> {
        let kinds = [
            "HOST_AVAIL",
            "SPEED",
            "POWER",
            "LINK_AVAIL",
            "BANDWIDTH",
            "LATENCY",
        ]
        .map(|kind| (kind, kind));
        let kind = element.keyword("kind", &kinds)?.unwrap_or("HOST_AVAIL");
        let mut profile = element.required("trace", |name| {
            self.traces
                .get(name)
                .cloned()
                .ok_or_else(|| Cause::unknown_name("trace", name, self.traces.keys()))
        })?;
        if kind.ends_with("AVAIL") {
            profile = Arc::new(profile.switched());
        }
        if matches!(kind, "LINK_AVAIL" | "BANDWIDTH" | "LATENCY") {
            let family = element.required("element", |name| self.family_named(name))?;
            let link = self.links.spec_mut(family.up(0));
            match kind {
                "BANDWIDTH" => link.variation.value = Some(profile),
                "LATENCY" => link.latency_profile = Some(profile),
                _ => link.variation.factors.push(profile),
            }
            return Ok(());
        }
        let host = element.required("element", |name| {
            match self.zones.point(self.point_named(name)?).kind {
                PointKind::Host(host) => Ok(host),
                _ => Err(Cause::NotAHost(name.into())),
            }
        })?;
        if kind == "HOST_AVAIL" {
            self.warn_of_host_state(element);
        }
        Arc::make_mut(&mut self.hosts[host as usize].1)
            .variation
            .factors
            .push(profile);
        Ok(())
    }
}

fn surplus_warning(word: &str) -> String {
    format!(
        "`{}` and the rest of its line are ignored, as in SimGrid",
        xml::excerpt(word)
    )
}
