//! The elements that declare hosts together with their links.

use std::sync::Arc;

use super::element::Element;
use super::reader::{Reader, SHARING, positive_bandwidth};
use super::values::{self, count, counts};
use crate::network::platform::cluster::{Cluster, ClusterSpec};
use crate::network::platform::link::{LinkId, LinkSpec};
use crate::network::platform::zone::{PointId, PointKind, Routing, ZoneId};
use crate::network::{Dragonfly, Sharing, Tier, Topology};

/// Bounds the memory that one `<cluster>` can ask for.
const MAX_AFFIX_BYTES: usize = 255;
const MAX_LEVELS: usize = 32;

impl<'a> Reader<'a, '_> {
    pub(super) fn cluster(&mut self, parent: ZoneId, element: Element<'a>) -> Result<(), String> {
        let (id, (prefix, suffix)) = (element.id()?, affixes(element)?);
        let numbers = Arc::new(element.required("radical", values::radical)?);
        let topology = topology(element, numbers.len() as u32)?;
        let is_flat = matches!(topology, Topology::Flat(_));
        let backbone = optional_link(element, "bb_bw", "bb_lat")?;
        if backbone.is_some() && !is_flat {
            self.warn(element, "backbones", || {
                "`bb_bw` has no effect: only a FLAT cluster has a backbone".into()
            });
        }
        let backbone_sharing = element.keyword("bb_sharing_policy", &[SHARING[0], SHARING[3]])?;
        let sharing = match element.keyword("sharing_policy", &SHARING)? {
            Some(Sharing::Fatpipe) => {
                self.warn(element, "fatpipe clusters", || {
                    "a cluster's FATPIPE links are SHARED, as in SimGrid".into()
                });
                Sharing::Shared
            }
            sharing => sharing.unwrap_or(Sharing::Duplex),
        };
        let (link_prefix, link_numbers) = (format!("{id}_link_"), Arc::clone(&numbers));
        let spec = ClusterSpec {
            prefix: format!("{id}_"),
            host_link: Arc::new(move |host| {
                format!("{link_prefix}{}", link_numbers[host as usize])
            }),
            cable: cable(element, sharing)?,
            backbone: backbone.map(|(bandwidth, latency)| {
                LinkSpec::new(
                    bandwidth,
                    latency,
                    backbone_sharing.unwrap_or(Sharing::Shared),
                )
            }),
            limiter: element
                .optional("limiter_link", values::bandwidth)?
                .filter(|&bandwidth| bandwidth > 0.0),
            loopback: optional_link(element, "loopback_bw", "loopback_lat")?
                .map(|(bandwidth, latency)| LinkSpec::loopback(bandwidth, latency)),
            // SimGrid numbers the hosts of all fat trees in one sequence.
            first_position: self.fat_tree_hosts,
            topology,
        };
        if matches!(spec.topology, Topology::FatTree(_)) {
            self.fat_tree_hosts += numbers.len() as u32;
        }
        let cluster = Cluster::new(&spec, &mut self.links).map_err(|cause| element.fault(cause))?;
        let zone = self.add_zone(parent, Routing::Cluster(cluster), element)?;
        let host = self.host_spec(element)?;
        for number in numbers.iter() {
            self.add_host(zone, &format!("{prefix}{number}{suffix}"), &host, element)?;
        }
        if is_flat {
            let default = format!("{prefix}{id}_router{suffix}");
            self.add_point(
                zone,
                element.attribute("router_id").unwrap_or(&default),
                PointKind::Router,
                element,
            )?;
        }
        Ok(())
    }

    pub(super) fn cabinet(&mut self, zone: ZoneId, element: Element<'a>) -> Result<(), String> {
        let (prefix, suffix) = affixes(element)?;
        let (host, cable) = (self.host_spec(element)?, cable(element, Sharing::Duplex)?);
        for number in element.required("radical", values::radical)? {
            let name = format!("{prefix}{number}{suffix}");
            let point = self.add_host(zone, &name, &host, element)?;
            let link = self.add_link(format!("link_{name}"), cable.clone(), element)?;
            self.add_spoke(zone, point, [link.up(0), link.down(0)], element)?;
        }
        Ok(())
    }

    pub(super) fn peer(&mut self, zone: ZoneId, element: Element<'a>) -> Result<(), String> {
        if element.attribute("lat").is_some() {
            self.warn(element, "peer latencies", || {
                "`lat` of <peer> has no effect, as in SimGrid: use the third coordinate".into()
            });
        }
        let (id, point) = (element.id()?, self.host(zone, element)?);
        let mut link = |attribute, direction| {
            let spec = LinkSpec::new(
                element.required(attribute, positive_bandwidth)?,
                0.0,
                Sharing::Shared,
            );
            self.add_link(format!("link_{id}_{direction}"), spec, element)
                .map(|family| family.up(0))
        };
        let spoke = [link("bw_out", "UP")?, link("bw_in", "DOWN")?];
        self.add_spoke(zone, point, spoke, element)
    }

    pub(super) fn host_link(&mut self, zone: ZoneId, element: Element) -> Result<(), String> {
        let point = element.required("id", |name| self.member_named(zone, name))?;
        let link = |attribute| {
            element.required(attribute, |name| {
                self.link_named(name, None).map(|[link, _]| link)
            })
        };
        let spoke = [link("up")?, link("down")?];
        self.add_spoke(zone, point, spoke, element)
    }

    fn add_spoke(
        &mut self,
        zone: ZoneId,
        point: PointId,
        spoke: [LinkId; 2],
        element: Element,
    ) -> Result<(), String> {
        let member = self.zones.point(point).member;
        match self.star(zone, element)?.spokes.insert(member, spoke) {
            Some(_) => Err(element.fault("the host has its links already")),
            None => Ok(()),
        }
    }
}

fn affixes<'a>(element: Element<'a>) -> Result<(&'a str, &'a str), String> {
    let affix = |attribute| match element.attribute(attribute).unwrap_or_default() {
        text if text.len() <= MAX_AFFIX_BYTES => Ok(text),
        _ => Err(element.attribute_fault(
            attribute,
            format!("it may have at most {MAX_AFFIX_BYTES} bytes"),
        )),
    };
    Ok((affix("prefix")?, affix("suffix")?))
}

fn cable(element: Element, sharing: Sharing) -> Result<LinkSpec, String> {
    Ok(LinkSpec::new(
        element.required("bw", positive_bandwidth)?,
        element.required("lat", values::seconds)?,
        sharing,
    ))
}

/// A bandwidth and a latency. Zeros mean that there is no such link.
fn optional_link(
    element: Element,
    bandwidth: &str,
    latency: &str,
) -> Result<Option<(f64, f64)>, String> {
    let rate = element
        .optional(bandwidth, values::bandwidth)?
        .unwrap_or(0.0);
    match (
        rate,
        element.optional(latency, values::seconds)?.unwrap_or(0.0),
    ) {
        (0.0, 0.0) => Ok(None),
        (0.0, _) => {
            Err(element.attribute_fault(latency, format!("it needs a `{bandwidth}` above zero")))
        }
        link => Ok(Some(link)),
    }
}

fn topology(element: Element, hosts: u32) -> Result<Topology, String> {
    type Parser = fn(&str) -> Result<Topology, String>;
    let kinds: [(&str, Option<Parser>); 4] = [
        ("FLAT", None),
        ("FAT_TREE", Some(fat_tree)),
        ("TORUS", Some(torus)),
        ("DRAGONFLY", Some(dragonfly)),
    ];
    let Some(parse) = element.keyword("topology", &kinds)?.flatten() else {
        return match element.attribute("topo_parameters") {
            Some(_) => Err(element.attribute_fault(
                "topo_parameters",
                "a FLAT cluster takes none; is `topology` missing?",
            )),
            None => Ok(Topology::Flat(hosts)),
        };
    };
    element.required("topo_parameters", |text| match parse(text)? {
        topology if topology.hosts() == u64::from(hosts) => Ok(topology),
        topology => Err(format!(
            "its sizes multiply to {} hosts, but `radical` names {hosts}",
            topology.hosts()
        )),
    })
}

fn torus(text: &str) -> Result<Topology, String> {
    counts(text).map(Topology::Torus)
}

fn fat_tree(text: &str) -> Result<Topology, String> {
    let [levels, children, parents, cables] = text.split(';').collect::<Vec<_>>()[..] else {
        return Err(
            "a fat tree is written levels;children;parents;cables, as in 2;4,4;1,2;1,2".into(),
        );
    };
    let (levels, lists) = (
        count(levels)? as usize,
        [counts(children)?, counts(parents)?, counts(cables)?],
    );
    if levels > MAX_LEVELS {
        return Err(format!("a fat tree may have at most {MAX_LEVELS} levels"));
    }
    if lists.iter().any(|list| list.len() != levels) {
        return Err(format!(
            "each of the three lists needs {levels} numbers, one for each level"
        ));
    }
    let tier = |level| Tier {
        children: lists[0][level],
        parents: lists[1][level],
        cables: lists[2][level],
        width: 1.0,
    };
    Ok(Topology::FatTree((0..levels).map(tier).collect()))
}

fn dragonfly(text: &str) -> Result<Topology, String> {
    let lists = text.split(';').map(counts).collect::<Result<Vec<_>, _>>()?;
    let [
        &[groups, global],
        &[chassis, middle],
        &[routers, local],
        &[hosts],
    ] = lists.iter().map(Vec::as_slice).collect::<Vec<_>>()[..]
    else {
        return Err("a dragonfly is written groups,links;chassis,links;routers,links;hosts, as in 3,4;4,3;5,1;2".into());
    };
    Ok(Topology::Dragonfly(Dragonfly {
        groups,
        chassis,
        routers,
        hosts,
        widths: [global, middle, local],
    }))
}
