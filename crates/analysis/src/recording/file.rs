//! The file of a recording: a signature, then compressed frames. See `docs/recording-format.md`.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, FromArgMatches};
use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::group::MAX_PROCESSES;
use smpi_mpi_core::journal::RequestId;
use smpi_scenario::NetworkArgs;

use super::{Block, BlockKind, ReceiveResult, Record, encoding};
use crate::measuring::Measuring;
use crate::output_file::{OutputError, OutputFile};
use crate::signature::RECORDING_SIGNATURE;
use crate::subject::Subject;

const VERSION: u32 = 2;
const PREAMBLE_BYTES: u64 = 12;
const HEADER_BYTES: usize = 13;

const SETTINGS: u8 = b'S';
const JOURNAL: u8 = b'J';
const LATE_RESULTS: u8 = b'L';
const END: u8 = b'E';

const MAX_SETTINGS_BYTES: u64 = 256 << 20;
const MAX_BLOCK_BYTES: u64 = 16 << 20;

/// How the job ended, as far as the file tells.
#[derive(Clone, Debug)]
pub enum Closure {
    Complete,
    JobFailed(String),
    /// Why the file does not tell.
    Missing(String),
}

#[derive(Serialize, Deserialize)]
struct Settings {
    written_by: String,
    command: String,
    ranks: usize,
    flags: Vec<String>,
    files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct End {
    error: Option<String>,
    #[serde(default)]
    measuring: Measuring,
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

pub struct Writer {
    file: OutputFile,
    compressor: ZlibEncoder<Vec<u8>>,
    pub measuring: Measuring,
}

impl Writer {
    pub fn new(mut file: OutputFile, subject: &Subject) -> Self {
        file.write(|file| {
            file.write_all(&[&RECORDING_SIGNATURE[..], &VERSION.to_le_bytes()].concat())
        });
        let compressor = ZlibEncoder::new(Vec::new(), Compression::fast());
        let mut writer = Self {
            file,
            compressor,
            measuring: Measuring::default(),
        };
        let files = subject.network.files.texts().into_iter();
        let settings = Settings {
            written_by: concat!("smpi ", env!("CARGO_PKG_VERSION")).into(),
            command: subject.command.clone(),
            ranks: subject.ranks,
            flags: subject.network.flags(),
            files: files
                .map(|(path, text)| (path.display().to_string(), text))
                .collect(),
        };
        writer.add_json(SETTINGS, &settings);
        writer
    }

    pub fn add(&mut self, block: &Block) {
        let kind = match block.kind {
            BlockKind::Journal => JOURNAL,
            BlockKind::LateResults => LATE_RESULTS,
        };
        self.add_frame(kind, block.process, &block.bytes);
    }

    pub fn file(&mut self) -> &mut OutputFile {
        &mut self.file
    }

    pub fn close(mut self, error: Option<&str>) -> Result<(), OutputError> {
        let error = error.map(String::from);
        let measuring = std::mem::take(&mut self.measuring);
        self.add_json(END, &End { error, measuring });
        self.file.close()
    }

    fn add_json(&mut self, kind: u8, content: &impl Serialize) {
        let content = serde_json::to_vec(content).expect("all keys are strings");
        self.add_frame(kind, ProcessId(0), &content);
    }

    fn add_frame(&mut self, kind: u8, process: ProcessId, content: &[u8]) {
        self.file.write(|file| {
            self.compressor.write_all(content)?;
            let body = self.compressor.reset(Vec::new())?;
            let len = body.len() as u32;
            let header = [&[kind][..], &process.0.to_le_bytes(), &len.to_le_bytes()].concat();
            [&header[..], &checksum(&header), &body]
                .into_iter()
                .try_for_each(|part| file.write_all(part))
        });
    }
}

/// Where a frame's body is.
#[derive(Clone, Copy)]
struct Extent {
    offset: u64,
    len: u32,
}

/// Finds frames only as they are needed. Of those that it has to pass, it keeps the places.
pub struct Reader {
    path: PathBuf,
    file: File,
    size: u64,
    next_frame: u64,
    blocks: FxHashMap<ProcessId, VecDeque<Extent>>,
    late_results: FxHashMap<(ProcessId, RequestId), ReceiveResult>,
    closure: Option<Closure>,
    measuring: Measuring,
}

impl Reader {
    /// The file starts with the signature, or with as much of it as it has bytes.
    pub fn open(path: &Path) -> Result<(Self, Subject)> {
        let name = path.display();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        let mut reader = Self {
            path: path.into(),
            size: file.metadata()?.len(),
            file,
            next_frame: PREAMBLE_BYTES,
            blocks: FxHashMap::default(),
            late_results: FxHashMap::default(),
            closure: None,
            measuring: Measuring::default(),
        };
        let mut version = VERSION.to_le_bytes();
        _ = reader
            .file
            .read_exact_at(&mut version, RECORDING_SIGNATURE.len() as u64);
        let version = u32::from_le_bytes(version);
        ensure!(
            (1..=VERSION).contains(&version),
            "{name} is a recording of format version {version}, and this smpi reads versions 1 to {VERSION}: a newer smpi may read it"
        );
        let (_, _, extent) = (reader.next_header().ok())
            .filter(|(kind, ..)| *kind == SETTINGS)
            .with_context(|| {
                format!("{name} is cut off or damaged before the end of its settings")
            })?;
        let subject = reader
            .inflate(extent, MAX_SETTINGS_BYTES)
            .and_then(|json| parse_settings(&json, version));
        Ok((
            reader,
            subject.with_context(|| format!("cannot read the settings in {name}"))?,
        ))
    }

    pub fn next_block(&mut self, process: ProcessId) -> Result<Option<Vec<Record>>> {
        let take = |reader: &mut Self| reader.blocks.get_mut(&process)?.pop_front();
        let Some(extent) = self.search(take)? else {
            return Ok(None);
        };
        let mut records = self.read_records(extent)?;
        for record in &mut records {
            if let Record::ReceiveResult(request, result @ ReceiveResult::Later) = record {
                let take = |reader: &mut Self| reader.late_results.remove(&(process, *request));
                *result = self.search(take)?.unwrap_or(ReceiveResult::Later);
            }
        }
        Ok(Some(records))
    }

    pub fn closure(&mut self) -> Result<Closure> {
        let closure = self.search(|reader| reader.closure.clone())?;
        Ok(closure.expect("a search ends at the closure"))
    }

    /// The end marker has it. Damage on the way there is left for a replay to report.
    pub fn into_measuring(mut self) -> Measuring {
        _ = self.search(|reader| {
            reader.blocks.clear();
            reader.closure.as_ref().map(drop)
        });
        self.measuring
    }

    /// Reads on until `take` finds something, or no frame is left.
    fn search<T>(&mut self, mut take: impl FnMut(&mut Self) -> Option<T>) -> Result<Option<T>> {
        loop {
            let found = take(self);
            if found.is_some() || self.closure.is_some() {
                return Ok(found);
            }
            match self.next_header() {
                Ok((JOURNAL, process, extent)) => {
                    self.blocks.entry(process).or_default().push_back(extent);
                }
                Ok((LATE_RESULTS, process, extent)) => {
                    for record in self.read_records(extent)? {
                        if let Record::ReceiveResult(request, result) = record {
                            self.late_results.insert((process, request), result);
                        }
                    }
                }
                Ok((END, _, extent)) => {
                    let end = self.inflate(extent, MAX_BLOCK_BYTES);
                    let end = end.and_then(|json| Ok(serde_json::from_slice::<End>(&json)?));
                    let end = end.with_context(|| self.damage(extent.offset))?;
                    self.measuring = end.measuring;
                    self.closure = Some(end.error.map_or(Closure::Complete, Closure::JobFailed));
                }
                // Later releases may add frames that a replay can do without.
                Ok(_) => {}
                Err(cause) => self.closure = Some(Closure::Missing(cause)),
            }
        }
    }

    /// The error says why there is no further frame.
    fn next_header(&mut self) -> Result<(u8, ProcessId, Extent), String> {
        let cut_off = || format!("{} has no end marker: it was cut off", self.path.display());
        let mut header = [0; HEADER_BYTES];
        (self.file.read_exact_at(&mut header, self.next_frame)).map_err(|error| {
            match error.kind() {
                io::ErrorKind::UnexpectedEof => cut_off(),
                _ => format!("cannot read {}: {error}", self.path.display()),
            }
        })?;
        if checksum(&header[..9]) != header[9..] {
            return Err(self.damage(self.next_frame));
        }
        let number = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| header[at + byte]));
        let (offset, len) = (self.next_frame + HEADER_BYTES as u64, number(5));
        if offset + u64::from(len) > self.size {
            return Err(cut_off());
        }
        self.next_frame = offset + u64::from(len);
        Ok((header[0], ProcessId(number(1)), Extent { offset, len }))
    }

    fn inflate(&self, extent: Extent, limit: u64) -> Result<Vec<u8>> {
        let (mut body, mut content) = (vec![0; extent.len as usize], Vec::new());
        self.file.read_exact_at(&mut body, extent.offset)?;
        ZlibDecoder::new(&body[..])
            .take(limit + 1)
            .read_to_end(&mut content)?;
        ensure!(
            content.len() as u64 <= limit,
            "a frame holds more than {} MiB",
            limit >> 20
        );
        Ok(content)
    }

    fn read_records(&self, extent: Extent) -> Result<Vec<Record>> {
        self.inflate(extent, MAX_BLOCK_BYTES)
            .and_then(|bytes| encoding::decode(&bytes).context("a record makes no sense"))
            .with_context(|| self.damage(extent.offset))
    }

    fn damage(&self, offset: u64) -> String {
        format!("{} is damaged near byte {offset}", self.path.display())
    }
}

fn parse_settings(json: &[u8], version: u32) -> Result<Subject> {
    let settings: Settings = serde_json::from_slice(json)?;
    let ranks = settings.ranks;
    ensure!(
        (1..=MAX_PROCESSES).contains(&ranks),
        "a job cannot have {ranks} ranks"
    );
    let command = NetworkArgs::augment_args(clap::Command::new("smpi").no_binary_name(true));
    // The fault is the file's, so it must not pass for one on the command line.
    let matches = (command.try_get_matches_from(settings.flags))
        .map_err(|error| anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or("")))?;
    let mut network = NetworkArgs::from_arg_matches(&matches)?;
    network.files = (settings.files.into_iter())
        .map(|(path, text)| (path.into(), text))
        .collect();
    if version == 1 {
        network.migrate_from_version_1();
    }
    Ok(Subject {
        command: settings.command,
        ranks,
        network,
    })
}
