//! The launcher's connection to one agent: the command that runs it, and the frames on its pipes.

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
const MAX_LOGIN_OUTPUT: u64 = 1 << 20;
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
    /// Runs the command. Its reports arrive as [`Event::Report`], and its end as [`Event::Closed`].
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
            let diagnostics = tokio::spawn(read_diagnostics(stderr));
            let forward = |report| _ = events.send(Event::Report(machine, report));
            let progress = cancelled
                .run_until_cancelled(read_reports(stdout, forward))
                .await;
            let grace_period = if matches!(progress, Some(Ok(_))) {
                TIME_TO_EXIT
            } else {
                Duration::ZERO
            };
            let end = end(&mut child, grace_period).await;
            // ssh may leave a ControlMaster process behind, which keeps the pipe open.
            let diagnostics = timeout(Duration::from_millis(100), diagnostics).await;
            let diagnostics = diagnostics.ok().and_then(Result::ok).unwrap_or_default();
            let outcome = match progress {
                None | Some(Ok(Progress::Stopped)) => Ok(()),
                Some(Ok(Progress::NotStarted)) => {
                    Err(anyhow!("cannot start the agent: {name} {end}"))
                }
                Some(Ok(Progress::Running)) => Err(anyhow!("lost the agent: {name} {end}")),
                Some(Err(error)) => Err(error),
            };
            _ = events.send(Event::Closed {
                machine,
                outcome,
                diagnostics,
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
        // If the link is broken, an `Event::Closed` reports that.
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

/// How far an agent had got when its output ended.
enum Progress {
    NotStarted,
    Running,
    Stopped,
}

async fn read_reports(
    stdout: impl AsyncRead + Unpin,
    forward: impl Fn(Report),
) -> Result<Progress> {
    // A login script may print first.
    let mut stdout = BufReader::new(stdout).take(MAX_LOGIN_OUTPUT);
    let version = loop {
        let mut line = Vec::new();
        if stdout.read_until(b'\n', &mut line).await? == 0 {
            ensure!(stdout.limit() > 0, "the login prints without end");
            return Ok(Progress::NotStarted);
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
            Report::Stopped => return Ok(Progress::Stopped),
            report => forward(report),
        }
    }
    Ok(Progress::Running)
}

async fn read_diagnostics(stderr: impl AsyncRead + Unpin) -> String {
    let (mut stderr, mut text) = (stderr.take(MAX_LOGIN_OUTPUT), Vec::new());
    let read = async {
        stderr.read_to_end(&mut text).await?;
        tokio::io::copy(stderr.get_mut(), &mut tokio::io::sink()).await
    };
    let _: io::Result<u64> = read.await;
    String::from_utf8_lossy(&text).trim().replace('\r', "")
}

/// Waits for the command to exit, kills it if it does not, and says how it ended.
async fn end(child: &mut Child, grace_period: Duration) -> String {
    if let Ok(Ok(status)) = timeout(grace_period, child.wait()).await {
        return describe_end(status);
    }
    if let Some(process) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
        kill_with_descendants(process);
    }
    _ = child.wait().await;
    "closed its output".into()
}
