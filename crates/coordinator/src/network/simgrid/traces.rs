//! The attributes and elements that give a host or a link a profile.

use std::sync::Arc;

use super::element::Element;
use super::reader::Reader;
use super::{profile, values};
use crate::network::platform::zone::PointKind;
use crate::network::profile::Profile;

impl<'a> Reader<'a, '_> {
    pub(super) fn profile_file(
        &mut self,
        element: Element<'a>,
        attribute: &str,
    ) -> Result<Option<Arc<Profile>>, String> {
        let Some(name) = element.attribute(attribute) else {
            return Ok(None);
        };
        if !self.profiles.contains_key(name) {
            let file =
                (self.open)(name).map_err(|cause| element.attribute_fault(attribute, cause))?;
            let profile = profile::parse(&file.text, None, &mut self.random)
                .map_err(|(offset, cause)| file.locate(offset, cause))?;
            self.profiles.insert(name, Arc::new(profile));
        }
        Ok(self.profiles.get(name).cloned())
    }

    pub(super) fn trace(&mut self, element: Element<'a>) -> Result<(), String> {
        let period = element.optional("periodicity", |text| {
            (!text.starts_with('-'))
                .then(|| values::number(text))
                .transpose()
        })?;
        let profile = match self.profile_file(element, "file")? {
            Some(profile) => profile,
            None => Arc::new(
                profile::parse(&element.text(), period.flatten(), &mut self.random)
                    .map_err(|(_, cause)| element.fault(cause))?,
            ),
        };
        match self.traces.insert(element.id()?, profile) {
            Some(_) => Err(element.attribute_fault("id", "there is already such a trace")),
            None => Ok(()),
        }
    }

    pub(super) fn connect_trace(&mut self, element: Element<'a>) -> Result<(), String> {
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
                .ok_or_else(|| format!("there is no trace `{name}`"))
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
                _ => Err(format!("`{name}` is not a host")),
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
