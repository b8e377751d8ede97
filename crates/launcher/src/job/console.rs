//! Writes the ranks' output in whole lines, on a thread of its own since writing may block.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use smpi_analysis::status_line::StatusLine;
use smpi_mpi_core::group::ProcessId;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::Event;
use super::lines::{Lines, Prompts, Settings};
use super::rank_files::RankFiles;
use crate::agent::protocol::Stream;

const TICK: Duration = Duration::from_millis(50);

enum Task {
    Output {
        machine: usize,
        process: ProcessId,
        stream: Stream,
        bytes: Vec<u8>,
    },
    Notice(String),
    Progress(String),
    InputEnded,
    Finish(oneshot::Sender<()>),
}

pub struct Console {
    tasks: mpsc::Sender<Task>,
}

impl Console {
    pub fn open(
        tagged: bool,
        ranks: usize,
        files: RankFiles,
        events: UnboundedSender<Event>,
    ) -> io::Result<Self> {
        let identity =
            |file: BorrowedFd| rustix::fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino));
        let settings = Settings {
            tagged,
            one_file: identity(io::stdout().as_fd()) == identity(io::stderr().as_fd()),
            prompts: match ranks == 1 || io::stdout().is_terminal() {
                true => Prompts::Everyone,
                false => Prompts::Reader,
            },
        };
        let (tasks, queue) = mpsc::channel();
        thread::Builder::new()
            .name("console".into())
            .spawn(move || work(settings, files, &queue, &events))?;
        Ok(Self { tasks })
    }

    pub fn output(&self, machine: usize, process: ProcessId, stream: Stream, bytes: Vec<u8>) {
        self.queue(Task::Output {
            machine,
            process,
            stream,
            bytes,
        });
    }

    /// Text of our own, for standard error.
    pub fn notice(&self, text: String) {
        self.queue(Task::Notice(text));
    }

    /// Shown at the foot of the terminal, unless that would disturb the output.
    pub fn progress(&self, text: String) {
        self.queue(Task::Progress(text));
    }

    pub fn input_ended(&self) {
        self.queue(Task::InputEnded);
    }

    /// Answers when all that was queued has been written, unfinished lines included.
    pub fn finish(&self) -> oneshot::Receiver<()> {
        let (done, written) = oneshot::channel();
        self.queue(Task::Finish(done));
        written
    }

    fn queue(&self, task: Task) {
        // The thread lives as long as we do.
        _ = self.tasks.send(task);
    }
}

fn work(
    settings: Settings,
    mut files: RankFiles,
    queue: &mpsc::Receiver<Task>,
    events: &UnboundedSender<Event>,
) {
    let status = RefCell::new(StatusLine::default());
    let mut lines = Lines::new(settings, |stream, bytes: &[u8]| {
        status
            .borrow_mut()
            .give_way(matches!(stream, Stream::Stdout), bytes);
        let written = match stream {
            Stream::Stdout => write_all(io::stdout().as_fd(), bytes),
            Stream::Stderr => write_all(io::stderr().as_fd(), bytes),
        };
        if let Err(error) = written {
            _ = events.send(Event::OutputFailed(error.into()));
        }
    });
    let file_failed = |error| {
        let cause = format!("{:#}", anyhow::Error::from(error));
        _ = events.send(Event::OutputFailed(io::Error::other(cause)));
    };
    let mut last_tick = Instant::now();
    loop {
        let task = queue.recv_timeout(if lines.has_backlog() {
            TICK
        } else {
            Duration::MAX
        });
        let now = Instant::now();
        match task {
            Ok(Task::Output {
                machine,
                process,
                stream,
                bytes,
            }) => {
                match files.write(process, stream, &bytes) {
                    Ok(true) => lines.take(process, stream, &bytes, now),
                    Ok(false) => {}
                    Err(error) => file_failed(error),
                }
                _ = events.send(Event::OutputWritten {
                    machine,
                    bytes: bytes.len(),
                });
            }
            Ok(Task::Notice(text)) => lines.notice(&text),
            Ok(Task::Progress(text)) => status.borrow_mut().show(&text),
            Ok(Task::InputEnded) => lines.input_ended(),
            Ok(Task::Finish(done)) => {
                status.borrow_mut().clear();
                lines.finish(now);
                files.close().unwrap_or_else(file_failed);
                _ = done.send(());
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if now - last_tick >= TICK {
            lines.tick(now);
            last_tick = now;
        }
    }
}

/// Whoever shares the file with us may have made it nonblocking.
fn write_all(file: BorrowedFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&file, PollFlags::OUT)], None)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
