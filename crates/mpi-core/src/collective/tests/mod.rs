mod case;
mod libraries;
mod world;

use std::collections::BTreeSet;
use std::sync::Arc;

use case::{Case, KINDS, Part};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::ErrorClass;
use crate::reducer::Reducer;

impl Case {
    /// On one host for each rank.
    fn of(parts: impl Iterator<Item = (Collective, Vec<u8>)>, reducer: Reducer) -> Self {
        let parts = Vec::from_iter(parts.map(|(call, input)| Part {
            call,
            input,
            output: vec![],
        }));
        Self {
            split: None,
            hosts: (0..parts.len() as u32).collect(),
            reducer,
            parts,
        }
    }

    /// Even the timed schedules come with their data steps, so that they can be checked. Their
    /// segments are tiny, so that small vectors have several.
    fn schedules(&self, algorithms: &Algorithms, blocking: bool, plane: Plane) -> Vec<Schedule> {
        let hierarchy = Arc::new(Hierarchy::new(self.hosts.iter().copied()));
        let schedule = |(rank, part): (usize, &Part)| {
            let hierarchy = &|| hierarchy.clone();
            let place = &Place {
                rank,
                size: self.parts.len(),
                split: self.split,
                hierarchy,
            };
            build(
                &part.call,
                &Selector {
                    algorithms,
                    place,
                    blocking,
                    plane,
                },
                Plan::new(
                    place,
                    true,
                    Some(if plane == Plane::Time {
                        9
                    } else {
                        segments::WHOLE
                    }),
                ),
            )
            .unwrap()
        };
        self.parts.iter().enumerate().map(schedule).collect()
    }

    fn execute(&self, schedules: Vec<Schedule>) -> Vec<Result<Vec<u8>>> {
        let start = |(schedule, part): (Schedule, &Part)| {
            Execution::new(
                schedule,
                Some(part.input.clone()),
                Some(self.reducer.clone()),
            )
        };
        world::execute(schedules.into_iter().zip(&self.parts).map(start).collect())
    }
}

/// Both default sets, each library, and each algorithm that `kind` offers.
fn settings(kind: &str) -> Vec<Algorithms> {
    let family = kind.trim_end_matches("_block").trim_start_matches("ex");
    let offered = Algorithms::CATALOGUE
        .iter()
        .filter(|(name, _)| *name == family);
    let chosen = offered.flat_map(|(_, names)| *names).map(|name| {
        let mut algorithms = Algorithms::default();
        algorithms.choose(family, name).unwrap();
        algorithms
    });
    chosen
        .chain([Algorithms::default(), Algorithms::simgrid()])
        .chain(Library::ALL.map(Algorithms::of_library))
        .chain(Algorithms::simgrid_selector("mpich"))
        .collect()
}

#[test]
fn every_algorithm_meets_the_definition() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for kind in KINDS {
        let has_inter_form = !kind.contains("scan") && !kind.starts_with("neighbor");
        let sizes = (1..=17).chain(2..=8).chain([23, 32, 37]);
        let intra =
            sizes.flat_map(|size| settings(kind).into_iter().map(move |set| (size, None, set)));
        let inter = (2..9)
            .flat_map(|size| (1..size).map(move |split| (size, Some(split), Algorithms::default())))
            .filter(|_| has_inter_form);
        for (size, split, algorithms) in intra.chain(inter) {
            let case = Case::random(kind, size, split, rng);
            let blocking = rng.random_bool(0.7);
            let context = format!("{kind} on {size} ranks, split {split:?}, {algorithms:?}");
            let [timed, real] = [Plane::Time, Plane::Data].map(|plane| {
                let schedules = case.schedules(&algorithms, blocking, plane);
                let heard = world::play_with_rendezvous(&schedules);
                for (output, part) in case.execute(schedules).into_iter().zip(&case.parts) {
                    assert_eq!(output.as_ref(), Ok(&part.output), "{plane:?} of {context}");
                }
                heard
            });
            for (timed, real) in timed.into_iter().zip(real) {
                assert_eq!(
                    real & !timed,
                    0,
                    "data needs a rank that time does not: {context}"
                );
                if kind == "barrier" {
                    assert_eq!(real.count_ones() as usize, size, "{context}");
                }
            }
        }
    }
}

#[test]
fn an_inexact_sum_is_the_same_on_every_rank() {
    let add = |left: &[u8], right: &mut [u8]| {
        for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks_mut().0) {
            *right = (f32::from_ne_bytes(*left) + f32::from_ne_bytes(*right)).to_ne_bytes();
        }
    };
    let reducer = Reducer {
        combine: Arc::new(add),
        commutative: true,
        calls_user: false,
    };
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    let call = Collective::Allreduce {
        operands: Operands::plain(40, 4),
    };
    let mut vector = || {
        (0..40)
            .flat_map(|_| rng.random_range(-1e6..1e6f32).to_ne_bytes())
            .collect()
    };
    let case = Case::of((0..21).map(|_| (call.clone(), vector())), reducer);
    for algorithms in settings("allreduce") {
        let outputs = case.execute(case.schedules(&algorithms, true, Plane::Time));
        assert!(
            outputs.iter().all(|output| *output == outputs[0]),
            "{algorithms:?}"
        );
    }
}

#[test]
fn a_wrong_size_is_an_error_and_blocks_no_rank() {
    let part = |bytes| (Collective::Bcast { root: 0, bytes }, vec![7; 8]);
    let case = Case::of(
        [8, 4, 9, 9, 8].into_iter().map(part),
        case::reducer(true, false),
    );
    let outcomes = case.execute(case.schedules(&Algorithms::default(), true, Plane::Data));
    let classes = Vec::from_iter(
        outcomes
            .into_iter()
            .map(|outcome| Some(outcome.err()?.class)),
    );
    let (long, short) = (Some(ErrorClass::Truncate), Some(ErrorClass::NotSame));
    // Rank 3 gets the error through rank 2, although their sizes agree.
    assert_eq!(classes, [None, long, short, short, None]);
}

#[test]
fn small_data_moves_between_few_pairs() {
    let pairs = |call: Collective| {
        let case = Case::of(
            (0..256).map(|_| (call.clone(), vec![])),
            case::reducer(true, false),
        );
        let mut pairs = BTreeSet::new();
        let schedules = case.schedules(&Algorithms::simgrid(), true, Plane::Data);
        for (rank, schedule) in schedules.iter().enumerate() {
            let peers = (0..schedule.rounds()).flat_map(|round| schedule.receives(round));
            pairs.extend(peers.map(|(peer, _)| (rank.min(peer), rank.max(peer))));
        }
        pairs.len()
    };
    assert_eq!(pairs(Collective::Barrier), 255);
    assert_eq!(pairs(Collective::Allgather { bytes: 1024 }), 255);
    assert_eq!(
        pairs(Collective::Allreduce {
            operands: Operands::plain(128, 8)
        }),
        255
    );
    assert!(pairs(Collective::Alltoall { bytes: 1024 }) <= 256 * 18);
}

#[test]
fn names_are_taken_as_people_type_them() {
    let chosen = |collective, algorithm| {
        let mut algorithms = Algorithms::default();
        algorithms
            .choose(collective, algorithm)
            .map(|()| algorithms)
    };
    assert_eq!(
        chosen("Allreduce", " Recursive-Doubling"),
        chosen("allreduce", "rdb")
    );
    assert_ne!(chosen("allreduce", "rdb"), Ok(Algorithms::default()));
    assert_eq!(chosen("bcast", "impi"), Ok(Algorithms::default()));
    assert!(
        chosen("gather", "ring")
            .unwrap_err()
            .to_string()
            .contains("binomial, linear")
    );
    assert!(
        chosen("gossip", "ring")
            .unwrap_err()
            .to_string()
            .contains("barrier, bcast")
    );
}
