//! The file of all that reached a rank's engine from outside its program, in order.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::PeerMessage;
use smpi_mpi_core::journal::Answer;
use smpi_mpi_core::time::Span;
use smpi_proto::frames::Welcome;
use smpi_proto::stream::{self, Decoder, Item};

use super::stretches::CallId;

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Input {
    /// The first. Its payload is the directory.
    Welcome(Box<Welcome>),
    Directory,
    Peer(ProcessId, PeerMessage),
    Answer(Answer),
    /// A blocked operation was retried after the inputs up to here.
    Retry,
    /// The program entered a call after so much computing.
    Call(CallId, Span),
    // What the daemon wrote in the journal while the program computed.
    Lap(Span),
    ComputingWritten,
    Idle,
}

pub(crate) struct Record {
    /// How many operations the program had begun.
    pub operations: u64,
    pub input: Input,
    pub payload: Bytes,
}

pub(crate) struct LogWriter {
    file: BufWriter<File>,
    chunks: VecDeque<Bytes>,
    room: u64,
}

impl LogWriter {
    pub fn create(path: &Path, limit: u64) -> io::Result<Self> {
        Ok(Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, File::create(path)?),
            chunks: VecDeque::new(),
            room: limit,
        })
    }

    /// After an error, nothing more may be written. What the log has so far stays usable.
    pub fn write(&mut self, record: Record) -> io::Result<()> {
        let head = (record.operations, record.input);
        let bytes = stream::encode(&head, record.payload, &mut self.chunks);
        self.room = (self.room.checked_sub(bytes as u64)).ok_or(io::ErrorKind::FileTooLarge)?;
        (self.chunks.drain(..)).try_for_each(|chunk| self.file.write_all(&chunk))
    }
}

pub(crate) struct LogReader {
    file: BufReader<File>,
    decoder: Decoder<(u64, Input)>,
}

impl LogReader {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: BufReader::with_capacity(BUFFER_BYTES, File::open(path)?),
            decoder: Decoder::without_greeting(),
        })
    }
}

impl Iterator for LogReader {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        loop {
            let mut bytes = self
                .file
                .fill_buf()
                .ok()
                .filter(|bytes| !bytes.is_empty())?;
            let before = bytes.len();
            let item = self.decoder.next(&mut bytes).ok()?;
            let used = before - bytes.len();
            self.file.consume(used);
            if let Some(Item::Frame((operations, input), payload)) = item {
                return Some(Record {
                    operations,
                    input,
                    payload,
                });
            }
        }
    }
}
