//! Carries the standard streams of an agent's processes.

use std::io;
use std::os::fd::OwnedFd;
use std::process::ChildStdin;
use std::sync::Arc;

use rustix::buffer::spare_capacity;
use smpi_mpi_core::group::ProcessId;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::protocol::{OUTPUT_WINDOW, Purpose, Report, Stream};

const CHUNK: usize = 1 << 16;

pub struct Pipes {
    reports: UnboundedSender<Report>,
    window: Arc<Semaphore>,
    writers_gone: CancellationToken,
    readers: JoinSet<()>,
    input: Option<UnboundedSender<Vec<u8>>>,
}

impl Pipes {
    pub fn new(reports: UnboundedSender<Report>) -> Self {
        Self {
            reports,
            window: Arc::new(Semaphore::new(OUTPUT_WINDOW)),
            writers_gone: CancellationToken::new(),
            readers: JoinSet::new(),
            input: None,
        }
    }

    pub fn forward(
        &mut self,
        (process, purpose): (ProcessId, Purpose),
        stream: Stream,
        pipe: OwnedFd,
    ) -> io::Result<()> {
        let pipe = pipe::Receiver::from_owned_fd(pipe)?;
        let (window, writers_gone) = (self.window.clone(), self.writers_gone.clone());
        let reports = self.reports.clone();
        self.readers.spawn(async move {
            let send = |bytes| {
                _ = reports.send(Report::Output {
                    process,
                    stream,
                    purpose,
                    bytes,
                })
            };
            while let Some(Ok(bytes)) = writers_gone.run_until_cancelled(read(&pipe, &window)).await
                && !bytes.is_empty()
            {
                send(bytes);
            }
            // At most one pipe's worth is left, so it is sent without waiting for the window.
            loop {
                let mut bytes = Vec::with_capacity(CHUNK);
                match rustix::io::read(&pipe, spare_capacity(&mut bytes)) {
                    Ok(1..) => send(bytes),
                    _ => break send(Vec::new()),
                }
            }
        });
        Ok(())
    }

    pub fn output_written(&self, bytes: usize) {
        self.window.add_permits(bytes);
    }

    /// Sends the last output. It does not wait for the pipes to close, since a rank may have
    /// passed one to a process outside the job.
    pub async fn drain(self) {
        self.writers_gone.cancel();
        self.readers.join_all().await;
    }

    pub fn connect_input(&mut self, pipe: ChildStdin) -> io::Result<()> {
        let mut pipe = pipe::Sender::from_owned_fd(pipe.into())?;
        let (input, mut chunks) = mpsc::unbounded_channel::<Vec<u8>>();
        self.input = Some(input);
        let reports = self.reports.downgrade();
        tokio::spawn(async move {
            while let Some(chunk) = chunks.recv().await
                && !chunk.is_empty()
                && pipe.write_all(&chunk).await.is_ok()
                && let Some(reports) = reports.upgrade()
            {
                _ = reports.send(Report::InputWritten);
            }
        });
        Ok(())
    }

    pub fn input(&self, chunk: Vec<u8>) {
        if let Some(input) = &self.input {
            // The rank may have closed its input.
            _ = input.send(chunk);
        }
    }
}

async fn read(pipe: &pipe::Receiver, window: &Semaphore) -> io::Result<Vec<u8>> {
    loop {
        pipe.readable().await?;
        let mut room = window
            .acquire_many(CHUNK as u32)
            .await
            .map_err(io::Error::other)?;
        let mut bytes = Vec::with_capacity(CHUNK);
        match pipe.try_read_buf(&mut bytes) {
            Ok(length) => {
                if let Some(used) = room.split(length) {
                    used.forget();
                }
                bytes.shrink_to_fit();
                return Ok(bytes);
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
}
