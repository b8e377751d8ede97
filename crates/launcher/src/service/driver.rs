//! Runs the timeline against real time: when to prompt a silent rank, and how to keep pace with
//! the wall clock. For a plain MPI there is only the registry to serve.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use smpi_analysis::outputs::Outputs;
use smpi_analysis::sources::Sources;
use smpi_analysis::standstill::describe_deadlock;
use smpi_analysis::summary::Totals;
use smpi_coordinator::network::Scenario;
use smpi_coordinator::timeline::{Status, Timeline, Traffic};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::Mistake;
use smpi_mpi_core::journal::{Entry, Notice, Outcome, Pacing, Settings};
use smpi_mpi_core::registry::{Registry, SpawnedWorld};
use smpi_mpi_core::time::{Moment, Span};
use smpi_proto::frames::Tally;

use super::measuring::Measures;
use super::mistakes::Mistakes;
use super::wall::Wall;

/// A rank that sends its journal unprompted gets this long to do so.
const GRACE: Duration = Duration::from_micros(100);

/// An error below one part in so many of the run gets no warning.
const NEGLIGIBLE: u64 = 1000;

enum Backend {
    Timeline(Box<Timeline>),
    Registry(Registry),
}

#[derive(Clone, Copy, Default)]
struct Reporting {
    unprompted: bool,
    prompted: bool,
}

pub(super) struct Driver {
    backend: Backend,
    wall: Option<Wall>,
    reporting_of: Vec<Reporting>,
    machines: Vec<IpAddr>,
    /// For a plain MPI. Spawned processes must use the same one.
    send_window: u64,
    /// The rank that holds the simulation up, and since when.
    silent: Option<(ProcessId, Instant)>,
    deadline: Option<Instant>,
    notices: VecDeque<(ProcessId, Notice)>,
    traffic: Traffic,
    measures: Measures,
    mistakes: Mistakes,
    /// Present while the timeline is observed.
    sources: Option<Sources>,
}

impl Driver {
    pub fn new(scenario: Option<Scenario>, pacing: Pacing, ranks: usize) -> Self {
        Self {
            wall: (scenario.is_some() && pacing == Pacing::Wall).then(Wall::default),
            backend: match scenario {
                Some(scenario) => {
                    Backend::Timeline(Box::new(Timeline::new(scenario, pacing, ranks)))
                }
                None => Backend::Registry(Registry::new(ranks)),
            },
            reporting_of: Vec::new(),
            machines: Vec::new(),
            send_window: Settings::send_window_for(ranks),
            silent: None,
            deadline: None,
            notices: VecDeque::new(),
            traffic: Traffic::default(),
            measures: Measures::default(),
            mistakes: Mistakes::default(),
            sources: None,
        }
    }

    pub fn set_polls_before_skip(&mut self, polls: u64) {
        if let Backend::Timeline(timeline) = &mut self.backend {
            timeline.set_polls_before_skip(polls);
        }
    }

    /// Ranks outnumber the real cores. Call it before anything is played.
    pub fn note_crowding(&mut self) {
        if let Backend::Timeline(timeline) = &mut self.backend {
            timeline.gauge_noise();
            self.measures.crowded = timeline.noise().is_some();
        }
    }

    pub fn observe(&mut self, outputs: Outputs) {
        if let Backend::Timeline(timeline) = &mut self.backend {
            outputs
                .schedule()
                .inspect(|it| timeline.set_schedule((*it).clone()));
            timeline.observe(outputs);
            self.sources = Some(Sources::default());
        }
    }

    pub fn into_observed(self) -> Option<Box<Timeline>> {
        match self.backend {
            Backend::Timeline(timeline) => self.sources.map(|_| timeline),
            Backend::Registry(_) => None,
        }
    }

    /// Without a simulated network, ranks share a host if they share a machine.
    pub fn host_of(&mut self, process: ProcessId, machine: IpAddr) -> u32 {
        if let Backend::Timeline(timeline) = &self.backend {
            return timeline.network().host_of(process);
        }
        let known = self.machines.iter().position(|known| *known == machine);
        self.machines.extend(known.is_none().then_some(machine));
        known.unwrap_or(self.machines.len() - 1) as u32
    }

    /// The name of a rank's simulated host.
    pub fn host_name(&self, process: ProcessId) -> Option<String> {
        let Backend::Timeline(timeline) = &self.backend else {
            return None;
        };
        let network = timeline.network();
        Some(network.host_name(network.host_of(process)))
    }

    pub fn introduce(&mut self, process: ProcessId) -> Settings {
        self.reporting_of.resize(
            self.reporting_of.len().max(process.index() + 1),
            Reporting::default(),
        );
        match &self.backend {
            Backend::Timeline(timeline) => timeline.settings(process),
            Backend::Registry(_) => Settings {
                send_window: self.send_window,
                ..Settings::untimed()
            },
        }
    }

    pub fn submit(
        &mut self,
        process: ProcessId,
        mut entries: Vec<Entry>,
        unprompted: bool,
        outside: Span,
    ) {
        if let Some(sources) = &mut self.sources {
            sources.annotate(&mut entries);
        }
        let Some(reporting) = self.reporting_of.get_mut(process.index()) else {
            return;
        };
        *reporting = Reporting {
            unprompted,
            prompted: false,
        };
        self.silent.take_if(|(silent, _)| *silent == process);
        match &mut self.backend {
            Backend::Timeline(timeline) => {
                // In real time the entries happen after all that was due before them.
                if let Some(wall) = &mut self.wall {
                    timeline.move_on_to(wall.hear_from(process, outside, timeline.now()));
                }
                timeline.submit(process, entries);
            }
            Backend::Registry(registry) => self
                .notices
                .extend(registry.serve_untimed(process, entries)),
        }
    }

    pub fn add_mistake(&mut self, process: ProcessId, mut mistake: Mistake) {
        let Backend::Timeline(timeline) = &mut self.backend else {
            return;
        };
        match (
            timeline.observer().and_then(Outputs::checker),
            &mut self.sources,
        ) {
            (Some(checker), Some(sources)) => {
                mistake
                    .sides
                    .iter_mut()
                    .for_each(|(site, _)| sources.locate(site));
                checker.add_mistake(process, mistake);
            }
            _ => self.mistakes.add_unfinished_request(process),
        }
    }

    pub fn add_tally(&mut self, tally: Tally) {
        self.traffic.messages += tally.messages;
        self.traffic.bytes += tally.bytes;
        self.measures.add(&tally);
        self.mistakes.are_expected |= tally.expects_leftovers;
        self.wall
            .iter_mut()
            .for_each(|wall| wall.add_blocked(tally.in_calls));
    }

    pub fn poll_spawned_world(&mut self) -> Option<SpawnedWorld> {
        match &mut self.backend {
            Backend::Timeline(timeline) => timeline.poll_spawned_world(),
            Backend::Registry(registry) => registry.poll_spawned_world(),
        }
    }

    /// When [`Self::advance`] has more to do, even if no rank speaks.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Plays as far as it can, or until `go_on` says to stop.
    pub fn advance(&mut self, go_on: impl Fn() -> bool) -> Result<(), String> {
        let Backend::Timeline(timeline) = &mut self.backend else {
            return Ok(());
        };
        self.deadline = None;
        match timeline.run_while(self.wall.as_mut().map(Wall::now), go_on) {
            Status::HeldUpBy(process)
                if timeline.is_awaited()
                    && self
                        .reporting_of
                        .get(process.index())
                        .is_some_and(|reporting| !reporting.prompted) =>
            {
                let (reporting, now) = (&mut self.reporting_of[process.index()], Instant::now());
                let since = self
                    .silent
                    .filter(|(silent, _)| *silent == process)
                    .map_or(now, |(_, since)| since);
                self.silent = Some((process, since));
                if reporting.unprompted && now < since + GRACE {
                    self.deadline = Some(since + GRACE);
                } else {
                    reporting.prompted = true;
                    self.notices.push_back((process, timeline.prompt(process)));
                }
            }
            Status::Until(moment) => {
                self.deadline = self
                    .wall
                    .as_ref()
                    .and_then(|wall| wall.time_to_wake_for(moment))
            }
            Status::Deadlock(stuck) => return Err(describe_deadlock(stuck, timeline.now())),
            Status::Failed(cause) => return Err(cause.to_string()),
            Status::HeldUpBy(_) | Status::Quiet | Status::Finished => {}
        }
        Ok(())
    }

    pub fn poll_notice(&mut self) -> Option<(ProcessId, Notice)> {
        let Backend::Timeline(timeline) = &mut self.backend else {
            return self.notices.pop_front();
        };
        let (process, notice) = timeline
            .poll_notice()
            .or_else(|| self.notices.pop_front())?;
        if let Notice::Answer(answer) = &notice {
            (self.wall.iter_mut()).for_each(|wall| wall.note_answer(process, answer));
            // It will soon poll again.
            if matches!(answer.outcome, Outcome::Failed(_) | Outcome::Skipped(..)) {
                self.reporting_of[process.index()].unprompted = true;
            }
        }
        Some((process, notice))
    }

    /// With the warnings that take long to work out.
    pub fn final_totals(&self) -> Totals {
        let mut totals = self.totals();
        if let Backend::Timeline(timeline) = &self.backend {
            totals.warnings.extend(self.mistakes.warnings(timeline));
        }
        totals
    }

    pub fn totals(&self) -> Totals {
        let Backend::Timeline(timeline) = &self.backend else {
            return Totals {
                messages: self.traffic.messages,
                bytes: self.traffic.bytes,
                warnings: Vec::from_iter(self.measures.result_warning()),
                ..Totals::default()
            };
        };
        let stall = |rank| {
            format!(
                "rank {rank} waited for something outside MPI, and the simulation went on without it"
            )
        };
        let threads = timeline
            .has_threads()
            .then(|| "several threads of one rank called MPI".to_owned());
        let caveat = timeline.first_stall().map(stall).or(threads);
        let measuring = match timeline.measures_compute() {
            true => self.measures.measuring(timeline.now() - Moment::START),
            false => Default::default(),
        };
        Totals {
            unrehearsed_share: self.measures.unrehearsed_share(),
            noise: timeline.noise(),
            region: None,
            failure: None,
            doubts: measuring.warnings(timeline),
            measuring,
            has_read_clock: self.measures.has_read_clock,
            simulated: Some(timeline.now() - Moment::START),
            messages: timeline.traffic().messages,
            bytes: timeline.traffic().bytes,
            warnings: self
                .wall
                .iter()
                .filter_map(|wall| wall.warning(timeline.now()))
                .chain(skip_warning(timeline))
                .chain(self.measures.rehearsal_warning())
                .chain(self.measures.result_warning())
                .collect(),
            reproducible: self.wall.is_none() && caveat.is_none(),
            caveat,
        }
    }
}

fn skip_warning(timeline: &Timeline) -> Option<String> {
    let (rank, skipped) = timeline.doubted_skips()?;
    let is_visible = skipped.times(NEGLIGIBLE) >= timeline.now() - Moment::START;
    is_visible.then(|| {
        format!(
            "rank {rank} skipped {skipped} in a loop of polls that seemed only to wait, but may have \
             been working: the simulated time may be too long by that much (raise --skip-after)"
        )
    })
}
