//! `smpi platform`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use smpi_analysis::text::table;
use smpi_coordinator::network::{Family, MAX_HOSTS, Network};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;
use smpi_scenario::NetworkArgs;
use smpi_scenario::units::{Bandwidth, with_prefix};

use super::{describe_sharing, fit_topology, resolve};

const SHOWN_ROWS: usize = 20;

/// Show the hosts, links and placement that a set of flags resolves to
#[derive(clap::Args)]
pub struct ShowPlatform {
    /// How many ranks to place [default: as many as a file has room for, else 16]
    #[arg(short = 'n', long = "np", value_name = "RANKS", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_HOSTS)))]
    ranks: Option<u32>,

    /// List every host, link and rank
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    machine: NetworkArgs,
}

impl ShowPlatform {
    pub fn run(mut self) -> Result<()> {
        let ranks = match self.ranks {
            Some(ranks) => ranks as usize,
            None => {
                let machine = self.machine.machine()?;
                let room = (machine.file.nodes)
                    .map(|nodes| nodes.saturating_mul(machine.ranks_per_host()));
                (self.machine.default_ranks()?)
                    .unwrap_or(room.unwrap_or(16).min(MAX_HOSTS) as usize)
            }
        };
        let network = resolve(&self.machine, ranks)?;
        let mut ranks_by_host = BTreeMap::<u32, Vec<u32>>::new();
        for rank in 0..ranks as u32 {
            ranks_by_host
                .entry(network.host_of(ProcessId(rank)))
                .or_default()
                .push(rank);
        }
        let used = ranks_by_host.len() as u32;
        fit_topology(&mut self.machine, ranks as u32)?;
        // A star has as many hosts as a job may ever need.
        let is_star =
            self.machine.platform.is_none() && network.platform().host_count() == MAX_HOSTS;
        let hosts = if is_star {
            used
        } else {
            network.platform().host_count()
        };
        let length = |family: &Family| {
            if is_star {
                family.count.min(used)
            } else {
                family.count
            }
        };
        let families = network
            .platform()
            .link_families()
            .iter()
            .filter(|family| family.count > 0);
        // Under the cluster model, a node's own figures take the place of the first link, its loopback.
        let families = families.skip(network.model().cluster.is_some().into());
        let families: Vec<_> = families.map(|family| (family, length(family))).collect();

        let mut out = io::stdout().lock();
        writeln!(out, "network  {}", self.machine.describe())?;
        writeln!(
            out,
            "model    {}, eager limit {} bytes",
            network.model().name,
            network.eager_limit()
        )?;
        if let Some(figures) = &network.model().cluster {
            let terms = self.machine.machine()?.file.terms(figures);
            let rows: Vec<_> = terms.iter().map(|term| term.row("")).collect();
            write!(out, "\nfigures:\n{}", table(&rows))?;
        }
        writeln!(out, "\nhosts: {hosts}")?;
        self.list(
            &mut out,
            ["name", "count", "cores", "speed"],
            self.host_rows(&network, hosts),
        )?;
        writeln!(
            out,
            "\nlinks: {}",
            families
                .iter()
                .map(|&(_, count)| u64::from(count))
                .sum::<u64>()
        )?;
        let links = families
            .iter()
            .flat_map(|&(family, count)| self.link_rows(family, count));
        self.list(
            &mut out,
            ["name", "count", "latency", "bandwidth", ""],
            links,
        )?;
        writeln!(out, "\nranks: {ranks}, on {used} of the hosts")?;
        let mut placed: Vec<_> = ranks_by_host.into_iter().collect();
        placed.sort_by_key(|(_, ranks)| ranks[0]);
        let placed = placed
            .iter()
            .map(|(host, ranks)| [network.host_name(*host), describe_ranks(ranks)]);
        Ok(self.list(&mut out, ["host", "ranks"], placed)?)
    }

    fn list<const COLUMNS: usize>(
        &self,
        out: &mut impl Write,
        headings: [&str; COLUMNS],
        mut rows: impl Iterator<Item = [String; COLUMNS]>,
    ) -> io::Result<()> {
        let shown = rows
            .by_ref()
            .take(if self.all { usize::MAX } else { SHOWN_ROWS });
        write!(
            out,
            "{}",
            table(
                &[headings.map(String::from)]
                    .into_iter()
                    .chain(shown)
                    .collect::<Vec<_>>()
            )
        )?;
        match rows.next() {
            Some(_) => writeln!(out, "  and more, which --all lists"),
            None => Ok(()),
        }
    }

    /// Consecutive hosts that are alike share a row.
    fn host_rows(&self, network: &Network, count: u32) -> impl Iterator<Item = [String; 4]> {
        let traits = |host| {
            (
                network.platform().host(host).cores,
                network.platform().host(host).speed,
            )
        };
        let factor = (self.machine.machine().ok())
            .and_then(|machine| machine.file.speed)
            .unwrap_or(1.0);
        let mut next = 0;
        std::iter::from_fn(move || {
            let first = Some(next).filter(|&first| first < count)?;
            next = (first + 1..count)
                .find(|&host| self.all || traits(host) != traits(first))
                .unwrap_or(count);
            let (cores, speed) = traits(first);
            let relative = match factor {
                1.0 => "as this machine".into(),
                _ => format!("{factor} times this machine's"),
            };
            let speed = speed.map_or(relative, |speed| with_prefix(speed, "flop/s"));
            Some([
                name_range(first, next, |host| network.host_name(host)),
                (next - first).to_string(),
                cores.to_string(),
                speed,
            ])
        })
    }

    fn link_rows(&self, family: &Family, count: u32) -> impl Iterator<Item = [String; 5]> {
        let (spec, step) = (&family.spec, if self.all { 1 } else { count });
        (0..count).step_by(step as usize).map(move |first| {
            [
                name_range(first, first + step, &*family.namer),
                step.to_string(),
                Span::from_seconds(spec.latency).to_string(),
                Bandwidth(spec.bandwidth).to_string(),
                describe_sharing(spec.sharing)
                    + if spec.varies() {
                        ", with a profile"
                    } else {
                        ""
                    },
            ]
        })
    }
}

fn name_range(first: u32, end: u32, name: impl Fn(u32) -> String) -> String {
    if first + 1 == end {
        name(first)
    } else {
        format!("{} .. {}", name(first), name(end - 1))
    }
}

fn describe_ranks(ranks: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    ranks
        .chunk_by(|a, b| a + 1 == *b)
        .map(run)
        .collect::<Vec<_>>()
        .join(",")
}
