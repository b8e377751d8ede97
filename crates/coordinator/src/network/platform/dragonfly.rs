//! Dragonflies, with static minimal routes.

use super::cluster::{ClusterSpec, product};
use super::link::{FamilyId, LinkId, Links};
use crate::network::NetworkError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dragonfly {
    pub groups: u32,
    /// In a group.
    pub chassis: u32,
    /// In a chassis.
    pub routers: u32,
    /// On a router.
    pub hosts: u32,
    /// Multiply the bandwidth between groups, between chassis and between routers.
    pub widths: [u32; 3],
}

/// Sets of `size` nodes, with a link between any two of a set.
struct Cliques {
    size: u32,
    links: FamilyId,
}

impl Cliques {
    fn pairs(size: u32) -> u64 {
        u64::from(size) * u64::from(size.saturating_sub(1)) / 2
    }

    /// `node_name` takes a set and a node in it.
    fn new(
        (sets, size, width): (u32, u32, u32),
        spec: &ClusterSpec,
        links: &mut Links,
        node_name: impl Fn(u32, u32) -> String + Send + Sync + 'static,
    ) -> Result<Self, NetworkError> {
        let (pairs, prefix) = (Self::pairs(size), spec.prefix.clone());
        let namer = move |index: u32| {
            let (set, pair) = ((u64::from(index) / pairs) as u32, u64::from(index) % pairs);
            let high = (8 * pair + 1).isqrt().div_ceil(2) as u32;
            let low = (pair - Self::pairs(high)) as u32;
            format!("{prefix}{}-{}", node_name(set, low), node_name(set, high))
        };
        let links = links.add(spec.widened(width.into()), pairs * u64::from(sets), namer)?;
        Ok(Self { size, links })
    }

    fn link(&self, set: u32, from: u32, to: u32) -> LinkId {
        let pair = Self::pairs(from.max(to)) + u64::from(from.min(to));
        self.links.link(
            (u64::from(set) * Self::pairs(self.size) + pair) as u32,
            from > to,
        )
    }
}

#[derive(Clone, Copy)]
struct Router {
    group: u32,
    chassis: u32,
    slot: u32,
}

pub struct DragonflyWiring {
    shape: Dragonfly,
    cables: FamilyId,
    between_groups: Cliques,
    between_chassis: Cliques,
    between_routers: Cliques,
    limiters: Option<FamilyId>,
}

impl DragonflyWiring {
    pub fn new(
        shape: Dragonfly,
        spec: &ClusterSpec,
        links: &mut Links,
    ) -> Result<Self, NetworkError> {
        let Dragonfly {
            groups,
            chassis,
            routers,
            widths,
            ..
        } = shape;
        let in_slot = move |set, nth| {
            format!(
                "router{}",
                (set / routers * chassis + nth) * routers + set % routers
            )
        };
        let in_chassis = move |set, slot| format!("router{}", set * routers + slot);
        Ok(Self {
            shape,
            cables: spec.per_host(links, spec.cable.clone(), "")?,
            between_routers: Cliques::new(
                (groups * chassis, routers, widths[2]),
                spec,
                links,
                in_chassis,
            )?,
            between_chassis: Cliques::new(
                (groups * routers, chassis, widths[1]),
                spec,
                links,
                in_slot,
            )?,
            between_groups: Cliques::new((1, groups, widths[0]), spec, links, |_, group| {
                format!("group{group}")
            })?,
            limiters: spec.switch_limiters(
                links,
                product([groups, chassis, routers]),
                "router".into(),
            )?,
        })
    }

    pub fn route(&self, from: u32, to: u32, path: &mut Vec<LinkId>) {
        let (mut at, goal) = (self.router_of(from), self.router_of(to));
        path.push(self.cables.up(from));
        if at.group != goal.group {
            // A group's link to group g is on router g of its first chassis.
            let gateway = |group, other| Router {
                group,
                chassis: 0,
                slot: other % self.shape.routers,
            };
            let exit = gateway(at.group, goal.group);
            self.change_slot(&mut at, exit.slot, path);
            self.change_chassis(at, 0, path);
            path.extend(self.limiter(exit));
            path.push(self.between_groups.link(0, at.group, goal.group));
            at = gateway(goal.group, at.group);
        }
        if self.change_slot(&mut at, goal.slot, path) {
            // SimGrid's route goes on from the first chassis, even if it was in another.
            at.chassis = 0;
        }
        self.change_chassis(at, goal.chassis, path);
        path.extend(self.limiter(goal));
        path.push(self.cables.down(to));
    }

    fn change_slot(&self, at: &mut Router, slot: u32, path: &mut Vec<LinkId>) -> bool {
        let moves = at.slot != slot;
        if moves {
            path.extend(self.limiter(*at));
            path.push(self.between_routers.link(
                at.group * self.shape.chassis + at.chassis,
                at.slot,
                slot,
            ));
            at.slot = slot;
        }
        moves
    }

    fn change_chassis(&self, at: Router, chassis: u32, path: &mut Vec<LinkId>) {
        if at.chassis != chassis {
            path.extend(self.limiter(at));
            path.push(self.between_chassis.link(
                at.group * self.shape.routers + at.slot,
                at.chassis,
                chassis,
            ));
        }
    }

    fn router_of(&self, host: u32) -> Router {
        let Dragonfly {
            chassis,
            routers,
            hosts,
            ..
        } = self.shape;
        let router = host / hosts;
        Router {
            group: router / routers / chassis,
            chassis: router / routers % chassis,
            slot: router % routers,
        }
    }

    fn limiter(&self, at: Router) -> Option<LinkId> {
        let router = (at.group * self.shape.chassis + at.chassis) * self.shape.routers + at.slot;
        self.limiters.map(|family| family.up(router))
    }
}
