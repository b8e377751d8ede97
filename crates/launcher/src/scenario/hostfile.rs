//! Hostfiles, in the spellings of SimGrid, MPICH and Open MPI.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

const MAX_SLOTS: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    /// `None` when the line gives no count.
    pub slots: Option<usize>,
    /// Where the name stands, counted from 1.
    pub line: usize,
    pub column: usize,
}

/// Reads lines of `name`, `name:4` or `name slots=4`. A `#` starts a comment.
pub fn parse(path: &Path, text: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .flat_map(|line| line.split('\r'));
    for (line, whole) in (1..).zip(lines) {
        let content = whole.split('#').next().unwrap_or_default();
        if content.trim().is_empty() {
            continue;
        }
        let column = 1 + content.chars().take_while(|c| c.is_whitespace()).count();
        let (name, slots) = parse_line(content)
            .map_err(|cause| anyhow!("{}:{line}:{column}: {cause}", path.display()))?;
        entries.push(Entry {
            name,
            slots,
            line,
            column,
        });
    }
    ensure!(!entries.is_empty(), "{} names no host", path.display());
    Ok(entries)
}

fn parse_line(content: &str) -> Result<(String, Option<usize>), String> {
    let tight = |text: &str, mark| {
        text.split(mark)
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(mark)
    };
    let content = tight(&tight(content, "="), ":");
    let mut words = content.split_whitespace();
    let first = words.next().unwrap_or_default();
    let (name, mut slots) = match first.rsplit_once(':') {
        // More colons make an IPv6 address, which needs brackets before a count.
        Some((name, count)) if !name.contains(':') || name.ends_with(']') => {
            (name, Some(slot_count(count)?))
        }
        _ => (first, None),
    };
    if name.is_empty() || name.contains('=') {
        return Err("a line must start with a host's name".into());
    }
    let mut most = None;
    for word in words {
        match word.to_lowercase().split_once('=') {
            Some(("slots" | "cpu" | "count", _)) if slots.is_some() => {
                return Err(format!("`{name}` has two slot counts"));
            }
            Some(("slots" | "cpu" | "count", count)) => slots = Some(slot_count(count)?),
            Some(("max_slots" | "max-slots", count)) => most = Some(slot_count(count)?),
            _ => {
                return Err(format!(
                    "unexpected `{word}`: a line is `name`, `name:4` or `name slots=4`"
                ));
            }
        }
    }
    Ok((name.to_owned(), slots.or(most)))
}

fn slot_count(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(count @ 1..=MAX_SLOTS) => Ok(count),
        _ => Err(format!(
            "`{text}` is not a slot count from 1 to {MAX_SLOTS}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read() {
        let text = "\u{feff}# rack 1\r\na\r\n\r\n  b:2 # fast\r\nc Slots = 3 max_slots=8\rd : 4\r\nfe80::1";
        let entries = parse(Path::new("hosts"), text).unwrap();
        let read: Vec<_> = entries
            .iter()
            .map(|entry| (&*entry.name, entry.slots, entry.line))
            .collect();
        assert_eq!(
            read,
            [
                ("a", None, 2),
                ("b", Some(2), 4),
                ("c", Some(3), 5),
                ("d", Some(4), 6),
                ("fe80::1", None, 7)
            ]
        );
    }

    #[test]
    fn faults_are_located() {
        let cases = [
            ("a\n b:0", "hosts:2:2: `0` is not a slot count"),
            ("a b", "hosts:1:1: unexpected `b`"),
            ("a:2 slots=3", "hosts:1:1: `a` has two slot counts"),
            ("# none", "hosts names no host"),
        ];
        for (text, message) in cases {
            let error = parse(Path::new("hosts"), text).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
