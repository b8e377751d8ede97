//! Weighted max-min sharing of resources among flows, kept up to date as flows come and go.
//!
//! Each flow is a *member* of its bottleneck, the resource that limits its rate. A member's rate
//! is its weight times the bottleneck's *level*, the fair share per unit of weight. A bottleneck
//! counts the work done per unit of weight, and orders its members by the count at which each
//! ends. So changing a level takes the same time for one member as for a million.
//!
//! `sharing` finds the levels. A *lone* flow, which shares no resource, has a fixed rate and is
//! nobody's member.

mod aggregate;
mod heap;
mod sharing;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smpi_mpi_core::time::{Moment, Span};

use aggregate::Aggregate;
use heap::{Heap, Positions};

const PICOS_PER_SECOND: f64 = 1e12;
/// Stands for an infinite capacity, and keeps the arithmetic finite.
const UNLIMITED: f64 = 1e30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId(u32);

/// A resource that a flow uses, and the load that each unit of its rate puts there.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub resource: ResourceId,
    pub load: f64,
}

/// What a resource offers, in work per second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    pub total: f64,
    pub per_flow: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub work: f64,
    pub weight: f64,
    /// The flow's own limit on its rate.
    pub cap: f64,
}

#[derive(Default)]
struct Resource {
    capacity: f64,
    per_flow: f64,
    users: u32,
    /// The only user, if that flow is alone on all its resources.
    lone: Option<u32>,
    /// The sum of weight times load over the users, unless the only one is lone.
    weight: f64,

    /// The cells of the flows that cross this resource.
    crossing: Vec<u32>,
    /// The load if every level stood at its ceiling.
    reserved: f64,
    /// Whether the resource may be full. `load` is kept up to date only while it is.
    watched: bool,
    load: f64,
    /// While watched: an upper bound on the levels of other bottlenecks whose flows cross it.
    highest: f64,
    /// The sum of weight times load over its own members.
    own_weight: f64,
    /// How many more corrections may use these running sums. Then they are added up anew, which
    /// clears their rounding errors.
    corrections_left: u32,
    queued: bool,

    /// Keyed by the progress at which they end.
    members: Heap,
    /// The cells of the members, those on watched resources first.
    cells: Vec<CellSummary>,
    watched_cells: usize,
    level: f64,
    ceiling: f64,
    /// Work done per unit of weight, as of `since`.
    progress: f64,
    since: Moment,
    end_is_stale: bool,
}

/// The members of `bottleneck` that cross `resource`: one cell of the sparse matrix of loads.
#[derive(Default)]
struct Cell {
    bottleneck: u32,
    resource: u32,
    weight: f64,
    /// Each with the index of its hop.
    flows: Vec<(u32, u32)>,
    in_bottleneck: u32,
    in_resource: u32,
}

/// The fields of a cell that `set_level` reads, copied so that it reads them from one array.
#[derive(Clone, Copy)]
struct CellSummary {
    cell: u32,
    resource: u32,
    weight: f64,
}

#[derive(Clone, Copy)]
struct Step {
    resource: u32,
    load: f64,
    cell: u32,
    in_cell: u32,
}

#[derive(Default)]
struct Flow {
    token: u64,
    demand: Demand,
    steps: Vec<Step>,
    /// Whether the last step is a private resource whose capacity is the flow's cap.
    capped: bool,
    aggregate: Aggregate,
    /// Whether it is a member of its bottleneck.
    attached: bool,
    bottleneck: u32,
    started: Moment,
    lone_rate: f64,
}

#[derive(Default)]
pub struct Solver {
    now: Moment,
    resources: Vec<Resource>,
    flows: Vec<Flow>,
    cells: Vec<Cell>,
    cell_index: FxHashMap<(u32, u32), u32>,
    aggregates: FxHashMap<u64, u32>,
    free_caps: Vec<u32>,
    free_flows: Vec<u32>,
    free_cells: Vec<u32>,

    /// Lone flows, and bottlenecks, by the moment of their next end.
    lone_ends: Heap,
    member_ends: Heap,
    flow_positions: Positions,
    resource_positions: Positions,

    /// Flows that have no bottleneck yet.
    arrivals: Vec<u32>,
    /// Resources whose level may be wrong, lowest level first.
    unsettled: BinaryHeap<Reverse<(u64, u32)>>,
    /// Bottlenecks whose entry in `member_ends` is out of date.
    stale_ends: Vec<u32>,
    pub may_approximate: bool,
    tolerance: f64,
    scratch: sharing::Scratch,
}

impl Solver {
    pub fn add_resource(&mut self, capacity: Capacity) -> ResourceId {
        self.resource_positions.add_id();
        self.resources.push(Resource {
            capacity: capacity.total.min(UNLIMITED),
            per_flow: capacity.per_flow,
            ..Resource::default()
        });
        ResourceId(self.resources.len() as u32 - 1)
    }

    pub fn is_used(&self, resource: ResourceId) -> bool {
        self.resources[resource.0 as usize].users > 0
    }

    pub fn has_flows(&self) -> bool {
        self.flows.len() > self.free_flows.len()
    }

    pub fn set_capacity(&mut self, now: Moment, ResourceId(id): ResourceId, capacity: Capacity) {
        self.move_to(now);
        self.start_sharing(id);
        let resource = &mut self.resources[id as usize];
        resource.capacity = capacity.total.min(UNLIMITED);
        if resource.per_flow != capacity.per_flow {
            resource.per_flow = capacity.per_flow;
            while let Some(&cell) = self.resources[id as usize].crossing.last() {
                let (flow, _) = self.cells[cell as usize].flows[0];
                self.flows[flow as usize].demand.work = self.detach(flow);
                self.arrivals.push(flow);
            }
            for index in 0..self.arrivals.len() {
                self.renew_cap(self.arrivals[index]);
            }
        }
        self.review(id);
    }

    /// `hops` must not name a resource twice.
    pub fn start(&mut self, now: Moment, hops: &[Hop], demand: Demand, token: u64) {
        self.move_to(now);
        let key = self.aggregate_key(hops, demand);
        if let Some(id) = key.and_then(|key| self.find_aggregate(key, hops, demand)) {
            return self.join_aggregate(id, demand.work, token);
        }
        let id = self.free_flows.pop().unwrap_or_else(|| {
            self.flow_positions.add_id();
            self.flows.push(Flow::default());
            self.flows.len() as u32 - 1
        });
        let flow = &mut self.flows[id as usize];
        let (mut alone, mut rate) = (true, demand.cap);
        for &Hop {
            resource: ResourceId(resource),
            load,
        } in hops
        {
            flow.steps.push(Step {
                resource,
                load,
                cell: 0,
                in_cell: 0,
            });
            let resource = &mut self.resources[resource as usize];
            alone &= resource.users == 0;
            resource.users += 1;
            rate = rate.min(resource.capacity.min(resource.per_flow) / load);
        }
        (flow.token, flow.demand, flow.started, flow.lone_rate) = (token, demand, now, rate);

        if alone && rate > 0.0 {
            for hop in hops {
                self.resources[hop.resource.0 as usize].lone = Some(id);
            }
            let end = now + time_for(demand.work, rate);
            self.lone_ends.set(id, end.0, &mut self.flow_positions);
        } else {
            hops.iter()
                .for_each(|hop| self.start_sharing(hop.resource.0));
            self.arrive(id);
            key.into_iter()
                .for_each(|key| self.start_aggregate(key, id));
        }
    }

    /// When the next flow ends, if nothing changes until then.
    pub fn next_end(&mut self) -> Option<Moment> {
        self.share();
        let ends = [self.lone_ends.first(), self.member_ends.first()];
        ends.into_iter().flatten().map(|(end, _)| Moment(end)).min()
    }

    /// Moves to `now`, which is not past the next end, and appends the flows that end then.
    pub fn advance(&mut self, now: Moment, finished: &mut Vec<u64>) {
        self.share();
        self.now = now;
        while let Some((_, flow)) = self.lone_ends.first().filter(|&(end, _)| end <= now.0) {
            self.lone_ends.remove(flow, &mut self.flow_positions);
            finished.push(self.release(flow, true));
        }
        while let Some((_, id)) = self.member_ends.first().filter(|&(end, _)| end <= now.0) {
            self.member_ends.remove(id, &mut self.resource_positions);
            // The first member ends now, even if rounding has left it a little work.
            let mut due = self.resources[id as usize]
                .members
                .first()
                .map(|(_, flow)| flow);
            while let Some(flow) = due {
                self.detach(flow);
                self.end_first_members(flow, finished);
                let next = self.resources[id as usize].next_end();
                due = next.filter(|&(end, _)| end <= now).map(|(_, flow)| flow);
            }
        }
    }

    /// Shares before the time moves, so that earlier changes apply from the moment they were made.
    fn move_to(&mut self, now: Moment) {
        if now > self.now {
            self.share();
            self.now = now;
        }
    }

    /// If `resource` has a lone user, makes that flow take part in sharing.
    fn start_sharing(&mut self, resource: u32) {
        let Some(id) = self.resources[resource as usize].lone else {
            return;
        };
        self.lone_ends.remove(id, &mut self.flow_positions);
        let flow = &mut self.flows[id as usize];
        let done = flow.lone_rate * (self.now - flow.started).seconds();
        flow.demand.work = (flow.demand.work - done).max(0.0);
        for step in &flow.steps {
            self.resources[step.resource as usize].lone = None;
        }
        self.arrive(id);
    }

    fn arrive(&mut self, id: u32) {
        let flow = &self.flows[id as usize];
        for step in &flow.steps {
            self.resources[step.resource as usize].weight += step.load * flow.demand.weight;
        }
        self.renew_cap(id);
        self.arrivals.push(id);
    }

    /// Gives a flow with a finite cap a resource of that capacity, so that caps need no rules
    /// of their own.
    fn renew_cap(&mut self, id: u32) {
        self.drop_cap(id);
        let flow @ Flow { steps, demand, .. } = &self.flows[id as usize];
        let per_flow = |step: &Step| self.resources[step.resource as usize].per_flow / step.load;
        let (cap, weight) = (
            steps.iter().map(per_flow).fold(demand.cap, f64::min) * flow.members(),
            demand.weight * flow.members(),
        );
        if cap.is_infinite() {
            return;
        }
        let unlimited = Capacity {
            total: UNLIMITED,
            per_flow: f64::INFINITY,
        };
        let resource = self
            .free_caps
            .pop()
            .unwrap_or_else(|| self.add_resource(unlimited).0);
        let own = &mut self.resources[resource as usize];
        (own.capacity, own.weight) = (cap, weight);
        let flow = &mut self.flows[id as usize];
        flow.steps.push(Step {
            resource,
            load: 1.0,
            cell: 0,
            in_cell: 0,
        });
        flow.capped = true;
    }

    fn drop_cap(&mut self, id: u32) {
        let flow = &mut self.flows[id as usize];
        if std::mem::take(&mut flow.capped) {
            self.free_caps
                .extend(flow.steps.pop().map(|step| step.resource));
        }
    }

    fn release(&mut self, id: u32, alone: bool) -> u64 {
        self.drop_cap(id);
        let flow = &mut self.flows[id as usize];
        for step in flow.steps.drain(..) {
            let resource = &mut self.resources[step.resource as usize];
            resource.users -= 1;
            resource.lone = None;
            resource.weight = match alone || resource.users == 0 {
                true => 0.0,
                false => resource.weight - step.load * flow.demand.weight,
            };
        }
        self.free_flows.push(id);
        flow.token
    }
}

impl Resource {
    fn next_end(&self) -> Option<(Moment, u32)> {
        let (goal, flow) = self.members.first().filter(|_| self.level > 0.0)?;
        let left = f64::from_bits(goal) - self.progress;
        Some((self.since + time_for(left, self.level), flow))
    }
}

fn time_for(work: f64, rate: f64) -> Span {
    Span((work / rate * PICOS_PER_SECOND + 0.5) as u64)
}
