//! Command lines that were written for Hydra, Open MPI, PALS or `smpirun`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

/// Runs the line in a folder with these files.
fn with_files(files: &[(&str, &str)], line: &str) -> Outcome {
    let folder = scratch_folder();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    run(launcher(line).current_dir(folder.path()))
}

const PLATFORM: (&str, &str) = (
    "p.xml",
    r#"<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-2"
       speed="1Gf" bw="1GBps" lat="50us"/></platform>"#,
);

#[test]
fn flags_that_count_ranks_work_without_a_warning() {
    for (flags, ranks) in [
        ("--map-by ppr:4:node", 4),
        ("--map-by PPR:3:NODE:OVERSUBSCRIBE", 3),
        ("--ppr 2:node", 2),
        ("-N 3", 3),
        ("-N2 -n 3", 3),
        ("-c 2", 2),
        ("-pernode -host localhost:4", 1),
        ("-launcher fork -hosts a:2,b", 3),
        ("--mca rmaps_base_mapping_policy ppr:2:node", 2),
    ] {
        let outcome = run(&mut shell(&format!("--net none {flags}"), "echo $PMI_SIZE"));
        assert_eq!(outcome.stderr, "", "{flags}");
        assert_eq!(
            outcome.success(),
            format!("{ranks}\n").repeat(ranks),
            "{flags}"
        );
    }
}

#[test]
fn flags_about_binding_and_daemons_get_one_warning_each() {
    let flags = "--report-bindings --use-hwthread-cpus --depth=8 --cpu-bind depth -d 4 -d \
                 --mca btl self --mca btl tcp --map-by ppr:2:socket:PE=4 -n 2 --net none";
    let outcome = run(&mut shell(flags, "echo ran"));
    outcome.failure(
        0,
        &[
            "--cpu-bind has no effect",
            "--mca btl has",
            "`pe=4` in --map-by has",
        ],
    );
    assert_eq!(outcome.stderr.lines().count(), 8, "{}", outcome.stderr);
    assert_eq!(outcome.stdout, "ran\nran\n");
}

#[test]
fn flags_that_would_change_a_result_are_refused_by_name() {
    for (flags, message) in [
        ("--rankfile ranks", "--rankfile is not supported"),
        (
            "--map-by rankfile:file=ranks",
            "a file of ranks is not supported",
        ),
        ("--map-by ppr:2:socket", "add -n"),
        ("-npersocket 2", "add -n"),
        ("--map-by ppr:4", "expected ppr:RANKS:node"),
        ("--map-by ppr:4:node -N 2", "-ppn asks for 2"),
        (
            "-disable-auto-cleanup",
            "-disable-auto-cleanup is not supported",
        ),
        ("--output xml", "--output xml is not supported"),
        ("-launcher sge", "'sge' for '--launcher"),
        ("-usize many", "--usize"),
        ("--stdin all", "--stdin"),
        ("-n 2 --stdin 2", "the last rank is 1"),
        ("--nolocal", "leaves no machine"),
        (
            "-n 3 -H localhost:2 --nooversubscribe",
            "3 ranks do not fit in 2 slots",
        ),
        (
            "-hostfile a true : -hostfile b",
            "two programs have different ones",
        ),
        ("--app file", "takes the place of the program"),
    ] {
        let outcome = run(&mut shell(flags, "echo ran"));
        outcome.failure(2, &[message]);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn the_universe_has_the_size_that_is_given_or_that_of_the_slots() {
    let program = compile("tests/dynamic/place.c");
    for (flags, size) in [
        ("", 65),
        ("-usize 4", 4),
        ("-usize SYSTEM", 1),
        ("--host localhost:4", 4),
        ("--host localhost:4 -usize 2", 2),
        ("--host localhost:4 -usize INFINITE", 65),
        ("-platform p.xml -hostfile hosts", 5),
    ] {
        let line = format!("-n 1 {flags} '{}'", program.display());
        let output = with_files(&[PLATFORM, ("hosts", "n0:2\nn1:3")], &line).success();
        assert_eq!(output, format!("first 0 1 0 1 0 {size}\n"), "{flags}");
    }
}

#[test]
fn with_a_platform_ranks_per_node_are_for_its_hosts() {
    let files = [PLATFORM, ("once", "n2\nn0"), ("slots", "n0:2\nn1:2")];
    let launch = |flags| {
        with_files(
            &files,
            &format!("-platform p.xml --display-map {flags} true"),
        )
    };
    launch("--map-by ppr:2:node").failure(0, &["[rank 1] -> n0", "[rank 5] -> n2"]);
    launch("-hostfile once -N 2").failure(0, &["[rank 1] -> n2", "[rank 3] -> n0"]);
    launch("-hostfile slots -N 1").failure(2, &["cannot rearrange"]);
    launch("-hostfile slots --map-by node").failure(2, &["cannot rearrange"]);
}

#[test]
fn a_config_file_has_a_program_on_each_line() {
    let text = "\u{feff}# coupled\r\n-l\r\n\r\n-n 2 -env WHO ocean \\ \r\n  printenv WHO # it's first\r\n\
                // then\r\n  -x 'WHO=the air' printenv WHO : printenv ALL :\r\n";
    for flag in ["-configfile", "--app"] {
        let output = with_files(&[("job", text)], &format!("{flag} job -x ALL=all")).success();
        assert_eq!(
            sorted_lines(&output),
            ["[0] ocean", "[1] ocean", "[2] the air", "[3] all"]
        );
    }
}

#[test]
fn a_mistake_in_a_config_file_is_located() {
    for (text, message) in [
        ("true\n-n none true", "job:2: invalid value 'none'"),
        ("\n-nosuch true", "job:2: unknown flag -nosuch"),
        ("echo 'a", "job:1: a quote is not closed"),
        ("true\n-n 2\ntrue", "job:2: there is no program"),
        ("--app job", "job:1: one config file cannot name another"),
        ("# nothing", "job names no program"),
    ] {
        with_files(&[("job", text)], "-configfile job").failure(2, &[message]);
    }
}

#[test]
fn lists_limit_the_variables_that_are_passed_on() {
    for (flags, expected) in [
        ("-genvnone", "//"),
        ("-envnone -x B", "/b/"),
        ("-genvlist A,C", "a//c"),
        ("-genvlist A -envlist B", "/b/"),
        ("-genvnone -envall", "a/b/c"),
        ("--env=A=1 --mca mca_base_env_list 'B=2;C=3'", "1/2/3"),
    ] {
        let mut launcher = shell(flags, "printf %s $A/$B/$C");
        launcher.envs([("A", "a"), ("B", "b"), ("C", "c")]);
        assert_eq!(run(&mut launcher).success(), expected, "{flags}");
    }
}

#[test]
fn the_path_flag_is_searched_first() {
    let folder = scratch_folder();
    symlink("/bin/echo", folder.path().join("false")).unwrap();
    let mut launcher = launcher("-path /missing:. false found");
    assert_eq!(
        run(launcher.current_dir(folder.path())).success(),
        "found\n"
    );
}

#[test]
fn the_input_goes_to_the_chosen_rank() {
    for (rank, expected) in [("1", "[1] text\n"), ("none", "")] {
        let script = r#"echo text | "$0" -n 2 --output tag --stdin "$1" cat"#;
        let output = run(command("sh").args(["-c", script, LAUNCHER, rank])).success();
        assert_eq!(output, expected);
    }
}

#[test]
fn merged_streams_keep_their_order() {
    let outcome = run(&mut shell(
        "--net none --merge-stderr-to-stdout",
        "echo a; echo b >&2; echo c",
    ));
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("a\nb\nc\n", ""));
}

#[test]
fn the_output_of_each_rank_goes_to_its_own_files() {
    let script = "echo out $PMI_RANK; echo err $PMI_RANK >&2";
    for (flags, printed, stdout, stderr) in [
        (
            "-n 10 --output-filename a/b",
            10,
            "a/b/1/rank.01/stdout",
            "a/b/1/rank.01/stderr",
        ),
        (
            "-n 2 --output dir=a:nojobid:NOCOPY",
            0,
            "a/rank.1/stdout",
            "a/rank.1/stderr",
        ),
        (
            "-n 2 -outfile-pattern old.%r -errfile %r/err",
            0,
            "old.1",
            "1/err",
        ),
    ] {
        let folder = scratch_folder();
        fs::write(folder.path().join("old.1"), "from an earlier run").unwrap();
        let output = run(shell(flags, script).current_dir(folder.path())).success();
        assert_eq!(output.lines().count(), printed, "{flags}");
        let read = |file| fs::read_to_string(folder.path().join(file)).unwrap();
        assert_eq!([read(stdout), read(stderr)], ["out 1\n", "err 1\n"]);
    }
}

#[test]
fn ranks_and_their_children_can_share_a_file_or_have_one_each() {
    let folder = scratch_folder();
    let read = |file| fs::read_to_string(folder.path().join(file)).unwrap();
    for pattern in ["all", "each.%r"] {
        let mut launcher = launcher(&format!("-n 2 -outfile-pattern {pattern}"));
        launcher.arg(compile("tests/dynamic/place.c")).arg("1");
        run(launcher.current_dir(folder.path())).success();
    }
    assert_eq!(read("all").lines().count(), 3);
    assert!(read("each.2").starts_with("child 0 1 "));
}

#[test]
fn the_files_of_ranks_replace_nothing_that_the_job_uses() {
    let folder = scratch_folder();
    let files = [("in.1", "data"), ("job", "true"), ("hosts", "localhost")];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (line, status, message) in [
        (
            "-n 2 -outfile-pattern in.%r cat in.1",
            2,
            "as the argument in.1",
        ),
        ("-errfile job --app job", 2, "as the input job"),
        ("--json hosts -f hosts true", 2, "as the input hosts"),
        (
            "--json in.1 -outfile in.1 true",
            2,
            "as the output of --json",
        ),
        (
            "--output-filename in.1 true",
            2,
            "cannot create in.1/1/rank.0/stdout",
        ),
        ("-outfile-pattern %h true", 2, "only as %r"),
        ("-outfile in.1 ./missing", 127, "cannot start"),
        ("-outfile /dev/full echo lost", 1, "cannot write /dev/full"),
    ] {
        run(launcher(line).current_dir(folder.path())).failure(status, &[message]);
    }
    for (name, text) in files {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
    }
}

#[test]
fn display_timing_prints_the_simulated_time() {
    for flag in ["--cfg=smpi/display-timing:yes", "-analyze"] {
        let flags = format!("-n 2 --latency 1s --compute off {flag}");
        let outcome = launch(&flags, "examples/pingpong.c", "5 1");
        let (_, rest) = outcome.stderr.split_once("Simulated time: ").unwrap();
        let seconds: f64 = rest.split(' ').next().unwrap().parse().unwrap();
        assert!(seconds >= 10.0, "{seconds}");
        outcome.success();
    }
}
