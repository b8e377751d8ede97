//! The flags that send the output of each rank to a file.

use std::path::PathBuf;
use std::str::FromStr;

use smpi_mpi_core::ProcessId;

use crate::agent::protocol::Stream;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct RankOutputFlags {
    /// Also write each rank's output to FOLDER/1/rank.N/stdout and stderr
    #[arg(long, value_name = "FOLDER[:nojobid,nocopy]", conflicts_with_all = ["outfile_pattern", "errfile_pattern"])]
    output_filename: Option<Folder>,

    /// Write the ranks' standard output to this file instead; %r stands for the rank
    #[arg(long, value_name = "PATTERN")]
    outfile_pattern: Option<Pattern>,

    /// The same for standard error
    #[arg(long, value_name = "PATTERN")]
    errfile_pattern: Option<Pattern>,
}

/// The value of Open MPI's `--output-filename`.
#[derive(Clone, Debug)]
struct Folder {
    /// The folder of the ranks' own folders.
    path: PathBuf,
    also_prints: bool,
}

/// The value of Hydra's `-outfile-pattern`: the text before, between and after each `%r`.
#[derive(Clone, Debug)]
struct Pattern(Vec<String>);

impl RankOutputFlags {
    /// The file for one stream of a process in a job of `ranks`, and the flag that names it.
    pub fn file(
        &self,
        process: ProcessId,
        stream: Stream,
        ranks: usize,
    ) -> Option<(&'static str, PathBuf)> {
        let (flag, pattern, name) = match stream {
            Stream::Stdout => ("-outfile-pattern", &self.outfile_pattern, "stdout"),
            Stream::Stderr => ("-errfile-pattern", &self.errfile_pattern, "stderr"),
        };
        if let Some(Pattern(pieces)) = pattern {
            return Some((flag, pieces.join(&process.to_string()).into()));
        }
        // Open MPI pads each rank to the width of the job's size.
        let (rank, width) = (process.0, ranks.to_string().len());
        let folder = &self.output_filename.as_ref()?.path;
        Some((
            "--output-filename",
            folder.join(format!("rank.{rank:0width$}/{name}")),
        ))
    }

    /// Whether output that goes to a file is printed as well.
    pub fn also_prints(&self) -> bool {
        (self.output_filename.as_ref()).is_some_and(|folder| folder.also_prints)
    }
}

impl FromStr for Folder {
    type Err = &'static str;

    fn from_str(mut text: &str) -> Result<Self, Self::Err> {
        let (mut job, mut also_prints) = ("1", true);
        while let Some((rest, directive)) = text.rsplit_once([':', ',']) {
            match &*directive.to_lowercase() {
                "nojobid" => job = "",
                "nocopy" => also_prints = false,
                "copy" => also_prints = true,
                _ => break,
            }
            text = rest;
        }
        if text.is_empty() {
            return Err("expected the name of a folder");
        }
        let path = [text, job].iter().collect();
        Ok(Self { path, also_prints })
    }
}

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pieces: Vec<_> = text.split("%r").map(String::from).collect();
        match text.is_empty() || pieces.iter().any(|piece| piece.contains('%')) {
            true => Err("expected the name of a file, in which % is supported only as %r"),
            false => Ok(Self(pieces)),
        }
    }
}
