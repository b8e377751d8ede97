//! What a sweep has found, for people and for programs.

use serde_json::{Map, Value, json};
use smpi_mpi_core::time::Span;

use super::axis::{Axis, Setting};
use super::thresholds::{Crossing, Threshold};
use crate::subject::Subject;
use crate::text::{counted, csv, table};

const BAR_WIDTH: f64 = 30.0;

pub struct Results {
    pub subject: Subject,
    pub axes: Vec<Axis>,
    pub points: Vec<(Vec<Setting>, Span)>,
    pub thresholds: Vec<Threshold>,
    pub choices: u64,
    pub is_partial: bool,
    pub warnings: Vec<String>,
}

pub fn describe(settings: &[Setting]) -> String {
    let describe = |setting: &Setting| format!("{} {}", setting.name(), setting.label());
    settings.iter().map(describe).collect::<Vec<_>>().join(", ")
}

pub fn ratio(time: Span, other: Span) -> f64 {
    time.0.max(1) as f64 / other.0.max(1) as f64
}

impl Results {
    pub fn slowest(&self) -> Span {
        self.points
            .iter()
            .map(|(_, time)| *time)
            .max()
            .unwrap_or_default()
    }

    pub fn fastest(&self) -> Span {
        self.points
            .iter()
            .map(|(_, time)| *time)
            .min()
            .unwrap_or_default()
    }

    pub fn text(&self) -> String {
        let (fastest, slowest) = (self.fastest(), self.slowest());
        let names = self.axes.iter().map(|axis| axis[0].name());
        let mut rows: Vec<Vec<String>> = vec![
            names
                .chain(["time", "vs best", ""])
                .map(String::from)
                .collect(),
        ];
        for (settings, time) in &self.points {
            let bar = "#".repeat((BAR_WIDTH * ratio(*time, slowest)).ceil() as usize);
            let rest = [
                time.to_string(),
                format!("{:.3}x", ratio(*time, fastest)),
                bar,
            ];
            rows.push(settings.iter().map(Setting::label).chain(rest).collect());
        }
        let same_line =
            |a: &Threshold, b: &Threshold| (&a.context, &a.reference) == (&b.context, &b.reference);
        let mut findings: Vec<String> = self.thresholds.chunk_by(same_line).map(in_words).collect();
        findings.extend((self.is_partial).then(|| "The times are those of the region.".into()));
        if self.choices > 0 {
            findings.push(format!(
                "Every replay keeps the run's {} that depended on time.",
                counted(self.choices, "choice")
            ));
        }
        let findings = findings.iter().map(|finding| format!("\n{finding}\n"));
        [table(&rows)].into_iter().chain(findings).collect()
    }

    pub fn csv(&self) -> String {
        let fastest = self.fastest();
        csv(&Vec::from_iter(
            self.points.iter().map(|it| fields(it, fastest)),
        ))
    }

    pub fn json(&self) -> String {
        let fastest = self.fastest();
        let thresholds = |name: &str| {
            let of_kind = self
                .thresholds
                .iter()
                .filter(|it| it.reference.name() == name);
            of_kind.map(threshold_as_json).collect::<Value>()
        };
        let points = self
            .points
            .iter()
            .map(|point| Map::from_iter(fields(point, fastest)));
        let results = json!({
            "ranks": self.subject.ranks,
            "points": points.collect::<Value>(),
            "latency_thresholds": thresholds("latency"),
            "bandwidth_thresholds": thresholds("bandwidth"),
            "recorded_choices": self.choices,
            "warnings": self.warnings,
        });
        format!("{results:#}\n")
    }
}

fn fields((settings, time): &(Vec<Setting>, Span), fastest: Span) -> Vec<(String, Value)> {
    let measured = [
        ("simulated_seconds", time.seconds()),
        ("relative_to_best", ratio(*time, fastest)),
    ];
    let measured = measured.map(|(key, number)| (key.to_owned(), Value::from(number)));
    settings
        .iter()
        .map(Setting::field)
        .chain(measured)
        .collect()
}

fn threshold_as_json(threshold: &Threshold) -> Map<String, Value> {
    let (key, reference) = threshold.reference.field();
    let (found, value) = match &threshold.crossing {
        Crossing::Before(..) => ("always_slower", Value::Null),
        Crossing::At(setting) => ("in_range", setting.field().1),
        Crossing::Beyond(_) => ("never_slower", Value::Null),
    };
    let own = [
        ("percent_slower".into(), threshold.percent.into()),
        (format!("reference_{key}"), reference),
        (
            "reference_simulated_seconds".into(),
            threshold.reference_time.seconds().into(),
        ),
        ("crossing".into(), found.into()),
        (key, value),
    ];
    threshold
        .context
        .iter()
        .map(Setting::field)
        .chain(own)
        .collect()
}

/// The thresholds share their reference and context.
fn in_words(thresholds: &[Threshold]) -> String {
    let Threshold {
        context,
        reference,
        reference_time,
        percent,
        crossing,
    } = &thresholds[0];
    let context = match describe(context) {
        context if context.is_empty() => context,
        context => format!("With {context}: "),
    };
    if let Setting::Latency(_) = reference {
        let clause = |Threshold {
                          percent, crossing, ..
                      }: &Threshold| match crossing {
            Crossing::At(it) | Crossing::Before(it, _) => {
                format!("\n  {percent:2}% slower at {}", it.label())
            }
            Crossing::Beyond(it) => format!("\n  {percent:2}% slower: not up to {}", it.label()),
        };
        let clauses: String = thresholds.iter().map(clause).collect();
        return format!(
            "{context}Against {reference_time} at a latency of {}, the run gets{clauses}",
            reference.label()
        );
    }
    let limit =
        format!("within {percent}% of the {reference_time} that it takes with unlimited bandwidth");
    context
        + &match crossing {
            Crossing::At(it) => format!(
                "More bandwidth no longer helps past {}:\n  there the run is {limit}",
                it.label()
            ),
            Crossing::Beyond(it) => format!(
                "More bandwidth does not help, even at {}:\n  there the run is {limit}",
                it.label()
            ),
            Crossing::Before(it, time) => format!(
                "More bandwidth still helps at {}:\n  unlimited bandwidth would take the run from {time} to {reference_time}",
                it.label()
            ),
        }
}
