//! Formats numbers, tables and documents.

use std::fmt::Write;

use serde_json::Value;
use smpi_mpi_core::time::Span;

/// For the lines of a plot.
pub const COLOURS: [&str; 8] = [
    "#2b6cb0", "#dd6b20", "#2f855a", "#c53030", "#6b46c1", "#975a16", "#d53f8c", "#4a5568",
];

/// Finishes an HTML or SVG document. XML has no way to write most control characters, and a user's
/// command or host name may hold them.
pub fn document(markup: maud::Markup) -> String {
    let is_forbidden = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    markup.into_string().replace(is_forbidden, "\u{fffd}")
}

/// Such as `1 rank` or `1,024 ranks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// Indented, with each column as wide as its widest cell.
pub fn table(rows: &[impl AsRef<[String]>]) -> String {
    let rows = rows.iter().map(AsRef::as_ref);
    let width = |column: usize| rows.clone().map(|row| row[column].chars().count()).max();
    let columns = rows.clone().next().map_or(0, <[_]>::len);
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let mut text = String::new();
    for row in rows {
        for (cell, width) in row.iter().zip(&widths) {
            let _ = write!(text, "  {cell:width$}");
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

pub fn share(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

pub fn percent(part: Span, whole: Span) -> String {
    match share(part.0, whole.0) {
        share if share > 0.0 && share < 0.5 => "<1%".into(),
        share => format!("{share:.0}%"),
    }
}

/// Three digits, with a decimal prefix.
pub fn size(bytes: u64) -> String {
    let rounded = format!("{:.2e}", bytes as f64).parse().unwrap_or(0.0);
    smpi_scenario::units::with_prefix(rounded, "B")
}

/// All rows have the same keys. A spreadsheet would run a text that starts like a formula, so
/// that gets an apostrophe.
pub fn csv(rows: &[Vec<(String, Value)>]) -> String {
    let cell = |(_, value): &(String, Value)| match value {
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        value => value.to_string(),
    };
    let header = (rows.first()).map(|row| row.iter().map(|(key, _)| key.clone()).collect());
    let lines = header
        .into_iter()
        .chain(rows.iter().map(|row| row.iter().map(cell).collect()));
    let mut writer = csv::Writer::from_writer(Vec::new());
    for line in lines {
        (writer.write_record::<Vec<String>, _>(line)).expect("the rows are equally long");
    }
    String::from_utf8(writer.into_inner().expect("it is memory")).expect("the cells are text")
}

/// Such as `replaying [###   ] 3/6`.
pub fn progress_bar(label: &str, done: usize, count: usize) -> String {
    const WIDTH: usize = 30;
    let bar = "#".repeat(WIDTH * done / count.max(1));
    format!("{label} [{bar:WIDTH$}] {done}/{count}")
}
