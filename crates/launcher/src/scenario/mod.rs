//! The flags that describe the simulated machine.

pub mod hostfile;
pub mod units;

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use smpi_coordinator::network::{Network, Scenario};
use smpi_mpi_core::time::Span;

use units::{Bandwidth, parse_size, parse_time};

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Simulated machine")]
#[serde(default)]
pub struct NetworkArgs {
    /// `none` runs as a plain MPI, in real time
    #[arg(long, value_name = "NAME", value_parser = ["none"])]
    pub net: Option<String>,

    /// One-way latency from host to host [default: 25us]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub latency: Option<Span>,

    /// Bandwidth of each host's link, in each direction [default: 10Gbps]
    #[arg(long, value_name = "RATE")]
    pub bandwidth: Option<Bandwidth>,

    /// Smaller messages leave at once, without waiting for the receiver [default: 64KiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub eager_limit: Option<u64>,

    /// Computing time: `measured`, `off`, or how many times faster the simulated hosts are
    #[arg(long, value_name = "MODE")]
    pub compute: Option<Compute>,

    /// A SimGrid platform file
    #[arg(long, value_name = "FILE")]
    pub platform: Option<PathBuf>,

    /// A SimGrid setting
    #[arg(long, value_name = "KEY:VALUE")]
    pub cfg: Vec<String>,

    /// Hosts for the ranks, one a line: the platform's if there is one, else real machines
    #[arg(long, alias = "machinefile", value_name = "FILE")]
    pub hostfile: Option<PathBuf>,

    /// Print the simulated host of each rank
    #[arg(long)]
    pub map: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

impl NetworkArgs {
    /// The machine for a job of `ranks` processes, or `None` under `--net none`.
    pub fn resolve(&self, _ranks: usize) -> anyhow::Result<Option<Scenario>> {
        ensure!(
            self.platform.is_none() && self.cfg.is_empty(),
            "SimGrid's platforms and settings are not supported"
        );
        if self.net.is_some() {
            return Ok(None);
        }
        let (latency, bandwidth) = self.link();
        let mut network = Network::star(latency, bandwidth.0, self.eager_limit.unwrap_or(64 << 10));
        if let Some(Compute::Speed(factor)) = self.compute {
            network = network.with_speed(factor);
        }
        Ok(Some(Scenario {
            measure_compute: self.compute != Some(Compute::Off),
            ..Scenario::new(network)
        }))
    }

    /// One rank for each slot of the simulated hostfile, if there is one.
    pub fn default_ranks(&self) -> anyhow::Result<Option<usize>> {
        ensure!(
            self.hostfile.is_none(),
            "simulated hostfiles are not supported"
        );
        Ok(None)
    }

    /// One line for the summary.
    pub fn describe(&self) -> String {
        let (latency, bandwidth) = self.link();
        match self.net {
            Some(_) => "none (real time)".into(),
            None => format!("one switch, {bandwidth}, {latency}"),
        }
    }

    fn link(&self) -> (Span, Bandwidth) {
        (
            self.latency.unwrap_or(Span::from_micros(25)),
            self.bandwidth.unwrap_or(Bandwidth(1.25e9)),
        )
    }
}
