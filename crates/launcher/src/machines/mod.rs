//! The real machines that a job runs on. They have no bearing on simulated time.

pub mod flag_values;
mod mapping;
mod placement;
mod slurm;
pub mod starter;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use smpi_scenario::units::parse_limit;

use self::flag_values::{CommandWords, parse_ranks};
pub use self::mapping::{Mapping, Order, PlacementFlags};
pub use self::placement::{Placement, Slots};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Real machines")]
pub struct MachineArgs {
    /// Where the ranks really run: a list such as a:4,b:4, or a hostfile
    #[arg(long, short = 'f', value_name = "LIST|FILE")]
    machines: Option<String>,

    /// Start agents with `COMMAND HOST AGENT...` [default: ssh, or srun in a Slurm allocation]
    #[arg(long, value_name = "COMMAND")]
    rsh: Option<CommandWords>,

    /// How to reach the other machines; `fork` runs all their ranks on this one
    #[arg(long, value_enum, ignore_case = true, value_name = "NAME")]
    launcher: Option<Launcher>,

    /// The program to run in place of ssh, rsh or srun
    #[arg(long, value_name = "PATH", conflicts_with = "rsh")]
    launcher_exec: Option<PathBuf>,

    /// `user` ignores the Slurm allocation that we run in
    #[arg(long, value_enum, ignore_case = true, value_name = "NAME")]
    rmk: Option<ResourceManager>,

    /// Where smpi-launch is on the other machines [default: where it is here]
    #[arg(long, value_name = "PATH")]
    remote_launcher: Option<PathBuf>,

    /// How long each machine may take to answer; 0 waits for ever
    #[arg(long, value_name = "TIME", default_value = "8s", value_parser = parse_limit)]
    pub start_timeout: Duration,

    // By default, sshd starts to drop connections when ten have not yet logged in (MaxStartups).
    /// How many logins may be under way at once
    #[arg(long, value_name = "N", default_value = "8", value_parser = parse_ranks)]
    pub max_logins: usize,

    /// The network between the machines: an interface of this one, an address or a subnet
    #[arg(long, alias = "iface", value_name = "NAME")]
    pub interface: Option<String>,

    /// Use only these UDP ports: two for each rank of a machine, and three more
    #[arg(long, value_name = "FIRST-LAST", value_parser = parse_ports)]
    pub ports: Option<RangeInclusive<u16>>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Launcher {
    Ssh,
    Rsh,
    Fork,
    Slurm,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum ResourceManager {
    User,
    Slurm,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    pub name: String,
    access: Access,
}

/// How a machine's agent is started.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Local,
    RemoteShell,
    Slurm { het_group: Option<usize> },
}

impl Machine {
    pub fn needs_login(&self) -> bool {
        self.access == Access::RemoteShell
    }
}

impl MachineArgs {
    /// The value of `--machines`, if it names a file.
    pub fn file(&self) -> Option<&Path> {
        let value = self.machines.as_deref()?;
        Some(Path::new(value)).filter(|path| value.contains('/') || path.is_file())
    }

    /// `node` is the machine's entry in the Slurm allocation, if it has one.
    fn machine(&self, name: &str, node: Option<&slurm::Node>, is_alone: bool) -> Result<Machine> {
        // ssh would take a leading dash for an option.
        ensure!(
            !name.starts_with('-') && name.chars().all(|c| c.is_ascii_graphic()),
            "`{}` cannot name a machine",
            name.escape_default()
        );
        let access = match (self.launcher, node) {
            (Some(Launcher::Fork), _) => Access::Local,
            _ if self.rsh.is_some() => Access::RemoteShell,
            _ if is_alone && is_here(name) => Access::Local,
            (None | Some(Launcher::Slurm), Some(node)) => Access::Slurm {
                het_group: node.het_group,
            },
            _ if is_here(name) => Access::Local,
            (Some(Launcher::Slurm), None) => Access::Slurm { het_group: None },
            _ => Access::RemoteShell,
        };
        Ok(Machine {
            name: name.into(),
            access,
        })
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

fn parse_ports(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let ends = text.split_once(['-', ':']).or(text.split_once(".."));
    match ends.map(|(first, last)| (first.trim().parse(), last.trim().parse())) {
        Some((Ok(first @ 1..), Ok(last))) if first <= last => Ok(first..=last),
        _ => Err("expected a range of ports such as 50000-50100"),
    }
}
