//! Zones, hosts and links, from a platform's XML.

use std::sync::Arc;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::element::{self, Element};
use super::settings::Settings;
use super::values;
use crate::network::platform::graph::{Algorithm, Graph};
use crate::network::platform::link::{FamilyId, LinkSpec, Links, Sharing};
use crate::network::platform::zone::{
    Point, PointId, PointKind, Routing, Star, Zone, ZoneId, Zones,
};
use crate::network::platform::{HostSpec, Layout, Platform, within_host_limit};
use crate::network::profile::Profile;
use crate::network::source::{Source, suggestion};

const MAX_WARNINGS: usize = 20;
const MAX_SETTINGS: usize = 1000;

pub(super) const SHARING: [(&str, Sharing); 4] = [
    ("SHARED", Sharing::Shared),
    ("SPLITDUPLEX", Sharing::Duplex),
    ("FULLDUPLEX", Sharing::Duplex),
    ("FATPIPE", Sharing::Fatpipe),
];

pub struct PlatformFile {
    pub platform: Platform,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

/// Gives the file that the platform names so, or the reason why not.
type Opener<'a> = &'a mut dyn FnMut(&str) -> Result<Source, String>;

/// `seed` is for stochastic profiles. An error starts with the file, line and column.
pub fn read_platform(source: Source, seed: u64, open: Opener) -> Result<PlatformFile, String> {
    let document = element::parse(&source)?;
    let mut reader = Reader {
        open,
        random: ChaCha8Rng::seed_from_u64(!seed),
        links: Links::with_loopback(),
        link_names: FxHashMap::default(),
        zones: Zones::default(),
        hosts: Vec::new(),
        fat_tree_hosts: 0,
        profiles: FxHashMap::default(),
        traces: FxHashMap::default(),
        deferred: Vec::new(),
        settings: Settings::default(),
        setting_count: 0,
        warned_of: FxHashSet::default(),
        warnings: Vec::new(),
    };
    reader.platform(Element::root(&document, &source))?;
    let Reader {
        links,
        zones,
        hosts,
        settings,
        warnings,
        ..
    } = reader;
    let platform = Platform {
        links,
        layout: Layout::Described {
            zones,
            hosts,
            source,
        },
    };
    Ok(PlatformFile {
        platform,
        settings,
        warnings,
    })
}

pub(super) struct Reader<'a, 'o> {
    pub open: Opener<'o>,
    pub random: ChaCha8Rng,
    pub links: Links,
    pub link_names: FxHashMap<String, FamilyId>,
    pub zones: Zones,
    pub hosts: Vec<(PointId, Arc<HostSpec>)>,
    pub fat_tree_hosts: u32,
    /// By file, and by the id of a `<trace>`.
    pub profiles: FxHashMap<&'a str, Arc<Profile>>,
    pub traces: FxHashMap<&'a str, Arc<Profile>>,
    /// Elements that name others, and so wait until all are declared.
    deferred: Vec<(ZoneId, Element<'a>)>,
    settings: Settings,
    setting_count: usize,
    warned_of: FxHashSet<&'a str>,
    warnings: Vec<String>,
}

impl<'a> Reader<'a, '_> {
    fn platform(&mut self, root: Element<'a>) -> Result<(), String> {
        if root.name() != "platform" {
            return Err(root.locate(format!(
                "a platform file holds one <platform>, not <{}>",
                root.name()
            )));
        }
        root.required("version", |version| match values::number(version)? {
            4.0..5.0 => Ok(()),
            _ => Err(format!("version {version} is not 4 or 4.1; SimGrid's simgrid_update_xml converts older files")),
        })?;
        root.check(&mut |element, subject| {
            self.warn(element, subject, || {
                format!(
                    "<{}> is ignored: {subject} are not modelled",
                    element.name()
                )
            });
        })?;

        self.zones.points.push(Point {
            name: "platform".into(),
            zone: 0,
            member: 0,
            kind: PointKind::Zone(0),
        });
        self.zones.zones.push(new_zone(0, 0, Routing::Full, root));
        self.contents(0, root)?;
        for (zone, element) in std::mem::take(&mut self.deferred) {
            match element.name() {
                "host_link" => self.host_link(zone, element)?,
                "trace_connect" => self.connect_trace(element)?,
                _ => self.route(zone, element)?,
            }
        }
        if self.hosts.is_empty() {
            return Err(root.locate("the platform has no host"));
        }
        Ok(())
    }

    fn contents(&mut self, zone: ZoneId, parent: Element<'a>) -> Result<(), String> {
        for element in parent.children() {
            match element.name() {
                "zone" => self.zone(zone, element)?,
                "cluster" => self.cluster(zone, element)?,
                "cabinet" => self.cabinet(zone, element)?,
                "peer" => self.peer(zone, element)?,
                "host" => drop(self.host(zone, element)?),
                "router" => {
                    let router = self.add_point(zone, element.id()?, PointKind::Router, element)?;
                    self.place(router, element)?;
                }
                "link" => drop(self.link(element)?),
                "backbone" => {
                    let link = self.link(element)?.up(0);
                    if self.star(zone, element)?.backbone.replace(link).is_some() {
                        return Err(element.fault("the zone has a backbone already"));
                    }
                }
                "config" => element.children().try_for_each(|prop| self.setting(prop))?,
                "trace" => self.trace(element)?,
                "prop" => self.ignore_prop(element)?,
                "host_link" | "trace_connect" | "route" | "zoneRoute" | "bypassRoute"
                | "bypassZoneRoute" => {
                    self.deferred.push((zone, element));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn setting(&mut self, prop: Element) -> Result<(), String> {
        self.setting_count += 1;
        if self.setting_count > MAX_SETTINGS {
            return Err(prop.fault(format!(
                "a platform may have at most {MAX_SETTINGS} settings"
            )));
        }
        let key = prop.id()?;
        self.settings.add(
            key,
            prop.attribute("value").unwrap_or_default(),
            prop.locate(key),
        )
    }

    fn zone(&mut self, parent: ZoneId, element: Element<'a>) -> Result<(), String> {
        type Maker = fn() -> Routing;
        let kinds: [(&str, Maker); 7] = [
            ("Full", || Routing::Full),
            ("Floyd", || Routing::Shortest(Algorithm::Floyd)),
            ("Dijkstra", || Routing::Shortest(Algorithm::Dijkstra)),
            ("DijkstraCache", || Routing::Shortest(Algorithm::Dijkstra)),
            ("Cluster", || Routing::Star(Star::default())),
            ("Vivaldi", || {
                Routing::Star(Star {
                    coordinates: Some(FxHashMap::default()),
                    ..Star::default()
                })
            }),
            ("None", || Routing::None),
        ];
        let routing = element
            .keyword("routing", &kinds)?
            .ok_or_else(|| element.fault("the attribute `routing` is missing"))?;
        let zone = self.add_zone(parent, routing(), element)?;
        self.contents(zone, element)
    }

    pub fn add_zone(
        &mut self,
        parent: ZoneId,
        routing: Routing,
        element: Element,
    ) -> Result<ZoneId, String> {
        let zone = self.zones.zones.len() as ZoneId;
        let point = self.add_point(parent, element.id()?, PointKind::Zone(zone), element)?;
        let depth = self.zones.zones[parent as usize].depth + 1;
        self.zones
            .zones
            .push(new_zone(point, depth, routing, element));
        Ok(zone)
    }

    pub fn add_point(
        &mut self,
        zone: ZoneId,
        name: &str,
        kind: PointKind,
        element: Element,
    ) -> Result<PointId, String> {
        let (id, name) = (self.zones.points.len() as PointId, Arc::<str>::from(name));
        if self.zones.by_name.insert(Arc::clone(&name), id).is_some() {
            return Err(element.fault(format!("there is already a host, router or zone `{name}`")));
        }
        let members = &mut self.zones.zones[zone as usize].members;
        self.zones.points.push(Point {
            name,
            zone,
            member: *members,
            kind,
        });
        *members += 1;
        Ok(id)
    }

    pub fn add_host(
        &mut self,
        zone: ZoneId,
        name: &str,
        spec: &Arc<HostSpec>,
        element: Element,
    ) -> Result<PointId, String> {
        let count =
            within_host_limit(self.hosts.len() as u64 + 1).map_err(|cause| element.fault(cause))?;
        let point = self.add_point(zone, name, PointKind::Host(count - 1), element)?;
        self.hosts.push((point, Arc::clone(spec)));
        Ok(point)
    }

    pub fn host(&mut self, zone: ZoneId, element: Element<'a>) -> Result<PointId, String> {
        let spec = self.host_spec(element)?;
        let point = self.add_host(zone, element.id()?, &spec, element)?;
        self.place(point, element)?;
        Ok(point)
    }

    pub fn host_spec(&mut self, element: Element<'a>) -> Result<Arc<HostSpec>, String> {
        let speeds = element.required("speed", |list| Ok(list.split(',').collect::<Vec<_>>()))?;
        let chosen = element.optional("pstate", |text| {
            let state = values::number(text)
                .ok()
                .filter(|state| state.fract() == 0.0);
            let speed = state.and_then(|state| speeds.get(state as usize).copied());
            speed.ok_or_else(|| {
                format!(
                    "`{text}` is not one of the {} speeds, counted from 0",
                    speeds.len()
                )
            })
        })?;
        let mut spec = HostSpec {
            speed: element.optional("speed", |_| values::speed(chosen.unwrap_or(speeds[0])))?,
            cores: element.optional("core", values::count)?.unwrap_or(1),
            ..HostSpec::default()
        };
        for attribute in ["speed_file", "availability_file"] {
            spec.variation
                .factors
                .extend(self.profile_file(element, attribute)?);
        }
        if let Some(state) = self.profile_file(element, "state_file")? {
            self.warn_of_host_state(element);
            spec.variation.factors.push(Arc::new(state.switched()));
        }
        for prop in element.children().filter(|child| child.name() == "prop") {
            let table = match prop.id()? {
                "smpi/os" => &mut spec.overheads.send,
                "smpi/ois" => &mut spec.overheads.nonblocking_send,
                "smpi/or" => &mut spec.overheads.receive,
                _ => {
                    self.ignore_prop(prop)?;
                    continue;
                }
            };
            *table = Some(prop.required("value", values::overhead)?);
        }
        Ok(Arc::new(spec))
    }

    /// Notes a point's coordinates, if its zone routes by them.
    fn place(&mut self, point: PointId, element: Element) -> Result<(), String> {
        let Point { zone, member, .. } = *self.zones.point(point);
        if let Routing::Star(Star {
            coordinates: Some(coordinates),
            ..
        }) = &mut self.zones.zones[zone as usize].routing
        {
            coordinates.insert(
                member,
                element.required("coordinates", values::coordinates)?,
            );
        }
        Ok(())
    }

    pub fn star(&mut self, zone: ZoneId, element: Element) -> Result<&mut Star, String> {
        match &mut self.zones.zones[zone as usize].routing {
            Routing::Star(star) => Ok(star),
            _ => Err(element.fault("it belongs in a zone with Cluster or Vivaldi routing")),
        }
    }

    fn link(&mut self, element: Element<'a>) -> Result<FamilyId, String> {
        let mut spec = LinkSpec {
            sharing: element
                .keyword("sharing_policy", &SHARING)?
                .unwrap_or(Sharing::Shared),
            bandwidth: element.required("bandwidth", positive_bandwidth)?,
            latency: element.optional("latency", values::seconds)?.unwrap_or(0.0),
            latency_profile: self.profile_file(element, "latency_file")?,
            ..LinkSpec::default()
        };
        spec.variation.value = self.profile_file(element, "bandwidth_file")?;
        let state = self.profile_file(element, "state_file")?;
        spec.variation
            .factors
            .extend(state.map(|state| Arc::new(state.switched())));
        element
            .children()
            .filter(|child| child.name() == "prop")
            .try_for_each(|prop| self.ignore_prop(prop))?;
        self.add_link(element.id()?.into(), spec, element)
    }

    pub fn add_link(
        &mut self,
        name: String,
        spec: LinkSpec,
        element: Element,
    ) -> Result<FamilyId, String> {
        let own_name = name.clone();
        let family = self
            .links
            .add(spec, 1, move |_| own_name.clone())
            .map_err(|cause| element.fault(cause))?;
        match self.link_names.insert(name.clone(), family) {
            Some(_) => Err(element.fault(format!("there is already a link `{name}`"))),
            None => Ok(family),
        }
    }

    pub fn point_named(&self, name: &str) -> Result<PointId, String> {
        self.zones.by_name.get(name).copied().ok_or_else(|| {
            let hint = suggestion(name, self.zones.points.iter().map(|point| &point.name));
            format!(
                "there is no host, router or zone `{name}`{}",
                hint.unwrap_or_default()
            )
        })
    }

    pub fn family_named(&self, name: &str) -> Result<FamilyId, String> {
        self.link_names.get(name).copied().ok_or_else(|| {
            let hint = suggestion(name, self.link_names.keys());
            format!("there is no link `{name}`{}", hint.unwrap_or_default())
        })
    }

    fn ignore_prop(&mut self, prop: Element<'a>) -> Result<(), String> {
        let name = prop.id()?;
        let reason = if name.starts_with("watt") {
            ": energy is not modelled"
        } else {
            ""
        };
        self.warn(prop, name, || {
            format!("the property `{name}` has no effect here{reason}")
        });
        Ok(())
    }

    pub fn warn_of_host_state(&mut self, element: Element) {
        self.warn(element, "host states", || {
            "a host that is turned off only stops computing; its ranks do not fail".into()
        });
    }

    /// Once for each subject.
    pub fn warn(&mut self, element: Element, subject: &'a str, text: impl FnOnce() -> String) {
        if self.warnings.len() <= MAX_WARNINGS && self.warned_of.insert(subject) {
            let full = self.warnings.len() == MAX_WARNINGS;
            self.warnings.push(element.locate(if full {
                "this and more is ignored, without further warning".into()
            } else {
                text()
            }));
        }
    }
}

pub(super) fn positive_bandwidth(text: &str) -> Result<f64, String> {
    values::above_zero(values::bandwidth(text)?)
}

fn new_zone(point: PointId, depth: u32, routing: Routing, element: Element) -> Zone {
    Zone {
        point,
        depth,
        members: 0,
        routing,
        declared: Graph::default(),
        bypasses: FxHashMap::default(),
        offset: element.offset(),
    }
}
