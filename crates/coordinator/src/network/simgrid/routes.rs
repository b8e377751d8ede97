//! The four elements that declare routes.

use super::element::Element;
use super::error::{Cause, PlatformError, RouteError};
use super::reader::Reader;
use crate::network::platform::graph::DeclaredRoute;
use crate::network::platform::link::LinkId;
use crate::network::platform::zone::{PointId, PointKind, Routing, ZoneId};

impl Reader<'_, '_> {
    pub(super) fn route(&mut self, zone: ZoneId, element: Element) -> Result<(), PlatformError> {
        let is_bypass = element.name().starts_with("bypass");
        let end = |attribute| {
            element.required(attribute, |name| {
                if is_bypass {
                    self.point_inside(zone, name)
                } else {
                    self.member_named(zone, name)
                }
            })
        };
        let (from, to) = (end("src")?, end("dst")?);
        let (start, end) = (
            self.gateway(from, "gw_src", element)?,
            self.gateway(to, "gw_dst", element)?,
        );
        let mut links = Vec::new();
        for step in element
            .children()
            .filter(|child| child.name() == "link_ctn")
        {
            let down = step.keyword(
                "direction",
                &[("UP", Some(false)), ("DOWN", Some(true)), ("NONE", None)],
            )?;
            links.push(step.required("id", |name| self.link_named(name, down.flatten()))?);
        }
        if links.is_empty() {
            return Err(element.error(RouteError::NoLink));
        }
        let forward = DeclaredRoute {
            start,
            end,
            links: links.iter().map(|&[link, _]| link).collect(),
        };
        let backward = DeclaredRoute {
            start: end,
            end: start,
            links: links.iter().rev().map(|&[_, link]| link).collect(),
        };
        let symmetrical = element
            .keyword("symmetrical", &[("YES", true), ("NO", false)])?
            .unwrap_or(true);

        let (points, zone) = (&self.zones.points, &mut self.zones.zones[zone as usize]);
        let repeated = |from: PointId, to: PointId| {
            let [from, to] = [from, to].map(|point| points[point as usize].name.to_string());
            Err(element.error(RouteError::Duplicate { from, to }))
        };
        if is_bypass {
            return zone
                .bypasses
                .insert((from, to), forward)
                .map_or(Ok(()), |_| repeated(from, to));
        }
        if from != to && !matches!(zone.routing, Routing::Full | Routing::Shortest(_)) {
            return Err(element.error(RouteError::ZoneTakesNone));
        }
        let [source, target] = [from, to].map(|point| points[point as usize].member);
        if !zone.declared.add(source, target, forward) {
            return repeated(from, to);
        }
        if symmetrical && from != to && !zone.declared.add(target, source, backward) {
            return repeated(to, from);
        }
        Ok(())
    }

    /// Where a route leaves or enters one of its ends.
    fn gateway(
        &self,
        end: PointId,
        attribute: &'static str,
        element: Element,
    ) -> Result<PointId, PlatformError> {
        let (name, joins_zones) = (
            &self.zones.point(end).name,
            element.name().ends_with("oneRoute"),
        );
        match self.zones.point(end).kind {
            PointKind::Zone(zone) if joins_zones => element.required(attribute, |name| {
                let gateway = self.point_inside(zone, name)?;
                match self.zones.point(gateway).kind {
                    PointKind::Zone(_) => Err(Cause::from(RouteError::GatewayIsZone(name.into()))),
                    _ => Ok(gateway),
                }
            }),
            PointKind::Zone(_) => Err(element.error(RouteError::NeedsZoneRoute(name.to_string()))),
            _ if element
                .attribute(attribute)
                .is_none_or(|gateway| gateway == &**name) =>
            {
                Ok(end)
            }
            _ => {
                Err(element
                    .attribute_error(attribute, RouteError::NeedsNoGateway(name.to_string())))
            }
        }
    }

    pub(super) fn member_named(&self, zone: ZoneId, name: &str) -> Result<PointId, Cause> {
        let point = self.point_named(name)?;
        match self.zones.point(point).zone == zone {
            true => Ok(point),
            false => Err(RouteError::NotAMember {
                name: name.into(),
                zone: self.zone_name(zone).into(),
            }
            .into()),
        }
    }

    fn point_inside(&self, zone: ZoneId, name: &str) -> Result<PointId, Cause> {
        let point = self.point_named(name)?;
        match self
            .zones
            .with_ancestors(point)
            .any(|point| self.zones.point(point).zone == zone)
        {
            true => Ok(point),
            false => Err(RouteError::NotInside {
                name: name.into(),
                zone: self.zone_name(zone).into(),
            }
            .into()),
        }
    }

    fn zone_name(&self, zone: ZoneId) -> &str {
        &self.zones.point(self.zones.zones[zone as usize].point).name
    }

    /// The link that a route takes, and the one that its reverse route takes.
    pub(super) fn link_named(&self, name: &str, down: Option<bool>) -> Result<[LinkId; 2], Cause> {
        for (suffix, down) in [("_UP", false), ("_DOWN", true)] {
            let whole = name
                .strip_suffix(suffix)
                .and_then(|whole| self.link_names.get(whole));
            if let Some(family) = whole.filter(|family| family.is_duplex()) {
                return Ok([family.link(0, down); 2]);
            }
        }
        let family = self.family_named(name)?;
        match down {
            None if family.is_duplex() => Err(RouteError::NeedsDirection(name.into()).into()),
            _ => Ok([
                family.link(0, down == Some(true)),
                family.link(0, down == Some(false)),
            ]),
        }
    }
}
