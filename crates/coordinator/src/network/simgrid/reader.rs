//! Zones, hosts and links, from a platform's XML.

use std::path::Path;
use std::sync::Arc;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use smpi_mpi_core::time::Moment;

use super::element::{Element, error_at};
use super::error::{Cause, OpenError, Origin, PlatformError, TopologyError, ValueError};
use super::settings::Settings;
use super::{values, xml};
use crate::network::platform::graph::{Algorithm, Graph};
use crate::network::platform::link::{FamilyId, LinkSpec, Links, Sharing};
use crate::network::platform::zone::{
    Point, PointId, PointKind, Routing, Star, Zone, ZoneId, Zones,
};
use crate::network::platform::{HostSpec, Layout, Platform, within_host_limit};
use crate::network::profile::Profile;
use crate::network::source::{Location, Source};

const MAX_WARNINGS: usize = 20;
const MAX_SETTINGS: usize = 1000;
/// These three share one set of names.
const POINT: &str = "host, router or zone";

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

/// Reads a file that the platform names.
type Opener<'a> = &'a mut dyn FnMut(&Path) -> Result<Source, OpenError>;

/// `seed` is for stochastic profiles. `search_path` holds the command line's `path` settings.
pub fn read_platform<'o>(
    source: Source,
    seed: u64,
    search_path: &'o [String],
    open: Opener<'o>,
) -> Result<PlatformFile, PlatformError> {
    let root =
        xml::parse(&source.text).map_err(|(place, cause)| error_at(&source, place, cause))?;
    let mut reader = Reader {
        open,
        search_path,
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
    reader.platform(Element::root(&root, &source))?;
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
    pub search_path: &'o [String],
    pub random: ChaCha8Rng,
    pub links: Links,
    pub link_names: FxHashMap<String, FamilyId>,
    pub zones: Zones,
    pub hosts: Vec<(PointId, Arc<HostSpec>)>,
    pub fat_tree_hosts: u32,
    /// By file, and by the id of a `<trace>`.
    pub profiles: FxHashMap<&'a str, Arc<Profile>>,
    pub traces: FxHashMap<&'a str, Arc<Profile>>,
    /// Elements that refer to others by name. They are read last, when all names are known.
    deferred: Vec<(ZoneId, Element<'a>)>,
    pub settings: Settings,
    setting_count: usize,
    warned_of: FxHashSet<&'a str>,
    warnings: Vec<String>,
}

impl<'a> Reader<'a, '_> {
    fn platform(&mut self, root: Element<'a>) -> Result<(), PlatformError> {
        if root.name() != "platform" {
            return Err(root.bare_error(Cause::NotAPlatform(root.name().into())));
        }
        root.required("version", |version| match version.split('.').next() {
            Some("4") => Ok(()),
            _ => Err(Cause::Version(version.into())),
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
            return Err(root.bare_error(Cause::NoHost));
        }
        Ok(())
    }

    fn contents(&mut self, zone: ZoneId, parent: Element<'a>) -> Result<(), PlatformError> {
        for element in parent.children() {
            let is_star = matches!(self.zones.zones[zone as usize].routing, Routing::Star(_));
            match element.name() {
                name @ ("cabinet" | "host_link" | "backbone") if !is_star => {
                    self.warn(element, name, || {
                        format!("<{name}> has no effect outside a zone with Cluster routing, as in SimGrid")
                    });
                    // A route may still name it.
                    if name == "backbone" {
                        self.link(element)?;
                    }
                }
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
                        return Err(element.error(TopologyError::SecondBackbone));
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

    fn setting(&mut self, prop: Element) -> Result<(), PlatformError> {
        self.setting_count += 1;
        if self.setting_count > MAX_SETTINGS {
            return Err(prop.error(Cause::TooManySettings(MAX_SETTINGS)));
        }
        let key = prop.id()?;
        let origin = Origin::File {
            location: prop.location(),
            key: key.into(),
        };
        let value = prop.attribute("value").unwrap_or_default();
        (self.settings.add(key, value, origin)).map_err(|cause| prop.error(cause))
    }

    fn zone(&mut self, parent: ZoneId, element: Element<'a>) -> Result<(), PlatformError> {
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
            .ok_or_else(|| element.error(Cause::MissingAttribute("routing")))?;
        let zone = self.add_zone(parent, routing(), element)?;
        self.contents(zone, element)
    }

    pub fn add_zone(
        &mut self,
        parent: ZoneId,
        routing: Routing,
        element: Element,
    ) -> Result<ZoneId, PlatformError> {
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
    ) -> Result<PointId, PlatformError> {
        let (id, name) = (self.zones.points.len() as PointId, Arc::<str>::from(name));
        let earlier = self.zones.by_name.insert(Arc::clone(&name), id);
        match (earlier.map(|point| self.zones.point(point).kind), kind) {
            // As in SimGrid, a host may take over the name of a zone.
            (None, _) | (Some(PointKind::Zone(_)), PointKind::Host(_)) => {}
            _ => {
                return Err(element.error(Cause::DuplicateName {
                    kind: POINT,
                    name: name.to_string(),
                }));
            }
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
    ) -> Result<PointId, PlatformError> {
        let count =
            within_host_limit(self.hosts.len() as u64 + 1).map_err(|cause| element.error(cause))?;
        let point = self.add_point(zone, name, PointKind::Host(count - 1), element)?;
        self.hosts.push((point, Arc::clone(spec)));
        Ok(point)
    }

    pub fn host(&mut self, zone: ZoneId, element: Element<'a>) -> Result<PointId, PlatformError> {
        let spec = self.host_spec(element)?;
        let point = self.add_host(zone, element.id()?, &spec, element)?;
        self.place(point, element)?;
        Ok(point)
    }

    pub fn host_spec(&mut self, element: Element<'a>) -> Result<Arc<HostSpec>, PlatformError> {
        let speed = speed(element)?;
        let cores = element.optional("core", values::count)?;
        let mut spec = HostSpec {
            speed: Some(speed),
            cores: cores.unwrap_or(1),
            cores_are_given: cores.is_some(),
            ..HostSpec::default()
        };
        if speed == 0.0 {
            spec.variation.factors.push(Arc::new(Profile::always_off()));
        }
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
            // As in SimGrid, the first of two equal properties holds.
            table.get_or_insert(prop.required("value", values::overhead)?);
        }
        Ok(Arc::new(spec))
    }

    /// Notes a point's coordinates, if its zone routes by them.
    fn place(&mut self, point: PointId, element: Element) -> Result<(), PlatformError> {
        let Point { zone, member, .. } = *self.zones.point(point);
        if let Routing::Star(Star {
            coordinates: Some(coordinates),
            ..
        }) = &mut self.zones.zones[zone as usize].routing
        {
            let place = element.optional("coordinates", values::coordinates)?;
            coordinates.extend(place.map(|place| (member, place)));
        }
        Ok(())
    }

    pub fn star(&mut self, zone: ZoneId, element: Element) -> Result<&mut Star, PlatformError> {
        match &mut self.zones.zones[zone as usize].routing {
            Routing::Star(star) => Ok(star),
            _ => Err(element.error(TopologyError::NotInStar)),
        }
    }

    fn link(&mut self, element: Element<'a>) -> Result<FamilyId, PlatformError> {
        let sharing = element.keyword("sharing_policy", &SHARING)?;
        let mut bandwidth = element.required("bandwidth", values::bandwidth)?;
        let latency = element.optional("latency", values::seconds)?.unwrap_or(0.0);
        let latency_profile = self.profile_file(element, "latency_file")?;
        let bandwidth_profile = self.profile_file(element, "bandwidth_file")?;
        if let Some(profile) = bandwidth_profile.as_ref().filter(|_| bandwidth == 0.0) {
            bandwidth = profile.at(Moment::START).unwrap_or(0.0);
        }
        let mut spec = LinkSpec::new(bandwidth, latency, sharing.unwrap_or(Sharing::Shared));
        (spec.latency_profile, spec.variation.value) = (latency_profile, bandwidth_profile);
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
    ) -> Result<FamilyId, PlatformError> {
        let own_name = name.clone();
        let family = self
            .links
            .add(spec, 1, move |_| own_name.clone())
            .map_err(|cause| element.error(cause))?;
        match self.link_names.insert(name.clone(), family) {
            Some(_) => Err(element.error(Cause::DuplicateName { kind: "link", name })),
            None => Ok(family),
        }
    }

    pub fn point_named(&self, name: &str) -> Result<PointId, Cause> {
        let names = self.zones.points.iter().map(|point| &point.name);
        (self.zones.by_name.get(name).copied())
            .ok_or_else(|| Cause::unknown_name(POINT, name, names))
    }

    pub fn family_named(&self, name: &str) -> Result<FamilyId, Cause> {
        (self.link_names.get(name).copied())
            .ok_or_else(|| Cause::unknown_name("link", name, self.link_names.keys()))
    }

    fn ignore_prop(&mut self, prop: Element<'a>) -> Result<(), PlatformError> {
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

    pub fn warn(&mut self, element: Element, subject: &'a str, text: impl FnOnce() -> String) {
        self.warn_at(subject, || (element.location(), text()));
    }

    /// Warns only once about each subject.
    pub fn warn_at(&mut self, subject: &'a str, warning: impl FnOnce() -> (Location, String)) {
        if self.warnings.len() <= MAX_WARNINGS && self.warned_of.insert(subject) {
            let (location, mut text) = warning();
            if self.warnings.len() == MAX_WARNINGS {
                text = "this and more is ignored, without further warning".into();
            }
            self.warnings.push(format!("{location}: {text}"));
        }
    }
}

/// `speed` may be a list, of which `pstate` picks one.
fn speed(element: Element) -> Result<f64, PlatformError> {
    let speeds = || element.attribute("speed").unwrap_or_default().split(',');
    let chosen = element.optional("pstate", |text| {
        let speed = values::whole_number(text).and_then(|state| speeds().nth(state));
        speed.ok_or_else(|| ValueError::UnknownPowerState {
            text: text.into(),
            speeds: speeds().count(),
        })
    })?;
    element.required("speed", |_| {
        values::speed(chosen.or(speeds().next()).unwrap_or_default())
    })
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
