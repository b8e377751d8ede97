//! The launcher's end of one agent: the command that carries it, and the frames to and fro.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::Pid;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Event;
use crate::agent::protocol::{self, Frames, GREETING, OUTPUT_WINDOW, Order, Report};
use crate::process_tree::{describe_end, kill_with_descendants};

/// The most that is kept of what a login or its command prints.
const CHATTER_LIMIT: u64 = 1 << 20;
/// How long the command may take to exit once its agent has.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

pub struct Link {
    orders: UnboundedSender<Order>,
    abandoned: CancellationToken,
    unacknowledged: usize,
    pub is_open: bool,
    /// The agent has answered.
    pub is_ready: bool,
}

impl Link {
    /// [`Event::Report`]s follow, and at last an [`Event::Closed`].
    pub fn open(
        machine: usize,
        command: std::process::Command,
        events: UnboundedSender<Event>,
    ) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let mut child = (Command::from(command).stdin(Stdio::piped()))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {name}"))?;
        let (orders, queue) = mpsc::unbounded_channel();
        tokio::spawn(protocol::write_frames(
            queue,
            child.stdin.take().context("no pipe")?,
        ));
        let (stdout, stderr) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .context("no pipe")?;

        let abandoned = CancellationToken::new();
        let cancelled = abandoned.clone();
        tokio::spawn(async move {
            let chatter = tokio::spawn(collect(stderr));
            let forward = |report| _ = events.send(Event::Report(machine, report));
            let heard = cancelled.run_until_cancelled(listen(stdout, forward)).await;
            let patience = if matches!(heard, Some(Ok(_))) {
                TIME_TO_EXIT
            } else {
                Duration::ZERO
            };
            let end = end(&mut child, patience).await;
            // ssh may leave a connection master behind, which holds the pipe.
            let chatter = timeout(Duration::from_millis(100), chatter).await;
            let chatter = chatter.ok().and_then(Result::ok).unwrap_or_default();
            let outcome = match heard {
                None | Some(Ok(Heard::Stopped)) => Ok(()),
                Some(Ok(Heard::Nothing)) => Err(anyhow!("cannot start the agent: {name} {end}")),
                Some(Ok(Heard::Greeting)) => Err(anyhow!("lost the agent: {name} {end}")),
                Some(Err(error)) => Err(error),
            };
            _ = events.send(Event::Closed {
                machine,
                outcome,
                chatter,
            });
        });
        Ok(Self {
            orders,
            abandoned,
            unacknowledged: 0,
            is_open: true,
            is_ready: false,
        })
    }

    pub fn send(&self, order: Order) {
        // A broken link announces itself.
        _ = self.orders.send(order);
    }

    pub fn output_written(&mut self, bytes: usize) {
        self.unacknowledged += bytes;
        if self.unacknowledged >= OUTPUT_WINDOW / 4 {
            let written = std::mem::take(&mut self.unacknowledged);
            self.send(Order::OutputWritten(written));
        }
    }

    /// Kills the command. An agent that is still alive notices, and ends its ranks.
    pub fn abandon(&self) {
        self.abandoned.cancel();
    }
}

/// The last thing that an agent said.
enum Heard {
    Nothing,
    Greeting,
    Stopped,
}

async fn listen(stdout: impl AsyncRead + Unpin, forward: impl Fn(Report)) -> Result<Heard> {
    // A login script may print first.
    let mut stdout = BufReader::new(stdout).take(CHATTER_LIMIT);
    let version = loop {
        let mut line = Vec::new();
        if stdout.read_until(b'\n', &mut line).await? == 0 {
            ensure!(stdout.limit() > 0, "the login prints without end");
            return Ok(Heard::Nothing);
        }
        match String::from_utf8_lossy(&line).split_once(GREETING) {
            Some((_, version)) => break version.trim_end_matches('\n').to_owned(),
            None => tracing::debug!("the login printed {}", line.escape_ascii()),
        }
    };
    ensure!(
        !version.ends_with('\r'),
        "the agent was given a terminal, which garbles its frames: drop ssh's -t or RequestTTY"
    );
    if version != protocol::version() {
        bail!(
            "it has smpi version {version}, but this is version {}",
            protocol::version()
        );
    }
    let mut reports = Frames::new(stdout.into_inner());
    while let Some(report) = reports.next().await.context("cannot read from the agent")? {
        match report {
            Report::Stopped => return Ok(Heard::Stopped),
            report => forward(report),
        }
    }
    Ok(Heard::Greeting)
}

async fn collect(stderr: impl AsyncRead + Unpin) -> String {
    let (mut stderr, mut text) = (stderr.take(CHATTER_LIMIT), Vec::new());
    let read = async {
        stderr.read_to_end(&mut text).await?;
        tokio::io::copy(stderr.get_mut(), &mut tokio::io::sink()).await
    };
    let _: io::Result<u64> = read.await;
    String::from_utf8_lossy(&text).trim().replace('\r', "")
}

/// Says how the command ended.
async fn end(child: &mut Child, patience: Duration) -> String {
    if let Ok(Ok(status)) = timeout(patience, child.wait()).await {
        return describe_end(status);
    }
    if let Some(process) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
        kill_with_descendants(process);
    }
    _ = child.wait().await;
    "closed its output".into()
}
