use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use super::HELLO;
use crate::support::*;

#[test]
fn ranks_are_counted_in_every_spelling() {
    for flags in [
        "-n 2",
        "-np 2",
        "--np=2",
        "--n 2",
        "-n2",
        "--oversubscribe -n 2 --",
    ] {
        assert_eq!(
            run(&mut shell(flags, "echo $SMPI_SIZE")).success(),
            "2\n2\n",
            "{flags}"
        );
    }
}

#[test]
fn help_and_version_need_no_program() {
    for flag in ["--help", "-help", "-h"] {
        let help = run(&mut launcher(flag)).success();
        assert!(
            help.contains("--wdir") && help.contains("--latency"),
            "{help}"
        );
    }
    assert!(
        run(&mut launcher("--version"))
            .success()
            .contains(env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn programs_between_colons_share_one_world() {
    let hello = compile(HELLO);
    let output = run(launcher("-n 1")
        .arg(&hello)
        .args([":", "-np", "2"])
        .arg(&hello))
    .success();
    let expected = [
        "0 of 3, program 0, sum 3",
        "1 of 3, program 1, sum 3",
        "2 of 3, program 1, sum 3",
    ];
    assert_eq!(sorted_lines(&output), expected);
}

#[test]
fn arguments_arrive_unchanged() {
    let arguments: [&[u8]; 9] = [
        b"",
        b"a b",
        b"-n",
        b"--",
        b"--help",
        b"--cfg=mine.toml",
        b"$HOME `x` '\"",
        b"\n",
        b"\xff",
    ];
    let output = launcher("printf [%s]")
        .args(arguments.map(OsStr::from_bytes))
        .output()
        .unwrap();
    assert_eq!(
        output.stdout,
        arguments.map(|word| [b"[", word, b"]"].concat()).concat()
    );
}

#[test]
fn variables_reach_the_programs_they_are_meant_for() {
    let show = "sh -c 'echo $SMPI_RANK $INHERITED $G $X $OWN $E'";
    let line =
        format!("-genv G -g -x X=a=b -x OWN=0 -env E=e {show} : -x OWN=1 -x INHERITED {show}");
    let output = run(launcher(&line).env("INHERITED", "i")).success();
    assert_eq!(sorted_lines(&output), ["0 i -g a=b 0 e", "1 i -g a=b 1"]);
}

#[test]
fn a_program_is_found_in_its_working_directory_or_in_ours() {
    let folder = scratch_folder();
    let inner = folder.path().canonicalize().unwrap().join("inner");
    fs::create_dir(&inner).unwrap();
    symlink("/bin/sh", inner.join("theirs")).unwrap();
    symlink("/bin/sh", folder.path().join("ours")).unwrap();
    for program in ["theirs", "./theirs", "ours", "./ours"] {
        let mut launcher = launcher(&format!("-wdir inner {program} -c 'pwd -P'"));
        assert_eq!(
            run(launcher.current_dir(folder.path()))
                .success()
                .trim_end(),
            inner.as_os_str()
        );
    }
}

#[test]
fn a_wrapper_goes_before_the_program() {
    assert_eq!(
        run(&mut launcher("-wrapper \"env 'A=b c'\" printenv A")).success(),
        "b c\n"
    );
}

#[test]
fn idle_flags_of_smpirun_are_warned_about() {
    let flags = "-no-privatize -quiet --log=root.thres:critical -trace -trace-file x";
    let outcome = run(&mut shell(flags, "echo ran"));
    outcome.failure(
        0,
        &[
            "-no-privatize has no effect",
            "--log=root.thres:critical has",
            "-trace-file has",
        ],
    );
    assert_eq!(outcome.stdout, "ran\n");
}

#[test]
fn mistakes_are_explained_before_anything_runs() {
    for (line, message) in [
        ("", "no program to run"),
        ("-n", "-n needs a value"),
        ("-n 0 echo ran", "from 1 to 100000"),
        ("-n -3 echo ran", "from 1 to 100000"),
        (
            "-n 60000 echo ran : -n 60000 echo ran",
            "at most 100000 ranks",
        ),
        ("--latancy 1us echo ran", "did you mean --latency?"),
        ("echo ran :", "each side of a `:` needs a program"),
        ("-x =1 echo ran", "cannot name a variable"),
        ("--timeout soon echo ran", "--timeout"),
        (
            "--json /missing/summary.json echo ran",
            "cannot create /missing/summary.json",
        ),
        ("--ports 9-1 echo ran", "a range of ports"),
        ("--machines a:0 echo ran", "`0` is not a slot count"),
        (
            "--machines -oProxyCommand echo ran",
            "cannot name a machine",
        ),
        ("--machines a -hosts b echo ran", "named twice"),
    ] {
        let outcome = run(&mut launcher(line));
        outcome.failure(2, &[message]);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn a_good_run_says_nothing_unless_asked() {
    assert_eq!(launch("-n 2", HELLO, "").stderr, "");
    launch("-n 2 --summary", HELLO, "").failure(0, &["2 ranks", "simulated time", "wall time"]);
    launch("-n 2 --verbose", HELLO, "")
        .failure(0, &["the coordinator listens on 127.0.0.1:", "[rank 1]"]);
}

#[test]
fn the_summary_is_written_as_json() {
    let folder = scratch_folder();
    let summary = |flags: &str, script: &str| -> serde_json::Value {
        let mut launcher = shell(&format!("-n 2 --json out.json {flags}"), script);
        _ = run(launcher
            .arg(compile("examples/pingpong.c"))
            .current_dir(folder.path()));
        serde_json::from_slice(&fs::read(folder.path().join("out.json")).unwrap()).unwrap()
    };
    let good = summary("--latency 1s --compute off", "$0 5 1000");
    assert_eq!(
        (&good["ranks"], &good["exit_status"]),
        (&2.into(), &0.into())
    );
    for (key, least) in [
        ("simulated_seconds", 10.0),
        ("wall_seconds", 1e-6),
        ("messages", 10.0),
        ("bytes", 1e4),
    ] {
        assert!(good[key].as_f64().unwrap() >= least, "{good}");
    }
    assert!(summary("--net none", "$0 5 1000")["simulated_seconds"].is_null());
    let bad = summary("", "exit $((SMPI_RANK * 3))");
    assert_eq!(
        (&bad["error"], &bad["exit_status"]),
        (&"rank 1 exited with status 3".into(), &3.into())
    );
}

#[test]
fn a_large_job_starts_under_a_small_limit_on_files_and_keeps_it() {
    let script =
        r#"ulimit -Sn 64 && exec "$0" -n 100 sh -c 'ulimit -Sn; exec "$0" >/dev/null' "$1""#;
    let output = run(command("sh")
        .args(["-c", script, LAUNCHER])
        .arg(compile(HELLO)))
    .success();
    assert_eq!(output, "64\n".repeat(100));
}

#[test]
fn a_hard_limit_on_files_is_named() {
    let script = r#"ulimit -n 64 && exec "$0" -n 100 sleep 100"#;
    let outcome = Job::start(command("sh").args(["-c", script, LAUNCHER])).finish();
    outcome.failure(1, &["cannot start", "ulimit -Hn"]);
}
