//! The nodes of the Slurm allocation that we run in, and how to start a task on one.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::agent::protocol::Variables;

/// Variables that `srun` reads as options (see its manual), and that an agent's step must not get.
/// Each is the start of a name, since a heterogeneous job appends `_HET_GROUP_0` and so on.
const STEP_OPTIONS: [&str; 28] = [
    // They size the step for one of the job's tasks, while the agent needs the whole node.
    "SLURM_CPUS_PER_",
    "SRUN_CPUS_PER_TASK",
    "SLURM_GPUS",
    "SLURM_MEM_PER_",
    "SLURM_NTASKS_PER_",
    "SLURM_THREADS_PER_CORE",
    "SLURM_TRES_PER_TASK",
    // They bind the agent, and with it all its ranks, to one task's share.
    "SLURM_CPU_BIND",
    "SLURM_GPU_BIND",
    "SLURM_HINT",
    "SLURM_MEM_BIND",
    "SLURM_TRES_BIND",
    // They contradict our --nodelist, --whole, --overlap or --quiet.
    "SLURM_ARBITRARY_NODELIST",
    "SLURM_DIST",
    "SLURM_HOSTFILE",
    "SLURM_EXACT",
    "SLURM_EXCLUSIVE",
    "SLURM_DEBUG",
    // They divert or label the agent's frames.
    "SLURM_LABELIO",
    "SLURM_STDINMODE",
    "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",
    "SRUN_INPUT",
    "SRUN_OUTPUT",
    "SRUN_ERROR",
    // They run a copy of the agent away from its library, or read it as a list of programs.
    "SLURM_BCAST",
    "SLURM_SEND_LIBS",
    "SLURM_SRUN_MULTI",
];

pub struct Node {
    pub name: String,
    pub tasks: usize,
    /// Its component, in a heterogeneous job.
    pub het_group: Option<usize>,
}

/// Empty outside an allocation. Unless the allocation is `needed`, it is also empty if it cannot
/// be listed.
pub fn allocation(needed: bool) -> Result<Vec<Node>> {
    if env::var_os("SLURM_JOB_ID").is_none() {
        return Ok(Vec::new());
    }
    // In a heterogeneous job, the plain variables are missing or describe only the first component.
    let exists = |group: &Option<usize>| variable("SLURM_JOB_NODELIST", *group).is_some();
    let mut groups: Vec<_> = (0..).map(Some).take_while(exists).collect();
    if groups.is_empty() {
        groups.extend([None].into_iter().filter(exists));
    }
    match groups.into_iter().map(nodes).collect::<Result<Vec<_>>>() {
        Ok(groups) => Ok(groups.into_iter().flatten().collect()),
        Err(_) if !needed => Ok(Vec::new()),
        Err(error) => Err(error.context(
            "cannot list the nodes of this Slurm allocation (`--machines localhost` keeps the job here)",
        )),
    }
}

fn variable(name: &str, het_group: Option<usize>) -> Option<String> {
    match het_group {
        Some(group) => env::var(format!("{name}_HET_GROUP_{group}")).ok(),
        None => env::var(name).ok(),
    }
}

fn nodes(het_group: Option<usize>) -> Result<Vec<Node>> {
    let mut names = variable("SLURM_JOB_NODELIST", het_group).unwrap_or_default();
    if names.contains(['[', ',']) {
        names = expand(&names)?;
    }
    let tasks = variable("SLURM_TASKS_PER_NODE", het_group).unwrap_or("1".into());
    let counts =
        tasks_per_node(&tasks).with_context(|| format!("SLURM_TASKS_PER_NODE is {tasks:?}"))?;
    let node = |(name, tasks): (&str, usize)| Node {
        name: name.into(),
        tasks,
        het_group,
    };
    let counts = counts.chain(std::iter::repeat(1));
    let nodes: Vec<_> = names.lines().zip(counts).map(node).collect();
    ensure!(!nodes.is_empty(), "SLURM_JOB_NODELIST names no node");
    Ok(nodes)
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
pub fn srun(program: &OsStr, node: &str, het_group: Option<usize>) -> Command {
    let mut command = Command::new(program);
    command.args(["--nodes=1", "--ntasks=1", "--overlap", "--whole"]);
    command.args(["--cpu-bind=none", "--mpi=none", "--export=ALL", "--quiet"]);
    // Only with this option does the step get all of the job's GPUs on the node. Slurm has it
    // since 23.11, and then offers it to Hydra in this variable.
    let offered = env::var("HYDRA_LAUNCHER_EXTRA_ARGS").unwrap_or_default();
    command.args(
        offered
            .split(' ')
            .find(|option| *option == "--external-launcher"),
    );
    // Otherwise Slurm holds output back until a line is complete.
    command.arg("--unbuffered");
    command.args(het_group.map(|group| format!("--het-group={group}")));
    command.arg(format!("--nodelist={node}"));
    for (name, _) in withheld_variables() {
        command.env_remove(name);
    }
    command
}

/// Those of our variables that `srun` must not see. The ranks still get them.
pub fn withheld_variables() -> Variables {
    let is_option = |name: &str| STEP_OPTIONS.iter().any(|start| name.starts_with(start));
    let variables = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_option));
    variables.collect()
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
