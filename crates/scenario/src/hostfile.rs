//! Files that list hosts, simulated or real, in the syntaxes of SimGrid, Hydra and Open MPI.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

const MAX_SLOTS: usize = 1 << 20;

/// Keys that describe a host's hardware or interfaces. Neither changes a result here.
const IGNORED_KEYS: [&str; 7] = [
    "binding",
    "boards",
    "cores",
    "cores_per_socket",
    "ifhn",
    "sockets",
    "sockets_per_board",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    /// `None` when the line gives no count.
    pub slots: Option<usize>,
    /// The account to log in to.
    pub user: Option<String>,
    /// Where the name stands, counted from 1.
    pub line: usize,
    pub column: usize,
}

/// Lines may end in LF, CRLF or CR, and are counted from 1.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    (1..).zip(lines.flat_map(|line| line.split('\r')))
}

/// Reads lines of `name`, `name:4` or `name slots=4`. A `#` or `//` starts a comment.
pub fn parse(path: &Path, text: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (line, whole) in numbered_lines(text) {
        let content = whole.split('#').next().unwrap_or_default();
        let content = content.split("//").next().unwrap_or_default();
        if content.trim().is_empty() {
            continue;
        }
        let column = 1 + content.chars().take_while(|c| c.is_whitespace()).count();
        let entry = parse_line(content, line, column)
            .map_err(|cause| anyhow!("{}:{line}:{column}: {cause}", path.display()))?;
        entries.push(entry);
    }
    ensure!(!entries.is_empty(), "{} names no host", path.display());
    Ok(entries)
}

fn parse_line(content: &str, line: usize, column: usize) -> Result<Entry, String> {
    let trim_around = |text: &str, mark| {
        text.split(mark)
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(mark)
    };
    let content = trim_around(&trim_around(content, "="), ":");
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
    if name.starts_with(['^', '+']) {
        return Err(format!(
            "`{name}`: excluded and relative hosts are not supported"
        ));
    }
    let (mut max_slots, mut user) = (None, None);
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or(("", word));
        match &*key.to_lowercase().replace('-', "_") {
            "slots" | "cpu" | "count" if slots.is_some() => {
                return Err(format!("`{name}` has two slot counts"));
            }
            "slots" | "cpu" | "count" => slots = Some(slot_count(value)?),
            "max_slots" | "slots_max" | "max_cpu" | "cpu_max" | "max_count" | "count_max" => {
                max_slots = Some(slot_count(value)?);
            }
            "user" | "username" | "user_name" => user = Some(value.to_owned()),
            "port" => {
                return Err(format!(
                    "`{word}` is not supported: set it in ~/.ssh/config"
                ));
            }
            key if IGNORED_KEYS.contains(&key) => {}
            _ => {
                return Err(format!(
                    "unexpected `{word}`: a line is `name`, `name:4` or `name slots=4`"
                ));
            }
        }
    }
    Ok(Entry {
        name: name.to_owned(),
        slots: slots.or(max_slots),
        user,
        line,
        column,
    })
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
    fn the_other_keys_of_hydra_and_open_mpi_are_read() {
        let text =
            "// rack\na:2 binding=user:0,1 ifhn=a-ib user=Me\nb slots-max=3 username=you cores=8";
        let entries = parse(Path::new("hosts"), text).unwrap();
        let read: Vec<_> = (entries.iter())
            .map(|entry| (&*entry.name, entry.slots, entry.user.as_deref()))
            .collect();
        assert_eq!(
            read,
            [("a", Some(2), Some("Me")), ("b", Some(3), Some("you"))]
        );
    }

    #[test]
    fn faults_are_located() {
        let cases = [
            ("a\n b:0", "hosts:2:2: `0` is not a slot count"),
            ("a b", "hosts:1:1: unexpected `b`"),
            ("a:2 slots=3", "hosts:1:1: `a` has two slot counts"),
            ("a port=22", "hosts:1:1: `port=22` is not supported"),
            ("^a", "hosts:1:1: `^a`: excluded and relative"),
            ("# none", "hosts names no host"),
        ];
        for (text, message) in cases {
            let error = parse(Path::new("hosts"), text).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
