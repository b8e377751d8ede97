//! Diagnostics on stderr, when `SMPI_LOG` asks for them.

use std::fmt;

use smpi_mpi_core::ProcessId;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, Uptime};
use tracing_subscriber::prelude::*;

use super::real_time::RealTime;

struct RankAndUptime(ProcessId, Uptime);

impl FormatTime for RankAndUptime {
    fn format_time(&self, writer: &mut Writer<'_>) -> fmt::Result {
        let _real_time = RealTime::begin();
        write!(writer, "[rank {}] ", self.0)?;
        self.1.format_time(writer)
    }
}

/// The launcher has already refused a filter that does not parse.
pub(crate) fn start(process: ProcessId) {
    if let Some(filter) = std::env::var("SMPI_LOG")
        .ok()
        .and_then(|filter| filter.parse::<Targets>().ok())
    {
        let layer = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_timer(RankAndUptime(process, Uptime::default()));
        tracing_subscriber::registry()
            .with(layer)
            .with(filter)
            .init();
    }
}
