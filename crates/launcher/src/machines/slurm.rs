//! The nodes of the Slurm allocation that we run in, and how to start a task on one.

use std::env;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Each node and its number of tasks. Unless the allocation is `needed`, a failure to list it
/// counts as there being none.
pub fn allocation(needed: bool) -> Result<Option<Vec<(String, usize)>>> {
    let (Ok(_), Ok(nodes)) = (env::var("SLURM_JOB_ID"), env::var("SLURM_JOB_NODELIST")) else {
        return Ok(None);
    };
    match list(&nodes) {
        Err(_) if !needed => Ok(None),
        listed => listed.map(Some).context(
            "cannot list the nodes of this Slurm allocation (`--machines localhost` keeps the job here)",
        ),
    }
}

fn list(nodes: &str) -> Result<Vec<(String, usize)>> {
    let names = if nodes.contains(['[', ',']) {
        expand(nodes)?
    } else {
        nodes.to_owned()
    };
    let tasks = env::var("SLURM_TASKS_PER_NODE").unwrap_or("1".into());
    let counts =
        tasks_per_node(&tasks).with_context(|| format!("SLURM_TASKS_PER_NODE is {tasks:?}"))?;
    let listed: Vec<_> = names
        .lines()
        .map(String::from)
        .zip(counts.chain(std::iter::repeat(1)))
        .collect();
    ensure!(!listed.is_empty(), "SLURM_JOB_NODELIST names no node");
    Ok(listed)
}

fn expand(nodes: &str) -> Result<String> {
    let output = Command::new("scontrol")
        .args(["show", "hostnames", nodes])
        .output();
    let output = output.context("cannot run scontrol")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// Reads `4(x2),3` as 4, 4, 3.
fn tasks_per_node(text: &str) -> Option<impl Iterator<Item = usize>> {
    let run = |item: &str| {
        let (tasks, nodes) = item
            .trim_end_matches(')')
            .split_once("(x")
            .unwrap_or((item, "1"));
        Some(std::iter::repeat_n(
            tasks.parse::<usize>().ok()?.max(1),
            nodes.parse().ok()?,
        ))
    };
    Some(
        text.split(',')
            .map(run)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten(),
    )
}

/// A step of one task, which may use all that the job has on the node.
pub fn srun(node: &str) -> Command {
    let mut command = Command::new("srun");
    command.args([
        "--nodes=1",
        "--ntasks=1",
        "--ntasks-per-node=1",
        "--overlap",
        "--whole",
    ]);
    command.args(["--cpu-bind=none", "--mpi=none", "--export=ALL", "--quiet"]);
    // Otherwise Slurm holds output back until a line is complete.
    command
        .arg("--unbuffered")
        .arg(format!("--nodelist={node}"));
    // These would resize the step, or divert or mark the agent's frames.
    let overriding = [
        "SLURM_CPUS_PER_TASK",
        "SLURM_TRES_PER_TASK",
        "SLURM_LABELIO",
        "SLURM_STDINMODE",
        "SLURM_STDOUTMODE",
    ];
    for variable in overriding {
        command.env_remove(variable);
    }
    command
}

#[cfg(test)]
mod tests {
    #[test]
    fn repeated_task_counts_are_expanded() {
        let read = |text| super::tasks_per_node(text).map(Vec::from_iter);
        assert_eq!(read("4(x2),3"), Some(vec![4, 4, 3]));
        assert_eq!(read("four"), None);
    }
}
