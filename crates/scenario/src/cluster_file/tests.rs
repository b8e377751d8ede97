use super::*;
use crate::PRESETS;

const NETWORK: &str = "[network]\nlatency = \"2us\"\nbandwidth = \"8Gbit/s\"\n";

fn read(text: &str) -> Result<ClusterFile> {
    ClusterFile::read(&Source {
        name: "c.toml".into(),
        text: text.into(),
    })
}

#[track_caller]
fn assert_refused(text: &str, line: usize, cause: &str) {
    let message = read(text).unwrap_err().to_string();
    assert!(message.starts_with(&format!("c.toml:{line}:")), "{message}");
    assert!(message.contains(cause), "{message}");
}

/// Recordings depend on these values.
#[test]
fn the_defaults_of_version_1_stay() {
    let terms = |text: &str| {
        let file = read(text).unwrap();
        let term = |term: Term| format!("{}={}", term.key, term.summary());
        let all = file.terms(&file.figures(16)).into_iter().map(term);
        all.collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        terms(NETWORK),
        "latency=2 us, bandwidth=1 GB/s, pair_bandwidth=1 GB/s, duplex_bandwidth=unlimited, \
        send_overhead=250 ns, receive_overhead=250 ns, rank_gap=250 ns, host_gap=31.25 ns, \
        eager_limit=16384, rdma=true, send_buffer=2097152, burst=0, \
        one_way=none, rank_stream=none, host_stream=none, \
        sockets=1, speed=1, copy_bandwidth=10 GB/s, reduce_bandwidth=10 GB/s, \
        latency=700 ns, bandwidth=16 GB/s, pair_bandwidth=5 GB/s, \
        send_overhead=262.5 ns, receive_overhead=262.5 ns, rank_gap=262.5 ns, host_gap=0 s, \
        eager_limit=8193, rdma=true, one_way=3 sizes, rank_stream=none, host_stream=none"
    );
    assert!(
        terms(&NETWORK.replace("2us", "40us"))
            .contains("rank_gap=3 us, host_gap=375 ns, eager_limit=65536, rdma=false")
    );
}

#[test]
fn spelling_makes_no_difference() {
    let clean = format!("library = \"mpich\"\ncores = 4\n{NETWORK}eager_limit = 4096\nrdma = true");
    let typed = "# ours\r\n\r\nLibrary='MPICH'\r\n  CORES = \"4\"\r\n[ Network ] # fast\r\n\
        Eager-Limit = \"4 KiB\"\r\nbandwidth = \" 1 GB/s\"\r\nLatency=\"0.002 ms\"\r\nRDMA = \"True\"\r\n";
    assert_eq!(read(typed).unwrap(), read(&clean).unwrap());
}

#[test]
fn a_table_gives_the_latency_and_may_be_in_any_order() {
    let text = "[network]\nbandwidth = \"1GB/s\"\none_way = [[\"1KiB\", \"5us\"], [0, \"3us\"]]";
    let network = read(text).unwrap().figures(1).network;
    assert_eq!(network.latency, 3e-6);
    assert_eq!(network.one_way.points(), [(0, 3e-6), (1024, 5e-6)]);
}

#[test]
fn a_library_sets_the_eager_limits_unless_the_file_does() {
    let limits = |network: &str| {
        let file = read(&format!("library = \"openmpi-5\"\n{NETWORK}{network}")).unwrap();
        let figures = file.figures(1);
        (figures.network.eager_limit, figures.node.eager_limit)
    };
    assert_eq!(limits(""), (16384, 8193));
    assert_eq!(limits("rdma = false"), (65481, 4041));
    assert_eq!(limits("eager_limit = 100"), (100, 8193));
}

#[test]
fn written_terms_read_back_as_the_same_figures() {
    let text = format!("{NETWORK}[node]\nsockets = 2\n[between_sockets]\nlatency = \"1us\"");
    let write = |file: ClusterFile| {
        let line = |term: Term| format!("{}.{} = {}\n", term.table, term.key, term.value);
        let terms = file.terms(&file.figures(8));
        terms.into_iter().map(line).collect::<String>()
    };
    let written = write(read(&text).unwrap());
    assert_eq!(write(read(&written).unwrap()), written);
}

#[test]
fn each_preset_is_a_valid_file_that_names_its_source() {
    for preset in PRESETS {
        read(preset.text).unwrap();
        assert!(preset.text.contains("http"), "{}", preset.name);
    }
}

#[test]
fn a_mistake_gets_its_line_and_cause() {
    for (text, line, cause) in [
        ("", 1, "needs a [network]"),
        ("<?xml version='1.0'?>", 1, "--platform"),
        ("\nversion = 2\nnew_key = 1", 2, "version 1, not 2"),
        ("nodes = 1\ncore = 4", 2, "`cores`"),
        ("nodes = 0", 1, "whole number"),
        ("nodes = 1\nNodes = 1", 2, "given twice"),
        ("nodes = 1\nlibrary = \"lam\"", 2, "openmpi-4.1"),
        ("nodes = 9\ntopology = \"torus:2x2\"", 2, "room for 4"),
        ("network = 3", 1, "expected a table"),
        ("\n[network]\nlatency = \"1us\"", 2, "needs `bandwidth`"),
        ("[network]\nlatency = 1us", 2, "in `latency = 1us`"),
        ("[network]\nlatency = 5", 2, "unit"),
        ("[network]\nbandwidth = \"10G\"", 2, "bits"),
    ] {
        assert_refused(text, line, cause);
    }
    for (rest, line, cause) in [
        ("pair_bandwidth = \"2GB/s\"", 4, "exceeds `bandwidth`"),
        ("send_overhead = \"3us\"", 2, "includes the overheads"),
        ("one_way = [[0, \"0.1us\"]]", 2, "contradicts `one_way`"),
        ("one_way = [\n[8, \"2us\"],\n[8, \"3us\"]]", 6, "two rows"),
        ("one_way = [8, \"2us\"]", 4, "expected a pair"),
        ("[node]\nburst = 1", 5, "[node] has no `burst`"),
        ("[node]\nspeed = 0", 5, "not a factor"),
        ("[between_sockets]", 4, "`sockets = 2`"),
        ("[site]\nname = \"a\"", 4, "[[site]]"),
    ] {
        assert_refused(&format!("{NETWORK}{rest}"), line, cause);
    }
}

#[test]
fn sites_must_be_joined() {
    let sites =
        format!("{NETWORK}[[site]]\nname = 'a'\nnodes = 2\n[[site]]\nname = 'b'\nnodes = 3\n");
    let link = |ends| format!("[[link]]\nbetween = {ends}\nlatency = '1ms'\nbandwidth = '1GB/s'\n");
    let joined = format!("{sites}{}", link("['B', 'a']"));
    let file = read(&joined).unwrap();
    assert_eq!((file.nodes, file.links[0].ends), (Some(5), [1, 0]));

    assert_refused(&sites, 8, "no [[link]] leads from `a` to `b`");
    assert_refused(&sites.replace("'b'", "'A'"), 8, "two sites");
    assert_refused(&format!("nodes = 4\n{joined}"), 1, "have 5 nodes");
    assert_refused(&(sites.clone() + &link("['a', 'c']")), 11, "called `c`");
    assert_refused(&(sites + &link("['a', 'a']")), 11, "different sites");
    assert_refused(&(joined + &link("['a', 'b']")), 15, "already have");
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let rows: String = (0..1001).map(|size| format!("[{size}, '2us'],")).collect();
    assert_refused(&format!("{NETWORK}one_way = [{rows}]"), 4, "1000 rows");
    assert_refused(&"[[site]]\n".repeat(101), 101, "100 sites");
    assert_refused(&"#".repeat(MAX_BYTES + 1), 1, "1 MiB");
    assert_refused(&format!("a = {}", "[".repeat(100_000)), 1, "");
}
