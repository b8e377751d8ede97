//! Ends a job: stops its processes, writes their last output, and completes its files.
//!
//! Each step takes as long as it needs. After a signal or the time limit, each is given up at a
//! fixed time, so that the later steps still fit before the watchdog ends the launcher.

use std::time::Duration;

use anyhow::Result;
use rustix::process::Signal;
use smpi_analysis::outputs::Outputs;
use smpi_analysis::summary::Totals;
use smpi_coordinator::timeline::Timeline;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::Event;
use super::roster::{Failure, GRACE_PERIOD};
use super::supervisor::Supervisor;
use crate::agent::protocol::Order;
use crate::service::ServiceEvent;
use crate::service::doubts::note_absence_of_mpi;
use crate::watchdog::{Interruption, print_unless_stalled};

/// Agents that say nothing for this long after the order to stop are given up.
const TIME_TO_STOP: Duration = Duration::from_secs(10);
/// After an interruption, a reader of our output that takes nothing for this long is given up.
const TIME_TO_READ: Duration = Duration::from_millis(300);

// How long after an interruption each step is given up.
const PLAYING_LIMIT: Duration = Duration::from_millis(400);
const AGENTS_LIMIT: Duration = Duration::from_millis(950);
const CONSOLE_LIMIT: Duration = Duration::from_millis(1050);
const FILES_LIMIT: Duration = Duration::from_millis(1200);
const NOTICES_LIMIT: Duration = Duration::from_millis(1300);

/// How far the job's first ranks have got, which decides whether its outputs replace old files.
#[derive(Default)]
pub struct StartUp {
    pub started: usize,
    pub joined: usize,
    pub failed: bool,
}

impl Supervisor<'_> {
    /// When this returns, no process of the job is left and its output has been written.
    pub async fn end(&mut self, mut failure: Option<Failure>) -> (Option<Failure>, Option<Totals>) {
        self.stop_agents(&mut failure).await;
        let Some(service) = self.service.take() else {
            let late_failure = self.flush_console(CONSOLE_LIMIT).await;
            return (failure.or(late_failure), None);
        };
        let (progress, finishing) = (service.progress(), service.stop());
        // An output may go to standard output too, after the program's own.
        let late_failure = self.flush_console(CONSOLE_LIMIT).await;

        let cause = failure.as_ref().map(|failure| self.describe(failure));
        let conclude = self.conclusion(cause.clone());
        let is_checked = self.options.flags.findings.is_some();
        let finding =
            (failure.as_ref().filter(|_| is_checked)).map(|failure| self.finding(failure));
        let never_called_mpi = failure.is_none() && self.start_up.joined == 0;
        let finished = spawn_blocking(move || {
            let (mut totals, timeline) = finishing.join();
            totals.failure = finding;
            if never_called_mpi {
                note_absence_of_mpi(&mut totals);
            }
            let written = timeline.map_or(Ok(()), |timeline| conclude(timeline, &mut totals));
            (totals, written)
        });
        let watchdog = self.watchdog.clone();
        let (totals, written) = tokio::select! {
            biased;
            Ok(finished) = finished => finished,
            interruption = watchdog.overdue(FILES_LIMIT) => {
                let cause = cause.unwrap_or_else(|| interruption.message.clone());
                failure.get_or_insert(interruption.into());
                (progress, self.close_recording_alone(&cause))
            }
        };
        match (written, &failure, &late_failure) {
            (Ok(()), ..) => {}
            (Err(error), None, None) => {
                let mut unwritten = Failure::from(error);
                if watchdog.is_overdue(Duration::ZERO) {
                    self.notice(format!("smpi-launch: {}", unwritten.message));
                    unwritten = watchdog.overdue(Duration::ZERO).await.into();
                }
                failure = Some(unwritten);
            }
            (Err(error), ..) => self.notice(format!("smpi-launch: {error:#}")),
        }
        (failure.or(late_failure), Some(totals))
    }

    /// Whether every rank of the first world was started.
    pub fn has_started(&self) -> bool {
        self.start_up.started >= self.options.ranks()
    }

    /// Text of our own, for standard error.
    pub fn notice(&self, text: String) {
        match self.console_stalled {
            true => print_unless_stalled(text),
            false => self.console.notice(text),
        }
    }

    pub async fn flush_notices(&mut self) {
        self.flush_console(NOTICES_LIMIT).await;
    }

    /// Returns the work of completing the report, trace and recording, for another thread to do.
    fn conclusion(
        &self,
        cause: Option<String>,
    ) -> impl FnOnce(Box<Timeline>, &mut Totals) -> Result<()> + use<> {
        let (watchdog, could_not_start) = (self.watchdog.clone(), self.start_up.failed);
        let keeps_old_files = cause.is_some() && !self.has_joined();
        move |mut timeline, totals| {
            if could_not_start {
                return Ok(());
            }
            if keeps_old_files {
                timeline.observer().map(Outputs::keep_old_files);
            }
            let go_on = || !watchdog.is_overdue(PLAYING_LIMIT);
            let written = Outputs::conclude(&mut timeline, cause.as_deref(), totals, go_on);
            // Freeing millions of messages one by one would only delay the exit.
            std::mem::forget(timeline);
            Ok(written?)
        }
    }

    /// The simulation is still in one long step, and only the recording can do without it.
    fn close_recording_alone(&self, cause: &str) -> Result<()> {
        let outputs = &self.options.flags.outputs;
        if outputs.report.is_some() || outputs.trace.is_some() {
            self.notice("smpi-launch: there was no time to finish the report or the trace".into());
        }
        let recording = self.recording.as_ref().filter(|_| self.has_joined());
        Ok(recording.map_or(Ok(()), |recording| recording.close(Some(cause)))?)
    }

    /// Whether every rank of the first world has called `MPI_Init`.
    pub fn has_joined(&self) -> bool {
        self.start_up.joined >= self.options.ranks()
    }

    async fn stop_agents(&mut self, failure: &mut Option<Failure>) {
        // After a good run, only what the ranks left in the background is still there.
        let (grace_period, signal) = (failure.as_ref())
            .map_or((GRACE_PERIOD, Signal::TERM), |failure| {
                (failure.grace_period, failure.signal)
            });
        for link in &self.links {
            link.send(Order::Stop {
                grace_period,
                signal: signal.as_raw(),
            });
            if !link.is_ready {
                link.abandon();
            }
        }
        let (watchdog, mut abandoned) = (self.watchdog.clone(), false);
        while let Some(open) = self.links.iter().position(|link| link.is_open) {
            let event = tokio::select! {
                event = timeout(TIME_TO_STOP, self.next_event()) => event,
                interruption = watchdog.overdue(AGENTS_LIMIT), if !abandoned => {
                    failure.get_or_insert(interruption.into());
                    self.links.iter().for_each(|link| link.abandon());
                    abandoned = true;
                    continue;
                }
            };
            let event = event.unwrap_or_else(|_| Event::Unreachable {
                machine: open,
                cause: "the agent does not answer".into(),
            });
            let aborted = matches!(event, Event::Service(ServiceEvent::Aborted { .. }));
            let may_lose_output = matches!(
                event,
                Event::OutputFailed(_) | Event::Closed { .. } | Event::Unreachable { .. }
            );
            match (self.handle(event), &*failure) {
                (Err(new), None) if may_lose_output => *failure = Some(new),
                // The rank's exit was reported before its call of `MPI_Abort`, which says more.
                (Err(new), Some(old)) if aborted && new.rank == old.rank => *failure = Some(new),
                _ => {}
            }
        }
    }

    /// Waits for a slow reader of our output, but after an interruption only up to `limit`.
    async fn flush_console(&mut self, limit: Duration) -> Option<Failure> {
        let (mut written, mut failure) = (self.console.finish(), None);
        let watchdog = self.watchdog.clone();
        while !self.console_stalled {
            // Each piece of output that is written is an event, which starts this anew.
            let stalled = async {
                let interruption = watchdog.overdue(Duration::ZERO).await;
                sleep(TIME_TO_READ).await;
                interruption
            };
            let interruption = tokio::select! {
                biased;
                Some(event) = self.events.recv() => {
                    if let Event::OutputFailed(_) | Event::Signal(_) = event {
                        failure = failure.or(self.handle(event).err());
                    }
                    continue;
                }
                _ = &mut written => break,
                interruption = stalled => interruption,
                interruption = watchdog.overdue(limit) => interruption,
            };
            self.console_stalled = true;
            failure.get_or_insert(interruption.into());
        }
        failure
    }
}

impl From<Interruption> for Failure {
    fn from(interruption: Interruption) -> Self {
        Self {
            signal: interruption.signal,
            ..Self::new(interruption.status, interruption.message)
        }
    }
}
