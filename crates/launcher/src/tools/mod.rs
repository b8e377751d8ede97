//! The subcommands of `smpi` that show a simulated machine.

mod explain;
mod platform;

use std::ffi::OsString;
use std::fmt::Write;

use anyhow::{Context, Result};
use smpi_coordinator::network::{Network, Sharing};

pub use explain::Explain;
pub use platform::ShowPlatform;

use crate::scenario::NetworkArgs;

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

/// Indented, with each column as wide as its widest cell.
pub(crate) fn table(rows: &[impl AsRef<[String]>]) -> String {
    let rows = rows.iter().map(AsRef::as_ref);
    let width = |column: usize| rows.clone().map(|row| row[column].chars().count()).max();
    let columns = rows.clone().next().map_or(0, <[_]>::len);
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let mut text = String::new();
    for row in rows {
        for (cell, width) in row.iter().zip(&widths) {
            let _ = write!(text, "  {cell:width$}");
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
