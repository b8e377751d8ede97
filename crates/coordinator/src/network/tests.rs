use super::*;

const MEGABYTE: u64 = 1_000_000;
const MILLISECOND: u64 = 1_000_000_000;

/// Links of 1 MB per millisecond, and no latency.
fn spec(topology: Topology, ranks: usize) -> NetworkSpec {
    let platform = Platform::generated(topology, 0.0, 1e9, 2).unwrap();
    NetworkSpec::new(platform, Model::plain(Model::DEFAULT_EAGER_LIMIT), ranks)
}

fn disturbed(disturbances: Disturbances) -> Network {
    Network::new(NetworkSpec {
        disturbances,
        ..spec(Topology::Flat(4), 4)
    })
    .unwrap()
}

fn slowdown(name: &str, factor: f64, from: u64, until: Option<u64>) -> Vec<Slowdown> {
    let span = |milliseconds| Span(milliseconds * MILLISECOND);
    vec![Slowdown {
        name: name.into(),
        factor,
        from: span(from),
        until: until.map(span),
    }]
}

/// Each token's end in milliseconds.
fn drain(network: &mut Network) -> Vec<f64> {
    let (mut ends, mut finished) = (Vec::new(), Vec::new());
    while let Some(now) = network.next_event() {
        network.advance(now, &mut finished);
        ends.extend(
            finished
                .drain(..)
                .map(|token| (token, now.0 as f64 / MILLISECOND as f64)),
        );
    }
    ends.sort_by_key(|&(token, _)| token);
    ends.into_iter().map(|(_, end)| end).collect()
}

fn send_all(network: &mut Network, messages: &[(u32, u32, u64)]) -> Vec<f64> {
    for (token, &(from, to, bytes)) in (0..).zip(messages) {
        let transfer = network
            .plan_transfer(
                Moment::START,
                ProcessId(from),
                ProcessId(to),
                bytes,
                SendMode::Standard,
            )
            .unwrap();
        assert!(!network.start_flow(Moment::START, &transfer, token));
    }
    drain(network)
}

#[test]
fn a_lone_message_takes_latency_plus_size_over_bandwidth() {
    for (bytes, picos) in [(0, 25_000_000), (1, 25_000_800), (4 << 20, 3_380_443_200)] {
        let network = Network::star(Span::from_micros(25), 1.25e9, 65_536);
        assert_eq!(
            network
                .explain(ProcessId(0), ProcessId(900), bytes)
                .unwrap()
                .total(),
            Span(picos)
        );
    }
}

#[test]
fn links_are_shared_fairly_and_in_each_direction() {
    let messages = [(1, 0, MEGABYTE), (2, 0, 3 * MEGABYTE), (0, 1, MEGABYTE)];
    assert_eq!(
        send_all(&mut disturbed(Disturbances::default()), &messages),
        [2.0, 4.0, 1.0]
    );
}

#[test]
fn ranks_on_a_host_share_its_link_and_its_cores() {
    let placement = Placement {
        slots: None,
        per_slot: 3,
    };
    let network = || {
        Network::new(NetworkSpec {
            placement: placement.clone(),
            ..spec(Topology::Flat(4), 7)
        })
        .unwrap()
    };
    let messages = [(0, 3, MEGABYTE), (1, 6, MEGABYTE), (1, 2, MEGABYTE)];
    assert_eq!(send_all(&mut network(), &messages), [2.0, 2.0, 0.1]);

    let mut network = network();
    for (rank, milliseconds) in [(0, 2), (1, 2), (2, 4)] {
        assert_eq!(
            network.compute(
                Moment::START,
                ProcessId(rank),
                Work::OnMachine(Span(milliseconds * MILLISECOND)),
                rank.into()
            ),
            None
        );
    }
    assert_eq!(drain(&mut network), [3.0, 3.0, 5.0]);
    assert_eq!(
        [0, 6].map(|rank| network.steady_pace(ProcessId(rank))),
        [None, Some(1.0)]
    );
}

#[test]
fn a_link_is_slow_only_within_its_window() {
    let mut network = disturbed(Disturbances {
        links: slowdown("host1_DOWN", 0.25, 1, Some(5)),
        ..Disturbances::default()
    });
    assert_eq!(
        send_all(&mut network, &[(0, 1, 3 * MEGABYTE), (1, 0, 3 * MEGABYTE)]),
        [6.0, 3.0]
    );
}

#[test]
fn even_an_empty_message_waits_for_a_cut_to_end() {
    let mut network = disturbed(Disturbances {
        links: slowdown("host1", 0.0, 0, Some(5)),
        ..Disturbances::default()
    });
    let transfer = network
        .plan_transfer(
            Moment::START,
            ProcessId(0),
            ProcessId(1),
            0,
            SendMode::Standard,
        )
        .unwrap();
    assert_eq!(transfer.envelope_delay, Span(5 * MILLISECOND));
    assert_eq!(
        send_all(
            &mut network,
            &[(0, 1, 0), (1, 2, MEGABYTE), (0, 2, MEGABYTE)]
        ),
        [5.0, 6.0, 1.0]
    );
}

#[test]
fn a_permanent_cut_is_named_once_a_message_needs_the_link() {
    let mut network = disturbed(Disturbances {
        links: slowdown("host1", 0.0, 2, None),
        ..Disturbances::default()
    });
    assert_eq!(
        send_all(&mut network, &[(0, 1, MEGABYTE), (1, 2, 3 * MEGABYTE)]),
        [1.0]
    );
    assert_eq!(
        network.failure().unwrap().to_string(),
        "link `host1_UP` is needed at 2 ms, but it is down and never comes back"
    );
    let late = network.plan_transfer(
        Moment(3 * MILLISECOND),
        ProcessId(0),
        ProcessId(1),
        0,
        SendMode::Standard,
    );
    assert!(late.unwrap_err().to_string().contains("host1_DOWN"));
}

#[test]
fn a_slow_host_stretches_its_computations() {
    let hosts = [
        slowdown("host1", 0.5, 0, None),
        slowdown("host2", 0.25, 1, Some(5)),
    ]
    .concat();
    let mut network = disturbed(Disturbances {
        hosts,
        ..Disturbances::default()
    });
    let delays = [0, 1, 2].map(|rank| {
        network.compute(
            Moment::START,
            ProcessId(rank),
            Work::OnMachine(Span(3 * MILLISECOND)),
            0,
        )
    });
    assert_eq!(
        delays,
        [
            Some(Span(3 * MILLISECOND)),
            Some(Span(6 * MILLISECOND)),
            None
        ]
    );
    assert_eq!(drain(&mut network), [6.0]);
}

#[test]
fn every_link_of_a_topology_has_a_name_of_its_own() {
    let tier = |children, parents, cables| Tier {
        children,
        parents,
        cables,
        width: 1.0,
    };
    let topologies = [
        Topology::Torus(vec![4, 1, 3, 2]),
        Topology::FatTree(vec![tier(2, 2, 2), tier(3, 1, 2), tier(2, 3, 1)]),
        Topology::Dragonfly(Dragonfly {
            groups: 4,
            chassis: 3,
            routers: 3,
            hosts: 2,
            widths: [1; 3],
        }),
    ];
    for topology in topologies {
        let hosts = topology.hosts() as u32;
        let mut network = Network::new(spec(topology, 0)).unwrap();
        let pairs = (0..hosts).flat_map(|from| (0..hosts).map(move |to| (from, to, 1)));
        send_all(&mut network, &pairs.collect::<Vec<_>>());
        let links = &network.platform().links;
        let found: std::collections::BTreeSet<_> = network
            .link_usage()
            .iter()
            .map(|link| links.named(&link.name))
            .collect();
        assert!(found.iter().all(|links| links.len() == 1));
        assert_eq!(found.len(), network.link_usage().len());
    }
}
