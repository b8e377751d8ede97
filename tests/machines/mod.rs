//! Jobs with several agents, all on this machine. `tests/testbed` has those on real networks.

mod slurm;

use std::ffi::OsStr;
use std::fs;
use std::net::UdpSocket;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rand::{RngCore, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};
use smpi_proto::{Credentials, Ticket};

use crate::failures::MISBEHAVE;
use crate::support::*;

fn across(flags: &str) -> Command {
    let rsh = repository("tests/machines/rsh");
    let rsh = shlex::try_quote(rsh.to_str().unwrap()).unwrap();
    let mut launcher = command(LAUNCHER);
    launcher
        .args(["--rsh", &rsh])
        .args(shlex::split(flags).unwrap());
    launcher
}

/// Three ranks on two machines, which finish once they are given a letter.
fn waiting_job(flags: &str) -> Job {
    let mut launcher = across(&format!("--machines a:2,b {flags}"));
    let mut job = Job::start(launcher.arg(compile(MISBEHAVE)).arg("await-input"));
    job.read_lines(3);
    job
}

fn variable(process: Pid, name: &str) -> Option<String> {
    let variables = fs::read(format!("/proc/{process}/environ")).ok()?;
    let value = |variable: &str| Some(variable.strip_prefix(name)?.strip_prefix('=')?.to_owned());
    String::from_utf8_lossy(&variables)
        .split('\0')
        .find_map(value)
}

fn ticket_of(job: &Job) -> String {
    job.processes()
        .iter()
        .find_map(|&(process, _)| variable(process, Ticket::VARIABLE))
        .unwrap()
}

#[test]
fn ranks_fill_the_slots_in_order() {
    let folder = scratch_folder();
    fs::write(
        folder.path().join("hosts"),
        "\u{feff}# rack\r\na slots=2 max_slots=4\r\n\r\nb:1 # old\r\n",
    )
    .unwrap();
    let utf_16 = "\u{feff}b:2\r\na\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    fs::write(folder.path().join("utf-16"), Vec::from_iter(utf_16)).unwrap();
    for (flags, expected) in [
        ("--machines a:2,b:1", "aab"),
        ("--machines hosts -n 5", "aabaa"),
        ("-hostfile hosts -ppn 1 -n 3", "aba"),
        ("-hosts a,b -n 3", "aba"),
        ("-host 'a, a,b'", "aab"),
        ("--machines a:2,refusing -n 2", "aa"),
        ("-H a -H b:2", "abb"),
        ("-hostfile hosts -host a", "aa"),
        ("-hostfile utf-16", "bba"),
        ("-H a,b --map-by ppr:2:node", "aabb"),
        ("-H a:3,b,c:2 --map-by node -n 7", "abcacaa"),
        ("-H a:3,b,a --map-by seq", "aba"),
        ("-H localhost:2,b --nolocal", "b"),
        ("-host b -n 2 printenv MACHINE : -host a", "bba"),
        ("-H a,b printenv MACHINE : -H a,b -n 2", "aba"),
        ("-H a,b:2 printenv MACHINE : -n 3", "abba"),
        ("-H b -N 2 printenv MACHINE : -H a,c --ppr 2:node", "baacc"),
        ("-hostfile hosts -H b printenv MACHINE : -n 3", "baaa"),
    ] {
        let mut launcher = across(&format!("-l {flags} printenv MACHINE"));
        let output = run(launcher.current_dir(folder.path())).success();
        let placed: String = sorted_lines(&output)
            .iter()
            .map(|line| &line[4..])
            .collect();
        assert_eq!(placed, expected, "{flags}");
    }
}

#[test]
fn where_ranks_run_changes_no_result() {
    let (farm, flags) = (compile("examples/farm.c"), "-n 6 --compute off");
    let spread = run(across(&format!("--machines a,b,c {flags}"))
        .arg(&farm)
        .args(["40", "10"]));
    assert_eq!(
        spread.success(),
        launch(flags, "examples/farm.c", "40 10").success()
    );
}

#[test]
fn arguments_variables_and_the_directory_arrive_unchanged() {
    let odd = OsStr::from_bytes(b"a b'\"$HOME`x`;*\\\n\xff");
    let folder = scratch_folder();
    let directory = folder.path().canonicalize().unwrap().join(odd);
    fs::create_dir(&directory).unwrap();
    let mut launcher =
        across(r#"--machines a sh -c 'printf "%s|%s|%s|" "$0" "$ODD" "$SSH_TTY"; pwd -P'"#);
    launcher
        .arg(odd)
        .env("ODD", odd)
        .env("SSH_TTY", "ours")
        .current_dir(&directory);
    let (odd, directory) = (odd.as_bytes(), directory.as_os_str().as_bytes());
    assert_eq!(
        launcher.output().unwrap().stdout,
        [odd, b"|", odd, b"||", directory, b"\n"].concat()
    );
}

#[test]
fn a_machine_that_cannot_start_is_named_with_the_cause() {
    for (flags, causes) in [
        (
            "a,refusing",
            [
                "machine refusing: cannot start the agent",
                "Permission denied (publickey)",
            ],
        ),
        (
            "a,bare",
            [
                "machine bare: cannot start the agent",
                "/missing/smpi-launch",
            ],
        ),
        (
            "a,outdated",
            [
                "machine outdated: it has smpi version 0.0.1",
                env!("CARGO_PKG_VERSION"),
            ],
        ),
        (
            "silent --start-timeout 200ms",
            ["machine silent: no answer within 200 ms", "--start-timeout"],
        ),
        (
            "a --rsh /missing/rsh",
            ["machine a: cannot run /missing/rsh", "No such file"],
        ),
        (
            "a --interface missing0",
            ["no interface that matches `missing0`", "lo (127.0.0.1)"],
        ),
    ] {
        Job::start(&mut across(&format!("--machines {flags} sleep 1000")))
            .finish()
            .failure(1, &causes);
    }
}

#[test]
fn only_a_few_logins_are_under_way_at_once() {
    let machines = Vec::from_iter((0..12).map(|index| format!("m{index}"))).join(",");
    for (flags, expected) in [("", 8), ("--max-logins 3", 3)] {
        // Each login prints a line and then hangs, so no other may start.
        let folder = scratch_folder();
        let rsh = r#"--rsh 'sh -c "echo >>logins; exec sleep 1000"'"#;
        let mut launcher = launcher(&format!(
            "{rsh} --start-timeout 0 -H {machines} {flags} true"
        ));
        let job = Job::start(launcher.current_dir(folder.path()));
        let logins = || fs::read(folder.path().join("logins")).map_or(0, |lines| lines.len());
        eventually("the logins start", || logins() >= expected);
        job.signal(Signal::TERM);
        job.finish().failure(143, &["SIGTERM"]);
        assert_eq!(logins(), expected);
    }
    let output = run(&mut across(&format!(
        "-H {machines} --max-logins 3 echo ran"
    )))
    .success();
    assert_eq!(output, "ran\n".repeat(12));
}

#[test]
fn a_failing_rank_is_named_with_its_machine() {
    let job = Job::start(
        across("--machines a:2,b")
            .arg(compile(MISBEHAVE))
            .args(["abort", "3"]),
    );
    job.finish().failure(3, &["rank 2 on machine b aborted"]);
}

#[test]
fn a_killed_agent_ends_the_job_everywhere() {
    let job = waiting_job("");
    let is_b = |agent: &Pid| variable(*agent, "MACHINE").as_deref() == Some("b");
    kill_process(job.agents().into_iter().find(is_b).unwrap(), Signal::KILL).unwrap();
    eventually("the launcher has gone", || job.processes().is_empty());
    job.finish().failure(1, &["machine b: lost the agent"]);
}

#[test]
fn a_launcher_killed_during_a_login_leaves_nothing() {
    let job = Job::start(&mut launcher(
        "--rsh 'sh -c \"exec sleep 1000\"' --machines a true",
    ));
    eventually("the login hangs", || {
        job.processes()
            .iter()
            .any(|(_, words)| words == "sleep 1000")
    });
    job.signal(Signal::KILL);
    assert_eq!(job.finish().status, None);
}

#[test]
fn the_secret_is_on_no_command_line_and_the_ports_keep_to_their_range() {
    let mut job = waiting_job("--interface 127.0.0.0/8 --ports 21000-21999");
    let ticket = ticket_of(&job);
    assert!(
        job.processes()
            .iter()
            .all(|(_, words)| !words.contains(&ticket[20..60]))
    );
    let sockets = udp_sockets(&job);
    assert!(sockets.len() == 10, "{sockets:?}");
    assert!(
        sockets
            .iter()
            .all(|(ip, port)| ip == "0100007F" && (21000..22000).contains(port)),
        "{sockets:?}"
    );
    job.write("x");
    job.finish().success();
}

#[test]
fn strangers_neither_join_nor_disturb() {
    let mut job = waiting_job("");
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let stranger = UdpSocket::bind("127.0.0.1:0").unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    for (_, port) in udp_sockets(&job) {
        for length in [1, 20, 1200, 1400] {
            let mut noise = vec![0; length];
            random.fill_bytes(&mut noise);
            stranger.send_to(&noise, ("127.0.0.1", port)).unwrap();
        }
    }
    let coordinator = Ticket::decode(ticket_of(&job).as_bytes())
        .unwrap()
        .coordinator;
    runtime.block_on(async {
        let endpoint = quinn::Endpoint::client("127.0.0.1:0".parse().unwrap()).unwrap();
        let another_job = Credentials::fresh().client_config().unwrap();
        let attempt = endpoint.connect_with(another_job, coordinator, smpi_proto::SERVER_NAME);
        let refusal = attempt.unwrap().await.unwrap_err().to_string();
        assert!(refusal.contains("certificate"), "{refusal}");
    });
    job.write("x");
    assert_eq!(job.finish().success(), "x\nx\nx\n");
}

/// The address, as the kernel prints it, and the port of each of the job's UDP sockets.
fn udp_sockets(job: &Job) -> Vec<(String, u16)> {
    let files = |(process, _): (Pid, String)| fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    let open: Vec<_> = (job.processes().into_iter().flat_map(files))
        .filter_map(|file| fs::read_link(file.ok()?.path()).ok())
        .collect();
    let socket = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        open.iter()
            .find(|file| file.as_os_str() == &*format!("socket:[{}]", fields[9]))?;
        let (ip, port) = fields[1].split_once(':')?;
        Some((ip.to_owned(), u16::from_str_radix(port, 16).ok()?))
    };
    // The kernel lists sockets in pieces, and may skip one while other tests close theirs.
    let table = ["udp", "udp6"]
        .repeat(3)
        .into_iter()
        .filter_map(|name| fs::read_to_string(format!("/proc/net/{name}")).ok());
    let sockets: std::collections::BTreeSet<_> = table
        .collect::<String>()
        .lines()
        .filter_map(socket)
        .collect();
    sockets.into_iter().collect()
}

#[test]
fn shared_memory_within_machines_and_quic_between_them_change_no_time() {
    let halo = |mut job: Command| run(job.arg(compile("examples/halo.c")).args(["5", "200"]));
    let mut job = across("--machines a:2,b:2 --compute off --transport shm");
    job.env("SMPI_LOG", "debug");
    let mixed = halo(job);
    // Each rank dials the coordinator, and the four pairs between the machines dial once or twice.
    let dialled = mixed.stderr.matches("dialling").count();
    assert!((6..=12).contains(&dialled), "{dialled}");
    assert_eq!(
        mixed.success(),
        halo(launcher("-n 4 --compute off")).success()
    );
}

#[test]
fn each_machine_rehearses_its_own_ranks() {
    let mut job = across("--machines a:2,b --precise");
    let mut job = Job::start(job.arg(compile("tests/precise/passes.c")).arg("same"));
    job.write("7\n");
    assert_eq!(job.read_lines(1), ["7 1"]);
}
