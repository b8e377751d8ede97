//! The variables that Hydra and Open MPI give their ranks.

use crate::support::*;

const SHOW: &str = "sh -c 'echo $PMI_RANK/$PMI_SIZE:$MPI_LOCALRANKID/$MPI_LOCALNRANKS'";

fn shown(line: &str) -> String {
    sorted_lines(&run(&mut launcher(line)).success()).join(" ")
}

#[test]
fn local_ranks_follow_the_simulated_host_or_else_the_real_machine() {
    for (flags, expected) in [
        ("-n 2", "0/2:0/1 1/2:0/1"),
        ("-n 3 --ranks-per-host 2", "0/3:0/2 1/3:1/2 2/3:0/1"),
        ("-n 2 --net none", "0/2:0/2 1/2:1/2"),
    ] {
        assert_eq!(shown(&format!("{flags} {SHOW}")), expected, "{flags}");
    }
}

#[test]
fn programs_between_colons_are_counted_together() {
    assert_eq!(
        shown(&format!("--ranks-per-host 2 {SHOW} : -n 2 {SHOW}")),
        "0/3:0/2 1/3:1/2 2/3:0/1"
    );
}

#[test]
fn a_job_inside_another_has_its_own_variables() {
    let inner = "echo $PMIX_RANK/$OMPI_COMM_WORLD_SIZE ${OMPI_UNIVERSE_SIZE-none} ${PMI_FD-none}";
    let mut outer = launcher("-n 1 --host localhost:4");
    outer.args([LAUNCHER, "-n", "2", "sh", "-c", inner]);
    let output = run(outer.env("PMI_FD", "6")).success();
    assert_eq!(sorted_lines(&output), ["0/2 none none", "1/2 none none"]);
}
