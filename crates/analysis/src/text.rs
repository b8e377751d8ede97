//! Formats numbers, tables and documents.

use std::fmt::Write;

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
