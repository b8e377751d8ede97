//! What a run came to, for people and as JSON.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use smpi_coordinator::network::Scenario;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;
use smpi_scenario::units::with_prefix;

use crate::check::Finding;
use crate::measuring::Measuring;

/// What a simulation has come to so far.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub simulated: Option<Span>,
    pub messages: u64,
    pub bytes: u64,
    /// Under `--precise`, the share of the computing that kept its ordinary measure.
    pub unrehearsed_share: Option<f64>,
    pub noise: Option<Span>,
    /// How the job has failed, for `smpi check`.
    pub failure: Option<Finding>,
    /// The part that `--from`, `--until` and `MPI_Pcontrol` select.
    pub region: Option<Span>,
    pub measuring: Measuring,
    pub warnings: Vec<String>,
    /// Warnings that matter only to someone who sees a time.
    pub doubts: Vec<String>,
    /// The program has, and may have printed what it read.
    pub has_read_clock: bool,
    /// Nothing but measured compute time can differ in another run.
    pub reproducible: bool,
    /// Why a run on the simulated clock is not.
    pub caveat: Option<String>,
}

/// The field names are the keys of `--json`.
#[derive(Serialize)]
pub struct Summary {
    pub ranks: usize,
    pub machines: usize,
    pub network: String,
    pub simulated_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region_seconds: Option<f64>,
    pub wall_seconds: f64,
    pub messages: u64,
    pub bytes: u64,
    /// Of a replay: how many of its records were choices that depended on time, and how many it played.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_choices: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unrehearsed_share: Option<f64>,
    /// Where ranks outnumbered the real cores: about how much of the simulated time that added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise_seconds: Option<f64>,
    pub reproducible: bool,
    #[serde(skip)]
    pub caveat: Option<String>,
    /// How the run could have taken less wall time.
    #[serde(skip)]
    pub hint: Option<&'static str>,
    pub warnings: Vec<String>,
    pub exit_status: u8,
    pub error: Option<String>,
}

impl Summary {
    pub fn new(ranks: usize, machines: usize, network: String, wall: Duration) -> Self {
        Self {
            ranks,
            machines,
            network,
            simulated_seconds: None,
            region_seconds: None,
            wall_seconds: wall.as_secs_f64(),
            messages: 0,
            bytes: 0,
            recorded_choices: None,
            records: None,
            unrehearsed_share: None,
            noise_seconds: None,
            reproducible: false,
            caveat: None,
            hint: None,
            warnings: Vec::new(),
            exit_status: 0,
            error: None,
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("all keys are strings") + "\n"
    }

    pub fn add(&mut self, totals: Totals) {
        self.simulated_seconds = totals.simulated.map(Span::seconds);
        (self.messages, self.bytes) = (totals.messages, totals.bytes);
        self.reproducible = totals.reproducible;
        self.caveat = totals.caveat;
        self.unrehearsed_share = totals.unrehearsed_share;
        self.region_seconds = totals.region.map(Span::seconds);
        self.noise_seconds = totals.noise.map(Span::seconds);
        self.warnings.extend(totals.warnings);
        self.warnings.extend(totals.doubts);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = self.records.map_or("smpi-launch", |_| "smpi replay");
        write!(
            f,
            "{command}: {} rank{}",
            self.ranks,
            if self.ranks == 1 { "" } else { "s" }
        )?;
        if self.machines > 1 {
            write!(f, " on {} machines", self.machines)?;
        }
        write!(f, "\n  network         {}", self.network)?;
        if let Some(seconds) = self.simulated_seconds {
            write!(f, "\n  simulated time  {}", Span::from_seconds(seconds))?;
        }
        if let Some(seconds) = self.region_seconds {
            write!(f, "\n  in the region   {}", Span::from_seconds(seconds))?;
        }
        write!(
            f,
            "\n  wall time       {}",
            Span::from_seconds(self.wall_seconds)
        )?;
        write!(
            f,
            "\n  messages        {} ({})",
            self.messages,
            with_prefix(self.bytes as f64, "B")
        )?;
        if let Some(choices @ 1..) = self.recorded_choices {
            write!(
                f,
                "\n  choices kept    {choices} (wildcards, polls and the like, as they went in the recorded run)"
            )?;
        }
        if let Some(share) = self.unrehearsed_share {
            let percent = 100.0 * share;
            write!(
                f,
                "\n  precise         {percent:.1}% of the computing kept its ordinary measure"
            )?;
        }
        if let Some(hint) = self.hint {
            write!(f, "\n  hint            {hint}")?;
        }
        self.caveat
            .iter()
            .try_for_each(|caveat| write!(f, "\n  not reproducible: {caveat}"))
    }
}

/// The lines of `--map`.
pub fn describe_hosts(scenario: &Scenario, ranks: usize) -> String {
    let host = |rank| {
        scenario
            .network
            .host_name(scenario.network.host_of(ProcessId(rank)))
    };
    let lines: Vec<_> = (0..ranks as u32)
        .map(|rank| format!("[rank {rank}] -> {}", host(rank)))
        .collect();
    lines.join("\n")
}
