use clap::Parser;
use smpi_mpi_core::ProcessId;

use super::*;

const PLATFORM: &str = r#"<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-11" speed="1Gf" bw="1GBps" lat="1us"/></platform>"#;

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    machine: NetworkArgs,
}

fn parse(line: &str) -> NetworkArgs {
    let machine = Line::try_parse_from(["smpi"].into_iter().chain(line.split_whitespace()))
        .unwrap()
        .machine;
    let files = [
        ("p.xml", PLATFORM),
        ("hosts", "n3:2\nn7\n"),
        ("typo", "n1\n  m10"),
    ];
    NetworkArgs {
        files: files
            .into_iter()
            .map(|(name, text)| (name.into(), text.into()))
            .collect(),
        ..machine
    }
}

fn hosts(line: &str) -> String {
    let network = parse(line).resolve(4).unwrap().unwrap().network;
    [0, 1, 2, 3]
        .map(|rank| network.host_name(network.host_of(ProcessId(rank))))
        .join(" ")
}

#[test]
fn ranks_are_placed_as_the_model_and_the_flags_say() {
    assert_eq!(hosts("--ranks-per-host 3"), "host0 host0 host0 host1");
    assert_eq!(hosts("--platform p.xml"), "n0 n1 n10 n11");
    assert_eq!(hosts("--platform p.xml --model plain"), "n0 n1 n2 n3");
    assert_eq!(hosts("--platform p.xml --hostfile hosts"), "n3 n3 n7 n3");
    assert_eq!(
        parse("--platform p.xml --hostfile hosts")
            .default_ranks()
            .unwrap(),
        Some(3)
    );
}

#[test]
fn flags_come_back_as_they_were() {
    let machine = parse(
        "--net IB --latency 0.3us --bandwidth 1Gbps --topology fat-tree:4x2,oversubscription=1.5 --ranks-per-host 2 \
         --cores-per-host 1 --eager-limit 1k --compute 2.5 --collective bcast=binomial,allreduce=ring --platform p.xml \
         --hostfile hosts --model plain --cfg smpi/wtime:0 --jitter 1ms --jitter-distribution pareto --seed 4 \
         --poll-cost 40ns --exact-sharing --library mpich --progress async --slow-host a=2 --slow-link b=3 --cut-link c@1s..2s",
    );
    assert_eq!(
        format!("{:?}", parse(&machine.flags().join(" "))),
        format!("{machine:?}")
    );
}

#[test]
fn given_flags_win_over_recorded_ones() {
    let merged = |given, recorded| parse(given).or(parse(recorded)).flags().join(" ");
    assert_eq!(
        merged("--seed 2", "--net wan --seed 1"),
        "--net=wan --seed=2"
    );
    assert_eq!(
        merged("--net ib", "--latency 1s --topology torus"),
        "--net=infiniband --topology=torus"
    );
    assert_eq!(
        merged(
            "--platform p.xml",
            "--net wan --cut-link host0 --compute off"
        ),
        "--compute=off --platform=p.xml"
    );
    assert_eq!(
        merged(
            "--net wan",
            "--platform p.xml --hostfile hosts --cfg smpi/os:0:1:0"
        ),
        "--net=wan"
    );
}

#[test]
fn flags_that_make_no_machine_say_why() {
    let cases = [
        ("--net none --latency 1us", "cannot go with --latency"),
        (
            "--platform p.xml --topology torus",
            "cannot go with --topology",
        ),
        ("--platform missing.xml", "cannot read missing.xml"),
        (
            "--platform p.xml --hostfile typo",
            "typo:2:3: the platform has no host `m10`; did you mean `n10`?",
        ),
        (
            "--topology torus:3",
            "torus:3 has 3 hosts, too few for 4 ranks",
        ),
        ("--cut-link hots1", "no link `hots1`; did you mean `host1`?"),
        ("--slow-host host1", "how many times slower"),
        ("--collective allreduce=magic", "ring"),
        (
            "--model plain --cfg network/model:LV08",
            "cannot go with --model plain",
        ),
        (
            "--cfg smpi/host-sped:1Gf",
            "did you mean `smpi/host-speed`?",
        ),
    ];
    for (line, message) in cases {
        let error = parse(line)
            .resolve(4)
            .err()
            .map(|error| format!("{error:#}"))
            .unwrap_or_default();
        assert!(error.contains(message), "{line}: {error}");
    }
}

#[test]
fn disturbing_a_host_without_ranks_gets_a_warning() {
    let scenario = parse("--slow-host host3=2 --cut-link host4_UP")
        .resolve(4)
        .unwrap()
        .unwrap();
    assert_eq!(
        scenario.warnings,
        ["`host4_UP` is disturbed, but no rank starts there"]
    );
}
