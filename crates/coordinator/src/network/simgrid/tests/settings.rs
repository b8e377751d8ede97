use super::*;

#[test]
fn settings_choose_and_tune_the_model() {
    let cases = [
        ("network/model:LV08", 9949.1814),
        ("network/model:CM02", 8488.7360),
        ("network/model:raw", 8488.7360),
        (
            "network/model:raw smpi/lat-factor:0:2 network/bandwidth-factor:0.5",
            16977.472,
        ),
        (
            "network/model:CM02 smpi/lat-factor:2 network/TCP-gamma:-1",
            8588.7360,
        ),
        ("network/model:CM02 network/TCP-gamma:1000", 209_818.4),
        ("smpi/bw_factor:0:0.5,smpi/lat-factor:2000000:9", 16877.472),
    ];
    for (flags, expected) in cases {
        let micros = explain(&cluster("0-1", ""), flags, 0, 1, 1 << 20)
            .total()
            .seconds()
            * 1e6;
        assert!((micros - expected).abs() < 1e-3, "{flags}: {micros}");
    }
}

#[test]
fn a_hosts_overheads_win_over_the_settings() {
    let zone = pair(r#"bandwidth="1GBps""#).replacen(
        "/>",
        r#"><prop id="smpi/os" value="0:1us:0;9:2us:1ns"/></host>"#,
        1,
    );
    let paid = |from, to, bytes| {
        let explanation = explain(&zone, "smpi/os:0:5e-6:0 smpi/or:0:7us:0", from, to, bytes);
        [explanation.send_overhead, explanation.receive_overhead]
    };
    assert_eq!(paid(0, 1, 0), [1000, 7000].map(Span::from_nanos));
    assert_eq!(paid(0, 1, 10), [2010, 7000].map(Span::from_nanos));
    assert_eq!(paid(1, 0, 10), [5000, 7000].map(Span::from_nanos));
    assert_eq!(paid(1, 0, 65536), [Span::ZERO; 2]);
}

#[test]
fn what_has_no_effect_is_named() {
    let zone = r#"<config><prop id="network/model" value="CM02"/></config>
        <host id="a" speed="1f"><disk id="d" read_bw="1" write_bw="1"/><prop id="wattage_off" value="1"/></host>"#;
    let warnings = load(zone, "smpi/test:1 tracing/smpi:yes smpi/coll-selector:impi")
        .unwrap()
        .warnings
        .join("\n");
    for subject in [
        "<disk>",
        "energy",
        "network/model",
        "smpi/test",
        "tracing/smpi",
        "impi",
    ] {
        assert!(warnings.contains(subject), "{warnings}");
    }
}

#[test]
fn the_raw_model_has_no_window_and_no_cross_traffic() {
    let zone = pair(r#"bandwidth="1GBps" latency="1s""#);
    let explanation = explain(&zone, "network/model:raw", 0, 1, 1_000_000_000 - 16);
    assert_eq!(explanation.total(), Span::from_seconds(2.0));
}

#[test]
fn settings_that_cannot_change_a_result_are_accepted() {
    let flags = "vm/model:default storage/model:default disk/model:S19 cpu/model:Cas01 \
        host/model:default host/solver:fairbottleneck network/solver:maxmin cpu/optim:TI \
        precision/timing:1e-9 surf/precision:1e-9 maxmin/precision:1e-4 precision/bmf:1e-12 \
        maxmin/concurrency-limit:-1 model-check:0 model-check/soft-timeout:5 ns3/NetworkModel:UDP \
        debug/fullstack:on plugin:host_energy smpi/init:0 smpi/finalization-barrier:no \
        smpi/barrier-collectives:off smpi/errors-are-fatal:yes smpi/comp-adjustment-file: \
        contexts/stack_size:16 smpi/bcast: smpi/async-small-thresh:-1 smpi/wtime:-1";
    let zone = cluster("0-1", "");
    assert_eq!(
        explain(&zone, flags, 0, 1, 9).total(),
        explain(&zone, "", 0, 1, 9).total()
    );
}

#[test]
fn an_unsupported_setting_is_refused_as_a_flag_and_named_in_a_file() {
    let settings = [
        ("host/model", "ptask_L07"),
        ("network/solver", "bmf"),
        ("maxmin/concurrency_limit", "100"),
        ("plugin", "host_dvfs"),
        ("smpi/init", "0.5"),
        ("smpi/finalization-barrier", "yes"),
        ("smpi/errors-are-fatal", "no"),
        ("smpi/comp-adjustment-file", "speedups.csv"),
        ("smpi/np", "4"),
    ];
    let zone = cluster("0-1", "");
    for (key, value) in settings {
        let flag = format!("{key}:{value}");
        assert_refused(
            load(&zone, &flag),
            &format!("--cfg={flag}: this is not supported: "),
        );
        let recorded = format!("smpi/wtime:0 {flag}");
        assert_eq!(Settings::without_unsupported(&recorded), "smpi/wtime:0");

        let config = format!(r#"<config><prop id="{key}" value="{value}"/></config>{zone}"#);
        let warnings = load(&config, "").unwrap().warnings;
        assert!(
            warnings[0].starts_with(&format!("p.xml:2:9: {key} is not supported")),
            "{warnings:?}"
        );
    }
    assert_refused(
        load(&zone, "network/model:IB"),
        "there is no model `IB` here",
    );
}

#[test]
fn the_last_flag_wins_but_the_first_property() {
    let config = r#"<config><prop id="smpi/wtime" value="2e-9"/><prop id="smpi/wtime" value="3e-9"/></config>"#;
    let zone = format!("{config}{}", cluster("0-1", ""));
    let tick = |flags| load(&zone, flags).unwrap().clock_tick;
    assert_eq!(tick(""), Span::from_nanos(2));
    assert_eq!(tick("smpi/wtime:4ns smpi/wtime:5ns"), Span::from_nanos(5));
}

#[test]
fn fitted_tables_are_read_as_simgrid_reads_them() {
    let zone = cluster("0-1", "");
    let cases = [
        ("0:3us", 3000),
        ("0::3us:0;", 3000),
        ("0.0:1us:0;999.5:3us:-1ns", 2000),
        ("0:-3us:1ns", 0),
    ];
    for (table, nanos) in cases {
        let explanation = explain(&zone, &format!("smpi/os:{table}"), 0, 1, 1000);
        assert_eq!(
            explanation.send_overhead,
            Span::from_nanos(nanos),
            "{table}"
        );
    }
    assert_refused(
        load(&zone, "smpi/lat-factor:1e+05:2"),
        "`1e+05` is not a number of bytes, written in plain digits",
    );
}

#[test]
fn profiles_are_looked_for_along_the_path() {
    let zone = pair(r#"bandwidth="1Bps" state_file="g""#);
    assert_refused(read(&zone, "0 1"), "`state_file` of <link>: no such file");
    let config = r#"<config><prop id="path" value="traces"/></config>"#;
    assert!(read(&format!("{config}{zone}"), "0 1").is_ok());
}
