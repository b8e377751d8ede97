//! `smpi explain`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use smpi_analysis::text::table;
use smpi_coordinator::network::{ClusterSteps, Explanation, Limit, MAX_HOSTS, Reach};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;
use smpi_scenario::NetworkArgs;
use smpi_scenario::units::{Bandwidth, parse_size};

use super::{describe_sharing, fit_topology, resolve};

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
        fit_topology(&mut self.machine, ranks)?;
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
        if (explanation.cluster.as_ref()).is_none_or(|steps| steps.reach == Reach::Network) {
            writeln!(out, "{}", table(&link_rows(&explanation)))?;
        }
        let mut rows = match &explanation.cluster {
            Some(steps) => cluster_rows(&explanation, steps, self.size),
            None => time_rows(&explanation, self.size),
        };
        let total = explanation.total();
        rows.push(row("total", total, format!("{:.9e} s", total.seconds())));
        writeln!(out, "{}", table(&rows))?;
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
    let limit = describe_limit(&explanation.limit);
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
    ];
    rows.into_iter().flatten().collect()
}

fn row(name: &str, time: Span, reason: String) -> [String; 3] {
    [name.into(), time.to_string(), reason]
}

/// Each reason names the keys of the cluster file from which the time comes.
fn cluster_rows(explanation: &Explanation, steps: &ClusterSteps, size: u64) -> Vec<[String; 3]> {
    let channel = &steps.channel;
    let overhead = |key: &str, time: Span, fixed: f64| match time > Span::from_seconds(fixed) {
        true => format!("{key}, and a copy of the message"),
        false => key.into(),
    };
    let handshake = match explanation.departs_at_once {
        true => format!(
            "none below the eager_limit of {} bytes",
            channel.eager_limit
        ),
        false => format!(
            "there and back, from the eager_limit of {} bytes on",
            channel.eager_limit
        ),
    };
    let table = match steps.reach {
        Reach::Network => "[network]",
        Reach::Socket => "[node]",
        Reach::Node => "[between_sockets] or [node]",
    };
    let rate = size as f64 / explanation.flow.seconds();
    let leaving = if steps.reach == Reach::Network && (rate / explanation.rate - 1.0).abs() < 1e-3 {
        format!(
            "{size} bytes at {}, set by {}",
            Bandwidth(explanation.rate),
            describe_limit(&explanation.limit)
        )
    } else if !channel.rank_stream.points().is_empty() {
        format!("the rank_stream table of {table}")
    } else {
        format!(
            "{size} bytes at the pair_bandwidth of {table}, {}, and at least its rank_gap",
            Bandwidth(channel.pair_bandwidth)
        )
    };
    let trip = match channel.one_way.points() {
        [] => "what is left of the route's latency",
        _ => "what is left of the one_way table's time, and of a longer route's latency",
    };
    let (sending, receiving) = (explanation.send_overhead, explanation.receive_overhead);
    vec![
        row(
            "sender",
            sending,
            overhead("send_overhead", sending, channel.send_overhead),
        ),
        row("handshake", steps.handshake, handshake),
        row("leaving", explanation.flow, leaving),
        row("trip", steps.trip, trip.into()),
        row(
            "receiver",
            receiving,
            overhead("receive_overhead", receiving, channel.receive_overhead),
        ),
    ]
}

fn describe_limit(limit: &Limit) -> String {
    match limit {
        Limit::Link { name, load: 1.0 } => name.clone(),
        Limit::Link { name, load } => format!("{name}, which it loads {load:.2} times"),
        Limit::None => "a route without links".into(),
        Limit::Window(bytes) => format!("a window of {bytes} bytes per round trip"),
    }
}
