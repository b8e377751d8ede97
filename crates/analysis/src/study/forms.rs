//! A study as text, data, a picture and a page.

use maud::html;
use serde_json::{Map, Value, json};
use smpi_mpi_core::time::Span;

use super::{Measure, Point, Scaled, Series, Study};
use crate::page::{self, sortable};
use crate::plot::{self, Bar, Bars, Line, Lines, Panel};
use crate::text::{counted, csv, percent, table};

const PARTS: [(&str, &str); 4] = [
    ("computing", "#7db7ef"),
    ("imbalance", "#e8808e"),
    ("dependencies", "#c4a7e7"),
    ("transfer", "#f6b73c"),
];

fn parts(measure: &Measure) -> [Span; 4] {
    [
        measure.computing,
        measure.imbalance,
        measure.dependencies,
        measure.transfer,
    ]
}

impl Study {
    fn rows(&self) -> impl Iterator<Item = (&Series, &Point, Option<Scaled<'_>>)> {
        self.series.iter().flat_map(|series| {
            let scaled = self.scaled(series);
            let find =
                move |point: &Point| scaled.iter().find(|it| it.ranks == point.ranks).copied();
            series
                .points
                .iter()
                .map(move |point| (series, point, find(point)))
        })
    }

    fn sentences(&self) -> Vec<String> {
        let verdicts = self.series.iter().filter_map(|series| self.verdict(series));
        self.comparison()
            .into_iter()
            .chain(verdicts.map(|it| it.sentence))
            .collect()
    }

    fn headings() -> Vec<&'static str> {
        [
            &["net", "ranks", "time", "speed-up", "efficiency"][..],
            &PARTS.map(|it| it.0),
        ]
        .concat()
    }

    /// Those after the size, each with its value.
    fn cells(scaled: Option<Scaled>) -> Vec<(f64, String)> {
        let Some(it) = scaled else {
            return ["failed", "", "", "", "", "", ""]
                .map(|text| (0.0, text.into()))
                .into();
        };
        let time = it.measure.time;
        let first = [
            (time.seconds(), time.to_string()),
            (it.speedup(), format!("{:.2}", it.speedup())),
            (
                it.efficiency(),
                format!("{:.0}%", (100.0 * it.efficiency() + 1e-9).floor()),
            ),
        ];
        let shares = parts(it.measure)
            .map(|part| (part.0 as f64 / time.0.max(1) as f64, percent(part, time)));
        first.into_iter().chain(shares).collect()
    }

    pub fn text(&self) -> String {
        let mut rows = vec![Vec::from_iter(
            Self::headings().into_iter().map(String::from),
        )];
        for (series, point, scaled) in self.rows() {
            let cells = Self::cells(scaled).into_iter().map(|cell| cell.1);
            rows.push(
                [self.name(series), point.ranks.to_string()]
                    .into_iter()
                    .chain(cells)
                    .collect(),
            );
        }
        let sentences = self.sentences().into_iter().map(|it| it + "\n");
        table(&rows) + "\n" + &String::from_iter(sentences)
    }

    fn fields(&self) -> Vec<Vec<(String, Value)>> {
        let ratio = |part: Span, whole: Span| part.0.max(1) as f64 / whole.0.max(1) as f64;
        let fields = |(series, point, scaled): (&Series, &Point, Option<Scaled>)| {
            let measure = |of: &dyn Fn(&Measure) -> f64| json!(scaled.map(|it| of(it.measure)));
            let busiest = |it: &Measure| it.computing + it.imbalance;
            let free = |it: &Measure| busiest(it) + it.dependencies;
            let fields = [
                ("ranks", json!(point.ranks)),
                ("net", json!(series.net)),
                ("ranks_per_host", json!(series.ranks_per_host)),
                ("simulated_seconds", measure(&|it| it.time.seconds())),
                ("speedup", json!(scaled.map(Scaled::speedup))),
                ("efficiency", json!(scaled.map(Scaled::efficiency))),
                ("computing_seconds", measure(&|it| it.computing.seconds())),
                ("imbalance_seconds", measure(&|it| it.imbalance.seconds())),
                (
                    "dependencies_seconds",
                    measure(&|it| it.dependencies.seconds()),
                ),
                ("transfer_seconds", measure(&|it| it.transfer.seconds())),
                (
                    "load_balance",
                    measure(&|it| ratio(it.computing, busiest(it))),
                ),
                (
                    "serialisation_efficiency",
                    measure(&|it| ratio(busiest(it), free(it))),
                ),
                (
                    "transfer_efficiency",
                    measure(&|it| ratio(free(it), it.time)),
                ),
                ("live", json!(point.is_live)),
                ("error", json!(point.outcome.as_ref().err())),
            ];
            fields.map(|(key, value)| (key.to_owned(), value)).into()
        };
        self.rows().map(fields).collect()
    }

    pub fn csv(&self) -> String {
        csv(&self.fields())
    }

    pub fn json(&self) -> String {
        let limit = |series: &Series| {
            let verdict = self.verdict(series)?;
            let stop = verdict.stop.as_ref();
            Some(json!({
                "net": series.net,
                "ranks_per_host": series.ranks_per_host,
                "ranks": stop.map(|it| it.0),
                "cause": stop.map(|it| it.1),
                "function": stop.map(|it| &it.2.function),
                "source": stop.map(|it| &it.2.source),
                "sentence": verdict.sentence,
            }))
        };
        let study = json!({
            "command": self.command,
            "weak": self.is_weak,
            "points": self.fields().into_iter().map(Map::from_iter).collect::<Value>(),
            "limits": self.series.iter().filter_map(limit).collect::<Value>(),
            "warnings": self.warnings(),
        });
        format!("{study:#}\n")
    }

    fn panels(&self) -> [Panel; 2] {
        let sizes = Vec::from_iter(
            self.series
                .iter()
                .take(1)
                .flat_map(|it| &it.points)
                .map(|it| it.ranks),
        );
        let [low, high] = [sizes.first(), sizes.last()].map(|it| (*it.unwrap_or(&1) as f64).ln());
        let place = |ranks: usize| {
            if low < high {
                ((ranks as f64).ln() - low) / (high - low)
            } else {
                0.5
            }
        };
        let line = |name: String, series, is_guide| {
            let time = |it: Scaled| {
                if is_guide {
                    it.perfect_time()
                } else {
                    it.measure.time
                }
            };
            let points = self
                .scaled(series)
                .into_iter()
                .map(|it| (place(it.ranks), time(it)))
                .collect();
            Line {
                name,
                points,
                is_guide,
            }
        };
        let fastest = self
            .series
            .iter()
            .min_by_key(|it| it.measured().next().map_or(Span::MAX, |it| it.1.time));
        let guide = fastest.map(|series| line("perfect scaling".into(), series, true));
        let times = Lines {
            title: format!("Simulated time of {:.70}", self.command),
            axis: "ranks".into(),
            ticks: sizes
                .iter()
                .map(|ranks| (place(*ranks), ranks.to_string()))
                .collect(),
            lines: (self.series.iter().map(|it| line(self.name(it), it, false)))
                .chain(guide)
                .collect(),
            marks: Vec::new(),
            is_logarithmic: !self.is_weak,
        };
        let bar = |(series, point, scaled): (&Series, &Point, Option<Scaled>)| {
            let cells = Self::cells(scaled);
            Bar {
                label: format!(
                    "{}, {}",
                    self.name(series),
                    counted(point.ranks as u64, "rank")
                ),
                parts: cells[3..].iter().map(|cell| cell.0).collect(),
                value: scaled.map_or("failed".into(), |_| format!("{} efficient", cells[2].1)),
            }
        };
        let shares = Bars {
            title: "Where the time goes".into(),
            parts: PARTS.into(),
            bars: self.rows().map(bar).collect(),
        };
        [times.draw(), shares.draw()]
    }

    pub fn plot(&self) -> String {
        plot::file(self.panels())
    }

    pub fn page(&self) -> String {
        let rows = html! { @for (series, point, scaled) in self.rows() {
            tr {
                td { (self.name(series)) } (page::count(point.ranks as u64))
                @for (value, text) in Self::cells(scaled) { (page::number(value, &text)) }
            }
        } };
        let kind = if self.is_weak { "Weak" } else { "Strong" };
        let body = html! {
            p.note { code { (format!("{:.300}", self.command)) } }
            h1 #answer { (kind) " scaling" }
            @for sentence in self.sentences() { p.answer { (sentence) } }
            @for failure in self.failures() { p.failure { (format!("{failure:.4000}")) } }
            (page::warnings(&self.warnings()))
            (plot::picture(self.panels()))
            p.note {
                b { "Computing" } " is the average rank's. " b { "Imbalance" } " is what the busiest rank has more. "
                b { "Dependencies" } " are the waiting that even a free network would leave. "
                b { "Transfer" } " is what such a network would save. Speed-up and efficiency count from the smallest size."
            }
            (sortable("points", &Self::headings(), 1, rows))
        };
        page::page(&format!("smpi scale: {}", self.command), body)
    }
}
