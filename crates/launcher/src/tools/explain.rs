//! `smpi explain`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use smpi_analysis::text::table;
use smpi_coordinator::network::{Explanation, Limit, MAX_HOSTS};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;
use smpi_scenario::NetworkArgs;
use smpi_scenario::units::{Bandwidth, parse_size};

use super::{describe_sharing, resolve};

/// Show how the time of one message comes about, link by link
#[derive(clap::Args)]
pub struct Explain {
    /// The sending rank
    #[arg(value_parser = clap::value_parser!(u32).range(..i64::from(MAX_HOSTS)))]
    from: u32,

    /// The receiving rank
    #[arg(value_parser = clap::value_parser!(u32).range(..i64::from(MAX_HOSTS)))]
    to: u32,

    /// The message's size, such as 8, 64KiB or 1MB
    #[arg(value_parser = parse_size)]
    size: u64,

    /// The ranks in the job, on which a topology's size may depend [default: just enough]
    #[arg(short = 'n', long = "np", value_name = "RANKS", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_HOSTS)))]
    ranks: Option<u32>,

    #[command(flatten)]
    machine: NetworkArgs,
}

impl Explain {
    pub fn run(mut self) -> Result<()> {
        let last = self.from.max(self.to);
        let ranks = self.ranks.unwrap_or(last + 1);
        ensure!(last < ranks, "a job of {ranks} ranks has no rank {last}");
        let network = resolve(&self.machine, ranks as usize)?;
        let hosts = ranks.div_ceil(self.machine.ranks_per_host.unwrap_or(1));
        self.machine.topology = self.machine.topology.map(|topology| topology.fitted(hosts));
        let [from, to] = [self.from, self.to].map(ProcessId);
        let [source, target] = [from, to].map(|rank| network.host_name(network.host_of(rank)));
        let model = network.model().name;
        let explanation = network.explain(from, to, self.size)?;

        let mut out = io::stdout().lock();
        writeln!(
            out,
            "{} bytes from rank {from} on {source} to rank {to} on {target}",
            self.size
        )?;
        writeln!(
            out,
            "network  {}\nmodel    {model}\n",
            self.machine.describe()
        )?;
        writeln!(out, "{}", table(&link_rows(&explanation)))?;
        writeln!(out, "{}", table(&time_rows(&explanation, self.size)))?;
        let departure = if explanation.departs_at_once {
            "at once"
        } else {
            "when its receive is posted"
        };
        writeln!(
            out,
            "The message leaves {departure}. Others on these links would slow it down."
        )?;
        if let Some(mean) = explanation.mean_jitter {
            writeln!(out, "Jitter adds {mean} on average.")?;
        }
        Ok(())
    }
}

fn link_rows(explanation: &Explanation) -> Vec<[String; 4]> {
    let mut rows = vec![["link", "latency", "bandwidth", ""].map(String::from)];
    for link in &explanation.links {
        rows.push([
            link.name.clone(),
            link.latency.to_string(),
            Bandwidth(link.bandwidth).to_string(),
            describe_sharing(link.sharing),
        ]);
    }
    if explanation.distance_latency > Span::ZERO {
        rows.push([
            "(coordinates)".into(),
            explanation.distance_latency.to_string(),
            String::new(),
            String::new(),
        ]);
    }
    rows
}

fn time_rows(explanation: &Explanation, size: u64) -> Vec<[String; 3]> {
    let Explanation {
        wire_bytes,
        rate,
        bandwidth_factor,
        flow,
        ..
    } = *explanation;
    let factor = |factor: f64| match factor {
        1.0 => String::new(),
        _ => format!(" x {factor} (the model's factor)"),
    };
    let limit = match &explanation.limit {
        Limit::Link { name, load: 1.0 } => name.clone(),
        Limit::Link { name, load } => format!("{name}, which it loads {load:.2} times"),
        Limit::None => "a route without links".into(),
        Limit::Window(bytes) => format!("a window of {bytes} bytes per round trip"),
    };
    let bytes = match wire_bytes - size {
        0 => format!("{size} bytes"),
        envelope => format!("{size} + {envelope} bytes"),
    };
    let mut transfer = format!(
        "{bytes} at {}{}, set by {limit}",
        Bandwidth(rate),
        factor(bandwidth_factor)
    );
    let steady = wire_bytes as f64 / (rate * bandwidth_factor);
    if (flow.seconds() - steady).abs() > 2e-12 + 1e-9 * flow.seconds() {
        transfer += ", until a link changes";
    }

    let row = |name: &str, time: Span, reason: String| [name.into(), time.to_string(), reason];
    let overhead = |name, time, key: &str| (time > Span::ZERO).then(|| row(name, time, key.into()));
    let latency = format!(
        "{} on the route{}",
        explanation.route_latency,
        factor(explanation.latency_factor)
    );
    let rows = [
        overhead("sender", explanation.send_overhead, "smpi/os"),
        Some(row("latency", explanation.latency, latency)),
        Some(row("transfer", flow, transfer)),
        overhead("receiver", explanation.receive_overhead, "smpi/or"),
        Some(row(
            "total",
            explanation.total(),
            format!("{:.9e} s", explanation.total().seconds()),
        )),
    ];
    rows.into_iter().flatten().collect()
}
