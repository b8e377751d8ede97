//! The libraries' rules, the bound on segments, and local work.

use std::sync::Arc;

use super::world;
use crate::collective::*;

const KIB: u64 = 1024;

/// The timed schedules of `ranks` ranks that fill hosts of `per_host` in order.
fn timed(algorithms: &Algorithms, call: &Collective, ranks: usize, per_host: u32) -> Vec<Schedule> {
    schedules(algorithms, call, ranks, per_host, Plane::Time)
}

fn schedules(
    algorithms: &Algorithms,
    call: &Collective,
    size: usize,
    per_host: u32,
    plane: Plane,
) -> Vec<Schedule> {
    let hierarchy = Arc::new(Hierarchy::new((0..size as u32).map(|rank| rank / per_host)));
    let hierarchy = &|| hierarchy.clone();
    let of_rank = |rank| {
        schedule(
            call,
            true,
            &Place {
                rank,
                size,
                split: None,
                hierarchy,
            },
            algorithms,
            plane,
        )
    };
    (0..size).map(|rank| of_rank(rank).unwrap()).collect()
}

fn named(call: &Collective, algorithm: &str) -> Algorithms {
    let mut algorithms = Algorithms::default();
    algorithms.choose(call.name(), algorithm).unwrap();
    algorithms
}

fn sends(schedule: &Schedule) -> Vec<(usize, u64)> {
    (0..schedule.rounds())
        .flat_map(|round| schedule.sends(round))
        .collect()
}

fn bcast(bytes: u64) -> Collective {
    Collective::Bcast { root: 0, bytes }
}

fn reduce(bytes: u64) -> Collective {
    let operands = Operands::plain(bytes / 8, 8);
    Collective::Reduce { root: 1, operands }
}

fn allreduce(bytes: u64) -> Collective {
    let operands = Operands::plain(bytes / 8, 8);
    Collective::Allreduce { operands }
}

#[test]
fn libraries_are_named_as_people_type_them() {
    for library in Library::ALL {
        assert_eq!(library.to_string().parse(), Ok(library));
    }
    assert_eq!(" Open MPI 4.1.6\r".parse(), Ok(Library::OpenMpi41));
    assert_eq!("OpenMPI_5.0".parse(), Ok(Library::OpenMpi5));
    assert_eq!("MPICH-4.2".parse(), Ok(Library::Mpich));
    for unknown in [
        "openmpi",
        "openmpi-4",
        "openmpi-4.10",
        "openmpi-50",
        "mvapich",
        "",
    ] {
        let message = unknown.parse::<Library>().unwrap_err().to_string();
        assert!(message.contains("mpich, openmpi-4.0"), "{message}");
    }
}

#[test]
fn each_library_takes_its_own_algorithm() {
    use Collective::{Allgather, Alltoall, Barrier};
    use Library::*;
    for (library, call, ranks, per_host, algorithm) in [
        (Mpich, allreduce(8), 8, 1, "recursive_doubling"),
        (Mpich, allreduce(56), 8, 1, "recursive_doubling"),
        (Mpich, allreduce(64), 8, 1, "rabenseifner"),
        (Mpich, allreduce(64), 8, 4, "shared_memory"),
        (Mpich, bcast(12 * KIB), 12, 1, "binomial"),
        (Mpich, bcast(12 * KIB + 1), 12, 1, "scatter_ring"),
        (Mpich, bcast(64 * KIB), 12, 4, "scatter_ring"),
        (Mpich, bcast(64 * KIB), 16, 4, "shared_memory"),
        (Mpich, Alltoall { bytes: 257 }, 40, 1, "scattered"),
        (OpenMpi40, allreduce(9992), 64, 32, "recursive_doubling"),
        (OpenMpi40, allreduce(10_000), 64, 32, "ring"),
        (
            OpenMpi40,
            Allgather { bytes: 2048 },
            64,
            32,
            "neighbor_exchange",
        ),
        (OpenMpi40, Allgather { bytes: 2048 }, 63, 32, "ring"),
        (OpenMpi40, Alltoall { bytes: 3000 }, 64, 32, "ring"),
        (OpenMpi40, bcast(512 * KIB), 8, 1, "split_binary"),
        (OpenMpi41, bcast(256 * KIB), 8, 1, "linear"),
        (OpenMpi41, bcast(8), 64, 32, "knomial"),
        (OpenMpi41, Allgather { bytes: 8 }, 6, 1, "bruck"),
        (OpenMpi41, Barrier, 4, 1, "linear"),
        // Too few elements for the ring, and then for Rabenseifner's algorithm.
        (OpenMpi41, allreduce(8), 32, 1, "recursive_doubling"),
        (OpenMpi41, allreduce(128), 32, 1, "sequential"),
        (OpenMpi41, allreduce(256), 32, 1, "rabenseifner"),
        (OpenMpi5, bcast(8), 64, 32, "han"),
        (OpenMpi5, bcast(8), 64, 64, "knomial"),
        (OpenMpi5, bcast(8), 64, 40, "knomial"),
    ] {
        let [chosen, expected] = [Algorithms::of_library(library), named(&call, algorithm)]
            .map(|algorithms| format!("{:?}", timed(&algorithms, &call, ranks, per_host)));
        assert!(
            chosen == expected,
            "{library}, {call:?} on {ranks}: not {algorithm}"
        );
    }
}

/// The property test has small vectors only, and so reaches few of the rules.
#[test]
fn at_any_size_the_data_needs_no_rank_that_the_time_does_not() {
    let sizes = (0..8).map(|step| 24 << (3 * step));
    for (library, bytes) in sizes.flat_map(|bytes| Library::ALL.map(|library| (library, bytes))) {
        let (gather, scatter) = (
            Collective::Gather { root: 2, bytes },
            Collective::Scatter { root: 2, bytes },
        );
        for call in [
            bcast(bytes),
            reduce(bytes),
            allreduce(bytes),
            gather,
            scatter,
        ] {
            for (ranks, per_host) in [(3, 1), (6, 3), (14, 7)] {
                let [timed, real] = [Plane::Time, Plane::Data].map(|plane| {
                    let algorithms = Algorithms::of_library(library);
                    world::play_with_rendezvous(&schedules(
                        &algorithms,
                        &call,
                        ranks,
                        per_host,
                        plane,
                    ))
                });
                let holds = timed
                    .iter()
                    .zip(real)
                    .all(|(timed, real)| real & !timed == 0);
                assert!(holds, "{library}, {call:?} on {ranks}");
            }
        }
    }
}

#[test]
fn segments_are_bounded_and_real_data_is_not_cut() {
    let sizes = |bytes, plane| {
        let schedules = schedules(&named(&bcast(0), "pipeline"), &bcast(bytes), 4, 1, plane);
        Vec::from_iter(sends(&schedules[1]).into_iter().map(|(_, bytes)| bytes))
    };
    assert_eq!(sizes(20 * KIB, Plane::Time), [8 * KIB, 8 * KIB, 4 * KIB]);
    assert_eq!(sizes(1 << 40, Plane::Time), [1 << 31; 512]);
    assert_eq!(sizes(1 << 40, Plane::Data), [1 << 40]);
    for library in Library::ALL {
        for call in [bcast(1 << 40), reduce(1 << 40), allreduce(1 << 40)] {
            let schedules = timed(&Algorithms::of_library(library), &call, 8, 4);
            let most = schedules.iter().map(|schedule| sends(schedule).len()).max();
            assert!(most <= Some(8 * 512), "{library}, {call:?}: {most:?}");
        }
    }
}

#[test]
fn local_work_comes_before_the_round_that_needs_it() {
    let work = |call: Collective, algorithm, per_host, rank: usize| {
        let schedule = &timed(&named(&call, algorithm), &call, 4, per_host)[rank];
        let work = (0..=schedule.rounds()).map(|round| schedule.work(round));
        Vec::from_iter(work.map(|work| (work.copied, work.reduced)))
    };
    assert_eq!(
        work(allreduce(64), "recursive_doubling", 1, 0),
        [(64, 0), (0, 64), (0, 64)]
    );
    assert_eq!(
        work(allreduce(64), "rabenseifner", 1, 0),
        [(64, 0), (0, 32), (0, 16), (0, 0), (0, 0)]
    );
    // A rotation of 4 blocks at each end, and 2 blocks packed and unpacked for each round.
    for (bytes, cost) in [(1000, 1000), (1, 512)] {
        assert_eq!(
            work(Collective::Alltoall { bytes }, "bruck", 1, 1),
            [(6 * cost, 0), (4 * cost, 0), (6 * cost, 0)]
        );
    }
    assert_eq!(
        work(Collective::Allgather { bytes: 5 }, "linear", 1, 1),
        [(5, 0), (0, 0)]
    );
    assert_eq!(work(bcast(64), "binomial", 1, 2), [(0, 0); 3]);
    assert_eq!(work(bcast(64), "shared_memory", 4, 0), [(64, 0), (0, 0)]);
    assert_eq!(work(bcast(64), "shared_memory", 4, 3), [(0, 0), (64, 0)]);
}

#[test]
fn in_old_recordings_the_selectors_choose_by_size() {
    let by_size = Algorithms::simgrid_selector("auto").unwrap();
    for name in ["mpich", "ompi"] {
        let mut algorithms = Algorithms::simgrid_selector(name).unwrap();
        assert_ne!(algorithms, by_size);
        algorithms.use_version_1_selectors();
        assert_eq!(algorithms, by_size);
    }
    let mut library = Algorithms::of_library(Library::Mpich);
    library.use_version_1_selectors();
    assert_eq!(library, Algorithms::of_library(Library::Mpich));
}
