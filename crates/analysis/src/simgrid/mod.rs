//! SimGrid's time-independent traces: an index that lists files, whose lines are `rank action ...`.

mod actions;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::group::MAX_PROCESSES;

pub use self::actions::HOST_SPEED_SETTING;
use self::actions::Translator;
use crate::recording::Record;

const MAX_LINE_BYTES: u64 = 16 << 20;
const LINES_IN_A_BLOCK: usize = 256;

/// The start of a line in one of the files.
#[derive(Clone, Copy, Default)]
struct Place {
    file: usize,
    offset: u64,
    lines_before: u64,
}

pub struct Trace {
    pub files: Vec<PathBuf>,
    /// For each rank, where each run of its lines starts.
    runs: Vec<Vec<Place>>,
}

struct Lines {
    reader: BufReader<File>,
    place: Place,
    bytes: Vec<u8>,
}

impl Lines {
    fn open(path: &Path, place: Place) -> Result<Self> {
        let mut file =
            File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        file.seek(SeekFrom::Start(place.offset))?;
        Ok(Self {
            reader: BufReader::new(file),
            place,
            bytes: Vec::new(),
        })
    }

    /// The next line that is neither blank nor a comment, and where it starts.
    fn next(&mut self) -> Result<Option<(Place, String)>> {
        loop {
            let start = self.place;
            self.bytes.clear();
            let len = (&mut self.reader)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut self.bytes)? as u64;
            ensure!(
                len < MAX_LINE_BYTES,
                "a line is longer than {} MiB",
                MAX_LINE_BYTES >> 20
            );
            (self.place.offset, self.place.lines_before) =
                (start.offset + len, start.lines_before + 1);
            let text = String::from_utf8_lossy(&self.bytes);
            match text.trim_start_matches('\u{feff}').trim() {
                _ if len == 0 => return Ok(None),
                text if text.is_empty() || text.starts_with('#') => {}
                text => return Ok(Some((start, text.to_owned()))),
            }
        }
    }
}

/// Splits a line into its rank and the rest.
fn action(line: &str) -> Option<(usize, &str)> {
    let (rank, rest) = line.split_once(char::is_whitespace)?;
    let rest = rest.split('#').next()?.trim();
    Some((rank.parse().ok()?, rest)).filter(|_| rest.starts_with(char::is_alphabetic))
}

impl Trace {
    /// `path` is the index or, if one file has the lines of all ranks, that file.
    pub fn open(path: &Path) -> Result<Self> {
        let mut trace = Self {
            files: list_files(path)?,
            runs: Vec::new(),
        };
        for file in 0..trace.files.len() {
            trace.survey(file)?;
        }
        let silent = trace.runs.iter().position(Vec::is_empty);
        if let Some(rank) = silent.or(trace.runs.is_empty().then_some(0)) {
            bail!("the trace {} has no line for rank {rank}", path.display());
        }
        Ok(trace)
    }

    pub fn ranks(&self) -> usize {
        self.runs.len()
    }

    pub fn reader(&self) -> Reader<'_> {
        let cursor = |rank| Cursor {
            translator: Some(Translator::new(rank, self.ranks())),
            next_run: 0,
            place: None,
        };
        Reader {
            trace: self,
            cursors: (0..self.ranks()).map(cursor).collect(),
        }
    }

    fn survey(&mut self, file: usize) -> Result<()> {
        let mut lines = Lines::open(
            &self.files[file],
            Place {
                file,
                ..Place::default()
            },
        )?;
        let mut last_rank = None;
        while let Some((place, line)) = lines.next().with_context(|| self.describe(lines.place))? {
            let rank = action(&line)
                .map(|(rank, _)| rank)
                .filter(|rank| *rank < MAX_PROCESSES);
            let rank = rank.with_context(|| {
                format!(
                    "{}: expected a rank and an action, as in `0 init`",
                    self.describe(place)
                )
            })?;
            if last_rank.replace(rank) != Some(rank) {
                self.runs.resize(self.runs.len().max(rank + 1), Vec::new());
                self.runs[rank].push(place);
            }
        }
        Ok(())
    }

    fn describe(&self, place: Place) -> String {
        format!(
            "{}:{}",
            self.files[place.file].display(),
            place.lines_before + 1
        )
    }
}

/// SimGrid lists paths as seen from where it ran, which a trace that has moved no longer is.
fn list_files(index: &Path) -> Result<Vec<PathBuf>> {
    let foreign = || {
        format!(
            "{} is neither an smpi recording nor a SimGrid trace",
            index.display()
        )
    };
    let (mut lines, mut files) = (Lines::open(index, Place::default())?, Vec::new());
    let mut seen = std::collections::HashSet::new();
    while let Some((place, line)) = lines.next().with_context(foreign)? {
        let (listed, folder) = (Path::new(&line), index.parent().unwrap_or(Path::new("")));
        let last_two: PathBuf = listed
            .iter()
            .skip(listed.iter().count().saturating_sub(2))
            .collect();
        let candidates = [folder.join(listed), listed.into(), folder.join(last_two)];
        match candidates.into_iter().find(|path| path.is_file()) {
            Some(file) => files.extend(seen.insert(file.clone()).then_some(file)),
            None if files.is_empty() && action(&line).is_some() => return Ok(vec![index.into()]),
            None if files.is_empty() && !line.ends_with(".txt") => bail!(foreign()),
            None => bail!(
                "{}:{}: there is no file {line:?}",
                index.display(),
                place.lines_before + 1
            ),
        }
    }
    ensure!(!files.is_empty(), foreign());
    Ok(files)
}

struct Cursor {
    /// `None` once the rank has finalized.
    translator: Option<Translator>,
    next_run: usize,
    /// Where the present run goes on.
    place: Option<Place>,
}

/// Keeps no file open, since ranks may outnumber file descriptors.
pub struct Reader<'a> {
    trace: &'a Trace,
    cursors: Vec<Cursor>,
}

impl Reader<'_> {
    pub fn next_block(&mut self, process: ProcessId) -> Result<Option<Vec<Record>>> {
        let (trace, cursor) = (self.trace, &mut self.cursors[process.index()]);
        let start = cursor.place.take().or_else(|| {
            cursor.next_run += 1;
            trace.runs[process.index()]
                .get(cursor.next_run - 1)
                .copied()
        });
        let (Some(start), Some(translator)) = (start, &mut cursor.translator) else {
            return Ok(cursor.translator.take().map(Translator::finish));
        };
        let mut lines = Lines::open(&trace.files[start.file], start)?;
        for _ in 0..LINES_IN_A_BLOCK {
            let (place, line) = lines.next()?.unwrap_or_default();
            let Some((_, words)) = action(&line).filter(|(rank, _)| *rank == process.index())
            else {
                return Ok(Some(translator.take_records()));
            };
            translator
                .translate(words)
                .with_context(|| trace.describe(place))?;
        }
        cursor.place = Some(lines.place);
        Ok(Some(translator.take_records()))
    }
}
