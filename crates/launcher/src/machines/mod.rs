//! The real machines that a job runs on. They have no bearing on any simulated result.

mod slurm;
pub mod starter;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use smpi_mpi_core::ProcessId;

use crate::options::{CommandWords, parse_limit, parse_ranks};
use crate::scenario::hostfile;

/// Each agent watches every other, so the cost of that grows as the square.
const MAX_MACHINES: usize = 1024;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Real machines")]
pub struct MachineArgs {
    /// Where the ranks really run: a list such as a:4,b:4, or a hostfile
    #[arg(long, short = 'f', value_name = "LIST|FILE")]
    machines: Option<String>,

    /// A list of machines, as for mpiexec
    #[arg(long, short = 'H', alias = "host", value_name = "LIST")]
    hosts: Option<String>,

    /// Ranks for each machine, in place of its slots
    #[arg(long, alias = "npernode", value_name = "RANKS", value_parser = parse_ranks)]
    ppn: Option<usize>,

    /// Start agents with `COMMAND HOST AGENT...` [default: ssh, or srun in a Slurm allocation]
    #[arg(long, value_name = "COMMAND")]
    rsh: Option<CommandWords>,

    /// Where smpi-launch is on the other machines [default: where it is here]
    #[arg(long, value_name = "PATH")]
    remote_launcher: Option<PathBuf>,

    /// How long the machines may take to answer; 0 waits for ever
    #[arg(long, value_name = "TIME", default_value = "8s", value_parser = parse_limit)]
    pub start_timeout: Duration,

    /// The network between the machines: an interface of this one, an address or a subnet
    #[arg(long, alias = "iface", value_name = "NAME")]
    pub interface: Option<String>,

    /// Use only these UDP ports: two for each rank of a machine, and three more
    #[arg(long, value_name = "FIRST-LAST", value_parser = parse_ports)]
    pub ports: Option<RangeInclusive<u16>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    pub name: String,
    access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Local,
    RemoteShell,
    Slurm,
}

/// Machines in the order in which they are filled. One may come more than once.
pub struct Slots(Vec<(Machine, usize)>, bool);

/// Which machine each rank runs on.
#[derive(Debug)]
pub struct Placement {
    machines: Vec<Machine>,
    machine_of_rank: Vec<usize>,
}

impl MachineArgs {
    /// `hostfile` is that of a job without a platform.
    pub fn slots(&self, hostfile: Option<&Path>, has_platform: bool) -> Result<Slots> {
        let listed = match (self.machines.as_deref(), self.hosts.as_deref(), hostfile) {
            (_, Some(_), _) if has_platform => bail!(
                "with a platform, -hosts is ambiguous: name simulated hosts with -hostfile, and real ones with --machines"
            ),
            (None, None, None) => None,
            (Some(file), None, None) if file.contains('/') || Path::new(file).is_file() => {
                Some(read_file(Path::new(file))?)
            }
            (Some(list), None, None) | (None, Some(list), None) => Some(read_list(list)?),
            (None, None, Some(file)) => Some(read_file(file)?),
            _ => {
                bail!("the machines are named twice: give one of --machines, -hosts and -hostfile")
            }
        };
        let allocation = slurm::allocation(listed.is_none())?;
        let named = listed.or_else(|| allocation.clone());
        let mut slots = Vec::new();
        for (name, count) in named.clone().unwrap_or(vec![("localhost".into(), 1)]) {
            ensure!(!name.starts_with('-'), "`{name}` cannot name a machine");
            let allocated = allocation.iter().flatten().any(|(node, _)| *node == name);
            let access = match (&self.rsh, &named) {
                (Some(_), Some(_)) => Access::RemoteShell,
                (None, Some(named)) if allocated && (named.len() > 1 || !is_here(&name)) => {
                    Access::Slurm
                }
                _ if is_here(&name) => Access::Local,
                _ => Access::RemoteShell,
            };
            slots.push((Machine { name, access }, count));
        }
        let mut seen = std::collections::HashSet::new();
        let first_mentions: Vec<_> = slots
            .iter()
            .filter(|(machine, _)| seen.insert(&machine.name))
            .collect();
        ensure!(
            first_mentions.len() <= MAX_MACHINES,
            "a job has at most {MAX_MACHINES} machines"
        );
        Ok(Slots(
            match self.ppn {
                Some(count) => first_mentions
                    .iter()
                    .map(|(machine, _)| (machine.clone(), count))
                    .collect(),
                None => slots,
            },
            named.is_some(),
        ))
    }
}

impl Slots {
    /// The number of slots, unless no machine was named.
    pub fn given(&self) -> Option<usize> {
        self.1.then(|| self.total())
    }

    pub fn total(&self) -> usize {
        self.0.iter().map(|(_, count)| count).sum()
    }

    /// Fills the slots in order, and starts over if ranks are left.
    pub fn place(&self, ranks: usize) -> Placement {
        let mut placement = Placement {
            machines: Vec::new(),
            machine_of_rank: Vec::new(),
        };
        for (machine, count) in self.0.iter().cycle() {
            let count = (*count).min(ranks - placement.machine_of_rank.len());
            if count == 0 {
                break;
            }
            let index = placement
                .machines
                .iter()
                .position(|known| known == machine)
                .unwrap_or_else(|| {
                    placement.machines.push(machine.clone());
                    placement.machines.len() - 1
                });
            placement
                .machine_of_rank
                .extend(std::iter::repeat_n(index, count));
        }
        placement
    }
}

impl Placement {
    /// Those that have ranks.
    pub fn machines(&self) -> &[Machine] {
        &self.machines
    }

    /// Spawned processes repeat the pattern of the first ranks.
    pub fn machine_of(&self, process: ProcessId) -> usize {
        self.machine_of_rank[process.index() % self.machine_of_rank.len()]
    }

    pub fn is_local(&self) -> bool {
        self.machines
            .iter()
            .all(|machine| machine.access == Access::Local)
    }
}

fn is_here(name: &str) -> bool {
    let system = rustix::system::uname();
    let ours = system.nodename().to_string_lossy();
    let short = ours.split('.').next().unwrap_or_default();
    ["localhost", "127.0.0.1", "::1", &ours, short]
        .iter()
        .any(|here| here.eq_ignore_ascii_case(name))
}

fn read_file(path: &Path) -> Result<Vec<(String, usize)>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    read_entries(path, &text)
}

fn read_list(list: &str) -> Result<Vec<(String, usize)>> {
    read_entries(
        Path::new(&format!("the list `{list}`")),
        &list.replace(',', "\n"),
    )
}

fn read_entries(origin: &Path, text: &str) -> Result<Vec<(String, usize)>> {
    // ssh takes an IPv6 address without its brackets.
    let entry =
        |entry: hostfile::Entry| (entry.name.replace(['[', ']'], ""), entry.slots.unwrap_or(1));
    Ok(hostfile::parse(origin, text)?
        .into_iter()
        .map(entry)
        .collect())
}

fn parse_ports(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let ends = text.split_once(['-', ':']).or(text.split_once(".."));
    match ends.map(|(first, last)| (first.trim().parse(), last.trim().parse())) {
        Some((Ok(first @ 1..), Ok(last))) if first <= last => Ok(first..=last),
        _ => Err("expected a range of ports such as 50000-50100"),
    }
}
