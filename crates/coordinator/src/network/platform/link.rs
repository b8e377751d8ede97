//! Links, described by families so that a large cluster costs no memory per link.

use std::sync::Arc;

use crate::network::NetworkError;
use crate::network::profile::{Profile, Variation};

const MAX_LINKS: u64 = 1 << 26;

/// Names the n-th member of a set.
pub type Namer = Arc<dyn Fn(u32) -> String + Send + Sync>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharing {
    /// One capacity for each direction.
    #[default]
    Duplex,
    /// One capacity for both directions.
    Shared,
    /// Each flow has the whole capacity.
    Fatpipe,
}

#[derive(Clone, Debug, Default)]
pub struct LinkSpec {
    /// In bytes per second.
    pub bandwidth: f64,
    /// In seconds.
    pub latency: f64,
    pub sharing: Sharing,
    pub variation: Variation,
    pub latency_profile: Option<Arc<Profile>>,
    /// Whether it is a loopback or a limiter, which is inside a host or a switch and is no cable.
    pub internal: bool,
}

impl LinkSpec {
    /// A link without bandwidth is down for ever, so that a message which needs it gets an error.
    pub fn new(bandwidth: f64, latency: f64, sharing: Sharing) -> Self {
        let mut spec = Self {
            bandwidth,
            latency,
            sharing,
            ..Self::default()
        };
        if bandwidth == 0.0 {
            spec.variation.factors.push(Arc::new(Profile::always_off()));
        }
        spec
    }

    pub fn loopback(bandwidth: f64, latency: f64) -> Self {
        Self {
            internal: true,
            ..Self::new(bandwidth, latency, Sharing::Fatpipe)
        }
    }

    pub fn varies(&self) -> bool {
        !self.variation.is_constant() || self.latency_profile.is_some()
    }
}

/// Links that differ only in name.
#[derive(Clone)]
pub struct Family {
    pub spec: LinkSpec,
    pub count: u32,
    pub namer: Namer,
}

/// One link, or one direction of a duplex link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId {
    family: u32,
    index: u32,
    down: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct FamilyId {
    family: u32,
    duplex: bool,
}

impl FamilyId {
    pub fn link(self, index: u32, down: bool) -> LinkId {
        LinkId {
            family: self.family,
            index,
            down: down && self.duplex,
        }
    }

    pub fn up(self, index: u32) -> LinkId {
        self.link(index, false)
    }

    pub fn down(self, index: u32) -> LinkId {
        self.link(index, true)
    }

    pub fn is_duplex(self) -> bool {
        self.duplex
    }
}

#[derive(Default)]
pub struct Links {
    families: Vec<Family>,
    total: u64,
}

impl Links {
    /// The link between processes on one host, where the platform gives no other.
    pub const LOOPBACK: LinkId = LinkId {
        family: 0,
        index: 0,
        down: false,
    };
    pub const LOOPBACK_BANDWIDTH: f64 = 10e9;

    pub fn with_loopback() -> Self {
        let spec = LinkSpec::loopback(Self::LOOPBACK_BANDWIDTH, 0.0);
        let loopback = Family {
            spec,
            count: 1,
            namer: Arc::new(|_| "loopback".into()),
        };
        Self {
            families: vec![loopback],
            total: 1,
        }
    }

    pub fn add(
        &mut self,
        spec: LinkSpec,
        count: u64,
        namer: impl Fn(u32) -> String + Send + Sync + 'static,
    ) -> Result<FamilyId, NetworkError> {
        self.total = self.total.saturating_add(count);
        if self.total > MAX_LINKS {
            return Err(NetworkError::TooManyLinks(MAX_LINKS));
        }
        let id = FamilyId {
            family: self.families.len() as u32,
            duplex: spec.sharing == Sharing::Duplex,
        };
        self.families.push(Family {
            spec,
            count: count as u32,
            namer: Arc::new(namer),
        });
        Ok(id)
    }

    pub fn families(&self) -> &[Family] {
        &self.families
    }

    pub fn cables_mut(&mut self) -> impl Iterator<Item = &mut LinkSpec> {
        self.families
            .iter_mut()
            .map(|family| &mut family.spec)
            .filter(|spec| !spec.internal)
    }

    pub fn spec(&self, link: LinkId) -> &LinkSpec {
        &self.families[link.family as usize].spec
    }

    pub fn spec_mut(&mut self, link: LinkId) -> &mut LinkSpec {
        &mut self.families[link.family as usize].spec
    }

    pub fn name(&self, link: LinkId) -> String {
        let family = &self.families[link.family as usize];
        let direction = match (family.spec.sharing, link.down) {
            (Sharing::Duplex, false) => "_UP",
            (Sharing::Duplex, true) => "_DOWN",
            _ => "",
        };
        (family.namer)(link.index) + direction
    }

    /// The link of that name. Without `_UP` or `_DOWN`, a duplex link is both its directions.
    pub fn named(&self, name: &str) -> Vec<LinkId> {
        for (family, Family { spec, count, namer }) in (0..).zip(&self.families) {
            let id = FamilyId {
                family,
                duplex: spec.sharing == Sharing::Duplex,
            };
            for index in 0..*count {
                match (name.strip_prefix(&namer(index)), id.duplex) {
                    (Some(""), true) => return vec![id.up(index), id.down(index)],
                    (Some(""), false) | (Some("_UP"), true) => return vec![id.up(index)],
                    (Some("_DOWN"), true) => return vec![id.down(index)],
                    _ => {}
                }
            }
        }
        Vec::new()
    }
}
