//! Joins equal flows on one crowded route into a *convoy*, which the rest of the solver takes for
//! one heavier flow. They always run at one rate, and where links are equally narrow their
//! bottleneck keeps changing, which would otherwise move them all, one by one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Demand, Flow, Hop, Solver};

/// With fewer flows on a route's first resource, looking for a convoy is not worth its cost.
pub(super) const CROWD: u32 = 32;

/// A flow's token and work are those of its leader, the member that ends first.
#[derive(Default)]
pub(super) struct Convoy {
    /// Under which the solver lists it.
    pub key: Option<u64>,
    /// The work that each member will have done, since the convoy formed, when the leader ends.
    goal: f64,
    /// The others' goals and tokens.
    followers: BinaryHeap<Reverse<(u64, u64)>>,
}

impl Flow {
    pub(super) fn members(&self) -> f64 {
        (1 + self.convoy.followers.len()) as f64
    }

    fn is_like(&self, hops: &[Hop], demand: Demand) -> bool {
        let steps = &self.steps[..self.steps.len() - usize::from(self.capped)];
        let route = steps.iter().map(|step| (step.resource, step.load));
        route.eq(hops.iter().map(|hop| (hop.resource.0, hop.load)))
            && (self.demand.weight, self.demand.cap) == (demand.weight, demand.cap)
    }
}

impl Solver {
    /// `None` if the route is not crowded.
    pub(super) fn convoy_key(&self, hops: &[Hop], demand: Demand) -> Option<u64> {
        (self.resources[hops.first()?.resource.0 as usize].users >= CROWD).then(|| {
            let terms = FxBuildHasher.hash_one([demand.weight, demand.cap].map(f64::to_bits));
            let mix = |key, hop: &Hop| FxBuildHasher.hash_one((key, hop.resource));
            hops.iter().fold(terms, mix)
        })
    }

    pub(super) fn found_convoy(&mut self, key: u64, id: u32) {
        let flow = &mut self.flows[id as usize];
        (flow.convoy.key, flow.convoy.goal) = (Some(key), flow.demand.work);
        self.convoys.insert(key, id);
    }

    pub(super) fn find_convoy(&self, key: u64, hops: &[Hop], demand: Demand) -> Option<u32> {
        let id = self.convoys.get(&key).copied();
        id.filter(|id| self.flows[*id as usize].is_like(hops, demand))
    }

    pub(super) fn join_convoy(&mut self, id: u32, work: f64, mut token: u64) {
        if self.flows[id as usize].attached {
            self.flows[id as usize].demand.work = self.detach(id);
            self.arrivals.push(id);
        }
        let flow = &mut self.flows[id as usize];
        let mut goal = (flow.convoy.goal - flow.demand.work).max(0.0) + work;
        if goal < flow.convoy.goal {
            std::mem::swap(&mut goal, &mut flow.convoy.goal);
            std::mem::swap(&mut token, &mut flow.token);
            flow.demand.work = work;
        }
        flow.convoy.followers.push(Reverse((goal.to_bits(), token)));
        self.recount(id, 1);
    }

    /// Ends the leader of a detached flow, and all that end with it.
    pub(super) fn end_leaders(&mut self, id: u32, finished: &mut Vec<u64>) {
        while let Some(Reverse((goal, token))) = self.flows[id as usize].convoy.followers.pop() {
            self.recount(id, -1);
            let (flow, goal) = (&mut self.flows[id as usize], f64::from_bits(goal));
            finished.push(std::mem::replace(&mut flow.token, token));
            flow.demand.work = goal - std::mem::replace(&mut flow.convoy.goal, goal);
            if flow.demand.work > 0.0 {
                return self.arrivals.push(id);
            }
        }
        if let Some(key) = self.flows[id as usize].convoy.key.take() {
            self.convoys.remove(&key);
        }
        finished.push(self.release(id, false));
    }

    /// A member has come or gone.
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
