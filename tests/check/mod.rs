//! `smpi check`, and what ordinary runs say of mistakes.

use std::fs;

use serde_json::Value;

use crate::support::*;

const MISTAKES: &str = "tests/check/mistakes.c";
const SMPI: &str = env!("CARGO_BIN_EXE_smpi");

/// The program that has this case, and its text.
fn source_of(case: &str) -> (String, String) {
    let programs = ["mistakes", "arguments", "threads", "windows"];
    let mut sources = programs.into_iter().map(|name| {
        let path = format!("tests/check/{name}.c");
        let text = fs::read_to_string(repository(&path)).unwrap();
        (path, text)
    });
    (sources.find(|(_, text)| text.contains(&format!("CASE({case})")))).expect(case)
}

fn check(flags: &str, case: &str) -> (Outcome, Value) {
    let folder = scratch_folder();
    let mut tool = command(SMPI);
    tool.current_dir(&folder)
        .args(["check", "-n", "3", "--json", "verdict.json"]);
    let outcome = run(tool
        .args(shlex::split(flags).unwrap())
        .arg(compile(&source_of(case).0))
        .arg(case));
    let verdict =
        fs::read(folder.path().join("verdict.json")).unwrap_or_else(|_| panic!("{outcome:?}"));
    (outcome, serde_json::from_slice(&verdict).unwrap())
}

/// The lines that are marked with the case's name.
fn places(case: &str) -> Vec<String> {
    let (path, source) = source_of(case);
    let file = path.rsplit('/').next().unwrap();
    let marked = (1..)
        .zip(source.lines())
        .filter(|(_, line)| line.contains(&format!("/* {case} */")));
    let places = Vec::from_iter(marked.map(|(number, _)| format!("{file}:{number}")));
    assert!(!places.is_empty(), "{case}");
    places
}

#[track_caller]
fn assert_finds(case: &str, class: &str, (outcome, verdict): (Outcome, Value)) -> Value {
    outcome.failure(1, &Vec::from_iter(places(case).iter().map(String::as_str)));
    let findings = verdict["findings"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(findings.iter().map(|it| &it["class"])),
        [class],
        "{case}: {}",
        outcome.stderr
    );
    findings[0].clone()
}

#[test]
fn one_run_finds_each_mistake_with_its_class_and_lines() {
    for (class, cases) in [
        ("collective-mismatch", "kinds roots operators in_place"),
        (
            "collective-mismatch",
            "grids groups edges file_modes assertions",
        ),
        (
            "type-mismatch",
            "types gathered_types neighbours partition_types",
        ),
        (
            "buffer",
            "overwritten shared_buffer file_buffer ready_partition",
        ),
        ("buffer", "aliased displacements received_twice"),
        ("unfinished-request", "unfinished freed_collective"),
        ("lost-message", "lost"),
        ("leak", "leak info_leak"),
        ("one-sided", "conflict outside_window two_windows"),
        ("one-sided", "stored stored_first sent fetched_into"),
        ("one-sided", "atomic_types misaligned atomic_operators"),
        ("one-sided", "no_put no_precede locked_in_fence"),
        ("ready-send", "ready_send"),
        (
            "thread-level",
            "thread_level collectives_at_once finalised_elsewhere",
        ),
        ("mpi-error", "bad_rank cancelled_collective"),
        ("deadlock", "deadlock"),
        ("failure", "crash"),
    ] {
        for case in cases.split(' ') {
            assert_finds(case, class, check("--runs 1", case));
        }
    }
}

#[test]
fn reading_too_early_is_found_wherever_the_kernel_grants_a_watchpoint() {
    for (case, class) in [("read_early", "buffer"), ("load_early", "one-sided")] {
        let (outcome, verdict) = check("--runs 1", case);
        match outcome.stdout.as_str() {
            "granted\n" => _ = assert_finds(case, class, (outcome, verdict)),
            _ => assert_eq!(outcome.success(), "refused\n"),
        }
    }
}

#[test]
fn a_mistake_is_one_finding_in_runs_with_and_without_a_watchpoint() {
    assert_finds("ready_partition", "buffer", check("", "ready_partition"));
}

#[test]
fn further_runs_find_what_the_first_hides_and_the_printed_command_shows_it_again() {
    for (case, class) in [
        ("buffered_ring", "buffering"),
        ("unsynchronised", "buffering"),
        ("wildcard", "race"),
        ("any", "race"),
    ] {
        launch("-n 3 --compute off", MISTAKES, case).success();
        let finding = assert_finds(case, class, check("", case));
        let words = shlex::split(finding["reproduce"].as_str().unwrap()).unwrap();
        run(command(SMPI).args(&words[1..]))
            .failure(1, &[finding["message"].as_str().unwrap(), "in 1 run"]);
    }
}

#[test]
fn right_programs_get_no_finding_and_causal_order_limits_the_search() {
    let cases = "puts interleaved wildcards ring in_place sent_twice partitions atomics epochs between polling";
    for case in cases.split(' ').map(|case| format!("right_{case}")) {
        let (outcome, verdict) = check("", &case);
        outcome.success();
        assert_eq!(
            (&verdict["runs"], &verdict["exhaustive"]),
            (&2.into(), &true.into()),
            "{case}"
        );
    }
}

#[test]
fn output_that_differs_is_a_note_unless_the_program_should_be_deterministic() {
    let (outcome, verdict) = check("", "right_farm");
    assert_eq!(outcome.success(), "first 1\n");
    assert!(verdict["notes"][0].as_str().unwrap().contains("`first 2`"));
    check("--deterministic", "right_farm")
        .0
        .failure(1, &["output: ", "takes the message from rank 2"]);
    let (outcome, verdict) = check("--deterministic --runs 2", "right_farm");
    outcome.failure(0, &["not exhaustive: raise --runs"]);
    assert_eq!(verdict["exhaustive"], false);
}

#[test]
fn repeats_are_folded_and_findings_can_be_silenced() {
    let folder = scratch_folder();
    let [rules, junit] = ["rules", "junit.xml"].map(|name| folder.path().join(name));
    let with_rules = |text: &str| {
        fs::write(&rules, text).unwrap();
        check(
            &format!("--runs 1 --suppressions {rules:?} --junit {junit:?}"),
            "leak",
        )
    };
    assert_eq!(
        assert_finds(
            "leak",
            "leak",
            with_rules("leak libhdf5\nbuffer mistakes.c")
        )["count"],
        3
    );
    assert!(
        fs::read_to_string(&junit)
            .unwrap()
            .contains("<failure type=\"leak\"")
    );
    for (outcome, verdict) in [
        with_rules("leak mistakes.c"),
        check("--runs 1 --allow leak", "leak"),
    ] {
        outcome.success();
        assert_eq!(verdict["silenced"], 1);
    }
    assert!(
        fs::read_to_string(&junit)
            .unwrap()
            .contains("failures=\"0\"")
    );
}

#[test]
fn a_check_that_cannot_run_is_no_finding() {
    for (words, cause) in [
        ("-n 2 ./missing", "missing"),
        ("--allow leek true", "leak"),
        ("--net none true", "repeat exactly"),
    ] {
        run(command(SMPI).arg("check").args(words.split(' '))).failure(2, &[cause]);
    }
}

#[test]
fn an_ordinary_run_warns_of_mistakes_and_gives_the_line_of_a_failure() {
    for (case, status, phrase) in [
        ("kinds", 0, "the collectives do not match"),
        ("roots", 0, "with root 1"),
        ("bad_rank", 6, "MPI_ERR_RANK"),
        ("crash", 139, "in main ("),
    ] {
        launch("-n 3", MISTAKES, case).failure(status, &[phrase, &places(case)[0]]);
    }
    launch("-n 3", MISTAKES, "lost").failure(0, &["1 message that no rank received", "tag 5"]);
    launch("-n 3", MISTAKES, "unfinished")
        .failure(0, &["1 request that no wait or test completed"]);
}
