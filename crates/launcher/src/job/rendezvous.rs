//! Starts the agents, and finds addresses at which the machines can reach each other.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use smpi_mpi_core::time::Span;
use tokio::time::{Instant, timeout_at};

use super::Event;
use super::link::Link;
use super::roster::Failure;
use super::supervisor::Supervisor;
use crate::agent::addresses::{candidates, network_stack};
use crate::agent::probe::{Probe, Watched};
use crate::agent::protocol::{Order, Report};
use crate::machines::starter;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

pub struct Addresses {
    pub launcher: IpAddr,
    pub machines: Vec<IpAddr>,
}

impl Supervisor<'_> {
    pub async fn start_agents(&mut self) -> Result<Addresses, Failure> {
        let (flags, placement) = (&self.options.flags.machines, &self.options.placement);
        let on_one_machine = self.open_links().await?;
        if placement.is_local() {
            return Ok(Addresses {
                launcher: LOOPBACK,
                machines: vec![LOOPBACK; self.links.len()],
            });
        }
        let candidates = match (&flags.interface, on_one_machine) {
            (None, true) => vec![LOOPBACK],
            (interface, _) => candidates(interface.as_deref())?,
        };
        self.agree_on_addresses(&candidates).await
    }

    /// Starts every agent and waits for its answer. True if all share our loopback interface.
    async fn open_links(&mut self) -> Result<bool, Failure> {
        let (flags, placement) = (&self.options.flags.machines, &self.options.placement);
        let machines = placement.machines();
        let limit = match placement.is_local() || flags.start_timeout.is_zero() {
            true => Duration::from_secs(u32::MAX.into()),
            false => flags.start_timeout,
        };
        let (users_file_limit, ours) = (crate::agent::raise_file_limit(), network_stack());
        let mut shared = ours.is_some();
        // The machines that have not answered yet. The first has the earliest deadline.
        let mut deadlines = BTreeMap::<usize, Instant>::new();
        loop {
            let logins = deadlines
                .keys()
                .filter(|&&index| machines[index].needs_login());
            let (index, has_room) = (self.links.len(), logins.count() < flags.max_logins);
            if let Some(machine) = machines.get(index).filter(|_| has_room) {
                let link = starter::command(machine, flags, users_file_limit)
                    .and_then(|command| Link::open(index, command, self.sender.clone()))
                    .map_err(|error| self.machine_failure(index, format!("{error:#}")))?;
                link.send(Order::Environment(starter::environment(machine)));
                self.links.push(link);
                deadlines.insert(index, Instant::now() + limit);
                continue;
            }
            let Some((&late, &deadline)) = deadlines.first_key_value() else {
                return Ok(shared);
            };
            match timeout_at(deadline, self.next_event()).await {
                Ok(Event::Report(machine, Report::Ready { network_stack })) => {
                    self.links[machine].is_ready = true;
                    deadlines.remove(&machine);
                    shared &= network_stack == ours;
                }
                Ok(event) => self.handle(event)?,
                Err(_) => {
                    let limit = Span::from(limit);
                    let cause = format!(
                        "no answer within {limit}: is it down? (--start-timeout allows longer)"
                    );
                    return Err(self.machine_failure(late, cause));
                }
            }
        }
    }

    /// Every agent tries every address of ours, and the first that all have reached is taken.
    async fn agree_on_addresses(&mut self, candidates: &[IpAddr]) -> Result<Addresses, Failure> {
        let ports = self.options.flags.machines.ports.clone();
        let mut probes = Probe::open_all(&self.credentials, candidates.iter().copied(), &ports)?;
        for link in &self.links {
            let (credentials, ports) = (self.credentials.clone(), ports.clone());
            let candidates = probes.iter().map(Probe::address).collect();
            link.send(Order::Reach {
                credentials,
                candidates,
                ports,
            });
        }
        let deadline = Instant::now() + Watched::Machine.timeout();
        let mut reached: HashMap<SocketAddr, HashMap<usize, SocketAddr>> = HashMap::new();
        let launcher = loop {
            match timeout_at(deadline, self.next_event()).await {
                Ok(Event::Report(machine, Report::Reached { launcher, from })) => {
                    let machines = reached.entry(launcher).or_default();
                    machines.insert(machine, from);
                    if machines.len() == self.links.len() {
                        break launcher;
                    }
                }
                Ok(event) => self.handle(event)?,
                Err(_) => return Err(self.explain_disagreement(&probes, &reached)),
            }
        };
        let agents: Vec<_> = (0..self.links.len())
            .map(|machine| reached[&launcher][&machine])
            .collect();
        tracing::debug!("the launcher is at {launcher}, and the agents at {agents:?}");

        probes.retain(|probe| probe.address() == launcher);
        for (machine, link) in self.links.iter().enumerate() {
            link.send(Order::Watch {
                launcher,
                peers: agents[..machine].to_vec(),
            });
            let (lost, events) = (
                probes[0].watch(agents[machine], Watched::Machine),
                self.sender.clone(),
            );
            tokio::spawn(async move {
                events
                    .send(Event::Unreachable {
                        machine,
                        cause: lost.await,
                    })
                    .is_ok()
            });
        }
        self.probe = probes.pop();
        Ok(Addresses {
            launcher: launcher.ip(),
            machines: agents.iter().map(SocketAddr::ip).collect(),
        })
    }

    /// Names a machine that has not reached the address that most machines have reached.
    fn explain_disagreement(
        &self,
        probes: &[Probe],
        reached: &HashMap<SocketAddr, HashMap<usize, SocketAddr>>,
    ) -> Failure {
        let best = reached.values().max_by_key(|machines| machines.len());
        let is_missing = |machine: &usize| best.is_none_or(|best| !best.contains_key(machine));
        let machine = (0..self.links.len()).find(is_missing).unwrap_or(0);
        let failed: Vec<_> = (probes.iter().map(Probe::address))
            .filter(|address| {
                reached
                    .get(address)
                    .is_none_or(|machines| !machines.contains_key(&machine))
            })
            .map(|address| address.to_string())
            .collect();
        // It may be cut off altogether by now, and then could not answer the order to stop.
        self.links[machine].abandon();
        let advice = "is UDP blocked? (--ports and --interface choose what to use)";
        self.machine_failure(
            machine,
            format!(
                "it cannot reach the launcher at {}: {advice}",
                failed.join(" or ")
            ),
        )
    }
}
