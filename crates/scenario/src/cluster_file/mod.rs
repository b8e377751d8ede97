//! Cluster files. `docs/cluster-files.md` describes the format.
//!
//! Recordings hold these files as they were written. So the defaults belong to the format's
//! version, and a change to one needs a new version.

mod channel;
mod sites;
mod table;
#[cfg(test)]
mod tests;
pub mod values;

use smpi_coordinator::network::{Channel, ClusterFigures, Progress, SiteLinkSpec, Source};
use smpi_mpi_core::collective::Library;
use toml::de::DeTable;

pub use self::channel::GivenChannel;
pub use self::sites::Site;
pub use self::table::ClusterFileError;
use self::table::{Result, Table, error_at};
use self::values::{Kind, Rate, count, factor, parsed};
use crate::TopologyFlag;

pub const VERSION: u32 = 1;
const MAX_BYTES: usize = 1 << 20;

const KEYS: [&str; 11] = [
    "version",
    "library",
    "progress",
    "nodes",
    "cores",
    "topology",
    "network",
    "node",
    "between_sockets",
    "site",
    "link",
];
const NODE_KEYS: [&str; 4] = ["sockets", "speed", "copy_bandwidth", "reduce_bandwidth"];

/// What a file says, without defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterFile {
    pub library: Option<Library>,
    pub progress: Option<Progress>,
    /// In all sites together. `None`: as many as the job needs.
    pub nodes: Option<u32>,
    pub cores: Option<u32>,
    pub topology: Option<TopologyFlag>,
    pub network: GivenChannel,
    pub node: GivenChannel,
    pub between_sockets: Option<GivenChannel>,
    pub sockets: Option<u32>,
    /// How many times faster than this machine a core computes.
    pub speed: Option<f64>,
    pub copy_bandwidth: Option<f64>,
    pub reduce_bandwidth: Option<f64>,
    pub sites: Vec<Site>,
    pub links: Vec<SiteLinkSpec>,
}

/// One figure, as a file would give it.
pub struct Term {
    pub table: &'static str,
    pub key: &'static str,
    pub value: String,
    pub is_given: bool,
}

impl ClusterFile {
    pub fn read(source: &Source) -> Result<Self> {
        if source.text.len() > MAX_BYTES {
            return Err(error_at(source, 0, "a cluster file may have at most 1 MiB"));
        }
        if source.text.trim_start().starts_with('<') {
            return Err(error_at(
                source,
                0,
                "this is not a cluster file; SimGrid's XML goes with --platform",
            ));
        }
        let document = DeTable::parse(&source.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let mut mistake = error_at(source, offset, error.message());
            // Quoting the line lets a look-alike character in it be named.
            if let Some(line) = source.text.lines().nth(mistake.location.line - 1) {
                mistake.cause += &format!(", in `{:.80}`", line.replace(char::is_control, " "));
            }
            mistake
        })?;
        let top = Table::new(
            source,
            "the top of a cluster file".into(),
            0,
            document.get_ref(),
        );
        // A file without a version is of the first.
        if let Some(version) = top
            .get("version", count)?
            .filter(|&version| version > VERSION)
        {
            return Err(top.error("version", format!("this smpi reads cluster files of version {VERSION}, not {version}: a newer smpi may read it")));
        }
        top.allow(&KEYS)?;

        let (sites, links) = sites::read(&top)?;
        let mut nodes = top.get("nodes", count)?;
        if !sites.is_empty() {
            let sum = sites.iter().map(|site| site.nodes).sum();
            if nodes.replace(sum).is_some_and(|given| given != sum) {
                return Err(top.error("nodes", format!("the sites have {sum} nodes")));
            }
        }
        let mut file = Self {
            library: top.get("library", parsed)?,
            progress: top.get("progress", parsed)?,
            cores: top.get("cores", count)?,
            topology: sites::read_topology(&top, nodes.filter(|_| sites.is_empty()))?,
            nodes,
            sites,
            links,
            ..Self::default()
        };
        file.read_network(&top)?;
        file.read_node(&top)?;
        Ok(file)
    }

    fn read_network(&mut self, top: &Table) -> Result<()> {
        let Some(table) = top.table("network")? else {
            let cause = "a cluster file needs a [network] with `latency` and `bandwidth`, unless it has `nodes = 1`";
            return (self.nodes == Some(1))
                .then_some(())
                .ok_or_else(|| top.error("", cause));
        };
        table.allow(GivenChannel::KEYS)?;
        self.network = GivenChannel::read(&table)?;
        self.network
            .latency
            .ok_or_else(|| table.missing("latency"))?;
        self.network
            .bandwidth
            .ok_or_else(|| table.missing("bandwidth"))?;
        Ok(())
    }

    fn read_node(&mut self, top: &Table) -> Result<()> {
        let keys = GivenChannel::KEYS.iter().copied();
        let keys: Vec<_> = keys
            .filter(|key| !GivenChannel::LINK_KEYS.contains(key))
            .collect();
        if let Some(table) = top.table("node")? {
            table.allow(&[&keys[..], &NODE_KEYS].concat())?;
            self.node = GivenChannel::read(&table)?;
            self.sockets = table.get("sockets", count)?;
            self.speed = table.get("speed", factor)?;
            self.copy_bandwidth = table.get("copy_bandwidth", Rate::read)?;
            self.reduce_bandwidth = table.get("reduce_bandwidth", Rate::read)?;
            if self.cores.is_some_and(|cores| self.sockets > Some(cores)) {
                return Err(table.error("sockets", "a node has more `sockets` than `cores`"));
            }
        }
        if let Some(table) = top.table("between_sockets")? {
            table.allow(&keys)?;
            if self.sockets < Some(2) {
                return Err(table.error(
                    "",
                    "[between_sockets] needs `sockets = 2` or more in [node]",
                ));
            }
            self.between_sockets = Some(GivenChannel::read(&table)?);
        }
        Ok(())
    }

    /// The figures with their defaults, for nodes with so many cores.
    pub fn figures(&self, cores: u32) -> ClusterFigures {
        let limits = |rdma| self.library.map(|library| library.eager_limits(rdma));
        let network = self.network.network(|rdma| Some(limits(rdma)?.network));
        let mut defaults = ClusterFigures::new(network, cores);
        if let Some(limits) = limits(defaults.network.rdma) {
            defaults.node.eager_limit = limits.node;
        }
        let node = self.node.memory(&defaults.node);
        let between_sockets = self.between_sockets.as_ref();
        ClusterFigures {
            between_sockets: between_sockets.map(|given| given.memory(&node)),
            node,
            sockets: self.sockets.unwrap_or(defaults.sockets),
            copy_bandwidth: self.copy_bandwidth.unwrap_or(defaults.copy_bandwidth),
            reduce_bandwidth: self.reduce_bandwidth.unwrap_or(defaults.reduce_bandwidth),
            progress: self.progress.unwrap_or(defaults.progress),
            network: defaults.network,
        }
    }

    /// Each of the `figures`, and whether this file gives it.
    pub fn terms(&self, figures: &ClusterFigures) -> Vec<Term> {
        let memory = |table, given: &GivenChannel, channel: &Channel| {
            let terms = given.terms(table, channel).into_iter();
            terms.filter(|term| !GivenChannel::LINK_KEYS.contains(&term.key))
        };
        let processor = [
            (
                "sockets",
                figures.sockets.to_string(),
                self.sockets.is_some(),
            ),
            (
                "speed",
                self.speed.unwrap_or(1.0).to_string(),
                self.speed.is_some(),
            ),
            (
                "copy_bandwidth",
                Rate::write(&figures.copy_bandwidth),
                self.copy_bandwidth.is_some(),
            ),
            (
                "reduce_bandwidth",
                Rate::write(&figures.reduce_bandwidth),
                self.reduce_bandwidth.is_some(),
            ),
        ];
        let mut terms = match self.network.latency {
            Some(_) => self.network.terms("network", &figures.network),
            None => Vec::new(),
        };
        terms.extend(processor.map(|(key, value, is_given)| Term {
            table: "node",
            key,
            value,
            is_given,
        }));
        terms.extend(memory("node", &self.node, &figures.node));
        if let (Some(given), Some(channel)) = (&self.between_sockets, &figures.between_sockets) {
            terms.extend(memory("between_sockets", given, channel));
        }
        terms
    }
}

impl Term {
    /// Its name, value and origin, for a table. `if_given` is the origin of what is no default.
    pub fn row(&self, if_given: &str) -> [String; 3] {
        let name = format!("{}.{}", self.table, self.key);
        let origin = if self.is_given { if_given } else { "default" };
        [name, self.summary(), origin.into()]
    }

    /// The value on one line, for people.
    fn summary(&self) -> String {
        match self.value.matches('[').count() {
            0 => self.value.replace('"', ""),
            1 => "none".into(),
            brackets => format!("{} sizes", brackets - 1),
        }
    }
}
