//! The data and the controls of the timeline that zooms. `page/zoom.js` draws it.

use maud::{Markup, html};
use serde_json::json;
use smpi_mpi_core::time::Moment;

use super::{Report, activity_names};
use crate::findings::{Activity, Limit, Mark, Window};

const ROWS: usize = 16;

impl Report<'_> {
    pub(super) fn zoom(&self, window: &Window) -> Markup {
        let (findings, nanos) = (self.findings, |moment: Moment| moment.0 / 1000);
        let end = Moment::START + findings.total;
        let (from, until) = (window.from, window.until.unwrap_or(end));
        if nanos(until) <= nanos(from) {
            return html! {};
        }
        let (mut stretches, mut messages) = (Vec::new(), Vec::new());
        for mark in &window.marks {
            match *mark {
                Mark::Stretch {
                    process,
                    activity,
                    call,
                    from,
                    to,
                } if nanos(from) < nanos(to) => {
                    let length = nanos(to) - nanos(from);
                    stretches.push([
                        process.0.into(),
                        activity as u64,
                        nanos(from),
                        length,
                        call.0.into(),
                    ]);
                }
                Mark::Message {
                    from,
                    to,
                    bytes,
                    call,
                    sent,
                    received,
                } => {
                    let length = nanos(received) - nanos(sent);
                    messages.push([
                        from.0.into(),
                        to.0.into(),
                        nanos(sent),
                        length,
                        bytes,
                        call.0.into(),
                    ]);
                }
                _ => {}
            }
        }
        let (ranks, names) = (findings.ranks.len(), Activity::ALL.map(activity_names));
        let run = json!({
            "ranks": ranks,
            "focus": if let Limit::LateRank { process, .. } = self.limit { process.0 } else { 0 },
            "total": nanos(end),
            "from": nanos(from),
            "until": nanos(until),
            "styles": names.map(|name| name.0),
            "activities": names.map(|name| name.1),
            "calls": Vec::from_iter(findings.calls.iter().map(|it| it.call.to_string())),
            "stretches": stretches,
            "messages": messages,
        });
        html! {
            p.note {
                "Below is the framed part, with an arrow for each message. Scroll to zoom, drag to move, and point for details."
                @if window.until.is_some() {
                    " The page holds such detail from " (from.to_string()) " to " (until.to_string())
                    " only: choose another part with " code { "--from" } " and " code { "--until" } "."
                }
            }
            .controls {
                button #closer { "Zoom in" } button #further { "Zoom out" } button #whole { "Show all" }
                @if ranks > ROWS { button #more { "More ranks" } button #fewer { "Fewer ranks" } }
                label hidden[ranks <= ROWS] { "From rank " input #first type="number" min="0" max=(ranks - 1); }
                label { input #arrows type="checkbox" checked; " Messages" }
                span.note #view {}
            }
            canvas.zoom width="980" height=((ranks * 40).clamp(80, 320) + 24) data-run=(run.to_string()) {}
            p #pointed {}
        }
    }
}
