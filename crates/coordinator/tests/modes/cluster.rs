//! The rules of the cluster model, each with a program whose time shows it.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_coordinator::network::{
    Channel, ClusterFigures, Curve, Model, Network, NetworkSpec, Platform, Progress, Scenario,
    Topology,
};
use smpi_coordinator::timeline::{Status, Timeline};
use smpi_mpi_core::journal::Pacing;
use smpi_mpi_core::message::SendMode;

use crate::job::run_both_ways_on;
use crate::program::{Op, WAIT, WAIT_ALL, pattern};
use crate::random::programs;

const LARGE: usize = 100_000;
/// Without RDMA: each trip of a handshake in us, and what is then left of three latencies for the
/// data's trip and the receiver's overhead.
const SOCKET_TRIP: f64 = 4.0;
const SOCKET_REST: f64 = 3.0 * 8.0 - 2.0 * SOCKET_TRIP - 1.0;

#[derive(Clone, Debug)]
pub struct Cluster {
    figures: ClusterFigures,
    ranks_per_host: u32,
}

impl Cluster {
    /// A latency of 8 us with overheads and gaps of 1 us. A byte takes a nanosecond.
    fn new(rdma: bool) -> Self {
        let network = Channel {
            eager_limit: 1 << 16,
            send_buffer: 0,
            ..Channel::network(8e-6, 1e9, rdma)
        };
        Self {
            figures: ClusterFigures {
                copy_bandwidth: f64::INFINITY,
                reduce_bandwidth: f64::INFINITY,
                ..ClusterFigures::new(network, 1)
            },
            ranks_per_host: 1,
        }
    }

    pub fn random(random: &mut ChaCha8Rng) -> Self {
        let network = Channel {
            eager_limit: *[1, 4096, 1 << 20].choose(random).unwrap(),
            send_buffer: *[0, 40_000].choose(random).unwrap(),
            burst: *[0, 2000].choose(random).unwrap(),
            duplex_bandwidth: *[1.5e9, f64::INFINITY].choose(random).unwrap(),
            ..Channel::network(
                *[0.0, 1e-6, 1e-5].choose(random).unwrap(),
                1e9,
                random.random(),
            )
        };
        let figures = ClusterFigures {
            sockets: random.random_range(1..3),
            between_sockets: random
                .random_bool(0.5)
                .then(|| Channel::network(1e-6, 2e9, true)),
            progress: *[Progress::InCalls, Progress::InCalls, Progress::Async]
                .choose(random)
                .unwrap(),
            ..ClusterFigures::new(network, 2)
        };
        Self {
            figures,
            ranks_per_host: random.random_range(1..5),
        }
    }

    pub fn timeline(&self, pacing: Pacing, ranks: usize) -> Timeline {
        let Channel {
            latency, bandwidth, ..
        } = self.figures.network;
        let platform =
            Platform::generated(Topology::Flat(64), latency, bandwidth, self.ranks_per_host);
        let mut spec = NetworkSpec::new(
            platform.unwrap(),
            Model::cluster(self.figures.clone()),
            ranks,
        );
        spec.placement.per_slot = self.ranks_per_host;
        Timeline::new(Scenario::new(Network::new(spec).unwrap()), pacing, ranks)
    }

    /// Asserts when the job ends, in microseconds.
    #[track_caller]
    fn takes(&self, micros: f64, programs: &[Vec<Op>]) {
        let run = run_both_ways_on(|pacing, ranks| self.timeline(pacing, ranks), programs, 0..3);
        assert_eq!(run.status, Status::Finished);
        let found = run.end.seconds() * 1e6;
        assert!(
            (found - micros).abs() < 0.002,
            "it takes {found} us, not {micros}"
        );
    }
}

fn send_in(mode: SendMode, to: u32, bytes: usize) -> Op {
    Op::Send {
        to,
        context: 0,
        tag: 0,
        bytes,
        mode,
    }
}

fn send(to: u32, bytes: usize) -> Op {
    send_in(SendMode::Standard, to, bytes)
}

fn receive(from: u32) -> Op {
    Op::Receive(pattern(0, Some(from), Some(0)))
}

fn micros(count: u64) -> Op {
    Op::Compute(count * 1000)
}

fn stream(count: usize, bytes: usize) -> [Vec<Op>; 2] {
    [
        vec![send(1, bytes); count],
        vec![[receive(0), WAIT]; count].concat(),
    ]
}

#[test]
fn a_lone_message_takes_its_latency_its_bytes_and_a_handshake_if_large() {
    for rdma in [false, true] {
        Cluster::new(rdma).takes(8.0, &stream(1, 0));
        Cluster::new(rdma).takes(8.0 + 20.0, &stream(1, 20_000));
        Cluster::new(rdma).takes(3.0 * 8.0 + 100.0, &stream(1, LARGE));
    }
}

#[test]
fn measured_tables_come_back_as_the_times_of_one_message_and_of_a_stream() {
    let mut cluster = Cluster::new(true);
    let network = &mut cluster.figures.network;
    network.one_way = Curve::new(vec![(0, 8e-6), (1000, 15e-6), (LARGE as u64, 400e-6)]);
    network.rank_stream = Curve::new(vec![(0, 1e-6), (1000, 4e-6), (LARGE as u64, 200e-6)]);
    cluster.takes(15.0, &stream(1, 1000));
    cluster.takes(11.5, &stream(1, 500));
    cluster.takes(400.0, &stream(1, LARGE));
    cluster.takes(15.0 + 9.0 * 4.0, &stream(10, 1000));
}

#[test]
fn small_messages_keep_the_gaps_of_their_rank_and_their_host() {
    let mut cluster = Cluster::new(true);
    cluster.figures.network.rank_gap = 2e-6;
    cluster.takes(8.0 + 9.0 * 2.0, &stream(10, 0));

    // Four ranks send at once, and their host takes 2 us for each message.
    (cluster.ranks_per_host, cluster.figures.network.host_gap) = (4, 2e-6);
    let program = |rank: u32| {
        vec![if rank < 4 {
            send(rank + 4, 0)
        } else {
            receive(rank - 4)
        }]
    };
    cluster.takes(8.0 + 3.0 * 2.0, &(0..8).map(program).collect::<Vec<_>>());
}

#[test]
fn a_ranks_first_message_is_not_delayed_by_its_later_ones() {
    let sender = vec![send(1, 50_000), send(2, 50_000)];
    let (quick, slow) = (vec![receive(0)], vec![receive(0), WAIT, micros(1000)]);
    let cluster = Cluster::new(false);
    cluster.takes(
        8.0 + 50.0 + 1000.0,
        &[sender.clone(), slow.clone(), quick.clone()],
    );
    cluster.takes(8.0 + 100.0 + 1000.0, &[sender, quick, slow]);
}

#[test]
fn flows_of_different_ranks_share_a_link_each_under_its_own_cap() {
    let programs = [
        vec![receive(1), WAIT, receive(2)],
        vec![send(0, 50_000)],
        vec![send(0, 50_000)],
    ];
    let mut cluster = Cluster::new(true);
    // The second receive's overhead comes after the first's.
    cluster.takes(8.0 + 100.0 + 1.0, &programs);
    cluster.figures.network.pair_bandwidth = 0.25e9;
    cluster.takes(8.0 + 200.0 + 1.0, &programs);
}

#[test]
fn without_rdma_a_handshake_waits_behind_data() {
    let exchange = [
        vec![receive(1), send(1, LARGE)],
        vec![micros(50), receive(0), send(0, LARGE)],
    ];
    // Rank 1 clears rank 0's message at 50 us, and announces its own at 51.
    Cluster::new(true).takes(50.0 + 3.0 * 8.0 + 100.0, &exchange);
    Cluster::new(false).takes(50.0 + 8.0 + 100.0 + 8.0 + 100.0 + 7.0, &exchange);
}

#[test]
fn without_rdma_a_large_send_is_complete_once_it_fits_the_buffer() {
    let sender = vec![send(1, LARGE), send(1, LARGE), WAIT_ALL, micros(1000)];
    let programs = [sender, vec![receive(0), receive(0)]];
    let mut cluster = Cluster::new(false);
    cluster.figures.network.send_buffer = 2 * LARGE as u64;
    cluster.takes(2.0 + 2.0 * SOCKET_TRIP + 1000.0, &programs);
    cluster.figures.network.send_buffer -= 1;
    cluster.takes(1.0 + 2.0 * SOCKET_TRIP + 200.0 + 1000.0, &programs);
}

#[test]
fn a_handshake_waits_until_its_rank_is_in_mpi() {
    let busy_receiver = [vec![send(1, LARGE)], vec![receive(0), micros(1000), WAIT]];
    let busy_sender = [vec![send(1, LARGE), micros(1000), WAIT], vec![receive(0)]];
    let mut cluster = Cluster::new(false);
    cluster.takes(1000.0 + SOCKET_TRIP + 100.0 + SOCKET_REST, &busy_receiver);
    cluster.takes(1.0 + 1000.0 + 100.0 + SOCKET_REST, &busy_sender);
    Cluster::new(true).takes(1.0 + 1000.0, &busy_sender);
    cluster.figures.progress = Progress::Async;
    cluster.takes(1000.0 + 1.0, &busy_receiver);
}

#[test]
fn a_nonblocking_collective_does_only_its_first_round_while_ranks_compute() {
    let programs = vec![vec![Op::Allreduce(1), micros(1000), WAIT_ALL]; 4];
    let mut cluster = Cluster::new(true);
    cluster.takes(1000.0 + 8.0 + 0.001, &programs);
    cluster.figures.progress = Progress::Async;
    cluster.takes(1000.0, &programs);
}

#[test]
fn a_small_synchronous_send_waits_for_an_acknowledgement() {
    let sender = vec![send_in(SendMode::Synchronous, 1, 0), WAIT, micros(100)];
    let run = |receiver| [sender.clone(), receiver];
    // At 50 us the receive finds the message.
    Cluster::new(true).takes(50.0 + 8.0 + 100.0, &run(vec![micros(50), receive(0)]));
}

#[test]
fn the_ranks_of_a_node_share_its_memory() {
    let mut cluster = Cluster::new(true);
    cluster.ranks_per_host = 8;
    cluster.figures.node = Channel {
        pair_bandwidth: 1e9,
        host_gap: 0.0,
        eager_limit: 1 << 16,
        ..Channel::network(0.8e-6, 2e9, true)
    };
    cluster.takes(0.8 + 50.0, &stream(1, 50_000));
    let program = |rank: u32| {
        vec![if rank.is_multiple_of(2) {
            send(rank + 1, 50_000)
        } else {
            receive(rank - 1)
        }]
    };
    let pairs: Vec<_> = (0..8).map(program).collect();
    cluster.takes(0.8 + 100.0, &pairs);

    // Each of two sockets has half of it, so two pairs are as slow as four.
    cluster.figures.sockets = 2;
    cluster.takes(0.8 + 100.0, &pairs[..4]);
    cluster.figures.between_sockets =
        Some(Channel::network(4e-6, 0.5e9, true).with_eager_limit(1 << 16));
    let mut across = vec![Vec::new(); 5];
    (across[0], across[4]) = (vec![send(4, 50_000)], vec![receive(0)]);
    cluster.takes(4.0 + 100.0, &across);
}

#[test]
fn a_shaper_lets_an_idle_link_send_a_burst() {
    let mut cluster = Cluster::new(false);
    let network = &mut cluster.figures.network;
    network.burst = 10_000;
    network.one_way = Curve::new(vec![(0, 8e-6), (30_000, 28e-6)]);
    cluster.takes(28.0, &stream(1, 30_000));
    cluster.takes(28.0 + 2.0 * 30.0, &stream(3, 30_000));
}

#[test]
#[ignore = "long: run it with -- --ignored"]
fn random_programs_agree_with_lockstep_on_random_clusters() {
    const PROGRAMS: u64 = 400;
    let finishes = |seed: &u64| {
        let random = &mut ChaCha8Rng::seed_from_u64(*seed);
        let (programs, cluster) = (programs(random), Cluster::random(random));
        let timeline = |pacing, ranks| cluster.timeline(pacing, ranks);
        run_both_ways_on(timeline, &programs, 3 * seed..3 * (seed + 1)).status == Status::Finished
    };
    let finished = (0..PROGRAMS).filter(finishes).count() as u64;
    assert!(
        finished > PROGRAMS / 3,
        "only {finished} programs ran to their end"
    );
}
