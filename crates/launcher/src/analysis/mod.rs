//! Turns one run into answers: reports, traces, recordings, replays and sweeps.

mod input;
mod live_recording;
mod outputs;
mod recording;
pub mod replay;
mod report;
mod simgrid;
mod sources;
mod standstill;
mod status_line;
pub mod sweep;
mod trace;

pub use self::live_recording::LiveRecording;
pub use self::outputs::{OutputArgs, Outputs};
pub use self::recording::SIGNATURE as RECORDING_SIGNATURE;
pub use self::sources::Sources;
pub use self::standstill::describe_deadlock;
pub use self::status_line::{StatusLine, describe_progress};
use crate::scenario::NetworkArgs;

/// What is run, and on which simulated machine.
#[derive(Clone, Debug)]
pub struct Subject {
    pub command: String,
    pub ranks: usize,
    pub network: NetworkArgs,
}

/// Finishes an HTML or SVG document. XML has no way to write most control characters, and a user's
/// command or host name may hold them.
fn document(markup: maud::Markup) -> String {
    let is_forbidden = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    markup.into_string().replace(is_forbidden, "\u{fffd}")
}

/// Such as `1 rank` or `1,024 ranks`.
fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
