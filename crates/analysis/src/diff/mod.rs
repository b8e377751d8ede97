//! `smpi diff`: compares two recordings on one simulated machine.

mod forms;
mod sites;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use smpi_mpi_core::time::Span;
use smpi_scenario::NetworkArgs;
use smpi_scenario::units::parse_limit;

use crate::findings::{Cost, Findings};
use crate::input::Input;
use crate::output_file::Forms;
use crate::region::RegionArgs;
use crate::replay::Playback;

/// By how much measured computing differs between runs of one program, with `--precise` and without.
const PRECISE_SPREAD: f64 = 0.03;
const ORDINARY_SPREAD: f64 = 0.1;

/// Compare two recordings on the same network, and name the calls that changed most
///
/// The network is that of BEFORE, but for the flags that are given here. The exit status is 1 if
/// AFTER is slower than --fail-above allows, and 2 after an error.
#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Diff {
    /// Written by `smpi-launch --record`
    before: PathBuf,

    /// The same, of the changed program
    after: PathBuf,

    /// Exit with 1 if AFTER takes this much longer, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,

    /// Give up after this long; a bare number is seconds
    #[arg(long, value_name = "TIME", value_parser = parse_limit)]
    pub timeout: Option<Duration>,

    /// Write the comparison as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,

    /// Write a page that draws it
    #[arg(long, value_name = "FILE.html", help_heading = "Output")]
    report: Option<PathBuf>,

    #[command(flatten)]
    region: RegionArgs,

    #[command(flatten)]
    network: NetworkArgs,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').trim().parse() {
        Ok(percent @ 0.0..=1e9) => Ok(percent),
        _ => Err("expected a percentage such as 5% or 0.5%"),
    }
}

/// Each pair is before and after.
struct Comparison {
    names: [String; 2],
    network: String,
    runs: [Findings; 2],
    /// A smaller difference in time may come from measuring alone.
    noise: Span,
    warnings: Vec<String>,
}

impl Comparison {
    fn percent_longer(&self) -> f64 {
        let [before, after] = self.runs.each_ref().map(|run| run.total.0.max(1) as f64);
        100.0 * (after / before - 1.0)
    }

    fn is_within_noise(&self) -> bool {
        self.noise > Span::ZERO
            && self.runs[0].total.0.abs_diff(self.runs[1].total.0) <= self.noise.0
    }
}

impl Diff {
    /// False if the program has become slower than is allowed.
    pub fn run(self) -> Result<bool> {
        let inputs = [Input::open(&self.before)?, Input::open(&self.after)?];
        let network = inputs[0].machine(self.network);
        let mut runs = Vec::new();
        let (mut noise, mut warnings) = (Span::ZERO, Vec::new());
        let scenarios = [inputs[0].scenario(&network)?, inputs[1].scenario(&network)?];
        let mut plan = inputs[0].output_plan(&[network.clone(), inputs[1].subject.network.clone()]);
        plan.protect_input(&self.after);
        let forms = Forms::open(
            plan,
            &[
                ("--json", &self.json, Comparison::json),
                ("--report", &self.report, Comparison::page),
            ],
        )?;
        for (input, scenario) in inputs.iter().zip(scenarios) {
            let mut playback = Playback::new(input, scenario)?;
            let findings = playback.findings(input.subject.ranks, self.region.region_of(input)?);
            let findings = findings.with_context(|| name(&input.path))?;
            let spread = if input.measuring.precise {
                PRECISE_SPREAD
            } else {
                ORDINARY_SPREAD
            };
            if playback.player.computed && playback.player.timeline.measures_compute() {
                noise = noise
                    .max(findings.critical_time(Cost::Computing).scaled(spread) + findings.noise);
            }
            let own = [
                playback.warnings(input, None),
                input.measuring.warnings(&playback.player.timeline),
            ];
            warnings.extend(
                own.concat()
                    .iter()
                    .map(|it| format!("{}: {it}", name(&input.path))),
            );
            runs.push(findings);
        }
        if inputs[0].was_recorded_without_compute() && !inputs[1].was_recorded_without_compute() {
            warnings.push(format!(
                "{} has no computing, so none is compared",
                name(&self.before)
            ));
        }
        let comparison = Comparison {
            names: [name(&self.before), name(&self.after)],
            network: network.describe(),
            runs: runs.try_into().expect("there are two inputs"),
            noise,
            warnings,
        };
        forms.write(&comparison, &comparison.warnings, &comparison.text())?;
        let broken = self
            .fail_above
            .filter(|limit| comparison.percent_longer() > *limit);
        broken
            .inspect(|limit| eprintln!("smpi: {} is more than {limit}% slower", name(&self.after)));
        Ok(broken.is_none())
    }
}

fn name(path: &Path) -> String {
    path.display().to_string()
}
