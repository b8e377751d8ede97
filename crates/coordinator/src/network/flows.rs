//! The flows under way, on resources whose capacity may change with time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smpi_mpi_core::time::Moment;

use super::error::NetworkError;
use super::profile::Variation;
use super::solver::{Capacity, Demand, Hop, ResourceId, Solver};

/// A link, or the cores of a host.
pub struct Resource {
    pub nominal: f64,
    /// The capacity, in multiples of the present value.
    pub multiples: Capacity,
}

impl Resource {
    fn capacity(&self, value: f64) -> Capacity {
        let times = |multiple: f64| {
            if multiple.is_finite() {
                multiple * value
            } else {
                multiple
            }
        };
        Capacity {
            total: times(self.multiples.total),
            per_flow: times(self.multiples.per_flow),
        }
    }
}

struct Varying {
    resource: Resource,
    variation: Variation,
    /// Such as "link `wan`".
    label: String,
    /// Whether the solver has the present capacity. Changes are events only while a flow uses the
    /// resource: otherwise a periodic profile would make events for ever, and hide a deadlock.
    tracked: bool,
}

#[derive(Default)]
pub struct Flows {
    solver: Solver,
    varying: FxHashMap<ResourceId, Varying>,
    changes: BinaryHeap<Reverse<(Moment, ResourceId)>>,
    failure: Option<NetworkError>,
}

impl Flows {
    pub fn allow_approximation(&mut self, is_allowed: bool) {
        self.solver.may_approximate = is_allowed;
    }

    pub fn add(
        &mut self,
        resource: Resource,
        variation: Variation,
        label: impl FnOnce() -> String,
    ) -> ResourceId {
        let id = self
            .solver
            .add_resource(resource.capacity(resource.nominal));
        if !variation.is_constant() {
            self.varying.insert(
                id,
                Varying {
                    resource,
                    variation,
                    label: label(),
                    tracked: false,
                },
            );
        }
        id
    }

    /// The first moment from `now` on at which all these resources are up.
    pub fn up_from(&self, hops: &[Hop], now: Moment) -> Result<Moment, NetworkError> {
        hops.iter()
            .filter_map(|hop| self.varying.get(&hop.resource))
            .try_fold(now, |at, varying| {
                varying
                    .variation
                    .up_from(at)
                    .ok_or_else(|| varying.down_forever(at))
            })
    }

    /// `varies` says whether the capacity of any of the hops may change with time.
    pub fn start(&mut self, now: Moment, hops: &[Hop], varies: bool, demand: Demand, token: u64) {
        for hop in hops.iter().filter(|_| varies) {
            if self
                .varying
                .get(&hop.resource)
                .is_some_and(|varying| !varying.tracked)
            {
                self.track(hop.resource, now);
            }
        }
        self.solver.start(now, hops, demand, token);
    }

    pub fn next_event(&mut self) -> Option<Moment> {
        if self.failure.is_some() {
            return None;
        }
        while let Some(&Reverse((_, id))) = self.changes.peek()
            && !self.solver.is_used(id)
        {
            self.changes.pop();
            self.stop_tracking(id);
        }
        let change = self.changes.peek().map(|&Reverse((at, _))| at);
        self.solver.next_end().into_iter().chain(change).min()
    }

    pub fn advance(&mut self, now: Moment, finished: &mut Vec<u64>) {
        self.solver.advance(now, finished);
        while let Some(&Reverse((at, id))) = self.changes.peek()
            && at <= now
        {
            self.changes.pop();
            if self.solver.is_used(id) {
                self.track(id, now)
            } else {
                self.stop_tracking(id)
            }
        }
    }

    pub fn has_flows(&self) -> bool {
        self.solver.has_flows()
    }

    pub fn failure(&self) -> Option<NetworkError> {
        self.failure.clone()
    }

    /// Brings the capacity of a resource that a flow needs up to date.
    fn track(&mut self, id: ResourceId, now: Moment) {
        let Some(varying) = self.varying.get_mut(&id) else {
            return;
        };
        varying.tracked = true;
        let value = varying.variation.at(varying.resource.nominal, now);
        self.solver
            .set_capacity(now, id, varying.resource.capacity(value));
        let next = if value > 0.0 {
            varying.variation.next_change(now)
        } else {
            varying.variation.up_from(now)
        };
        match next {
            Some(at) => self.changes.push(Reverse((at, id))),
            None if value > 0.0 => {}
            None => self.failure = Some(varying.down_forever(now)),
        }
    }

    fn stop_tracking(&mut self, id: ResourceId) {
        self.varying
            .entry(id)
            .and_modify(|varying| varying.tracked = false);
    }
}

impl Varying {
    fn down_forever(&self, at: Moment) -> NetworkError {
        NetworkError::DownForever {
            resource: self.label.clone(),
            at,
        }
    }
}
