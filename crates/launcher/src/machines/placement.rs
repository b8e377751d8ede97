//! Which machine each rank runs on.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use smpi_mpi_core::ProcessId;
use smpi_scenario::{Files, hostfile};

use super::{Access, Machine, MachineArgs, Mapping, Order, ResourceManager, is_here, slurm};

/// Each agent watches every other, so the cost of that grows as the square.
const MAX_MACHINES: usize = 1024;

/// Names of machines with their slots, as the user wrote them. A name may come more than once.
type Named = Vec<(String, Option<usize>)>;
/// The same, with indices into [`Slots::machines`].
type List = Vec<(usize, usize)>;

/// The machines that each program of a job may use.
pub struct Slots {
    machines: Vec<Machine>,
    /// For each program.
    lists: Vec<Rc<List>>,
    /// The number of the job's slots, unless neither the user nor Slurm has named a machine.
    pub given: Option<usize>,
}

#[derive(Debug)]
pub struct Placement {
    machines: Vec<Machine>,
    machine_of_rank: Vec<usize>,
}

impl Slots {
    /// `hosts` has the value of `-host` for each program, which may be empty.
    pub fn new(flags: &MachineArgs, hostfile: Option<&Path>, hosts: &[String]) -> Result<Self> {
        let has_hosts = hosts.iter().any(|list| !list.is_empty());
        let listed = match (&flags.machines, flags.file(), hostfile) {
            (Some(_), ..) if has_hosts || hostfile.is_some() => {
                bail!("the machines are named twice: give one of --machines, -hosts and -hostfile")
            }
            (_, Some(file), _) | (.., Some(file)) => {
                Some(parse(file, &Files::default().read(file)?)?)
            }
            (Some(list), ..) => Some(parse_list(list)?),
            _ => None,
        };
        let own = |list: &String| match (list.is_empty(), &listed) {
            (true, _) => Ok(None),
            (false, None) => parse_list(list).map(Some),
            (false, Some(file)) => select(file, parse_list(list)?).map(Some),
        };
        let own: Vec<_> = hosts.iter().map(own).collect::<Result<_>>()?;
        let allocation = match flags.rmk {
            Some(ResourceManager::User) => Vec::new(),
            _ => slurm::allocation(listed.is_none() && !has_hosts)?,
        };
        let node_slots = |node: &slurm::Node| (node.name.clone(), Some(node.tasks));
        let common = match listed {
            Some(listed) => listed,
            None if has_hosts => union(own.iter().flatten()),
            None => allocation.iter().map(node_slots).collect(),
        };
        if common.is_empty() {
            return Ok(Self::local(hosts.len()));
        }

        let (mut machines, mut indices) = (Vec::new(), HashMap::new());
        let is_alone = common.iter().all(|(name, _)| *name == common[0].0);
        let mut index = |named: &Named| -> Result<Rc<List>> {
            let mut list = List::new();
            for (name, slots) in named {
                let index = *indices.entry(name.clone()).or_insert(machines.len());
                if index == machines.len() {
                    ensure!(
                        index < MAX_MACHINES,
                        "a job has at most {MAX_MACHINES} machines"
                    );
                    let node = allocation.iter().find(|node| node.name == *name);
                    machines.push(flags.machine(name, node, is_alone)?);
                }
                list.push((index, slots.unwrap_or(1)));
            }
            Ok(list.into())
        };
        let common = index(&common)?;
        let list = |own: &Option<Named>| own.as_ref().map_or(Ok(common.clone()), &mut index);
        Ok(Self {
            lists: own.iter().map(list).collect::<Result<_>>()?,
            given: Some(total(&common)),
            machines,
        })
    }

    fn local(programs: usize) -> Self {
        Self {
            machines: vec![Machine {
                name: "localhost".into(),
                access: Access::Local,
            }],
            lists: std::iter::repeat_n(Rc::new(vec![(0, 1)]), programs).collect(),
            given: None,
        }
    }

    /// How many slots a program has under its mapping.
    pub fn count(&self, program: usize, mapping: &Mapping) -> Result<usize> {
        Ok(total(&self.mapped(program, mapping)?))
    }

    /// Each program's ranks take the slots of its list that are still free. When none is, every
    /// slot takes one more rank. `programs` has the number of ranks and the mapping of each.
    pub fn place(&self, programs: &[(usize, &Mapping)]) -> Result<Placement> {
        let job_ranks = programs.iter().map(|(ranks, _)| ranks).sum();
        let mut load = vec![0; self.machines.len()];
        let mut machine_of_rank = Vec::with_capacity(job_ranks);
        // Programs that share a list are placed together, so that a long list is walked once.
        let numbered: Vec<_> = programs.iter().enumerate().collect();
        let alike = numbered.chunk_by(|(a, (_, ours)), (b, (_, theirs))| {
            Rc::ptr_eq(&self.lists[*a], &self.lists[*b]) && ours == theirs
        });
        for group in alike {
            let (program, (_, mapping)) = group[0];
            let ranks: usize = group.iter().map(|(_, (ranks, _))| ranks).sum();
            let list = self.mapped(program, mapping)?;
            let is_limited = self.given.is_some() || mapping.ranks_per_machine.is_some();
            if mapping.forbids_oversubscription && is_limited {
                let free = |(machine, slots): (usize, usize)| slots.saturating_sub(load[machine]);
                let free: usize = by_machine(&list).into_iter().map(free).sum();
                ensure!(
                    ranks <= free,
                    "--nooversubscribe: {ranks} ranks do not fit in {free} slots"
                );
            }
            let slots = slot_sequence(&list, mapping.order, job_ranks);
            machine_of_rank.extend(fill(&slots, &mut load).take(ranks));
        }

        let (mut machines, mut indices) = (Vec::new(), HashMap::new());
        for machine in &mut machine_of_rank {
            *machine = *indices.entry(*machine).or_insert_with(|| {
                machines.push(self.machines[*machine].clone());
                machines.len() - 1
            });
        }
        Ok(Placement {
            machines,
            machine_of_rank,
        })
    }

    fn mapped(&self, program: usize, mapping: &Mapping) -> Result<List> {
        let mut list = List::clone(&self.lists[program]);
        if mapping.excludes_local {
            list.retain(|&(machine, _)| !is_here(&self.machines[machine].name));
            ensure!(!list.is_empty(), "--nolocal leaves no machine to run on");
        }
        let with_slots = |list: List, slots| list.iter().map(|it| (it.0, slots)).collect();
        Ok(match (mapping.ranks_per_machine, mapping.order) {
            (Some(ranks), _) => with_slots(by_machine(&list), ranks),
            (None, Order::Sequential) => with_slots(list, 1),
            (None, _) => list,
        })
    }
}

impl Placement {
    /// Those that have ranks.
    pub fn machines(&self) -> &[Machine] {
        &self.machines
    }

    /// Spawned processes repeat the pattern of the first ranks.
    pub fn machine_of(&self, process: ProcessId) -> usize {
        self.machine_of_rank[process.index() % self.machine_of_rank.len()]
    }

    pub fn is_local(&self) -> bool {
        self.machines
            .iter()
            .all(|machine| machine.access == Access::Local)
    }
}

fn total(list: &[(usize, usize)]) -> usize {
    list.iter().map(|(_, slots)| slots).sum()
}

/// Each machine once, where it is first mentioned, with all its slots.
fn by_machine(list: &[(usize, usize)]) -> List {
    let (mut merged, mut positions) = (List::new(), HashMap::new());
    for &(machine, slots) in list {
        let position = *positions.entry(machine).or_insert(merged.len());
        match merged.get_mut(position) {
            Some((_, total)) => *total += slots,
            None => merged.push((machine, slots)),
        }
    }
    merged
}

/// The machine of each slot, in the order in which ranks take them, up to `limit` slots.
fn slot_sequence(list: &[(usize, usize)], order: Order, limit: usize) -> Vec<usize> {
    if order != Order::ByNode {
        let slots = list
            .iter()
            .flat_map(|&(machine, slots)| std::iter::repeat_n(machine, slots));
        return slots.take(limit).collect();
    }
    let (mut sequence, mut open) = (Vec::new(), by_machine(list));
    while !open.is_empty() && sequence.len() < limit {
        open.retain_mut(|(machine, slots)| {
            sequence.push(*machine);
            *slots -= 1;
            *slots > 0
        });
    }
    sequence
}

/// Goes round the slots for ever, and skips those that the ranks counted in `load` have taken.
fn fill(slots: &[usize], load: &mut [usize]) -> impl Iterator<Item = usize> {
    let mut passed = HashMap::<usize, usize>::new();
    for &machine in slots {
        *passed.entry(machine).or_default() += 1;
    }
    let rounds = passed.iter().map(|(&machine, slots)| load[machine] / slots);
    let full_rounds = rounds.min().unwrap_or(0);
    passed.values_mut().for_each(|slots| *slots *= full_rounds);
    slots.iter().copied().cycle().filter(move |&machine| {
        let passed = passed.entry(machine).or_default();
        *passed += 1;
        let is_free = *passed > load[machine];
        load[machine] += usize::from(is_free);
        is_free
    })
}

/// For a program without a `-host` of its own: every machine that the other programs name.
fn union<'a>(lists: impl Iterator<Item = &'a Named>) -> Named {
    let (mut all, mut known) = (Named::new(), HashSet::new());
    for list in lists {
        all.extend(
            list.iter()
                .filter(|(name, _)| !known.contains(name))
                .cloned(),
        );
        known.extend(list.iter().map(|(name, _)| name));
    }
    all
}

/// As for Open MPI, `-host` beside a hostfile chooses among the file's machines.
fn select(file: &Named, chosen: Named) -> Result<Named> {
    let with_slots = |(name, slots): (String, Option<usize>)| {
        let entries = file.iter().filter(|(listed, _)| *listed == name);
        let listed = entries
            .map(|(_, slots)| slots.unwrap_or(1))
            .reduce(|a, b| a + b);
        let listed =
            listed.with_context(|| format!("-host names {name}, which is not in the hostfile"))?;
        Ok((name, slots.or(Some(listed))))
    };
    chosen.into_iter().map(with_slots).collect()
}

fn parse_list(list: &str) -> Result<Named> {
    parse(
        Path::new(&format!("the list `{list}`")),
        &list.replace(',', "\n"),
    )
}

fn parse(origin: &Path, text: &str) -> Result<Named> {
    let named = |entry: hostfile::Entry| {
        // ssh takes an IPv6 address without its brackets.
        let address = entry.name.replace(['[', ']'], "");
        let user = entry.user.map(|user| user + "@").unwrap_or_default();
        (user + &address, entry.slots)
    };
    Ok(hostfile::parse(origin, text)?
        .into_iter()
        .map(named)
        .collect())
}
