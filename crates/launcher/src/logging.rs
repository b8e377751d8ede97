//! The log of `--verbose` and `SMPI_LOG`.

use std::{env, io};

use anyhow::{Context, Result};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub const LOG_VARIABLE: &str = "SMPI_LOG";
pub const VERBOSE_LEVEL: &str = "debug";

pub fn start(verbose: bool) -> Result<()> {
    let chosen = env::var(LOG_VARIABLE)
        .ok()
        .filter(|filter| !filter.is_empty());
    let Some(filter) = chosen.or(verbose.then(|| VERBOSE_LEVEL.into())) else {
        return Ok(());
    };
    let filter: Targets = filter
        .parse()
        .with_context(|| format!("{LOG_VARIABLE} is {filter:?}"))?;
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    Ok(tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .try_init()?)
}
