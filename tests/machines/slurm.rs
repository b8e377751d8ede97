//! What we ask of `srun`, against a stand-in. `tests/testbed` runs the real one.

use std::process::Command;

use crate::support::*;

fn in_allocation(script: &str, variables: &[(&str, &str)]) -> Command {
    let mut launcher = command(LAUNCHER);
    launcher
        .arg("-launcher-exec")
        .arg(repository("tests/machines/srun"));
    launcher.args(["sh", "-c", script]);
    launcher
        .env("SLURM_JOB_ID", "1")
        .envs(variables.iter().copied());
    launcher
}

#[test]
fn a_heterogeneous_job_uses_the_nodes_of_every_component() {
    let components = [
        ("SLURM_JOB_NODELIST_HET_GROUP_0", "small"),
        ("SLURM_TASKS_PER_NODE_HET_GROUP_0", "1"),
        ("SLURM_JOB_NODELIST_HET_GROUP_1", "large"),
        ("SLURM_TASKS_PER_NODE_HET_GROUP_1", "2"),
    ];
    // sbatch also sets the plain variables, and salloc does not.
    for plain in [&[][..], &[("SLURM_JOB_NODELIST", "small")]] {
        let script = "echo $PMI_RANK $NODE $HET_GROUP";
        let output = run(&mut in_allocation(script, &[&components, plain].concat())).success();
        assert_eq!(
            sorted_lines(&output),
            ["0 small 0", "1 large 1", "2 large 1"]
        );
    }
}

#[test]
fn options_for_the_jobs_tasks_reach_the_ranks_but_not_srun() {
    let variables = [
        ("SLURM_JOB_NODELIST", "node"),
        ("SRUN_CPUS_PER_TASK", "1"),
        ("SLURM_NTASKS_PER_GPU", "2"),
        ("SLURM_CPUS_PER_TASK_HET_GROUP_0", "3"),
        ("SLURM_EXACT", "1"),
        ("SLURM_DEBUG", "1"),
    ];
    let script = "echo $SRUN_CPUS_PER_TASK $SLURM_NTASKS_PER_GPU $SRUN_SAW";
    let output = run(&mut in_allocation(script, &variables)).success();
    assert_eq!(output, "1 2 SLURM_JOB_ID SLURM_JOB_NODELIST\n");
}
