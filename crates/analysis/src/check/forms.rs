//! The result of `smpi check`, for people and for CI.

use std::fmt::Write;

use maud::{PreEscaped, html};
use serde_json::{Value, json};

use super::Finding;
use crate::text::{counted, document};

#[derive(Default)]
pub struct Verdict {
    pub command: String,
    /// Each with the command that shows it again.
    pub findings: Vec<(Finding, String)>,
    pub silenced: usize,
    pub notes: Vec<String>,
    pub runs: usize,
    /// Why the search was not exhaustive.
    pub limit: Option<String>,
}

fn describe((finding, command): &(Finding, String)) -> String {
    let mut text = format!("{}: {}\n", finding.class.name(), finding.message);
    finding
        .sides
        .iter()
        .for_each(|side| _ = writeln!(text, "  {side}"));
    if finding.count > 1 {
        _ = writeln!(
            text,
            "  {} times, on {}",
            finding.count,
            counted(finding.ranks.len() as u64, "rank")
        );
    }
    text + "  to reproduce: " + command + "\n"
}

impl Verdict {
    pub fn text(&self) -> String {
        let mut text = String::from_iter(self.findings.iter().map(|it| describe(it) + "\n"));
        self.notes
            .iter()
            .for_each(|note| _ = writeln!(text, "note: {note}\n"));
        let found = match self.findings.len() {
            0 => "nothing found".into(),
            count => counted(count as u64, "finding"),
        };
        _ = write!(
            text,
            "smpi check: {found} in {}",
            counted(self.runs as u64, "run")
        );
        if self.silenced > 0 {
            _ = write!(text, ", and {} silenced", self.silenced);
        }
        match &self.limit {
            None => text + ". The search was exhaustive.\n",
            Some(limit) => text + ". The search was not exhaustive: " + limit + ".\n",
        }
    }

    pub fn json(&self) -> String {
        let finding = |(finding, command): &(Finding, String)| {
            let mut finding = json!(finding);
            finding["reproduce"] = json!(command);
            finding
        };
        let verdict = json!({
            "command": self.command,
            "findings": self.findings.iter().map(finding).collect::<Value>(),
            "silenced": self.silenced,
            "notes": self.notes,
            "runs": self.runs,
            "exhaustive": self.limit.is_none(),
        });
        format!("{verdict:#}\n")
    }

    /// A failed case for each finding, or one that passes.
    pub fn junit(&self) -> String {
        let (failures, tests) = (self.findings.len(), self.findings.len().max(1));
        document(html! {
            (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
            testsuites tests=(tests) failures=(failures) {
                testsuite name={"smpi check: " (self.command)} tests=(tests) failures=(failures) errors="0" {
                    @for found @ (finding, _) in &self.findings {
                        @let place = finding.sides.first().map(|side| format!(" ({side})"));
                        testcase classname=(self.command) name={(finding.class.name()) (place.unwrap_or_default())} {
                            failure type=(finding.class.name()) message=(finding.message) { (describe(found)) }
                        }
                    }
                    @if failures == 0 { testcase classname=(self.command) name="no findings" {} }
                }
            }
        }) + "\n"
    }
}
