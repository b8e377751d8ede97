//! Finds each flow's bottleneck and each bottleneck's level.
//!
//! The shares are max-min fair when no resource is overloaded, every bottleneck is full, and no
//! flow crosses a bottleneck whose level is below that of its own. *Settling* a resource makes
//! this true there, given the levels elsewhere, and may unsettle others. The process ends because
//! the lowest level of the solution is final once its resource has settled, and then the next.
//!
//! Most resources have room to spare. A bottleneck reserves room on them for a *ceiling* above
//! its level, and does not update them until the level passes that ceiling. A resource whose
//! reservations exceed its capacity is *watched*: each change of a level updates its load.

use std::cmp::Reverse;
use std::mem::take;

use super::{Cell, CellSummary, Resource, Solver};

/// Levels with a smaller relative difference are equal, so that rounding moves no flow.
const TOLERANCE: f64 = 1e-11;
/// Where each of many flows starts and ends by itself, exact levels would all move each time. A
/// solver that may approximate lets small changes die out, at this tolerance.
const COARSE_TOLERANCE: f64 = 5e-3;
const MANY_FLOWS: usize = 512;
/// A new ceiling is this many times its level.
const HEADROOM: f64 = 1.25;
/// A ceiling that is more than this many times its level is lowered.
const MAX_HEADROOM: f64 = 1.6;
/// A resource stays watched until its reservations fall below this part of its capacity.
const UNWATCH_BELOW: f64 = 0.9;

/// How often a level is corrected from running sums, before they are added up anew.
const MAX_CORRECTIONS: u32 = 32;

/// Buffers that keep their memory between uses.
#[derive(Default)]
pub struct Scratch {
    /// Cells, each with its bottleneck's level.
    faster: Vec<(f64, u32)>,
    to_limit: Vec<u32>,
    affected: Vec<u32>,
}

impl Resource {
    /// The level if all its users were its members. Its real level cannot be lower.
    fn equal_share(&self) -> f64 {
        self.capacity / self.weight.max(1e-30)
    }
}

impl Solver {
    pub(super) fn share(&mut self) {
        if self.arrivals.is_empty() && self.unsettled.is_empty() && self.stale_ends.is_empty() {
            return;
        }
        let has_many_flows = self.flows.len() - self.free_flows.len() > MANY_FLOWS;
        self.tolerance = match self.may_approximate && has_many_flows {
            true => COARSE_TOLERANCE,
            false => TOLERANCE,
        };
        for index in 0..self.arrivals.len() {
            self.admit(self.arrivals[index]);
        }
        self.arrivals.clear();

        let max_steps = 64 * (self.resources.len() + 16);
        let mut settled = 0;
        while let Some(Reverse((_, id))) = self.unsettled.pop() {
            if !self.correct(id) {
                self.settle(id);
            }
            self.resources[id as usize].queued = false;
            settled += 1;
            if settled == max_steps {
                // This many steps mean that rounding makes tied levels unsettle each other in turn.
                (self.tolerance, settled) = (self.tolerance * 2.0, 0);
            }
        }

        while let Some(id) = self.stale_ends.pop() {
            let resource = &mut self.resources[id as usize];
            resource.end_is_stale = false;
            match resource.next_end() {
                Some((end, _)) => self
                    .member_ends
                    .set(id, end.0, &mut self.resource_positions),
                None => drop(self.member_ends.remove(id, &mut self.resource_positions)),
            }
        }
    }

    /// Guesses a new flow's bottleneck. Settling corrects a wrong guess.
    fn admit(&mut self, id: u32) {
        let flow = &self.flows[id as usize];
        let share = |resource: u32| {
            let crossed = &self.resources[resource as usize];
            let is_new = crossed.members.is_empty();
            (crossed.equal_share().to_bits(), is_new, resource)
        };
        let (level, is_new, bottleneck) =
            (flow.steps.iter().map(|step| share(step.resource)).min())
                .expect("a flow that is not alone has a resource");
        let work = flow.demand.work;
        // The level drops at once. Otherwise a second resource that is equally narrow would find
        // itself overloaded, and take over all the members at each arrival.
        let level = f64::from_bits(level);
        if is_new || level < self.resources[bottleneck as usize].level {
            self.set_level(bottleneck, level);
        }
        self.attach(id, bottleneck, work);
    }

    /// Settles a bottleneck from its running sums alone. False if the change is too large for that.
    fn correct(&mut self, id: u32) -> bool {
        let resource = &mut self.resources[id as usize];
        if resource.corrections_left == 0 || resource.members.is_empty() {
            return false;
        }
        let rise = (resource.capacity - resource.load) / resource.own_weight;
        let level = resource.level + rise;
        let is_small =
            rise.abs() < resource.level / 4.0 && resource.highest <= level * (1.0 + self.tolerance);
        if is_small {
            resource.corrections_left -= 1;
            if rise.abs() > level * self.tolerance {
                self.set_level(id, level);
            }
        }
        is_small
    }

    fn settle(&mut self, id: u32) {
        let resource = &self.resources[id as usize];
        let (capacity, old_level) = (resource.capacity, resource.level);
        let (mut own, mut others, mut reserved, mut highest) = (0.0, 0.0, 0.0, 0.0_f64);
        for &cell in &resource.crossing {
            let cell = &self.cells[cell as usize];
            let bottleneck = &self.resources[cell.bottleneck as usize];
            reserved += cell.weight * bottleneck.ceiling;
            if cell.bottleneck == id {
                own = cell.weight;
            } else {
                others += cell.weight * bottleneck.level;
                highest = highest.max(bottleneck.level);
            }
        }
        let resource = &mut self.resources[id as usize];
        (resource.reserved, resource.load) = (reserved, others + own * old_level);
        (resource.highest, resource.corrections_left) = (highest, MAX_CORRECTIONS);

        let margin = 1.0 + self.tolerance;
        let is_bottleneck = !resource.members.is_empty();
        if !is_bottleneck && others <= capacity * margin {
            return;
        }
        let mut level = level_that_fills(capacity - others, own);
        if highest > level * margin {
            level = self.choose_flows_to_limit(id, own, level * margin);
        }
        if !is_bottleneck || level > old_level * margin || level * margin < old_level {
            self.set_level(id, level);
        }
        while let Some(flow) = self.scratch.to_limit.pop() {
            let work = self.detach(flow);
            self.attach(flow, id, work);
        }
    }

    /// Lists the flows that `id` must slow down to its level, and returns that level.
    fn choose_flows_to_limit(&mut self, id: u32, mut own: f64, lowest_level: f64) -> f64 {
        let resource = &self.resources[id as usize];
        let Scratch {
            faster, to_limit, ..
        } = &mut self.scratch;
        let load = |&(level, cell): &(f64, u32)| level * self.cells[cell as usize].weight;
        let mut room = resource.capacity;
        faster.clear();
        for &cell in &resource.crossing {
            let bottleneck = self.cells[cell as usize].bottleneck;
            let entry = (self.resources[bottleneck as usize].level, cell);
            match bottleneck == id {
                true => {}
                false if entry.0 > lowest_level => faster.push(entry),
                false => room -= load(&entry),
            }
        }
        faster.sort_unstable_by_key(|&(level, cell)| (level.to_bits(), cell));

        let mut faster_load: f64 = faster.iter().map(load).sum();
        let margin = 1.0 + self.tolerance;
        while let Some(entry) =
            faster.pop_if(|(level, _)| *level > level_that_fills(room - faster_load, own) * margin)
        {
            let cell = &self.cells[entry.1 as usize];
            to_limit.extend(cell.flows.iter().map(|&(flow, _)| flow));
            own += cell.weight;
            let before = faster_load;
            faster_load -= load(&entry);
            if faster_load < before / 16.0 {
                // The subtraction cancelled too many digits.
                faster_load = faster.iter().map(load).sum();
            }
        }
        level_that_fills(room - faster.iter().map(load).sum::<f64>(), own)
    }

    fn set_level(&mut self, id: u32, level: f64) {
        let resource = self.update_progress(id);
        let rise = level - resource.level;
        resource.level = level;
        let (mut ceiling_rise, mut cells_to_update) = (0.0, resource.watched_cells);
        if level > resource.ceiling || level * MAX_HEADROOM < resource.ceiling {
            (ceiling_rise, cells_to_update) =
                (level * HEADROOM - resource.ceiling, resource.cells.len());
            resource.ceiling = level * HEADROOM;
        }

        // `review` reorders the cells, so it runs after this loop.
        let cells = take(&mut resource.cells);
        for cell in &cells[..cells_to_update] {
            let crossed = &mut self.resources[cell.resource as usize];
            if level > crossed.highest && cell.resource != id {
                crossed.highest = level;
            }
            crossed.load += cell.weight * rise;
            crossed.reserved += cell.weight * ceiling_rise;
            if !crossed.queued {
                self.scratch.affected.push(cell.resource);
            }
        }
        self.resources[id as usize].cells = cells;
        while let Some(crossed) = self.scratch.affected.pop() {
            self.review(crossed);
        }
    }

    /// Brings a bottleneck's progress up to date, before its level or its members change.
    fn update_progress(&mut self, id: u32) -> &mut Resource {
        let resource = &mut self.resources[id as usize];
        if resource.members.is_empty() {
            resource.progress = 0.0;
        } else if resource.since != self.now {
            resource.progress += resource.level * (self.now - resource.since).seconds();
        }
        resource.since = self.now;
        if !std::mem::replace(&mut resource.end_is_stale, true) {
            self.stale_ends.push(id);
        }
        resource
    }

    /// Decides, after a change to a resource's load, whether to watch it and to settle it.
    pub(super) fn review(&mut self, id: u32) {
        let resource = &self.resources[id as usize];
        let is_bottleneck = !resource.members.is_empty();
        let bound = resource.capacity * if resource.watched { UNWATCH_BELOW } else { 1.0 };
        if resource.watched != (is_bottleneck || resource.reserved > bound) {
            self.toggle_watch(id);
        }
        let resource = &mut self.resources[id as usize];
        let overloaded =
            resource.watched && resource.load > resource.capacity * (1.0 + self.tolerance);
        let is_close_enough = self.tolerance >= COARSE_TOLERANCE
            && (resource.load - resource.capacity).abs() <= resource.capacity * self.tolerance
            && resource.highest <= resource.level * (1.0 + self.tolerance);
        if (is_bottleneck || overloaded) && !resource.queued && !is_close_enough {
            resource.queued = true;
            let level = if is_bottleneck {
                resource.level
            } else {
                resource.equal_share()
            };
            self.unsettled.push(Reverse((level.to_bits(), id)));
        }
    }

    fn toggle_watch(&mut self, id: u32) {
        let watched = !self.resources[id as usize].watched;
        let mut load = 0.0;
        for index in 0..self.resources[id as usize].crossing.len() {
            let cell = self.resources[id as usize].crossing[index];
            self.set_cell_watched(cell, watched);
            let cell = &self.cells[cell as usize];
            load += cell.weight * self.resources[cell.bottleneck as usize].level;
        }
        let resource = &mut self.resources[id as usize];
        (resource.watched, resource.load, resource.corrections_left) = (watched, load, 0);
    }

    /// Moves a cell into or out of the watched ones, which come first in its bottleneck's list.
    fn set_cell_watched(&mut self, id: u32, watched: bool) {
        let Cell {
            bottleneck,
            in_bottleneck,
            ..
        } = self.cells[id as usize];
        let bottleneck = &mut self.resources[bottleneck as usize];
        let border = bottleneck.watched_cells - usize::from(!watched);
        bottleneck.watched_cells = border + usize::from(watched);
        self.cells[bottleneck.cells[border].cell as usize].in_bottleneck = in_bottleneck;
        self.cells[id as usize].in_bottleneck = border as u32;
        bottleneck.cells.swap(border, in_bottleneck as usize);
    }

    fn attach(&mut self, id: u32, bottleneck: u32, work: f64) {
        let flow = &mut self.flows[id as usize];
        (flow.bottleneck, flow.attached) = (bottleneck, true);
        let (weight, members) = (flow.demand.weight, flow.members());
        let progress = self.update_progress(bottleneck).progress;
        let goal = (progress + work / weight).to_bits();
        self.resources[bottleneck as usize]
            .members
            .set(id, goal, &mut self.flow_positions);

        for index in 0..self.flows[id as usize].steps.len() {
            let resource = self.flows[id as usize].steps[index].resource;
            let cell = self.cell_for(bottleneck, resource);
            let step = &mut self.flows[id as usize].steps[index];
            let added = step.load * weight * members;
            let flows = &mut self.cells[cell as usize].flows;
            (step.cell, step.in_cell) = (cell, flows.len() as u32);
            flows.push((id, index as u32));
            self.add_weight(cell, added);
            self.review(resource);
        }
    }

    /// Takes a flow from its bottleneck, and returns the work that it has left.
    pub(super) fn detach(&mut self, id: u32) -> f64 {
        let flow = &mut self.flows[id as usize];
        flow.attached = false;
        let (bottleneck, weight, members) = (flow.bottleneck, flow.demand.weight, flow.members());
        let progress = self.update_progress(bottleneck).progress;
        let goal = (self.resources[bottleneck as usize]
            .members
            .remove(id, &mut self.flow_positions))
        .expect("a flow is a member of its bottleneck");

        for index in 0..self.flows[id as usize].steps.len() {
            let step = self.flows[id as usize].steps[index];
            self.add_weight(step.cell, -step.load * weight * members);
            let cell = &mut self.cells[step.cell as usize];
            cell.flows.swap_remove(step.in_cell as usize);
            if let Some(&(moved, hop)) = cell.flows.get(step.in_cell as usize) {
                self.flows[moved as usize].steps[hop as usize].in_cell = step.in_cell;
            } else if cell.flows.is_empty() {
                self.free_cell(step.cell);
            }
            self.review(step.resource);
        }
        let left = (f64::from_bits(goal) - progress) * weight;
        if left > 0.0 { left } else { 0.0 }
    }

    /// Adds to a cell's weight, and to every sum that counts it.
    fn add_weight(&mut self, id: u32, added: f64) {
        let cell = &mut self.cells[id as usize];
        cell.weight += added;
        let bottleneck = &mut self.resources[cell.bottleneck as usize];
        bottleneck.cells[cell.in_bottleneck as usize].weight = cell.weight;
        let Resource { level, ceiling, .. } = *bottleneck;
        let crossed = &mut self.resources[cell.resource as usize];
        crossed.load += added * level;
        crossed.reserved += added * ceiling;
        if cell.resource == cell.bottleneck {
            crossed.own_weight = cell.weight;
        } else if level > crossed.highest {
            crossed.highest = level;
        }
    }

    fn cell_for(&mut self, bottleneck: u32, resource: u32) -> u32 {
        let fresh = self
            .free_cells
            .last()
            .copied()
            .unwrap_or(self.cells.len() as u32);
        let id = *self
            .cell_index
            .entry((bottleneck, resource))
            .or_insert(fresh);
        if id != fresh {
            return id;
        }
        if self.free_cells.pop().is_none() {
            self.cells.push(Cell::default());
        }
        let cell = &mut self.cells[id as usize];
        (cell.bottleneck, cell.resource, cell.weight) = (bottleneck, resource, 0.0);
        let cells = &mut self.resources[bottleneck as usize].cells;
        cell.in_bottleneck = cells.len() as u32;
        cells.push(CellSummary {
            cell: id,
            resource,
            weight: 0.0,
        });
        let crossed = &mut self.resources[resource as usize];
        cell.in_resource = crossed.crossing.len() as u32;
        crossed.crossing.push(id);
        if crossed.watched {
            self.set_cell_watched(id, true);
        }
        id
    }

    fn free_cell(&mut self, id: u32) {
        let Cell {
            bottleneck,
            resource,
            in_resource,
            ..
        } = self.cells[id as usize];
        if self.resources[resource as usize].watched {
            self.set_cell_watched(id, false);
        }
        let in_bottleneck = self.cells[id as usize].in_bottleneck;
        let cells = &mut self.resources[bottleneck as usize].cells;
        cells.swap_remove(in_bottleneck as usize);
        if let Some(moved) = cells.get(in_bottleneck as usize) {
            self.cells[moved.cell as usize].in_bottleneck = in_bottleneck;
        }
        let crossed = &mut self.resources[resource as usize];
        crossed.crossing.swap_remove(in_resource as usize);
        if let Some(&moved) = crossed.crossing.get(in_resource as usize) {
            self.cells[moved as usize].in_resource = in_resource;
        } else if crossed.crossing.is_empty() {
            (crossed.load, crossed.reserved) = (0.0, 0.0);
        }
        self.cell_index.remove(&(bottleneck, resource));
        self.free_cells.push(id);
    }
}

/// The level at which flows of this total weight use exactly the capacity `room`.
fn level_that_fills(room: f64, weight: f64) -> f64 {
    if room > 0.0 && weight > 0.0 {
        room / weight
    } else {
        0.0
    }
}
