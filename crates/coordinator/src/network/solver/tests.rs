use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const RESOURCES: usize = 7;

#[derive(Clone, Debug)]
enum Action {
    Start(Vec<(usize, f64)>, Demand),
    Resize(usize, Capacity),
}

/// Actions in order, each after a pause in milliseconds.
type Script = Vec<(u64, Action)>;

struct NaiveFlow<'a> {
    token: usize,
    hops: &'a [(usize, f64)],
    demand: Demand,
}

/// Raises one level from zero, and freezes flows as they meet a limit.
fn naive_rates(capacities: &[Capacity], flows: &[NaiveFlow]) -> Vec<f64> {
    let mut rates: Vec<Option<f64>> = vec![None; flows.len()];
    loop {
        let mut resources: Vec<_> = capacities
            .iter()
            .map(|capacity| (capacity.total, 0.0))
            .collect();
        for (flow, rate) in flows.iter().zip(&rates) {
            for &(resource, load) in flow.hops {
                match rate {
                    Some(rate) => resources[resource].0 -= load * rate,
                    None => resources[resource].1 += load * flow.demand.weight,
                }
            }
        }
        let limit = |flow: &NaiveFlow| {
            let at = |&(resource, load): &(usize, f64)| {
                let (room, weight) = resources[resource];
                (room.max(0.0) / weight)
                    .min(capacities[resource].per_flow / load / flow.demand.weight)
            };
            flow.hops
                .iter()
                .map(at)
                .fold(flow.demand.cap / flow.demand.weight, f64::min)
        };
        let unfrozen = (0..flows.len()).filter(|&index| rates[index].is_none());
        match unfrozen.min_by(|&a, &b| limit(&flows[a]).total_cmp(&limit(&flows[b]))) {
            Some(index) => rates[index] = Some(limit(&flows[index]) * flows[index].demand.weight),
            None => return rates.into_iter().flatten().collect(),
        }
    }
}

fn naive_ends(mut capacities: Vec<Capacity>, script: &Script) -> Vec<Option<f64>> {
    let (mut ends, mut flows, mut now) = (vec![None; script.len()], Vec::new(), 0.0);
    let actions = script
        .iter()
        .map(|(pause, action)| (*pause as f64 / 1e3, Some(action)));
    for (token, (mut pause, action)) in actions.chain([(1e7, None)]).enumerate() {
        while pause > 0.0 {
            let rates = naive_rates(&capacities, &flows);
            let needs = flows
                .iter()
                .zip(&rates)
                .map(|(flow, rate)| flow.demand.work / rate);
            let step = needs.fold(pause, f64::min);
            (now, pause) = (now + step, pause - step);
            let mut rates = rates.into_iter();
            flows.retain_mut(|flow| {
                flow.demand.work -= rates.next().unwrap() * step;
                ends[flow.token] = (flow.demand.work < 1e-9).then_some(now);
                ends[flow.token].is_none()
            });
        }
        match action {
            Some(Action::Start(hops, demand)) => flows.push(NaiveFlow {
                token,
                hops,
                demand: *demand,
            }),
            Some(Action::Resize(resource, capacity)) => capacities[*resource] = *capacity,
            None => {}
        }
    }
    ends
}

fn solved_ends(capacities: &[Capacity], script: &Script) -> Vec<Option<f64>> {
    let mut solver = Solver::default();
    let ids: Vec<_> = capacities
        .iter()
        .map(|&capacity| solver.add_resource(capacity))
        .collect();
    let (mut ends, mut now) = (vec![None; script.len()], Moment::START);
    let mut run_until = |solver: &mut Solver, until| {
        while let Some(end) = solver.next_end().filter(|&end| end <= until) {
            let mut finished = Vec::new();
            solver.advance(end, &mut finished);
            finished
                .iter()
                .for_each(|&token| ends[token as usize] = Some(end.seconds()));
        }
    };
    for (token, (pause, action)) in (0..).zip(script) {
        if *pause > 0 {
            now += Span::from_micros(pause * 1000);
            run_until(&mut solver, now);
        }
        match action {
            Action::Start(hops, demand) => {
                let hops: Vec<_> = hops
                    .iter()
                    .map(|&(index, load)| Hop {
                        resource: ids[index],
                        load,
                    })
                    .collect();
                solver.start(now, &hops, *demand, token);
            }
            Action::Resize(index, capacity) => solver.set_capacity(now, ids[*index], *capacity),
        }
    }
    run_until(&mut solver, Moment::END);
    ends
}

/// Values come from short lists, so that ties are common.
fn capacity(totals: &'static [f64]) -> impl Strategy<Value = Capacity> {
    let per_flow = select(&[f64::INFINITY, f64::INFINITY, f64::INFINITY, 70.0][..]);
    (select(totals), per_flow).prop_map(|(total, per_flow)| Capacity { total, per_flow })
}

fn action() -> impl Strategy<Value = Action> {
    let hops = btree_map(0..RESOURCES, select(&[1.0, 1.0, 1.0, 1.05, 0.05][..]), 1..5);
    let weight = select(&[1.0, 1.0, 1.0, 3.0, 0.001][..]);
    let cap = select(&[f64::INFINITY, f64::INFINITY, f64::INFINITY, 25.0][..]);
    let start = (hops, 1..60_u32, weight, cap).prop_map(|(hops, work, weight, cap)| {
        Action::Start(
            hops.into_iter().collect(),
            Demand {
                work: f64::from(work) + 0.0137,
                weight,
                cap,
            },
        )
    });
    let resize = (0..RESOURCES, capacity(&[0.0, 50.0, 100.0, 1e4]));
    prop_oneof![9 => start, 1 => resize.prop_map(|(index, capacity)| Action::Resize(index, capacity))]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn flows_end_when_a_naive_solver_says(
        capacities in vec(capacity(&[100.0, 100.0, 200.0, 333.0, 1e6]), RESOURCES),
        script in vec((select(&[0, 0, 0, 3, 40, 700][..]), action()), 1..40),
    ) {
        compare_with_naive(capacities, &script);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn aggregated_flows_end_when_a_naive_solver_says(
        capacities in vec(capacity(&[100.0, 100.0, 200.0]), RESOURCES),
        kinds in vec(action(), 4),
        steps in vec((select(&[0, 0, 0, 3, 40, 700][..]), 0..4_usize, 1..20_u32), 70),
    ) {
        let step = |(pause, kind, work): (u64, usize, u32)| {
            let mut action = kinds[kind].clone();
            if let Action::Start(hops, demand) = &mut action {
                hops[0].0 = 0;
                demand.work = f64::from(work) * 10.0 + 0.0137;
            }
            (pause, action)
        };
        compare_with_naive(capacities, &steps.into_iter().map(step).collect());
    }
}

fn compare_with_naive(capacities: Vec<Capacity>, script: &Script) {
    let solved = solved_ends(&capacities, script);
    for (token, expected) in naive_ends(capacities, script).into_iter().enumerate() {
        let close = match (solved[token], expected) {
            (Some(end), Some(expected)) => (end - expected).abs() < 1e-6 * expected,
            (end, expected) => end == expected,
        };
        assert!(
            close,
            "flow {token} ends at {:?}, not {expected:?}",
            solved[token]
        );
    }
}

/// Starts 200 flows one after another over two equal links, each after a link of one of `senders`.
/// Moving all flows to the other link at each arrival would make such a burst take quadratic time.
fn burst_that_keeps_its_bottleneck(senders: usize) -> Solver {
    let mut solver = Solver::default();
    let mut link = |total| Hop {
        resource: solver.add_resource(Capacity {
            total,
            per_flow: f64::INFINITY,
        }),
        load: 1.0,
    };
    let shared = [link(100.0), link(100.0)];
    let own: Vec<_> = (0..senders).map(|_| link(1000.0)).collect();
    let demand = Demand {
        work: 100.0,
        weight: 1.0,
        cap: f64::INFINITY,
    };
    for (token, &own) in (0..200).zip(own.iter().cycle()) {
        solver.start(Moment(token), &[own, shared[0], shared[1]], demand, token);
        solver.next_end();
        assert!(solver.flows.iter().all(|flow| flow.bottleneck == 0));
    }
    solver
}

#[test]
fn a_burst_on_one_route_forms_one_aggregate() {
    let solver = burst_that_keeps_its_bottleneck(1);
    assert_eq!(solver.flows.len() as u32, aggregate::MIN_USERS + 1);
}

#[test]
fn a_burst_from_many_senders_keeps_its_bottleneck_without_aggregates() {
    assert_eq!(burst_that_keeps_its_bottleneck(200).flows.len(), 200);
}

#[test]
fn approximate_shares_end_many_staggered_flows_when_exact_ones_do() {
    const HOSTS: u64 = 36;
    let ends = |may_approximate| {
        let mut solver = Solver {
            may_approximate,
            ..Solver::default()
        };
        let link = Capacity {
            total: 1e9,
            per_flow: f64::INFINITY,
        };
        let links: Vec<_> = (0..2 * HOSTS).map(|_| solver.add_resource(link)).collect();
        for step in 0..HOSTS * HOSTS {
            // A multiplier that is prime to the count shuffles the pairs.
            let pair = step * 701 % (HOSTS * HOSTS);
            let hops = [pair / HOSTS, HOSTS + pair % HOSTS].map(|link| Hop {
                resource: links[link as usize],
                load: 1.0,
            });
            let demand = Demand {
                work: 1e4 + (pair * pair % 9973) as f64,
                weight: 1.0,
                cap: f64::INFINITY,
            };
            solver.start(Moment(step * 5000), &hops, demand, pair);
        }
        let (mut ends, mut finished) = (vec![0.0; (HOSTS * HOSTS) as usize], Vec::new());
        while let Some(now) = solver.next_end() {
            solver.advance(now, &mut finished);
            (finished.drain(..)).for_each(|pair| ends[pair as usize] = now.seconds());
        }
        ends
    };
    let (exact, approximate) = (ends(false), ends(true));
    assert_ne!(exact, approximate);
    for (exact, approximate) in exact.into_iter().zip(approximate) {
        assert!(
            (approximate / exact - 1.0).abs() < 0.01,
            "{approximate} is not {exact}"
        );
    }
}
