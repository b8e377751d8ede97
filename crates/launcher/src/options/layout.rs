//! How many ranks each program has, where they run, and the size of the universe.

use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Result, ensure};
use smpi_mpi_core::group::MAX_PROCESSES;
use smpi_scenario::{NetworkArgs, hostfile};

use super::Flags;
use super::program::ProgramFlags;
use crate::machines::flag_values::RANKS;
use crate::machines::{Mapping, Order, Placement, Slots};

/// The value of Hydra's `-usize`.
#[derive(Clone, Copy, Debug)]
pub enum UniverseSize {
    Number(u32),
    System,
    Infinite,
}

impl FromStr for UniverseSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "system" => Ok(Self::System),
            "infinite" | "0" | "" => Ok(Self::Infinite),
            number => match number.parse() {
                Ok(size @ 1..=MAX_PROCESSES) => Ok(Self::Number(size as u32)),
                _ => Err(format!(
                    "expected `system`, `infinite`, or a number up to {MAX_PROCESSES}"
                )),
            },
        }
    }
}

pub struct Layout {
    /// For each program.
    pub ranks: Vec<usize>,
    pub placement: Placement,
    pub universe_size: Option<u32>,
    /// The parts of `--map-by` that have no effect.
    pub ignored: Vec<String>,
}

impl Layout {
    /// It leaves in `flags.network` only what describes the simulated machine.
    pub fn new(flags: &mut Flags, programs: &[&ProgramFlags]) -> Result<Self> {
        let network = &mut flags.network;
        let has_platform = network.platform.is_some();
        let hosts: Vec<_> = programs
            .iter()
            .map(|it| it.placement.hosts.join(","))
            .collect();
        ensure!(
            !has_platform || hosts.iter().all(String::is_empty),
            "with a platform, -hosts is ambiguous: name simulated hosts with -hostfile, and real ones with --machines"
        );
        let machine_file = network.hostfile.take_if(|_| !has_platform);
        let slots = Slots::new(&flags.machines, machine_file.as_deref(), &hosts)?;

        // A program without a mapping of its own has the first that is given.
        let own = programs.iter().map(|program| program.placement.mapping());
        let own: Vec<_> = own.collect::<Result<_>>()?;
        let common = own.iter().flatten().next().cloned().unwrap_or_default();
        let mappings: Vec<_> = own
            .iter()
            .map(|own| own.as_ref().unwrap_or(&common))
            .collect();
        let platform_slots = hostfile_slots(network)?;
        if has_platform && slots.given.is_none() {
            let repeats_hosts = platform_slots.is_some_and(|(slots, hosts)| slots > hosts);
            map_onto_platform(&mappings, repeats_hosts, network)?;
        }

        let count = |index: usize| {
            if let Some(ranks) = programs[index].ranks {
                return Ok(ranks);
            }
            ensure!(
                !mappings[index].counts_by_hardware,
                "ranks for each socket or core (ppr, -npersocket) cannot be counted here: add -n, or use ppr:RANKS:node"
            );
            if programs.len() > 1 && !programs[index].placement.has_ppr() {
                return Ok(1);
            }
            network
                .default_ranks()?
                .map_or_else(|| slots.count(index, mappings[index]), Ok)
        };
        let ranks: Vec<_> = (0..programs.len()).map(count).collect::<Result<_>>()?;
        let total = ranks.iter().sum();
        ensure!(
            RANKS.contains(&total),
            "a job has at most {} ranks, not {total}",
            RANKS.end()
        );

        let per_slot = network.ranks_per_host.unwrap_or(1) as usize;
        let given = platform_slots
            .map(|(slots, _)| slots * per_slot)
            .or(slots.given);
        let system = given.unwrap_or(0).clamp(total, MAX_PROCESSES) as u32;
        let requests: Vec<_> = ranks.iter().copied().zip(mappings).collect();
        let ignored = own.iter().flatten().flat_map(|mapping| &mapping.ignored);
        Ok(Self {
            placement: slots.place(&requests)?,
            universe_size: match flags.universe_size {
                Some(UniverseSize::Number(size)) => Some(size),
                Some(UniverseSize::System) => Some(system),
                Some(UniverseSize::Infinite) => None,
                None => given.map(|_| system),
            },
            ignored: ignored
                .map(|word| format!("`{word}` in --map-by"))
                .collect(),
            ranks,
        })
    }
}

/// How many slots the platform's hostfile has, and on how many hosts.
fn hostfile_slots(network: &NetworkArgs) -> Result<Option<(usize, usize)>> {
    let Some(path) = &network.hostfile else {
        return Ok(None);
    };
    let entries = hostfile::parse(path, &network.files.read(path)?)?;
    let slots = entries.iter().map(|entry| entry.slots.unwrap_or(1)).sum();
    let hosts: HashSet<_> = entries.iter().map(|entry| &entry.name).collect();
    Ok(Some((slots, hosts.len())))
}

/// With a platform and no real machines, the nodes of `-ppn` and `--map-by` are the platform's hosts.
fn map_onto_platform(
    mappings: &[&Mapping],
    repeats_hosts: bool,
    network: &mut NetworkArgs,
) -> Result<()> {
    let (order, per_host) = (mappings[0].order, mappings[0].ranks_per_machine);
    ensure!(
        mappings
            .iter()
            .all(|it| (it.order, it.ranks_per_machine) == (order, per_host)),
        "with a platform, all programs must have the same -ppn and --map-by"
    );
    let per_host = per_host.map(|ranks| ranks as u32);
    ensure!(
        per_host.is_none() || network.ranks_per_host.is_none_or(|it| Some(it) == per_host),
        "-ppn and --ranks-per-host disagree on the ranks of each of the platform's hosts"
    );
    network.ranks_per_host = network.ranks_per_host.or(per_host);
    let shares_hosts = repeats_hosts || network.ranks_per_host > Some(1);
    ensure!(
        !(repeats_hosts && per_host.is_some() || shares_hosts && order != Order::BySlot),
        "-ppn and --map-by cannot rearrange the slots of a platform: list its hosts in the order of the ranks, with -hostfile"
    );
    Ok(())
}
