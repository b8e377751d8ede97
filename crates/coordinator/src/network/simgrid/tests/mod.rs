//! The expected times and routes are those of SimGrid 3.32.

mod leniency;
mod settings;

use std::error::Error;
use std::path::Path;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;

use super::*;
use crate::network::{Explanation, Network, NetworkSpec, Scenario, Source};

const PAIR: &str = r#"<host id="a" speed="1Gf"/><host id="b" speed="1Gf"/>"#;
const ROUTE: &str = r#"<route src="a" dst="b"><link_ctn id="l"/></route>"#;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn document(zone: &str) -> String {
    format!(
        "<platform version=\"4.1\"><zone id=\"z\" routing=\"Full\">\n{zone}\n</zone></platform>"
    )
}

/// The only other files are `f` and `traces/g`, which both hold `profile`.
fn read_document(text: &str, profile: &str) -> Result<PlatformFile> {
    let source = |name: &str, text: &str| Source {
        name: name.into(),
        text: text.into(),
    };
    let mut open = |path: &Path| match path.to_str() {
        Some(name @ ("f" | "traces/g")) => Ok(source(name, profile)),
        _ => Err("no such file".into()),
    };
    Ok(read_platform(source("p.xml", text), 0, &[], &mut open)?)
}

fn read(zone: &str, profile: &str) -> Result<PlatformFile> {
    read_document(&document(zone), profile)
}

fn scenario(file: PlatformFile, flags: &str) -> Result<Scenario> {
    let mut settings = Settings::default();
    settings.add_flag(flags)?;
    settings.fall_back_on(file.settings);
    let ranks = file.platform.host_count() as usize;
    let mut spec = NetworkSpec::new(file.platform, settings.simgrid_model()?, ranks);
    settings.tune_network(&mut spec)?;
    let mut scenario = Scenario {
        warnings: file.warnings,
        ..Scenario::new(Network::new(spec)?)
    };
    settings.tune_scenario(&mut scenario)?;
    Ok(scenario)
}

fn load(zone: &str, flags: &str) -> Result<Scenario> {
    scenario(read(zone, "")?, flags)
}

fn explain(zone: &str, flags: &str, from: u32, to: u32, bytes: u64) -> Explanation {
    load(zone, flags)
        .unwrap()
        .network
        .explain(ProcessId(from), ProcessId(to), bytes)
        .unwrap()
}

fn route(zone: &str, from: u32, to: u32) -> Vec<String> {
    explain(zone, "", from, to, 0)
        .links
        .into_iter()
        .map(|link| link.name)
        .collect()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, message: &str) {
    let error = result
        .err()
        .map(|error| error.to_string())
        .unwrap_or_default();
    assert!(error.contains(message), "{error:?} lacks {message:?}");
}

fn cluster(radical: &str, attributes: &str) -> String {
    format!(
        r#"<cluster id="c" prefix="n" suffix="" radical="{radical}" speed="1Gf" bw="125MBps" lat="50us" {attributes}/>"#
    )
}

fn pair(link: &str) -> String {
    format!(r#"{PAIR}<link id="l" {link}/>{ROUTE}"#)
}

#[test]
fn lone_messages_take_simgrids_time() {
    let backbone = cluster("0-1", r#"bb_bw="2.25GBps" bb_lat="500us""#);
    let cases = [
        (
            pair(r#"bandwidth="125MBps" latency="50us""#),
            1,
            [100.899, 962.488977, 1166.82623, 9945.66356],
        ),
        (
            cluster("0-1", ""),
            1,
            [201.624619, 1099.3845, 1721.16593, 10081.9634],
        ),
        (backbone, 1, [1208.95962, 2843.6095, 7542.96593, 15903.7634]),
        (
            pair(r#"bandwidth="1.25GBps" latency="50ms""#),
            1,
            [100733.97, 176659.282, 583839.411, 608756.529],
        ),
        (
            pair(r#"bandwidth="1Bps""#),
            0,
            [0.00197, 9.38174377, 6.96007416, 111.470042],
        ),
        (
            cluster("0-1", ""),
            0,
            [201.6325, 1136.91148, 1749.00623, 10527.8436],
        ),
    ];
    for (zone, to, times) in cases {
        for (bytes, expected) in [0, 65456, 65457, 1 << 20].into_iter().zip(times) {
            let micros = explain(&zone, "", 0, to, bytes).total().seconds() * 1e6;
            assert!(
                (micros / expected - 1.0).abs() < 1e-6,
                "{zone}, {bytes} bytes: {micros}"
            );
        }
    }
}

#[test]
fn clusters_route_over_as_many_links() {
    let cases = [
        ("TORUS", "3,2,2", &[1, 1, 1, 2, 2, 1, 2, 2, 2, 3, 3][..]),
        ("FAT_TREE", "2;2,3;1,2;1,2", &[2, 4, 4, 4, 4]),
        (
            "DRAGONFLY",
            "2,1;2,1;2,1;2",
            &[2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6],
        ),
    ];
    for (topology, parameters, lengths) in cases {
        let zone = cluster(
            &format!("0-{}", lengths.len()),
            &format!(r#"topology="{topology}" topo_parameters="{parameters}""#),
        );
        let found: Vec<_> = (1..=lengths.len() as u32)
            .map(|to| route(&zone, 0, to).len())
            .collect();
        assert_eq!(found, lengths, "{topology}");
    }
}

#[test]
fn routes_cross_zones_through_their_gateways_unless_bypassed() {
    let zones = format!(
        r#"{}<AS id="d" routing="floyd">{PAIR}<router id="r"/><link id="l" bandwidth="1Bps"/>{ROUTE}
        <link id="m" bandwidth="1Bps" sharing_policy="FULLDUPLEX"/>
        <route src="r" dst="a"><link_ctn id="m" direction="UP"/></route></AS><link id="wan" bandwidth="1Bps"/>
        <ASroute src="c" dst="d" gw_src="nc_router" gw_dst="r"><link_ctn id="wan"/></ASroute>"#,
        cluster("4", r#"bb_bw="1GBps" limiter_link="1GBps""#)
    );
    assert_eq!(
        route(&zones, 2, 0),
        [
            "l",
            "m_DOWN",
            "wan",
            "c_backbone",
            "c_link_4_DOWN",
            "c_link_4_limiter"
        ]
    );
    let bypassed = zones
        + r#"<bypassZoneRoute src="d" dst="c" gw_src="a" gw_dst="nc_router"><link_ctn id="wan"/></bypassZoneRoute>"#;
    let entry = ["wan", "c_backbone", "c_link_4_DOWN", "c_link_4_limiter"];
    assert_eq!(route(&bypassed, 2, 0), [&["l"], &entry[..]].concat());
    assert_eq!(route(&bypassed, 1, 0), [&["loopback"], &entry[..]].concat());
}

#[test]
fn vivaldi_latency_is_distance_plus_heights() {
    let peer = |id, place| {
        format!(r#"<peer id="{id}" speed="1f" bw_in="1Bps" bw_out="2Bps" coordinates="{place}"/>"#)
    };
    let zone = format!(
        r#"<zone id="v" routing="Vivaldi">{}{}</zone>"#,
        peer("a", "0 0 1"),
        peer("b", "3 -4 2")
    );
    assert_eq!(
        explain(&zone, "", 0, 1, 0).route_latency,
        Span::from_micros(8000)
    );
}

#[test]
fn a_vivaldi_route_without_links_takes_only_its_latency() {
    let zone = r#"<zone id="v" routing="Vivaldi"><router id="r"/>
        <host id="a" speed="1f" coordinates="0 0 0"/><host id="b" speed="1f" coordinates="30, 40, 0"/></zone>"#;
    assert_eq!(
        explain(zone, "", 0, 1, 1_000_000).total(),
        Span::from_micros(582_180)
    );
    assert_refused(
        load(&zone.replace(r#"coordinates="0 0 0""#, ""), ""),
        "no route from `a` to `b`; under Vivaldi routing, both need `coordinates`",
    );
}

#[test]
fn a_profile_changes_a_message_in_flight() {
    let zone = pair(r#"bandwidth="100Bps" sharing_policy="FATPIPE" bandwidth_file="f""#);
    let profile = "# slow every other second\r\n0 100\r\n\r\n1 50 % half\r\nperiodicity 2\r\n";
    let network = scenario(read(&zone, profile).unwrap(), "network/model:CM02")
        .unwrap()
        .network;
    assert_eq!(
        network
            .explain(ProcessId(0), ProcessId(1), 275 - 16)
            .unwrap()
            .total(),
        Span::from_seconds(3.5)
    );
    assert_eq!(
        read(&zone, "0 1\n2 1\n 1 1").err().unwrap().to_string(),
        "f:3:2: time 1 comes after time 2"
    );
}

#[test]
fn a_message_keeps_the_bandwidth_of_its_departure_as_a_cap() {
    let file = read(&pair(r#"bandwidth="100Bps" bandwidth_file="f""#), "0.5 200").unwrap();
    let network = scenario(file, "network/model:CM02 network/crosstraffic:0")
        .unwrap()
        .network;
    assert_eq!(
        network
            .explain(ProcessId(0), ProcessId(1), 100 - 16)
            .unwrap()
            .total(),
        Span::from_seconds(1.0)
    );
}

#[test]
fn this_machine_is_as_fast_as_the_first_host_unless_told() {
    let zone = pair(r#"bandwidth="1Bps""#).replacen(r#""1Gf""#, r#""4Gf,2Gf" pstate="1""#, 1);
    let paces = |flags| {
        [0, 1].map(|rank| {
            load(&zone, flags)
                .unwrap()
                .network
                .steady_pace(ProcessId(rank))
                .unwrap()
        })
    };
    assert_eq!(paces(""), [1.0, 2.0]);
    assert_eq!(paces("smpi/host-speed:1Gf"), [0.5, 1.0]);
}

#[test]
fn bad_platforms_get_a_place_and_a_cause() {
    let cases = [
        (
            PAIR.into(),
            "p.xml:1:25: zone `z` has no route from `a` to `b`",
        ),
        (
            pair(r#"bandwidth="1MB/s""#),
            "p.xml:2:66: `bandwidth` of <link>: unknown unit `MB/s`",
        ),
        (
            pair(r#"bandwith="1Bps""#),
            "p.xml:2:66: <link> has no attribute `bandwith`; did you mean `bandwidth`?",
        ),
        (
            pair(r#"bandwidth="1Bps" sharing_policy="WIFI""#),
            "`WIFI` is not supported",
        ),
        (
            pair(r#"bandwidth="1Bps" sharing_policy="SPLITDUPLEX""#),
            "needs a direction",
        ),
        (
            pair(r#"bandwidth="1Bps""#) + ROUTE,
            "already a route from `a` to `b`",
        ),
        (format!("{PAIR}{ROUTE}"), "there is no link `l`"),
        (
            ROUTE.into(),
            "p.xml:2:8: `src` of <route>: there is no host, router or zone `a`",
        ),
        (PAIR.repeat(2), "already a host, router or zone `a`"),
        (
            cluster(
                "0-6",
                r#"topology="FAT_TREE" topo_parameters="2;2,4;1,1;1,1""#,
            ),
            "multiply to 8 hosts, but `radical` names 7",
        ),
        (
            cluster(
                "0-1",
                r#"topology="FAT_TREE" topo_parameters="1;2;4000000000;4000000000""#,
            ),
            "at most 67108864 links",
        ),
        (cluster("0-4000000000", ""), "at most 1048576 hosts"),
        ("<zone>".repeat(100_000), "nest at most 100 deep"),
        (
            "<host>".into(),
            "p.xml:3:1: expected `</host>`, but `</zone>` was found",
        ),
        (
            r#"<config><prop id="smpi/bw-factr" value="1"/></config>"#.into(),
            "did you mean `smpi/bw-factor`?",
        ),
    ];
    for (zone, message) in cases {
        assert_refused(load(&zone, ""), message);
    }
}
