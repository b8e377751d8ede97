//! The machine that flags and a cluster file describe, where there is no platform file.

use anyhow::{Result, anyhow, ensure};
use smpi_coordinator::network::{ClusterFigures, Platform, SiteSpec, Source};
use smpi_mpi_core::collective::Library;
use smpi_mpi_core::group::MAX_PROCESSES;
use smpi_mpi_core::time::Span;

use crate::cluster_file::{ClusterFile, GivenChannel};
use crate::units::Bandwidth;
use crate::{Net, NetworkArgs, Preset, TopologyFlag};

const DEFAULT_LATENCY: Span = Span::from_micros(25);
const DEFAULT_BANDWIDTH: Bandwidth = Bandwidth(1.25e9);

/// A cluster file under the flags that override it.
pub struct Machine<'a> {
    flags: &'a NetworkArgs,
    pub file: ClusterFile,
}

impl NetworkArgs {
    /// Without `--net`, the file is one that gives only the latency and the bandwidth.
    pub fn machine(&self) -> Result<Machine<'_>> {
        let file = match &self.net {
            None | Some(Net::RealTime) => ClusterFile {
                network: GivenChannel {
                    latency: Some(self.latency.unwrap_or(DEFAULT_LATENCY).seconds()),
                    bandwidth: Some(self.bandwidth.unwrap_or(DEFAULT_BANDWIDTH).0),
                    ..GivenChannel::default()
                },
                ..ClusterFile::default()
            },
            Some(net) => {
                let text = match Preset::named(&net.to_string()) {
                    Some(preset) => self.files.keep(&net.stored_name(), preset.text),
                    None => self.files.read(&net.stored_name())?,
                };
                let name = net.to_string();
                ClusterFile::read(&Source { name, text })?
            }
        };
        Ok(Machine { flags: self, file })
    }
}

impl Machine<'_> {
    /// The ranks fill the cores that a file gives its nodes.
    pub fn ranks_per_host(&self) -> u32 {
        let cores = (self.file.cores).map(|cores| self.flags.cores_per_host.unwrap_or(cores));
        self.flags.ranks_per_host.or(cores).unwrap_or(1)
    }

    pub fn cores(&self) -> u32 {
        let given = self.flags.cores_per_host.or(self.file.cores);
        given.unwrap_or(self.ranks_per_host())
    }

    pub fn library(&self) -> Option<Library> {
        self.flags.library.or(self.file.library)
    }

    pub fn topology(&self) -> Option<&TopologyFlag> {
        self.flags.topology.as_ref().or(self.file.topology.as_ref())
    }

    /// The latency between the nearest two hosts, and the bandwidth of each link.
    pub fn link(&self) -> (Span, Bandwidth) {
        let network = self.file.figures(1).network;
        (
            (self.flags.latency).unwrap_or(Span::from_seconds(network.latency)),
            self.flags.bandwidth.unwrap_or(Bandwidth(network.bandwidth)),
        )
    }

    pub fn figures(&self) -> ClusterFigures {
        let (flags, mut figures) = (self.flags, self.file.figures(self.cores()));
        figures.progress = flags.progress.unwrap_or(figures.progress);
        // The file's eager limits are those of its own library.
        if let Some(library) = flags.library.filter(|it| Some(*it) != self.file.library) {
            let limits = library.eager_limits(figures.network.rdma);
            figures = figures.with_eager_limits(limits.network, limits.node);
        }
        if let Some(limit) = flags.eager_limit {
            figures = figures.with_eager_limits(limit, limit);
        }
        if flags.net.is_some() {
            if let Some(latency) = flags.latency {
                figures.network = figures.network.with_latency(latency.seconds());
            }
            if let Some(Bandwidth(bandwidth)) = flags.bandwidth {
                figures.network = figures.network.with_bandwidth(bandwidth);
            }
        }
        figures
    }

    pub(crate) fn platform(&self, ranks: usize) -> Result<Platform> {
        ensure!(
            ranks <= MAX_PROCESSES,
            "a job may have at most {MAX_PROCESSES} ranks"
        );
        let per_host = self.ranks_per_host();
        let needed = (ranks as u32).div_ceil(per_host);
        let too_few = format!("too few for {ranks} ranks at {per_host} per host");
        if let (Some(net), Some(nodes)) = (&self.flags.net, self.file.nodes) {
            ensure!(
                nodes >= needed,
                "{net} has `nodes = {nodes}`, {too_few}: add nodes, or raise --ranks-per-host"
            );
        }
        let site = |name: &str, nodes: Option<u32>, own: Option<&TopologyFlag>| {
            let flag = (self.flags.topology.as_ref().or(own).or(self.topology()))
                .cloned()
                .unwrap_or_default();
            let topology = flag.build(nodes.unwrap_or(needed));
            let places = topology.hosts();
            match nodes {
                Some(nodes) => ensure!(
                    places >= nodes.into(),
                    "{flag} has {places} hosts, too few for {nodes} nodes"
                ),
                None => ensure!(
                    places >= needed.into(),
                    "{flag} has {places} hosts, {too_few}: enlarge it, or raise --ranks-per-host"
                ),
            }
            let hosts = nodes.unwrap_or(places.try_into().unwrap_or(u32::MAX));
            Ok(SiteSpec {
                name: name.into(),
                topology,
                hosts,
            })
        };
        let sites = match &self.file.sites[..] {
            [] => vec![site("", self.file.nodes, None)?],
            sites => (sites.iter())
                .map(|it| site(&it.name, Some(it.nodes), it.topology.as_ref()))
                .collect::<Result<_>>()?,
        };
        let (latency, Bandwidth(bandwidth)) = self.link();
        Platform::of_sites(
            sites,
            &self.file.links,
            latency.seconds(),
            bandwidth,
            self.cores(),
        )
        .map(|it| it.with_given_cores(self.flags.cores_per_host.or(self.file.cores).is_some()))
        .map_err(|cause| {
            anyhow!(
                "--topology {}: {cause}",
                self.topology().cloned().unwrap_or_default()
            )
        })
    }

    /// The shape, the bandwidth and the latency.
    pub(crate) fn describe(&self) -> Vec<String> {
        let (latency, bandwidth) = self.link();
        let shape = match (self.file.sites.len(), self.topology()) {
            _ if self.file.network.latency.is_none() => return vec!["one node".into()],
            (sites @ 2.., _) => format!("{sites} sites"),
            (_, Some(topology)) => topology.to_string(),
            (_, None) => "one switch".into(),
        };
        vec![shape, bandwidth.to_string(), latency.to_string()]
    }
}
