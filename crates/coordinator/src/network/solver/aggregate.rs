//! Joins flows with the same route, weight and cap into an *aggregate*, which the rest of the
//! solver treats as one flow of their total weight. Such flows always have the same rate. When
//! their bottleneck changes, the aggregate moves in one step instead of one for each flow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Demand, Flow, Hop, Solver};

/// With fewer flows on a route's first resource, looking for an aggregate is not worth its cost.
pub(super) const MIN_USERS: u32 = 32;

/// The `Flow` that holds it has the token and the work of the member that ends first.
#[derive(Default)]
pub(super) struct Aggregate {
    /// Its key in `Solver::aggregates`.
    pub key: Option<u64>,
    /// When the first member ends, as the work done by each member since the aggregate formed.
    goal: f64,
    /// The goals and tokens of the other members.
    others: BinaryHeap<Reverse<(u64, u64)>>,
}

impl Flow {
    pub(super) fn members(&self) -> f64 {
        (1 + self.aggregate.others.len()) as f64
    }

    fn matches(&self, hops: &[Hop], demand: Demand) -> bool {
        let steps = &self.steps[..self.steps.len() - usize::from(self.capped)];
        let route = steps.iter().map(|step| (step.resource, step.load));
        route.eq(hops.iter().map(|hop| (hop.resource.0, hop.load)))
            && (self.demand.weight, self.demand.cap) == (demand.weight, demand.cap)
    }
}

impl Solver {
    /// `None` if the route has too few flows.
    pub(super) fn aggregate_key(&self, hops: &[Hop], demand: Demand) -> Option<u64> {
        (self.resources[hops.first()?.resource.0 as usize].users >= MIN_USERS).then(|| {
            let terms = FxBuildHasher.hash_one([demand.weight, demand.cap].map(f64::to_bits));
            let mix = |key, hop: &Hop| FxBuildHasher.hash_one((key, hop.resource));
            hops.iter().fold(terms, mix)
        })
    }

    pub(super) fn start_aggregate(&mut self, key: u64, id: u32) {
        let flow = &mut self.flows[id as usize];
        (flow.aggregate.key, flow.aggregate.goal) = (Some(key), flow.demand.work);
        self.aggregates.insert(key, id);
    }

    pub(super) fn find_aggregate(&self, key: u64, hops: &[Hop], demand: Demand) -> Option<u32> {
        let id = self.aggregates.get(&key).copied();
        id.filter(|id| self.flows[*id as usize].matches(hops, demand))
    }

    pub(super) fn join_aggregate(&mut self, id: u32, work: f64, mut token: u64) {
        if self.flows[id as usize].attached {
            self.flows[id as usize].demand.work = self.detach(id);
            self.arrivals.push(id);
        }
        let flow = &mut self.flows[id as usize];
        let mut goal = (flow.aggregate.goal - flow.demand.work).max(0.0) + work;
        if goal < flow.aggregate.goal {
            std::mem::swap(&mut goal, &mut flow.aggregate.goal);
            std::mem::swap(&mut token, &mut flow.token);
            flow.demand.work = work;
        }
        flow.aggregate.others.push(Reverse((goal.to_bits(), token)));
        self.recount(id, 1);
    }

    /// Ends a detached flow. In an aggregate, ends only the members that have no work left.
    pub(super) fn end_first_members(&mut self, id: u32, finished: &mut Vec<u64>) {
        while let Some(Reverse((goal, token))) = self.flows[id as usize].aggregate.others.pop() {
            self.recount(id, -1);
            let (flow, goal) = (&mut self.flows[id as usize], f64::from_bits(goal));
            finished.push(std::mem::replace(&mut flow.token, token));
            flow.demand.work = goal - std::mem::replace(&mut flow.aggregate.goal, goal);
            if flow.demand.work > 0.0 {
                return self.arrivals.push(id);
            }
        }
        if let Some(key) = self.flows[id as usize].aggregate.key.take() {
            self.aggregates.remove(&key);
        }
        finished.push(self.release(id, false));
    }

    /// Updates the resources and the cap after `change` members have joined or left.
    fn recount(&mut self, id: u32, change: i32) {
        self.drop_cap(id);
        let flow = &self.flows[id as usize];
        for step in &flow.steps {
            let resource = &mut self.resources[step.resource as usize];
            resource.users = resource.users.strict_add_signed(change);
            resource.weight += f64::from(change) * step.load * flow.demand.weight;
        }
        self.renew_cap(id);
    }
}
