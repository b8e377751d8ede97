//! From flags and files to a simulated machine.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use smpi_coordinator::network::simgrid::{PlatformFile, Settings, read_platform};
use smpi_coordinator::network::{
    Distribution, Disturbances, Jitter, Model, Network, NetworkSpec, Placement, Platform, Progress,
    Scenario, Slowdown, Source,
};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::group::MAX_PROCESSES;

use crate::disturbance::{parse_cut, parse_slowdown};
use crate::{Compute, NetworkArgs, hostfile};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ModelKind {
    Plain,
    Cluster,
    SimGrid,
}

impl NetworkArgs {
    /// The machine for a job of `ranks` processes, or `None` under `--net none`.
    pub fn resolve(&self, ranks: usize) -> Result<Option<Scenario>> {
        self.check_conflicts()?;
        if self.is_real_time() {
            return Ok(None);
        }
        let mut settings = self.settings()?;
        let (kind, machine) = (self.model_kind()?, self.machine()?);
        let (platform, mut warnings) = match &self.platform {
            Some(path) => {
                let file = self.read_platform(path, &settings)?;
                settings.fall_back_on(file.settings);
                (file.platform, file.warnings)
            }
            None => (machine.platform(ranks)?, Vec::new()),
        };
        let model = match kind {
            ModelKind::SimGrid => settings.simgrid_model()?,
            ModelKind::Cluster => Model::cluster(machine.figures()),
            ModelKind::Plain => Model::plain(match machine.library() {
                Some(_) => machine.figures().network.eager_limit,
                None => Model::DEFAULT_EAGER_LIMIT,
            }),
        };
        let mut spec = NetworkSpec {
            placement: self.placement(
                &platform,
                machine.ranks_per_host(),
                kind == ModelKind::SimGrid,
            )?,
            disturbances: self.disturbances()?,
            speed_factor: machine.file.speed.unwrap_or(1.0),
            ..NetworkSpec::new(platform, model.clone(), ranks)
        };
        settings.tune_network(&mut spec)?;
        match (kind, self.eager_limit) {
            (ModelKind::Cluster, _) if spec.model != model => {
                spec.model = model;
                warnings.push("SimGrid's settings for messages have no effect on the cluster model: add --model plain or --model simgrid".into());
            }
            (ModelKind::Plain, Some(limit)) => {
                (spec.model.eager_limit, spec.model.departure_limit) = (limit, limit);
            }
            (ModelKind::SimGrid, Some(limit)) => {
                spec.model.eager_limit = limit;
                spec.model.departure_limit = spec.model.departure_limit.min(limit);
            }
            _ => {}
        }
        spec.model.poll_cost = self.poll_cost.unwrap_or(spec.model.poll_cost);
        if let Some(Compute::Speed(factor)) = self.compute {
            spec.speed_factor *= factor;
        }

        let mut scenario = Scenario {
            warnings,
            algorithms: match machine.library() {
                Some(library) => Algorithms::of_library(library),
                None if kind == ModelKind::SimGrid => Algorithms::simgrid(),
                None => Algorithms::default(),
            },
            ..Scenario::new(Network::new(spec)?)
        };
        settings.tune_scenario(&mut scenario)?;
        self.choose_algorithms(&mut scenario)?;
        scenario.algorithms.shares_memory = kind == ModelKind::Cluster;
        if self.exact_sharing {
            scenario.network.share_exactly();
        }
        if self.version_1_selectors {
            scenario.algorithms.use_version_1_selectors();
        }
        if let Some(compute) = self.compute {
            scenario.measure_compute = compute != Compute::Off;
        }
        if !scenario.measure_compute && !self.slow_host.is_empty() {
            scenario
                .warnings
                .push("--slow-host has no effect, since computing takes no time".into());
        }
        let Disturbances { hosts, links, .. } = self.disturbances()?;
        for Slowdown { name, .. } in hosts.iter().chain(&links) {
            if is_empty_host(&scenario.network, ranks, name) {
                scenario
                    .warnings
                    .push(format!("`{name}` is disturbed, but no rank starts there"));
            }
        }
        Ok(Some(scenario))
    }

    /// As under `smpirun`: a rank for each slot of the hostfile, or else for each host.
    pub fn default_ranks(&self) -> Result<Option<usize>> {
        let Some(path) = &self.platform else {
            return Ok(None);
        };
        let platform = self.read_platform(path, &self.settings()?)?.platform;
        let per_host = self.machine()?.ranks_per_host();
        let Placement { slots, per_slot } = self.placement(&platform, per_host, false)?;
        Ok(Some(
            slots.map_or(platform.host_count() as usize, |slots| slots.len()) * per_slot as usize,
        ))
    }

    pub(crate) fn model_kind(&self) -> Result<ModelKind> {
        let names_a_model = self.settings()?.names_a_model();
        let kind = match &self.model {
            _ if self.has_model("simgrid") => ModelKind::SimGrid,
            Some(model) if names_a_model => bail!(
                "--cfg=network/model names one of SimGrid's models, so it cannot go with --model {model}"
            ),
            _ if self.has_model("cluster") => ModelKind::Cluster,
            None if self.platform.is_some() || names_a_model => ModelKind::SimGrid,
            None if self.net.is_some() => ModelKind::Cluster,
            _ => ModelKind::Plain,
        };
        ensure!(
            kind != ModelKind::Cluster || self.platform.is_none(),
            "a platform file lacks the figures that --model cluster needs: describe the machine in a cluster file"
        );
        ensure!(
            kind == ModelKind::Cluster || self.progress != Some(Progress::InCalls),
            "--progress calls needs the cluster model: add --net or --model cluster"
        );
        Ok(kind)
    }

    fn check_conflicts(&self) -> Result<()> {
        let flags = self.flags();
        let mut given = flags.iter().filter_map(|flag| flag.split('=').next());
        if self.is_real_time() {
            if let Some(flag) = given.find(|flag| !["--net", "--compute", "--seed"].contains(flag))
            {
                bail!("--net none simulates nothing, so it cannot go with {flag}");
            }
        } else if self.platform.is_some() {
            if let Some(flag) =
                given.find(|flag| ["--net", "--topology", "--cores-per-host"].contains(flag))
            {
                bail!("the platform file describes the machine, so it cannot go with {flag}");
            }
        } else {
            ensure!(
                self.hostfile.is_none(),
                "a hostfile names the hosts of a platform file, and there is no --platform"
            );
        }
        ensure!(
            self.jitter.is_some() || self.jitter_distribution.is_none(),
            "--jitter-distribution needs --jitter"
        );
        Ok(())
    }

    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        self.cfg
            .iter()
            .try_for_each(|text| settings.add_flag(text))?;
        Ok(settings)
    }

    fn source(&self, path: &Path) -> Result<Source> {
        Ok(Source {
            name: path.display().to_string(),
            text: self.files.read(path)?,
        })
    }

    fn read_platform(&self, path: &Path, settings: &Settings) -> Result<PlatformFile> {
        // SimGrid looks beside the platform file, and in the working directory.
        let mut open = |name: &Path| {
            let beside = self.source(&path.parent().unwrap_or(path).join(name));
            beside.or_else(|error| self.source(name).map_err(|_| error.into()))
        };
        let (source, seed) = (self.source(path)?, self.seed.unwrap_or(0));
        let mut file = read_platform(source, seed, settings.search_path(), &mut open)?;
        file.platform.override_cables(
            self.latency.map(|latency| latency.seconds()),
            self.bandwidth.map(|bandwidth| bandwidth.0),
        );
        if self.latency.is_some() || self.bandwidth.is_some() {
            file.warnings.push(format!(
                "every link of {} gets the --bandwidth, and half the --latency, that is given",
                path.display()
            ));
        }
        Ok(file)
    }

    fn placement(&self, platform: &Platform, per_slot: u32, is_simgrid: bool) -> Result<Placement> {
        let slots = match &self.hostfile {
            Some(path) => Some(self.hostfile_slots(path, platform)?),
            None if is_simgrid && self.platform.is_some() => {
                let mut hosts: Vec<_> = (0..platform.host_count()).collect();
                hosts.sort_by_cached_key(|&host| platform.host_name(host));
                Some(hosts)
            }
            None => None,
        };
        Ok(Placement { slots, per_slot })
    }

    fn hostfile_slots(&self, path: &Path, platform: &Platform) -> Result<Vec<u32>> {
        let mut slots = Vec::new();
        for entry in hostfile::parse(path, &self.files.read(path)?)? {
            let locate = |cause| {
                anyhow!(
                    "{}:{}:{}: {cause}",
                    path.display(),
                    entry.line,
                    entry.column
                )
            };
            let host =
                (platform.host_named(&entry.name)).map_err(|cause| locate(cause.to_string()))?;
            slots.resize(slots.len() + entry.slots.unwrap_or(1), host);
            if slots.len() > MAX_PROCESSES {
                return Err(locate(format!(
                    "a hostfile may have at most {MAX_PROCESSES} slots"
                )));
            }
        }
        Ok(slots)
    }

    fn disturbances(&self) -> Result<Disturbances> {
        let parse = |flag: &str, values: &[String], parse: fn(&str) -> Result<Slowdown, String>| {
            let parse =
                |value: &String| parse(value).map_err(|cause| anyhow!("--{flag} {value}: {cause}"));
            values.iter().map(parse).collect::<Result<Vec<_>>>()
        };
        let name = self.jitter_distribution.as_deref().unwrap_or_default();
        let named = Distribution::NAMES
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        let distribution = named
            .map(|(_, distribution)| distribution)
            .unwrap_or_default();
        Ok(Disturbances {
            jitter: self
                .jitter
                .map(|mean| Jitter::new(mean, distribution, self.seed.unwrap_or(0))),
            hosts: parse("slow-host", &self.slow_host, parse_slowdown)?,
            links: [
                parse("slow-link", &self.slow_link, parse_slowdown)?,
                parse("cut-link", &self.cut_link, parse_cut)?,
            ]
            .concat(),
        })
    }

    fn choose_algorithms(&self, scenario: &mut Scenario) -> Result<()> {
        for choice in &self.collective {
            let Some((call, algorithm)) = choice
                .split_once('=')
                .map(|(call, algorithm)| (call.trim(), algorithm.trim()))
            else {
                bail!("--collective {choice}: expected CALL=ALGORITHM, such as allreduce=ring");
            };
            scenario
                .algorithms
                .choose(call, algorithm)
                .map_err(|cause| anyhow!("--collective {choice}: {cause}"))?;
            if Algorithms::is_vendor_selector(algorithm) {
                scenario.warnings.push(format!(
                    "{choice} stands for our own choice of algorithm by size"
                ));
            }
        }
        Ok(())
    }
}

/// Whether `name` is a host without ranks, or the link that is named after one.
fn is_empty_host(network: &Network, ranks: usize, name: &str) -> bool {
    let name = name.trim_end_matches("_UP").trim_end_matches("_DOWN");
    let is_empty = |host| (0..ranks as u32).all(|rank| network.host_of(ProcessId(rank)) != host);
    network.platform().host_named(name).is_ok_and(is_empty)
}
