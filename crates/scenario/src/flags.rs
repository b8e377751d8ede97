//! The flags that describe the simulated machine.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use smpi_coordinator::network::simgrid::Settings;
use smpi_coordinator::network::{Distribution, Progress};
use smpi_mpi_core::collective::Library;
use smpi_mpi_core::time::Span;

use crate::files::Files;
use crate::preset::Net;
use crate::topology::TopologyFlag;
use crate::units::{Bandwidth, parse_size, parse_time};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Simulated machine")]
pub struct NetworkArgs {
    /// A preset such as infiniband, a cluster file, or `none` for a plain MPI in real time
    #[arg(long, value_name = "NAME|FILE.toml", long_help = Net::long_help())]
    pub net: Option<Net>,

    /// One-way latency between neighbouring hosts [default: 25us]
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    pub latency: Option<Span>,

    /// Bandwidth of each link, in each direction [default: 10Gbps]
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    pub bandwidth: Option<Bandwidth>,

    /// star, fat-tree[:HOSTSxLEAVES][,oversubscription=N], torus[:XxYxZ] or
    /// dragonfly[:GROUPSxROUTERSxHOSTS] [default: star]
    #[arg(long, value_name = "SHAPE")]
    pub topology: Option<TopologyFlag>,

    /// Put this many consecutive ranks on each host [default: a cluster file's cores, or 1]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    pub ranks_per_host: Option<u32>,

    /// The cores that a host's ranks and threads share [default: one for each]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub cores_per_host: Option<u32>,

    /// Smaller messages leave at once, without waiting for the receiver [default: 64KiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub eager_limit: Option<u64>,

    /// What a failed MPI_Test or MPI_Iprobe costs [default: 100ns]
    #[arg(long, value_name = "TIME", value_parser = parse_poll_cost)]
    pub poll_cost: Option<Span>,

    /// Take this MPI's collective algorithms and eager limits: mpich, openmpi-4.0, openmpi-4.1 or openmpi-5
    #[arg(long, value_name = "NAME")]
    pub library: Option<Library>,

    /// When handshakes and nonblocking collectives advance: only in MPI `calls`, or `async` [default: calls]
    #[arg(long, value_name = "MODE")]
    pub progress: Option<Progress>,

    /// Computing time: `measured`, `off`, or how many times faster the simulated hosts are
    #[arg(long, value_name = "MODE")]
    pub compute: Option<Compute>,

    /// The algorithm of a collective, such as allreduce=ring
    #[arg(long, value_name = "CALL=ALGORITHM", value_delimiter = ',')]
    pub collective: Vec<String>,

    /// A SimGrid platform file
    #[arg(long, value_name = "FILE")]
    pub platform: Option<PathBuf>,

    /// Hosts for the ranks, one a line: the platform's if there is one, else real machines
    #[arg(long, alias = "machinefile", value_name = "FILE")]
    pub hostfile: Option<PathBuf>,

    /// Print the simulated host of each rank
    #[arg(long)]
    pub map: bool,

    /// The rules of time [default: cluster with --net, simgrid with a platform file, else plain]
    #[arg(long, ignore_case = true, value_parser = ["plain", "cluster", "simgrid"])]
    pub model: Option<String>,

    /// A SimGrid setting
    #[arg(long, value_name = "KEY:VALUE")]
    pub cfg: Vec<String>,

    /// The mean of a random delay on each message between hosts
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    pub jitter: Option<Span>,

    /// How the jitter is spread; the last two have heavy tails [default: uniform]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = Distribution::NAMES.map(|(name, _)| name))]
    pub jitter_distribution: Option<String>,

    /// The same seed gives the same random delays [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// A host that computes so many times more slowly, such as host3=2 or host3=2@1s..2s
    #[arg(long, value_name = "HOST=TIMES[@FROM..UNTIL]")]
    pub slow_host: Vec<String>,

    /// A link with so many times less bandwidth, such as host3=10@1ms..5ms
    #[arg(long, value_name = "LINK=TIMES[@FROM..UNTIL]")]
    pub slow_link: Vec<String>,

    /// A link on which messages wait, such as host3@1ms..5ms
    #[arg(long, value_name = "LINK[@FROM..UNTIL]")]
    pub cut_link: Vec<String>,

    /// Set for a recording of format version 1, and stored with a copy of one.
    #[arg(long, hide = true)]
    pub version_1_selectors: bool,

    /// Share links exactly even among many messages with jitter, which can be very slow
    #[arg(long)]
    pub exact_sharing: bool,

    #[arg(skip)]
    pub files: Files,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compute {
    Off,
    Speed(f64),
}

impl FromStr for Compute {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "off" => Ok(Self::Off),
            "measured" => Ok(Self::Speed(1.0)),
            factor => match factor.trim_end_matches('x').parse() {
                Ok(factor @ 1e-9..=1e9) => Ok(Self::Speed(factor)),
                _ => Err("expected `measured`, `off`, or a speed factor such as 2 or 0.5".into()),
            },
        }
    }
}

impl Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.pad("off"),
            Self::Speed(1.0) => f.pad("measured"),
            Self::Speed(factor) => factor.fmt(f),
        }
    }
}

fn parse_poll_cost(text: &str) -> Result<Span, String> {
    let cost = Some(parse_time(text)?).filter(|cost| *cost >= Span::from_nanos(1));
    cost.ok_or_else(|| "a poll must cost at least 1ns, or a loop of them would never end".into())
}

impl NetworkArgs {
    /// Every flag that bears on time, as `--name=value`, so that parsing them gives the same.
    pub fn flags(&self) -> Vec<String> {
        fn flag(name: &str, values: impl IntoIterator<Item = impl Display>) -> Vec<String> {
            values
                .into_iter()
                .map(|value| format!("--{name}={value}"))
                .collect()
        }
        let exact = |time: Span| format!("{}ps", time.0);
        [
            flag("net", &self.net),
            flag("latency", self.latency.map(exact)),
            flag("bandwidth", self.bandwidth.map(String::from)),
            flag("topology", &self.topology),
            flag("ranks-per-host", self.ranks_per_host),
            flag("cores-per-host", self.cores_per_host),
            flag("eager-limit", self.eager_limit),
            flag("poll-cost", self.poll_cost.map(exact)),
            flag("library", self.library),
            flag("progress", self.progress),
            flag("compute", self.compute),
            flag("collective", &self.collective),
            flag("platform", self.platform.iter().map(|path| path.display())),
            flag("hostfile", self.hostfile.iter().map(|path| path.display())),
            flag("model", &self.model),
            flag("cfg", &self.cfg),
            flag("jitter", self.jitter.map(exact)),
            flag("jitter-distribution", &self.jitter_distribution),
            flag("seed", self.seed),
            flag("slow-host", &self.slow_host),
            flag("slow-link", &self.slow_link),
            flag("cut-link", &self.cut_link),
            Vec::from_iter(self.exact_sharing.then(|| "--exact-sharing".into())),
            Vec::from_iter(
                self.version_1_selectors
                    .then(|| "--version-1-selectors".into()),
            ),
        ]
        .concat()
    }

    /// These flags, and the recorded ones where they are silent. A flag that names another
    /// machine drops what was said of the recorded one.
    pub fn or(self, mut recorded: Self) -> Self {
        let leaves_file =
            recorded.platform.is_some() && (self.net.is_some() || self.topology.is_some());
        if self.platform.is_some() || leaves_file {
            recorded = Self {
                ranks_per_host: recorded.ranks_per_host.filter(|_| self.hostfile.is_none()),
                eager_limit: recorded.eager_limit,
                poll_cost: recorded.poll_cost,
                exact_sharing: recorded.exact_sharing,
                library: recorded.library,
                version_1_selectors: recorded.version_1_selectors && self.platform.is_none(),
                compute: recorded.compute,
                collective: recorded.collective,
                cfg: recorded
                    .cfg
                    .into_iter()
                    .filter(|setting| !leaves_file || setting.contains("simulate-computation"))
                    .collect(),
                jitter: recorded.jitter,
                jitter_distribution: recorded.jitter_distribution,
                seed: recorded.seed,
                ..Self::default()
            };
        }
        if self.net.is_some() {
            (recorded.latency, recorded.bandwidth) = (None, None);
        }
        if self.model.is_some() {
            recorded.progress = recorded.progress.filter(|_| self.has_model("cluster"));
            recorded
                .cfg
                .retain(|setting| !setting.starts_with("network/model:"));
        }
        for text in &mut recorded.cfg {
            *text = Settings::without_unsupported(text);
        }
        // A file that is named anew is read anew.
        let mut kept = recorded.files.texts();
        let net = self.net.as_ref().map(Net::stored_name);
        kept.retain(|path, _| Some(path) != self.hostfile.as_ref() && Some(path) != net.as_ref());
        let replaced =
            |given: Vec<String>, recorded| if given.is_empty() { recorded } else { given };
        Self {
            files: kept.into_iter().chain(self.files.texts()).collect(),
            version_1_selectors: recorded.version_1_selectors && !self.names_a_selector(),
            exact_sharing: self.exact_sharing || recorded.exact_sharing,
            net: self.net.or(recorded.net),
            latency: self.latency.or(recorded.latency),
            bandwidth: self.bandwidth.or(recorded.bandwidth),
            topology: self.topology.or(recorded.topology),
            ranks_per_host: self.ranks_per_host.or(recorded.ranks_per_host),
            cores_per_host: self.cores_per_host.or(recorded.cores_per_host),
            eager_limit: self.eager_limit.or(recorded.eager_limit),
            poll_cost: self.poll_cost.or(recorded.poll_cost),
            library: self.library.or(recorded.library),
            progress: self.progress.or(recorded.progress),
            compute: self.compute.or(recorded.compute),
            collective: [recorded.collective, self.collective].concat(),
            platform: self.platform.or(recorded.platform),
            hostfile: self.hostfile.or(recorded.hostfile),
            map: self.map,
            model: self.model.or(recorded.model),
            cfg: [recorded.cfg, self.cfg].concat(),
            jitter: self.jitter.or(recorded.jitter),
            jitter_distribution: self.jitter_distribution.or(recorded.jitter_distribution),
            seed: self.seed.or(recorded.seed),
            slow_host: replaced(self.slow_host, recorded.slow_host),
            slow_link: replaced(self.slow_link, recorded.slow_link),
            cut_link: replaced(self.cut_link, recorded.cut_link),
        }
    }

    pub fn is_real_time(&self) -> bool {
        self.net == Some(Net::RealTime)
    }

    /// Whether `--model` names this one.
    pub(crate) fn has_model(&self, name: &str) -> bool {
        (self.model.as_ref()).is_some_and(|model| model.eq_ignore_ascii_case(name))
    }
}
