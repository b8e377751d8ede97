//! `--precise`: the passes before the last, which find what each stretch of computing takes alone.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use smpi_analysis::status_line::StatusLine;
use smpi_mpi_core::ProcessId;
use smpi_proto::Pass;
use tokio::time::Instant;

use super::Event;
use super::ending::StartUp;
use super::rendezvous::Addresses;
use super::roster::Failure;
use super::supervisor::Supervisor;
use super::worlds::Worlds;
use crate::agent::protocol::{Order, Purpose, Report, Stream};

/// For the logs of all ranks together.
const LOG_BYTES: u64 = 8 << 30;
const LEAST_REHEARSALS: usize = 2;
const MOST_REHEARSALS: usize = 12;
/// Further rehearsals must end within so many times the wall time of the first pass.
const BUDGET: u32 = 5;
/// A rehearsal that takes this much longer than the whole first pass waits for what never comes.
const SPARE_SECONDS: u32 = 10;
const HELD_OUTPUT_BYTES: usize = 1 << 20;
const BAR_WIDTH: usize = 20;

pub const NOTICE: &str = "smpi-launch: --precise runs the program 4 to 14 times, and shows the output of \
    the last. Files that it appends to or updates are changed each time.";

/// The end of what the first pass has printed.
#[derive(Default)]
pub struct HeldOutput {
    chunks: VecDeque<(usize, ProcessId, Stream, Vec<u8>)>,
    bytes: usize,
    /// The pass has failed, so its output is shown after all.
    pub is_released: bool,
}

impl HeldOutput {
    pub fn add(&mut self, chunk: (usize, ProcessId, Stream, Vec<u8>)) {
        self.bytes += chunk.3.len();
        self.chunks.push_back(chunk);
        while let Some((.., old)) = self.chunks.pop_front_if(|_| self.bytes > HELD_OUTPUT_BYTES) {
            self.bytes -= old.len();
        }
    }
}

impl Supervisor<'_> {
    pub async fn prepare_last_pass(&mut self, addresses: &Addresses) -> Result<(), Failure> {
        let (options, started) = (self.options, Instant::now());
        let scenario = || options.flags.network.resolve(options.ranks());
        (self.links.iter()).for_each(|link| link.send(Order::PreparePasses));
        let limit = LOG_BYTES / options.ranks() as u64;
        let first = self.run_pass(scenario()?, None, addresses, Some(Pass::Logging { limit }));
        let outcome = first.await;
        let held = std::mem::take(&mut self.held_output.chunks);
        if outcome.is_err() {
            self.held_output.is_released = true;
            for (machine, process, stream, bytes) in held {
                self.console.output(machine, process, stream, bytes);
            }
            return outcome;
        }
        let Some(service) = self.service.take() else {
            return Ok(());
        };
        let coordinator = service.address();
        drop(service.stop().join());

        let limit = 2 * started.elapsed().as_secs() as u32 + SPARE_SECONDS;
        let deadline = Instant::now() + BUDGET * started.elapsed();
        let mut world = Worlds::new(options, addresses).first(scenario()?.as_ref());
        for round in 1..=MOST_REHEARSALS {
            let (start, count) = (Instant::now(), world.len());
            for (process, mut program) in world.clone() {
                program.purpose = Purpose::Rehearsal { limit };
                self.start(
                    process,
                    program,
                    (coordinator, addresses, Some(Pass::Rehearsal)),
                );
            }
            let unsettled = self.await_rehearsals(round, count).await?;
            world.retain(|(process, _)| unsettled.contains(process));
            let next = start.elapsed() * world.len() as u32 / count as u32;
            if world.is_empty() || (round >= LEAST_REHEARSALS && Instant::now() + next > deadline) {
                break;
            }
        }
        self.start_up = StartUp::default();
        Ok(())
    }

    /// Gives the ranks whose times have not settled. However a rehearsal ends, the job goes on.
    async fn await_rehearsals(
        &mut self,
        round: usize,
        count: usize,
    ) -> Result<BTreeSet<ProcessId>, Failure> {
        let (mut unsettled, mut ended, mut shown) = (BTreeSet::new(), 0, Instant::now());
        while ended < count {
            match self.next_event().await {
                Event::Report(
                    _,
                    Report::Exited {
                        process,
                        wait_status,
                    },
                ) => {
                    self.note_exit(process);
                    ended += 1;
                    if ExitStatus::from_raw(wait_status).code() == Some(Pass::UNSETTLED) {
                        unsettled.insert(process);
                    }
                }
                event => self.handle(event)?,
            }
            if self.shows_progress() && (ended == count || shown.elapsed() > StatusLine::INTERVAL) {
                shown = Instant::now();
                let bar = "#".repeat(BAR_WIDTH * ended / count);
                self.console.progress(format!(
                    "rehearsal {round} of at most {MOST_REHEARSALS} [{bar:BAR_WIDTH$}] {ended} of {count} ranks"
                ));
            }
        }
        Ok(unsettled)
    }
}

/// What each process of a pass is told.
pub type Setting<'a> = (SocketAddr, &'a Addresses, Option<Pass>);

pub fn progress_prefix(pass: Option<Pass>) -> &'static str {
    match pass {
        Some(Pass::Logging { .. }) => "first pass: ",
        Some(_) => "last pass: ",
        None => "",
    }
}
