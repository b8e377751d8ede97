//! What the launcher and an agent say to each other, over the agent's standard input and output.

use std::ffi::OsString;
use std::io;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use bytes::BytesMut;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smpi_mpi_core::group::ProcessId;
use smpi_proto::shm::SegmentName;
use smpi_proto::{Credentials, PROTOCOL_VERSION, codec};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::codec::{Decoder, Encoder, LengthDelimitedCodec};

/// The only argument of `smpi-launch` when it runs as an agent.
pub const AGENT_FLAG: &str = "--agent";

/// An agent's first line is this text and its version. Frames follow. The line's form must never
/// change, so that a launcher can recognise an agent of any other version.
pub const GREETING: &str = "smpi agent, version ";

/// Counts changes to this file's frames.
const REVISION: u32 = 3;

/// How much output an agent may send beyond what the launcher has written. With this limit the
/// launcher can always read on, and hears of a failure even while its own output is blocked.
pub const OUTPUT_WINDOW: usize = 1 << 20;

pub fn version() -> String {
    format!(
        "{} (protocol {PROTOCOL_VERSION}.{REVISION})",
        env!("CARGO_PKG_VERSION")
    )
}

pub type Variables = Vec<(OsString, OsString)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub path: OsString,
    pub arguments: Vec<OsString>,
    pub directory: OsString,
    pub variables: Variables,
    /// It inherits only the basic variables of a login, as under `-envnone`.
    pub clears_environment: bool,
    pub reads_input: bool,
    /// Its standard error goes into the pipe of its standard output.
    pub merges_output: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Result,
    /// The first pass of `--precise`, whose output matters only if it fails.
    Log,
    /// It gets a core to itself, has no output, and is ended after so many seconds.
    Rehearsal { limit: u32 },
}

impl Program {
    pub fn directory(&self) -> PathBuf {
        PathBuf::from(&self.directory)
    }
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Variables for every process. They override the agent's own.
    Environment(Variables),
    /// Try each address of the launcher.
    Reach {
        credentials: Credentials,
        candidates: Vec<SocketAddr>,
        ports: Option<RangeInclusive<u16>>,
    },
    /// Use this address of the launcher from now on. Probe it, and the agents of earlier machines.
    Watch {
        launcher: SocketAddr,
        peers: Vec<SocketAddr>,
    },
    /// The ranks share the launcher's memory, which is at this path.
    UseSegment(PathBuf),
    /// The ranks share memory among themselves. The job has so many.
    CreateSegment {
        name: SegmentName,
        ranks: usize,
    },
    /// Make a folder for the files of `--precise`, and remove it at the end.
    PreparePasses,
    Start(ProcessId, Program),
    /// For the process that reads the input. An empty chunk is the end of the input.
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    OutputWritten(usize),
    Signal(i32),
    /// Let the processes end by themselves for a while, then signal them, then kill them.
    Stop {
        grace_period: Duration,
        signal: i32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The first report. Agents with the same network stack share a loopback interface.
    Ready {
        network_stack: Option<String>,
    },
    Reached {
        launcher: SocketAddr,
        from: SocketAddr,
    },
    PeerLost {
        peer: usize,
        cause: String,
    },
    Started {
        process: ProcessId,
        pid: u32,
    },
    NotStarted {
        process: ProcessId,
        status: u8,
        cause: String,
    },
    /// An empty chunk is the end of the stream.
    Output {
        process: ProcessId,
        stream: Stream,
        purpose: Purpose,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    InputWritten,
    Signalled(i32),
    Exited {
        process: ProcessId,
        wait_status: i32,
    },
    Failed(String),
    /// The last report: every process is gone and all output has been sent.
    Stopped,
}

fn framing() -> LengthDelimitedCodec {
    // Linux allows a process 6 MiB of arguments and variables at most.
    LengthDelimitedCodec::builder()
        .max_frame_length(16 << 20)
        .new_codec()
}

pub struct Frames<R, T> {
    source: R,
    framing: LengthDelimitedCodec,
    buffer: BytesMut,
    item: PhantomData<T>,
}

impl<R: AsyncRead + Unpin, T: DeserializeOwned> Frames<R, T> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            framing: framing(),
            buffer: BytesMut::with_capacity(1 << 16),
            item: PhantomData,
        }
    }

    /// It is cancel safe.
    pub async fn next(&mut self) -> io::Result<Option<T>> {
        loop {
            if let Some(frame) = self.framing.decode(&mut self.buffer)? {
                return Ok(Some(codec::decode(&frame).map_err(io::Error::other)?.0));
            }
            if self.source.read_buf(&mut self.buffer).await? == 0 {
                return Ok(None);
            }
        }
    }
}

/// Writes what is queued until every sender is gone.
pub async fn write_frames<T: Serialize>(
    mut queue: UnboundedReceiver<T>,
    mut sink: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut items, mut buffer) = (Vec::new(), BytesMut::new());
    while queue.recv_many(&mut items, 256).await > 0 {
        for item in items.drain(..) {
            let mut frame = Vec::new();
            codec::encode(&item, &mut frame);
            framing().encode(bytes::Bytes::from(frame), &mut buffer)?;
        }
        sink.write_all_buf(&mut buffer).await?;
        sink.flush().await?;
    }
    Ok(())
}
