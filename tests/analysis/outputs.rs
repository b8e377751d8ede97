//! No output destroys a file of the user's, and every kind of target can be written.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;

use super::*;

/// Has a program `app`, a recording, and an input of each kind.
fn furnished() -> Scratch {
    let scratch = Scratch::new();
    symlink(compile("tests/analysis/cases.c"), scratch.path("app")).unwrap();
    let recording = repository("tests/analysis/version-1/polls.smpi");
    fs::copy(recording, scratch.path("run.smpi")).unwrap();
    scratch.write(
        "p.xml",
        r#"<platform version="4.1"><zone id="z" routing="Full">
        <host id="a" speed="1Gf" speed_file="speed.txt"/></zone></platform>"#,
    );
    scratch.write("speed.txt", "0 1\n");
    scratch.write("hosts", "a\n");
    scratch.write("machines", "localhost:2\n");
    scratch.write("data", "1 2 3\n");
    scratch.write("job.py", "print(1)\n");
    scratch.write("index", "rank0.txt\n");
    scratch.write("rank0.txt", "0 init\n0 finalize\n");
    symlink("data", scratch.path("soft")).unwrap();
    symlink("new", scratch.path("dangling")).unwrap();
    fs::hard_link(scratch.path("data"), scratch.path("hard")).unwrap();
    fs::create_dir(scratch.path("bin")).unwrap();
    scratch.write("bin/tool", "true\n");
    fs::set_permissions(scratch.path("bin/tool"), Permissions::from_mode(0o755)).unwrap();
    scratch
}

fn contents(scratch: &Scratch) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let folders = ["", "bin"].map(|folder| fs::read_dir(scratch.path(folder)).unwrap());
    let paths = folders.into_iter().flatten().map(|it| it.unwrap().path());
    let mut files: Vec<_> = paths.map(|it| (it.clone(), fs::read(it).ok())).collect();
    files.sort();
    files
}

#[test]
fn an_output_that_is_also_something_else_is_refused() {
    let scratch = furnished();
    let before = contents(&scratch);
    for case in [
        "smpi-launch --platform p.xml --json p.xml true => the input p.xml",
        "smpi-launch --platform p.xml --trace speed.txt true => the input speed.txt",
        "smpi-launch --platform p.xml --hostfile hosts --report hosts true => the input hosts",
        "smpi-launch --hostfile machines --record machines true => the input machines",
        "smpi-launch --json data true <data => its standard input",
        "smpi-launch --json data true >>data => its standard output",
        "smpi-launch --platform p.xml --json /dev/stdout true >>p.xml => the input p.xml",
        "PATH=bin:$PATH smpi-launch --json bin/tool tool => the program tool",
        "PATH=bin:$PATH smpi-launch --json bin/tool --wrapper env tool => the argument tool",
        "smpi-launch --json bin/tool -wdir bin ./tool => the program ./tool",
        "smpi-launch --json soft cat data => the argument data",
        "smpi-launch --json data cat soft => the argument soft",
        "smpi-launch --json bin/../hard true : cat data => the argument data",
        "smpi-launch --json data true --input=data => the argument data",
        "smpi-launch --json data sh -c 'cat <data' => the argument data",
        "smpi-launch --json new touch ./new => the argument ./new",
        "smpi-launch --json new --report dangling true => the output of --json",
        "smpi-launch --json data --record hard true => the output of --json",
        "smpi-launch --trace /dev/stdout --record /dev/stdout true => the output of --trace",
        "smpi-launch --json ./app true => will not overwrite the program ./app",
        "smpi-launch --record job.py true => will not overwrite the program job.py",
        "smpi-launch --json bin true => Is a directory",
        "smpi-launch --json new/ true => Is a directory",
        "smpi-launch --report data --record nowhere/x true => cannot create nowhere/x",
        "smpi-launch --replay run.smpi --record run.smpi => the input run.smpi",
        "smpi replay run.smpi --json ./run.smpi => the input run.smpi",
        "smpi replay index --trace rank0.txt => the input rank0.txt",
        "smpi replay --json run.smpi index => will not overwrite the recording run.smpi",
        "smpi replay run.smpi --platform p.xml --json p.xml => the input p.xml",
        "smpi sweep run.smpi --latency 1us,2us --csv run.smpi => the input run.smpi",
        "smpi sweep index --latency 1us,2us --platform p.xml --plot speed.txt => the input speed",
        "smpi sweep run.smpi --latency 1us,2us --csv data --json soft => the output of --csv",
    ] {
        let (line, cause) = case.split_once(" => ").unwrap();
        let outcome = run(&mut scratch.shell(line));
        assert!(matches!(outcome.status, Some(1 | 2)), "{line}: {outcome:?}");
        assert_has(&outcome.stderr, &[cause]);
        assert!(contents(&scratch) == before, "{line}");
    }
}

#[test]
fn a_run_that_never_starts_leaves_the_old_files() {
    let scratch = furnished();
    let before = contents(&scratch);
    let flags = "--record run.smpi --report data --trace hosts";
    for (line, status) in [
        (format!("smpi-launch {flags} --json index ./missing"), 127),
        (
            format!("smpi-launch {flags} --json index ./app rings : ./missing"),
            127,
        ),
        (format!("smpi-launch {flags} sh -c ./missing"), 127),
        ("smpi-launch --record new ./missing".into(), 127),
    ] {
        run(&mut scratch.shell(&line)).failure(status, &[]);
        assert!(contents(&scratch) == before, "{line}");
    }
}

#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_mode() {
    let scratch = furnished();
    let files = contents(&scratch).len();
    fs::set_permissions(scratch.path("data"), Permissions::from_mode(0o604)).unwrap();
    let line = "umask 027; smpi-launch -n 2 --json soft --record dangling ./app rings";
    run(&mut scratch.shell(line)).success();
    assert!(scratch.path("soft").is_symlink() && scratch.path("dangling").is_symlink());
    assert_eq!(contents(&scratch).len(), files + 1);
    let mode = |name| scratch.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("data"), mode("new")], [0o604, 0o640]);
    assert_eq!(
        scratch.json("data")["simulated_seconds"],
        scratch.replay("new")
    );
}

#[test]
fn streams_and_devices_are_written_to_and_not_replaced() {
    let scratch = furnished();
    let output = |line: &str| run(&mut scratch.shell(line)).success();
    for line in [
        "echo old; smpi-launch --json /dev/stdout echo new",
        "(echo old; smpi-launch --json /dev/stdout echo new; echo) >log; cat log",
        "echo old >log; smpi-launch --net none --json /dev/stderr echo new >>log 2>&1; cat log",
        "echo old >log; smpi-launch --json /dev/fd/5 echo new >>log 5>>log; cat log",
    ] {
        let text = output(line);
        let json = text.strip_prefix("old\nnew\n").expect(line);
        assert_eq!(serde_json::from_str::<Value>(json).unwrap()["ranks"], 1);
    }
    output("smpi-launch --json /dev/null --record /dev/null --trace /dev/null ./app rings");
    output(
        "mkfifo pipe; cat pipe >copy.smpi & \
         smpi-launch -n 2 --json summary.json --record pipe ./app rings; wait; test -p pipe",
    );
    assert_eq!(scratch.seconds(), scratch.replay("copy.smpi"));
    let table = output("smpi sweep run.smpi --latency 1us,2us --csv /dev/stdout");
    assert_eq!(table.lines().count(), 3, "{table}");
}

#[test]
fn a_killed_launcher_leaves_a_recording_that_replays_and_the_old_report() {
    let scratch = furnished();
    let (files, old) = (
        contents(&scratch).len(),
        fs::read(scratch.path("run.smpi")).unwrap(),
    );
    let line = "exec smpi-launch -n 2 --record run.smpi --report data --trace new ./app endless";
    let job = Job::start(&mut scratch.shell(line));
    eventually("some of the run is saved", || {
        fs::read(scratch.path("run.smpi")).unwrap() != old
            && scratch.smpi("replay run.smpi --json summary.json").status == Some(1)
            && scratch.seconds() > 0.0
    });
    job.signal(Signal::KILL);
    assert_eq!(job.finish().status, None);
    let replay = scratch.smpi("replay run.smpi --json summary.json");
    replay.failure(1, &["no end marker"]);
    assert!(scratch.seconds() > 0.0);
    assert_eq!(scratch.read("data"), "1 2 3\n");
    assert_eq!(contents(&scratch).len(), files + 1);
}

#[test]
fn an_output_that_cannot_be_written_fails_the_run_and_leaves_the_old_file() {
    let scratch = furnished();
    let outcome = scratch.case("-n 2 --record /dev/full", "rings");
    outcome.failure(1, &["cannot write /dev/full"]);
    let outcome = scratch.case("--net none --report run.html", "rings");
    outcome.failure(2, &["need a simulated network"]);
    let line = "trap '' XFSZ; ulimit -f 1; smpi replay run.smpi --report data";
    run(&mut scratch.shell(line)).failure(1, &["cannot write data"]);
    assert_eq!(scratch.read("data"), "1 2 3\n");
}
