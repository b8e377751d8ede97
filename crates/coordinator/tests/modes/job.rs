//! Ranks, a timeline and the channels between them, stepped in a random order.

use std::collections::{BTreeMap, VecDeque};

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_coordinator::network::{Network, Scenario};
use smpi_coordinator::timeline::{Status, Timeline};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::Outgoing;
use smpi_mpi_core::journal::{Entry, Notice, Pacing, Settings};
use smpi_mpi_core::time::{Moment, Span};

use crate::memory::{Gauge, Usage};
use crate::program::{Op, Rank};

pub const LATENCY: Span = Span::from_micros(10);
/// A byte takes a nanosecond.
const BANDWIDTH: f64 = 1e9;
pub const EAGER_LIMIT: usize = 4096;

#[derive(Debug, PartialEq)]
pub struct Run {
    pub status: Status,
    pub end: Moment,
    pub seen: Vec<Vec<String>>,
}

struct Member {
    rank: Rank,
    from_peers: BTreeMap<usize, VecDeque<Outgoing>>,
    batches: VecDeque<Vec<Entry>>,
    notices: VecDeque<Notice>,
    prompted: bool,
    gauge: Gauge,
}

#[derive(Clone, Copy)]
enum Action {
    Step,
    TakeMessage,
    TakeNotice,
    Submit,
}

/// What may differ between two runs without changing their results.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub seed: u64,
    pub checkpoint_interval: u64,
    pub send_window: u64,
    /// Stalled senders are reviewed at random moments too, as on a loaded machine.
    pub hasty_reviews: bool,
}

impl Conditions {
    pub fn from_seed(seed: u64) -> Self {
        Self {
            seed,
            checkpoint_interval: 3 + seed % 40,
            send_window: [u64::MAX, 600, 5000, 40_000, 600][seed as usize % 5],
            hasty_reviews: seed % 4 == 1,
        }
    }
}

struct Job {
    timeline: Timeline,
    members: Vec<Member>,
    status: Status,
    random: ChaCha8Rng,
}

pub fn timeline(pacing: Pacing, ranks: usize) -> Timeline {
    let scenario = Scenario::new(Network::star(LATENCY, BANDWIDTH, EAGER_LIMIT as u64));
    Timeline::new(scenario, pacing, ranks)
}

pub fn run(programs: &[Vec<Op>], pacing: Pacing, seed: u64) -> Run {
    run_on(timeline(pacing, programs.len()), programs, seed).0
}

pub fn run_on(timeline: Timeline, programs: &[Vec<Op>], seed: u64) -> (Run, Timeline) {
    let (run, timeline, _) = run_under(Conditions::from_seed(seed), timeline, programs);
    (run, timeline)
}

pub fn run_under(
    conditions: Conditions,
    mut timeline: Timeline,
    programs: &[Vec<Op>],
) -> (Run, Timeline, Vec<Usage>) {
    let seed = conditions.seed;
    timeline.set_send_window(conditions.send_window);
    let host_of = |rank| timeline.network().host_of(ProcessId(rank));
    let hosts: Vec<u32> = (0..programs.len() as u32).map(host_of).collect();
    let member = |(rank, ops): (usize, &Vec<Op>)| {
        let settings = Settings {
            checkpoint_interval: conditions.checkpoint_interval,
            ..timeline.settings(ProcessId(rank as u32))
        };
        let mut rank = Rank::new(rank, &hosts, settings, ops);
        let gauge = Gauge::default();
        rank.engine.set_overflow(gauge.overflow());
        Member {
            rank,
            gauge,
            from_peers: BTreeMap::new(),
            batches: VecDeque::new(),
            notices: VecDeque::new(),
            prompted: false,
        }
    };
    let members = programs.iter().enumerate().map(member).collect();
    let mut job = Job {
        timeline,
        members,
        status: Status::Quiet,
        random: ChaCha8Rng::seed_from_u64(seed),
    };
    let kinds = [
        Action::Step,
        Action::TakeMessage,
        Action::TakeNotice,
        Action::Submit,
    ];
    let mut actions: Vec<(usize, Action)> = (0..programs.len())
        .flat_map(|rank| kinds.map(|kind| (rank, kind)))
        .collect();
    loop {
        // The order changes seldom, so that some ranks get far ahead and some channels starve.
        if job.random.random_ratio(1, 1 + (seed % 3 * 8) as u32) {
            actions.shuffle(&mut job.random);
        }
        if conditions.hasty_reviews && job.random.random_ratio(1, 4) {
            job.review_stalled_senders();
        }
        if !actions.iter().any(|&(rank, action)| job.act(rank, action))
            && !job.review_stalled_senders()
            && !job.flush_blocked_ranks()
        {
            let usage = job
                .members
                .iter()
                .map(|member| member.gauge.usage())
                .collect();
            let seen = job
                .members
                .into_iter()
                .map(|member| member.rank.seen)
                .collect();
            let (status, end) = (job.status, job.timeline.now());
            return (Run { status, end, seen }, job.timeline, usage);
        }
    }
}

/// Runs the programs in lockstep, and checks that they do the same when running ahead.
pub fn run_both_ways(programs: &[Vec<Op>], seeds: impl IntoIterator<Item = u64>) -> Run {
    run_both_ways_on(timeline, programs, seeds)
}

pub fn run_both_ways_on(
    timeline: impl Fn(Pacing, usize) -> Timeline,
    programs: &[Vec<Op>],
    seeds: impl IntoIterator<Item = u64>,
) -> Run {
    let run =
        |programs, pacing, seed| run_on(timeline(pacing, <[_]>::len(programs)), programs, seed).0;
    let expected = run(programs, Pacing::Lockstep, 0);
    assert!(
        matches!(expected.status, Status::Finished | Status::Deadlock(_)),
        "{:?} in {programs:?}",
        expected.status
    );
    for seed in seeds {
        let mut ahead = run(
            programs,
            if seed % 6 == 5 {
                Pacing::Lockstep
            } else {
                Pacing::RunAhead
            },
            seed,
        );
        // A collective's data may get a rank past the point at which the simulation is stuck.
        if expected.status != Status::Finished {
            ahead
                .seen
                .iter_mut()
                .zip(&expected.seen)
                .for_each(|(ahead, expected)| ahead.truncate(expected.len()));
        }
        for (rank, seen) in ahead.seen.iter().enumerate() {
            let mut both = seen.iter().zip(&expected.seen[rank]);
            if let Some(step) = both.position(|(seen, expected)| seen != expected) {
                let near = |seen: &[String]| seen[step.saturating_sub(4)..=step].join(", ");
                let (found, wanted) = (near(seen), near(&expected.seen[rank]));
                panic!(
                    "with seed {seed}, rank {rank} saw {found}\nand not {wanted}\nin {programs:?}"
                );
            }
        }
        assert_eq!(ahead, expected, "with seed {seed} in {programs:?}");
    }
    expected
}

impl Job {
    fn act(&mut self, index: usize, action: Action) -> bool {
        let member = &mut self.members[index];
        let engine = &mut member.rank.engine;
        let acted = match action {
            Action::Step => member.rank.step(),
            Action::TakeNotice => member
                .notices
                .pop_front()
                .map(|notice| engine.handle_notice(notice))
                .is_some(),
            Action::TakeMessage => {
                member.from_peers.retain(|_, queue| !queue.is_empty());
                let choice = self.random.random_range(0..member.from_peers.len().max(1));
                let next = member
                    .from_peers
                    .iter_mut()
                    .nth(choice)
                    .and_then(|(from, queue)| Some((*from, queue.pop_front()?)));
                next.map(|(from, sent)| {
                    let payload = member.gauge.track(&sent.payload);
                    engine.handle_peer(ProcessId(from as u32), sent.message, payload)
                })
                .is_some()
            }
            Action::Submit => {
                let Some(batch) = member.batches.pop_front() else {
                    return false;
                };
                member.prompted = false;
                self.timeline.submit(ProcessId(index as u32), batch);
                self.advance();
                true
            }
        };
        self.send_from(index) || acted
    }

    /// False if the rank has nothing to send.
    fn send_from(&mut self, index: usize) -> bool {
        let mut has_sent = false;
        while let Some(mut sent) = self.members[index].rank.engine.poll_outgoing() {
            has_sent = true;
            sent.payload = self.members[index].gauge.track(&sent.payload);
            self.members[sent.to.index()]
                .from_peers
                .entry(index)
                .or_default()
                .push_back(sent);
        }
        let member = &mut self.members[index];
        let journal = &mut member.rank.engine.journal;
        let batch = journal.is_due().then(|| journal.poll_batch()).flatten();
        has_sent |= batch.is_some();
        member.batches.extend(batch);
        has_sent
    }

    fn advance(&mut self) {
        self.status = self.timeline.run(None);
        while let Some((to, notice)) = self.timeline.poll_notice() {
            self.members[to.index()].notices.push_back(notice);
        }
        if let Status::HeldUpBy(silent) = self.status
            && self.timeline.is_awaited()
            && !std::mem::replace(&mut self.members[silent.index()].prompted, true)
        {
            self.members[silent.index()]
                .notices
                .push_back(self.timeline.prompt(silent));
        }
    }

    /// A real rank does this at short intervals. Odd ranks behave as if they were outside MPI.
    fn review_stalled_senders(&mut self) -> bool {
        let mut reviewed = false;
        for index in 0..self.members.len() {
            let engine = &mut self.members[index].rank.engine;
            if engine.has_stalled_senders() {
                engine.review_stalled_senders(index % 2 == 0);
                self.send_from(index);
                reviewed = true;
            }
        }
        reviewed
    }

    /// A real rank does this after a while, which only a deadlock or the job's end may need.
    fn flush_blocked_ranks(&mut self) -> bool {
        let flushed = self.members.iter_mut().filter_map(|member| {
            member
                .rank
                .engine
                .journal
                .poll_batch()
                .map(|batch| member.batches.push_back(batch))
        });
        flushed.count() > 0
    }
}
