//! Where the processes run, and how fast they compute there.

use std::collections::BTreeMap;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::Work;

use super::disturbance::Slowdown;
use super::error::NetworkError;
use super::flows::{Flows, Resource};
use super::platform::Platform;
use super::solver::{Capacity, ResourceId};

/// Processes take the slots in turn, `per_slot` at a time, and start over after the last.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The host of each slot. `None` is each host in turn.
    pub slots: Option<Vec<u32>>,
    pub per_slot: u32,
}

/// How a host turns measured time into simulated time.
#[derive(Clone, Copy)]
pub struct Processor {
    /// Simulated seconds for each measured second.
    pub pace: f64,
    /// The resource that its ranks share. `None` if each has a core whose speed never changes.
    pub cores: Option<ResourceId>,
    /// The cores that each rank has for its threads, at least 1, if the host's are given.
    pub share: Option<f64>,
}

pub struct Hosts {
    placement: Placement,
    count: u32,
    /// In flop/s, on the scale of the platform's speeds.
    machine_speed: f64,
    speed_factor: f64,
    /// By host, for those that a rank or a disturbance names.
    processors: Vec<Option<Processor>>,
}

impl Hosts {
    pub fn new(
        platform: &Platform,
        placement: Placement,
        machine_speed: Option<f64>,
        speed_factor: f64,
    ) -> Self {
        let speeds = (0..platform.host_count()).map_while(|host| platform.host(host).speed);
        let first_speed = || speeds.into_iter().find(|&speed| speed > 0.0);
        let machine_speed = machine_speed
            .or_else(first_speed)
            .unwrap_or(Work::DEFAULT_SPEED);
        Self {
            placement,
            count: platform.host_count(),
            machine_speed,
            speed_factor,
            processors: Vec::new(),
        }
    }

    pub fn place_ranks(
        &mut self,
        platform: &Platform,
        ranks: usize,
        slowdowns: &[Slowdown],
        flows: &mut Flows,
    ) -> Result<(), NetworkError> {
        let mut hosts = BTreeMap::<u32, (u32, Vec<&Slowdown>)>::new();
        for rank in 0..ranks as u32 {
            hosts.entry(self.host_of(ProcessId(rank))).or_default().0 += 1;
        }
        platform.check_routes(hosts.keys().copied())?;
        for slowdown in slowdowns {
            hosts
                .entry(platform.host_named(&slowdown.name)?)
                .or_default()
                .1
                .push(slowdown);
        }
        for (host, (ranks, slowdowns)) in hosts {
            let spec = platform.host(host);
            let (mut pace, mut variation) =
                (self.nominal_pace(platform, host), spec.variation.clone());
            for slowdown in slowdowns {
                match slowdown.is_constant() {
                    true => pace /= slowdown.factor,
                    false => variation.factors.push(slowdown.profile()),
                }
            }
            let cores = (ranks > spec.cores || !variation.is_constant()).then(|| {
                let multiples = Capacity {
                    total: spec.cores.into(),
                    per_flow: 1.0,
                };
                let label = || format!("host `{}`", platform.host_name(host));
                flows.add(
                    Resource {
                        nominal: 1.0,
                        multiples,
                    },
                    variation,
                    label,
                )
            });
            self.processors.resize(host as usize, None);
            let share = f64::from(spec.cores) / f64::from(ranks.max(1));
            let share = spec.cores_are_given.then_some(share.max(1.0));
            self.processors.push(Some(Processor { pace, cores, share }));
        }
        Ok(())
    }

    pub fn host_of(&self, process: ProcessId) -> u32 {
        let slot = process.0 / self.placement.per_slot;
        match &self.placement.slots {
            Some(slots) => slots[slot as usize % slots.len()],
            None => slot % self.count,
        }
    }

    pub fn ranks_per_slot(&self) -> u32 {
        self.placement.per_slot
    }

    pub fn processor(&self, platform: &Platform, process: ProcessId) -> Processor {
        let host = self.host_of(process);
        let known = self.processors.get(host as usize).copied().flatten();
        known.unwrap_or_else(|| Processor {
            pace: self.nominal_pace(platform, host),
            cores: None,
            share: Some(platform.host(host))
                .filter(|it| it.cores_are_given)
                .map(|it| it.cores.into()),
        })
    }

    /// How long the work would take on the real machine.
    pub fn measured_seconds(&self, platform: &Platform, process: ProcessId, work: Work) -> f64 {
        match work {
            Work::OnMachine(span) => span.seconds(),
            Work::Flops(flops) => flops / self.machine_speed,
            Work::OnHost(span) => {
                span.seconds()
                    / (self.nominal_pace(platform, self.host_of(process)) * self.speed_factor)
            }
        }
    }

    fn nominal_pace(&self, platform: &Platform, host: u32) -> f64 {
        // A host of speed 0 is always off by its variation, so its pace only needs to be finite.
        let speed = platform.host(host).speed.filter(|&speed| speed > 0.0);
        speed.map_or(1.0, |speed| self.machine_speed / speed) / self.speed_factor
    }
}
