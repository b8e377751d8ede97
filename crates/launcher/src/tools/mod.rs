//! The subcommands of `smpi` that show a simulated machine.

mod explain;
mod platform;

use std::ffi::OsString;

use anyhow::{Context, Result};
use smpi_coordinator::network::{Network, Sharing};
use smpi_scenario::NetworkArgs;

pub use explain::Explain;
pub use platform::ShowPlatform;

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

fn describe_sharing(sharing: Sharing) -> String {
    match sharing {
        Sharing::Duplex => "per direction",
        Sharing::Shared => "both directions",
        Sharing::Fatpipe => "per message",
    }
    .into()
}
