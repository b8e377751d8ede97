//! A comparison as text, as JSON and as a page.

use maud::html;
use serde_json::{Value, json};
use smpi_mpi_core::time::Span;

use super::Comparison;
use super::sites::{Change, changes};
use crate::findings::{Activity, Findings};
use crate::page::{self, sortable};
use crate::plot::{self, Bar, Bars};
use crate::text::{counted, grouped, size, table};

const TEXT_ROWS: usize = 10;
const PAGE_ROWS: usize = 500;
const PARTS: [(&str, &str); 4] = [
    ("computing", "#7db7ef"),
    ("transferring", "#f6b73c"),
    ("waiting for a late partner", "#e8808e"),
    ("sleeping or idle", "#b8c0cc"),
];

struct Figure {
    name: &'static str,
    key: &'static str,
    of: fn(&Findings) -> u64,
    show: fn(u64) -> String,
}

fn time(picos: u64) -> String {
    Span(picos).to_string()
}

#[rustfmt::skip]
const FIGURES: [Figure; 7] = [
    Figure { name: "time", key: "simulated_seconds", of: |run| run.total.0, show: time },
    Figure { name: "computing", key: "computing_seconds", of: |run| run.breakdown()[Activity::Computing].0, show: time },
    Figure { name: "transferring", key: "transferring_seconds", of: |run| run.breakdown()[Activity::Transferring].0, show: time },
    Figure { name: "waiting", key: "waiting_seconds", of: |run| run.breakdown()[Activity::Waiting].0, show: time },
    Figure { name: "sleeping", key: "sleeping_seconds", of: |run| run.breakdown()[Activity::Elsewhere].0, show: time },
    Figure { name: "messages", key: "messages", of: |run| run.sizes.total().messages, show: grouped },
    Figure { name: "bytes", key: "bytes", of: |run| run.sizes.total().bytes, show: size },
];

/// Before, after, and the change.
fn cells([before, after]: [u64; 2], show: fn(u64) -> String) -> [String; 3] {
    let (sign, amount) = (
        if after < before { '-' } else { '+' },
        after.abs_diff(before),
    );
    let change = match (amount, before) {
        (0, _) => "none".into(),
        (_, 0) => format!("{sign}{}", show(amount)),
        _ => format!(
            "{sign}{} ({sign}{:.1}%)",
            show(amount),
            100.0 * amount as f64 / before as f64
        ),
    };
    [show(before), show(after), change]
}

fn picos(change: &Change) -> [u64; 2] {
    change.time.map(|time| time.0)
}

fn from_to([before, after]: [u64; 2], show: fn(u64) -> String) -> String {
    match (before, after) {
        (0, 0) => String::new(),
        _ if before == after => show(after),
        _ => format!("{} to {}", show(before), show(after)),
    }
}

impl Comparison {
    fn figures(&self) -> impl Iterator<Item = (&'static Figure, [u64; 2])> {
        let figures = FIGURES
            .iter()
            .map(|it| (it, self.runs.each_ref().map(it.of)));
        figures.filter(|(figure, values)| figure.name != "sleeping" || *values != [0; 2])
    }

    fn verdict(&self) -> String {
        let [before, after] = self.runs.each_ref().map(|run| run.total);
        let what = if self.runs[1].whole.is_some() {
            "The region"
        } else {
            "The run"
        };
        match self.percent_longer() {
            _ if before == after => format!("{what} takes {after}, as before"),
            percent => {
                let word = if percent > 0.0 { "slower" } else { "faster" };
                format!(
                    "{what} is {:.1}% {word}: {after} against {before}",
                    percent.abs()
                )
            }
        }
    }

    fn certainty(&self) -> String {
        match self.noise {
            Span::ZERO => "No computing was measured, so the difference is exact.".into(),
            noise if self.is_within_noise() => {
                format!("That is within the noise of measured computing, about {noise}.")
            }
            noise => format!("That is more than the noise of measured computing, about {noise}."),
        }
    }

    fn setting(&self) -> String {
        let run = |side: usize| {
            format!(
                "{} ({})",
                self.names[side],
                counted(self.runs[side].ranks.len() as u64, "rank")
            )
        };
        format!("{} against {}, on {}", run(1), run(0), self.network)
    }

    pub fn text(&self) -> String {
        let row = |name: &str, cells: &[String]| [&[name.to_owned()], cells].concat();
        let headings = ["before", "after", "change", "calls", "bytes sent"].map(String::from);
        let mut figures = vec![row("", &headings[..3])];
        figures.extend(
            self.figures()
                .map(|(it, values)| row(it.name, &cells(values, it.show))),
        );
        let mut sites = vec![row("changed most, for the average rank", &headings)];
        for change in changes(&self.runs).iter().take(TEXT_ROWS) {
            let traffic = [from_to(change.calls, grouped), from_to(change.bytes, size)];
            sites.push(row(
                &change.label(),
                &[&cells(picos(change), time)[..], &traffic].concat(),
            ));
        }
        let sites = if sites.len() > 1 {
            table(&sites) + "\n"
        } else {
            String::new()
        };
        format!(
            "{}\n\n{}\n{sites}{}.\n{}\n",
            self.setting(),
            table(&figures),
            self.verdict(),
            self.certainty()
        )
    }

    pub fn json(&self) -> String {
        let run = |side: usize| {
            let value = |it: &Figure| match ((it.of)(&self.runs[side]), it.key.ends_with("seconds"))
            {
                (picos, true) => json!(Span(picos).seconds()),
                (count, false) => json!(count),
            };
            let own = [
                ("file", json!(self.names[side])),
                ("ranks", json!(self.runs[side].ranks.len())),
            ];
            Value::from_iter(FIGURES.iter().map(|it| (it.key, value(it))).chain(own))
        };
        let site = |change: Change| {
            let side = |side: usize| {
                change.sites[side].as_ref().map(|call| {
                    json!({
                        "source": call.source,
                        "seconds": change.time[side].seconds(),
                        "calls": change.calls[side],
                        "bytes": change.bytes[side],
                    })
                })
            };
            json!({
                "function": change.latest().function,
                "computing_after_it": change.is_computing,
                "before": side(0),
                "after": side(1),
            })
        };
        let comparison = json!({
            "network": self.network,
            "before": run(0),
            "after": run(1),
            "percent_slower": self.percent_longer(),
            "noise_seconds": self.noise.seconds(),
            "within_noise": self.is_within_noise(),
            "sites": changes(&self.runs).into_iter().map(site).collect::<Value>(),
            "warnings": self.warnings,
        });
        format!("{comparison:#}\n")
    }

    pub fn page(&self) -> String {
        let changes = changes(&self.runs);
        let longest = self.runs[0].total.max(self.runs[1].total).0.max(1) as f64;
        let whole = |side: usize| Bar {
            label: ["before", "after"][side].into(),
            parts: Activity::ALL
                .map(|it| self.runs[side].breakdown()[it].0 as f64 / longest)
                .into(),
            value: self.runs[side].total.to_string(),
        };
        let wholes = Bars {
            title: "The average rank's time".into(),
            parts: PARTS.into(),
            bars: [0, 1].map(whole).into(),
        };
        let growth = |change: &Change| change.time[1].0 as f64 - change.time[0].0 as f64;
        let largest = changes.first().map_or(1.0, |it| growth(it).abs().max(1.0));
        let site = |change: &Change| Bar {
            label: change.label(),
            parts: [1.0, -1.0]
                .map(|sign| (sign * growth(change) / largest).max(0.0))
                .into(),
            value: cells(picos(change), time)[2].clone(),
        };
        let sites = Bars {
            title: "What changed most".into(),
            parts: vec![("slower", "#c53030"), ("faster", "#2f855a")],
            bars: changes.iter().take(TEXT_ROWS).map(site).collect(),
        };
        let row = |name: &str, values: [u64; 2], show| {
            let ([before, after, change], [old, new]) =
                (cells(values, show), values.map(|it| it as f64));
            html! {
                td { (name) } (page::number(old, &before)) (page::number(new, &after))
                td.number.worse[new > old].better[new < old] data-value=(new - old) { (change) }
            }
        };
        let rows = html! { @for change in changes.iter().take(PAGE_ROWS) { tr {
            (row(&change.label(), picos(change), time))
            (page::number(change.calls[1] as f64, &from_to(change.calls, grouped)))
            (page::number(change.bytes[1] as f64, &from_to(change.bytes, size)))
        } } };
        let body = html! {
            p.note { (self.setting()) }
            h1 #answer { (self.verdict()) }
            p.answer { (self.certainty()) }
            (page::warnings(&self.warnings))
            (plot::picture([wholes.draw()].into_iter().chain((!changes.is_empty()).then(|| sites.draw()))))
            h2 { "Totals" }
            table {
                tr { th {} @for heading in ["Before", "After", "Change"] { th.number { (heading) } } }
                @for (figure, values) in self.figures() { tr { (row(figure.name, values, figure.show)) } }
            }
            h2 { "Call sites" }
            p.note { "Times are the average rank's, and counts those of all ranks." }
            (sortable("sites", &["Where", "Before", "After", "Change", "Calls", "Bytes sent"], 1, rows))
        };
        page::page(&format!("smpi diff: {}", self.names[1]), body)
    }
}
