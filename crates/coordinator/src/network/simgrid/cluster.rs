//! The elements that declare hosts together with their links.

use std::sync::Arc;

use super::element::Element;
use super::error::{Cause, PlatformError, TopologyError, ValueError};
use super::reader::{Reader, SHARING};
use super::values::{self, count, counts};
use crate::network::platform::cluster::{Cluster, ClusterSpec};
use crate::network::platform::link::{LinkId, LinkSpec};
use crate::network::platform::zone::{PointId, PointKind, Routing, ZoneId};
use crate::network::{Dragonfly, Sharing, Tier, Topology};

/// Bounds the memory that one `<cluster>` can ask for.
const MAX_AFFIX_BYTES: usize = 255;
const MAX_LEVELS: usize = 32;

impl<'a> Reader<'a, '_> {
    pub(super) fn cluster(
        &mut self,
        parent: ZoneId,
        element: Element<'a>,
    ) -> Result<(), PlatformError> {
        let (id, (prefix, suffix)) = (element.id()?, affixes(element)?);
        let mut numbers = element.required("radical", values::radical)?;
        let topology = topology(element, numbers.len())?;
        let (used, named) = (topology.hosts() as usize, numbers.len());
        if used < named {
            self.warn(element, "surplus hosts", || {
                format!("the topology has {used} hosts, so as in SimGrid only the first {used} of the {named} in `radical` exist")
            });
            numbers.truncate(used);
        }
        let numbers = Arc::new(numbers);
        let is_flat = matches!(topology, Topology::Flat(_));
        if is_flat && element.attribute("topo_parameters").is_some() {
            self.warn(element, "flat parameters", || {
                "`topo_parameters` has no effect on a FLAT cluster; is `topology` missing?".into()
            });
        }
        let backbone = optional_link(element, "bb_bw", "bb_lat")?;
        if is_flat && backbone.is_some_and(|(bandwidth, _)| bandwidth == 0.0) {
            return Err(element.attribute_error("bb_lat", TopologyError::BackboneWithoutBandwidth));
        }
        if backbone.is_some() && !is_flat {
            self.warn(element, "backbones", || {
                "`bb_bw` and `bb_lat` have no effect: only a FLAT cluster has a backbone".into()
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
        let cluster = Cluster::new(&spec, &mut self.links).map_err(|cause| element.error(cause))?;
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

    pub(super) fn cabinet(
        &mut self,
        zone: ZoneId,
        element: Element<'a>,
    ) -> Result<(), PlatformError> {
        let (prefix, suffix) = affixes(element)?;
        let (host, cable) = (self.host_spec(element)?, cable(element, Sharing::Duplex)?);
        for number in element.required("radical", values::radical)? {
            let name = format!("{prefix}{number}{suffix}");
            let point = self.add_host(zone, &name, &host, element)?;
            let link = self.add_link(format!("link_{name}"), cable.clone(), element)?;
            self.add_host_links(zone, point, [link.up(0), link.down(0)], element)?;
        }
        Ok(())
    }

    pub(super) fn peer(&mut self, zone: ZoneId, element: Element<'a>) -> Result<(), PlatformError> {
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
        let up_and_down = [link("bw_out", "UP")?, link("bw_in", "DOWN")?];
        self.add_host_links(zone, point, up_and_down, element)
    }

    pub(super) fn host_link(
        &mut self,
        zone: ZoneId,
        element: Element,
    ) -> Result<(), PlatformError> {
        let point = element.required("id", |name| self.member_named(zone, name))?;
        let link = |attribute| {
            element.required(attribute, |name| {
                self.link_named(name, None).map(|[link, _]| link)
            })
        };
        let up_and_down = [link("up")?, link("down")?];
        self.add_host_links(zone, point, up_and_down, element)
    }

    fn add_host_links(
        &mut self,
        zone: ZoneId,
        point: PointId,
        up_and_down: [LinkId; 2],
        element: Element,
    ) -> Result<(), PlatformError> {
        let member = self.zones.point(point).member;
        match self
            .star(zone, element)?
            .host_links
            .insert(member, up_and_down)
        {
            Some(_) => Err(element.error(TopologyError::SecondHostLink)),
            None => Ok(()),
        }
    }
}

fn affixes<'a>(element: Element<'a>) -> Result<(&'a str, &'a str), PlatformError> {
    let affix = |attribute| match element.attribute(attribute).unwrap_or_default() {
        text if text.len() <= MAX_AFFIX_BYTES => Ok(text),
        _ => Err(element.attribute_error(attribute, ValueError::TooLong(MAX_AFFIX_BYTES))),
    };
    Ok((affix("prefix")?, affix("suffix")?))
}

fn positive_bandwidth(text: &str) -> Result<f64, ValueError> {
    values::above_zero(values::bandwidth(text)?)
}

fn cable(element: Element, sharing: Sharing) -> Result<LinkSpec, PlatformError> {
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
) -> Result<Option<(f64, f64)>, PlatformError> {
    let bandwidth = element.optional(bandwidth, values::bandwidth)?;
    let latency = element.optional(latency, values::seconds)?;
    let link = (bandwidth.unwrap_or(0.0), latency.unwrap_or(0.0));
    Ok(Some(link).filter(|&link| link != (0.0, 0.0)))
}

/// `named` is the number of hosts in `radical`, which may be more than the topology has.
fn topology(element: Element, named: usize) -> Result<Topology, PlatformError> {
    type Parser = fn(&str) -> Result<Topology, Cause>;
    let kinds: [(&str, Option<Parser>); 4] = [
        ("FLAT", None),
        ("FAT_TREE", Some(fat_tree)),
        ("TORUS", Some(torus)),
        ("DRAGONFLY", Some(dragonfly)),
    ];
    let Some(parse) = element.keyword("topology", &kinds)?.flatten() else {
        return Ok(Topology::Flat(named as u32));
    };
    element.required("topo_parameters", |text| {
        let topology = parse(text)?;
        match topology.hosts() {
            needed if needed > named as u64 => {
                Err(Cause::from(TopologyError::TooFewHosts { needed, named }))
            }
            _ => Ok(topology),
        }
    })
}

fn torus(text: &str) -> Result<Topology, Cause> {
    Ok(Topology::Torus(counts(text)?))
}

fn fat_tree(text: &str) -> Result<Topology, Cause> {
    let [levels, children, parents, cables] = text.split(';').collect::<Vec<_>>()[..] else {
        return Err(TopologyError::MalformedFatTree.into());
    };
    let (levels, lists) = (
        count(levels)? as usize,
        [counts(children)?, counts(parents)?, counts(cables)?],
    );
    if levels > MAX_LEVELS {
        return Err(TopologyError::TooManyLevels(MAX_LEVELS).into());
    }
    if lists.iter().any(|list| list.len() != levels) {
        return Err(TopologyError::UnevenLevels(levels).into());
    }
    let tier = |level| Tier {
        children: lists[0][level],
        parents: lists[1][level],
        cables: lists[2][level],
        width: 1.0,
    };
    Ok(Topology::FatTree((0..levels).map(tier).collect()))
}

fn dragonfly(text: &str) -> Result<Topology, Cause> {
    let lists = text.split(';').map(counts).collect::<Result<Vec<_>, _>>()?;
    let [
        &[groups, global],
        &[chassis, middle],
        &[routers, local],
        &[hosts, ..],
    ] = lists.iter().map(Vec::as_slice).collect::<Vec<_>>()[..]
    else {
        return Err(TopologyError::MalformedDragonfly.into());
    };
    Ok(Topology::Dragonfly(Dragonfly {
        groups,
        chassis,
        routers,
        hosts,
        widths: [global, middle, local],
    }))
}
