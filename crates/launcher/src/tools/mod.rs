//! The subcommands of `smpi` that describe a simulated machine, or that run the launcher.

mod calibrate;
mod check;
mod explain;
mod manuals;
mod platform;
mod runner;
mod scale;

use std::ffi::OsString;

use anyhow::{Context, Result};
use smpi_coordinator::network::{Network, Sharing};
use smpi_scenario::NetworkArgs;

pub use calibrate::Calibrate;
pub use check::Check;
pub use explain::Explain;
pub use manuals::Manuals;
pub use platform::ShowPlatform;
pub use scale::Scale;

/// Lets the flags be copied from an `smpirun` line.
pub fn with_double_dashes(words: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    words.map(|word| match word.to_str() {
        Some(flag @ ("-np" | "-platform" | "-hostfile" | "-machinefile" | "-map")) => {
            format!("-{flag}").into()
        }
        _ => word,
    })
}

fn resolve(machine: &NetworkArgs, ranks: usize) -> Result<Network> {
    let scenario = machine
        .resolve(ranks)?
        .context("--net none has no simulated machine to show")?;
    for warning in &scenario.warnings {
        eprintln!("smpi: warning: {warning}");
    }
    Ok(scenario.network)
}

/// Gives a topology without sizes those that it takes for this job, so that they are shown.
fn fit_topology(flags: &mut NetworkArgs, ranks: u32) -> Result<()> {
    let machine = flags.machine()?;
    if machine.file.sites.is_empty() {
        let hosts = (machine.file.nodes).unwrap_or(ranks.div_ceil(machine.ranks_per_host()));
        flags.topology = machine.topology().map(|topology| topology.fitted(hosts));
    }
    Ok(())
}

fn describe_sharing(sharing: Sharing) -> String {
    match sharing {
        Sharing::Duplex => "per direction",
        Sharing::Shared => "both directions",
        Sharing::Fatpipe => "per message",
    }
    .into()
}
