//! The file of Hydra's `-configfile` and Open MPI's `--app`: a line for each program.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use smpi_scenario::{Files, hostfile};

pub struct Line {
    /// The file and the line's number, for messages.
    pub origin: String,
    pub words: Vec<OsString>,
}

/// Words are split and quoted as in a shell. `#` starts a comment, and `\` continues a line.
pub fn read(path: &Path) -> Result<Vec<Line>> {
    let text = Files::default().read(path)?;
    let mut lines = Vec::new();
    // Open MPI also takes `//` for a comment.
    let is_comment = |line: &str| {
        ["#", "//"]
            .iter()
            .any(|mark| line.trim_start().starts_with(mark))
    };
    let mut numbered = hostfile::numbered_lines(&text).filter(|(_, line)| !is_comment(line));
    while let Some((number, first)) = numbered.next() {
        let origin = format!("{}:{number}", path.display());
        let mut whole = first.trim().to_owned();
        while whole.ends_with('\\') {
            whole.pop();
            whole.push('\n');
            whole.push_str(numbered.next().map_or("", |(_, line)| line.trim()));
        }
        let words =
            shlex::split(&whole).with_context(|| format!("{origin}: a quote is not closed"))?;
        // Colons may stand between programs, as on the command line.
        let programs = words
            .split(|word| word == ":")
            .filter(|words| !words.is_empty());
        lines.extend(programs.map(|words| Line {
            origin: origin.clone(),
            words: words.iter().map(Into::into).collect(),
        }));
    }
    Ok(lines)
}
