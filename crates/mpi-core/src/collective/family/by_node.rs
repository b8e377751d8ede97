//! The libraries' algorithms in two levels: within each node, and between the nodes' leaders.

use super::{allgather, allreduce, barrier, bcast, gather, reduce, scatter};
use crate::collective::algorithms::{Gather, Scatter};
use crate::collective::library::Rules;
use crate::collective::plan::{Layout, Medium, Plan, offsets};
use crate::collective::schedule::Region;
use crate::collective::segments::{Segmented, WHOLE};
use crate::collective::select::Selector;
use crate::collective::shapes::{Levels, Subgroup, Tree};
use crate::collective::tree_node::TreeNode;
use crate::collective::{Hierarchy, Library, Operands};

const HAN_SEGMENT: u64 = 64 * 1024;

/// MPICH's trees in shared memory, and the cells through which the data passes.
const RELEASE_RADIX: usize = 64;
const GATHER_RADIX: usize = 4;
const CELL: u64 = 8 * 1024;
/// A broadcast's flag is an event for each reader. To keep them few, it stands for all four cells.
const BCAST_BUFFER: u64 = 4 * CELL;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// MPICH's, with messages within a node.
    Smp,
    /// MPICH's, with trees in shared memory within a node.
    SharedMemory,
    /// Open MPI's: each segment in turn takes the nonblocking algorithms between the nodes, and the
    /// blocking ones within them.
    Han,
}

impl Scheme {
    fn within(self, node: Subgroup) -> Rules {
        match self {
            Self::Han => Rules::flat(Library::OpenMpi5, true, node.size),
            _ => Rules::flat(Library::Mpich, true, node.size),
        }
    }

    fn between(self, leaders: Subgroup) -> Rules {
        match self {
            Self::Han => Rules::flat(Library::OpenMpi5, false, leaders.size),
            _ => self.within(leaders),
        }
    }
}

/// One call's steps on the two levels.
struct Steps<'a> {
    scheme: Scheme,
    levels: Levels<'a>,
    /// What the rules see: a full segment, even for the last one or where the data is not cut.
    /// So the timed messages and the real ones take the same trees.
    segment: Operands,
}

impl Steps<'_> {
    fn for_each_segment(
        plan: &mut Plan,
        scheme: Scheme,
        root: usize,
        operands: Operands,
        data: Region,
        steps: impl Fn(&Steps, &mut Plan, Region),
    ) {
        let hierarchy = (plan.place.hierarchy)();
        let size = if scheme == Scheme::Han {
            HAN_SEGMENT
        } else {
            WHOLE
        };
        let count = operands.count.min((size / operands.element.max(1)).max(1));
        let this = Steps {
            scheme,
            levels: Levels::new(&hierarchy, plan.place.rank, root),
            segment: Operands { count, ..operands },
        };
        for segment in plan.segments(data, size, operands.element).iter() {
            steps(&this, plan, segment);
        }
    }

    fn operands_of(&self, data: Region) -> Operands {
        Operands {
            count: data.len / self.segment.element.max(1),
            ..self.segment
        }
    }

    fn bcast(&self, plan: &mut Plan, rules: Rules, ranks: Subgroup, root: usize, data: Region) {
        let Segmented(algorithm, _) = rules.bcast(self.segment.bytes());
        bcast::build(plan, ranks, Segmented(algorithm, WHOLE), root, data);
    }

    fn reduce(&self, plan: &mut Plan, rules: Rules, ranks: Subgroup, root: usize, data: Region) {
        let Segmented(algorithm, _) = rules.reduce(self.segment);
        reduce::build(
            plan,
            ranks,
            Segmented(algorithm, WHOLE),
            root,
            self.operands_of(data),
            data,
        );
    }

    fn bcast_between(&self, plan: &mut Plan, data: Region) {
        if let Some(leaders) = self.levels.leaders {
            self.bcast(
                plan,
                self.scheme.between(leaders),
                leaders,
                self.levels.root,
                data,
            );
        }
    }

    fn reduce_between(&self, plan: &mut Plan, data: Region) {
        if let Some(leaders) = self.levels.leaders.filter(|leaders| leaders.size > 1) {
            self.reduce(
                plan,
                self.scheme.between(leaders),
                leaders,
                self.levels.root,
                data,
            );
        }
    }

    fn bcast_within(&self, plan: &mut Plan, data: Region) {
        let Levels { host, leader, .. } = self.levels;
        match self.scheme {
            _ if host.size == 1 => {}
            Scheme::SharedMemory => release(plan, host.starting_at(leader), data),
            _ => self.bcast(plan, self.scheme.within(host), host, leader, data),
        }
    }

    fn reduce_within(&self, plan: &mut Plan, data: Region) {
        let Levels { host, leader, .. } = self.levels;
        match self.scheme {
            _ if host.size == 1 => {}
            Scheme::SharedMemory => {
                collect(plan, host.starting_at(leader), self.segment.element, data)
            }
            _ => self.reduce(plan, self.scheme.within(host), host, leader, data),
        }
    }
}

/// The root copies the data into shared memory, and all others copy it out at once.
fn release(plan: &mut Plan, node: Subgroup, data: Region) {
    let tree = TreeNode::k_ary(node, RELEASE_RADIX);
    for part in plan.segments(data, BCAST_BUFFER, 1).iter() {
        if let Some(parent) = tree.parent {
            plan.receive_by(Medium::SharedMemory, parent, part);
            plan.wait();
        }
        plan.count_copy(part.len);
        for &child in &tree.children {
            plan.send_by(Medium::SharedMemory, child, part);
        }
        plan.wait();
    }
}

/// Each rank copies its vector into shared memory, where its parent reduces it. The root copies the
/// result out.
fn collect(plan: &mut Plan, node: Subgroup, element: u64, data: Region) {
    let tree = TreeNode::k_ary(node, GATHER_RADIX);
    plan.skip_input_copy();
    for cell in plan.segments(data, CELL, element).iter() {
        plan.count_copy(cell.len);
        reduce::from_children(plan, Medium::SharedMemory, &tree, cell);
        match tree.parent {
            Some(parent) => plan.send_by(Medium::SharedMemory, parent, cell),
            None => plan.count_copy(cell.len),
        }
        plan.wait();
    }
}

pub fn barrier(plan: &mut Plan, scheme: Scheme) {
    let hierarchy = (plan.place.hierarchy)();
    let Levels { host, leaders, .. } = Levels::new(&hierarchy, plan.place.rank, 0);
    let flat = |plan: &mut Plan, ranks| barrier::build(plan, ranks, scheme.within(ranks).barrier());
    match scheme {
        Scheme::SharedMemory => collect(plan, host, 1, Region::EMPTY),
        _ => flat(plan, host),
    }
    if let Some(leaders) = leaders {
        flat(plan, leaders);
    }
    match scheme {
        Scheme::SharedMemory => release(plan, host, Region::EMPTY),
        _ => flat(plan, host),
    }
}

pub fn bcast(plan: &mut Plan, scheme: Scheme, root: usize, data: Region) {
    let bytes = Operands::plain(data.len, 1);
    Steps::for_each_segment(plan, scheme, root, bytes, data, |steps, plan, segment| {
        steps.bcast_between(plan, segment);
        steps.bcast_within(plan, segment);
    });
}

/// Commutative only.
pub fn reduce(plan: &mut Plan, scheme: Scheme, root: usize, operands: Operands, data: Region) {
    Steps::for_each_segment(
        plan,
        scheme,
        root,
        operands,
        data,
        |steps, plan, segment| {
            steps.reduce_within(plan, segment);
            steps.reduce_between(plan, segment);
        },
    );
}

/// Commutative only.
pub fn allreduce(
    plan: &mut Plan,
    scheme: Scheme,
    selector: &Selector,
    operands: Operands,
    data: Region,
) {
    Steps::for_each_segment(plan, scheme, 0, operands, data, |steps, plan, segment| {
        steps.reduce_within(plan, segment);
        match steps.levels.leaders {
            Some(leaders) if scheme != Scheme::Han => {
                let algorithm = scheme.between(leaders).allreduce(operands);
                let operands = steps.operands_of(segment);
                allreduce::build(plan, leaders, algorithm, selector, operands, segment);
            }
            _ => {
                steps.reduce_between(plan, segment);
                steps.bcast_between(plan, segment);
            }
        }
        steps.bcast_within(plan, segment);
    });
}

pub fn han_allgather(plan: &mut Plan, subgroup: Subgroup, layout: Layout, own: Region) -> Region {
    let rules = |ranks| Rules::flat(Library::OpenMpi5, true, ranks);
    let between = |ranks, total| rules(ranks).allgather(total);
    allgather::two_level(plan, subgroup, layout, own, between, |ranks, total| {
        rules(ranks).bcast(total)
    })
}

/// A gather or a scatter of equal blocks: along a tree within each node, and straight between the
/// root and the other leaders.
struct Rooted<'a> {
    hierarchy: &'a Hierarchy,
    levels: Levels<'a>,
    root: usize,
    bytes: u64,
}

impl<'a> Rooted<'a> {
    fn new(hierarchy: &'a Hierarchy, rank: usize, root: usize, bytes: u64) -> Self {
        let levels = Levels::new(hierarchy, rank, root);
        Self {
            hierarchy,
            levels,
            root,
            bytes,
        }
    }

    fn tree(&self, binomial: bool) -> Tree<'a> {
        let node = self.levels.host.starting_at(self.levels.leader);
        Tree::new(node, if binomial { 2 } else { node.size })
    }

    fn node_starts(&self) -> Vec<u64> {
        let nodes = 0..self.hierarchy.leaders().len();
        offsets(nodes.map(|node| self.hierarchy.ranks_on(node).len() as u64 * self.bytes))
    }

    /// Where the blocks belong that travel node by node, each node's leader first.
    fn places(&self) -> Vec<std::ops::Range<u64>> {
        let (root_node, root_index) = self.hierarchy.host_and_index(self.root);
        let ranks = (0..self.hierarchy.leaders().len()).flat_map(|node| {
            let leader = if node == root_node { root_index } else { 0 };
            let (before, after) = self.hierarchy.ranks_on(node).split_at(leader);
            after.iter().chain(before).map(|&rank| u64::from(rank))
        });
        ranks
            .map(|rank| rank * self.bytes..(rank + 1) * self.bytes)
            .collect()
    }

    /// A library reorders the root's buffer only if the nodes do not hold runs of ranks.
    fn count_reordering(&self, plan: &mut Plan, all: Region) {
        if !self.hierarchy.is_contiguous() {
            plan.count_copy(all.len);
        }
    }
}

pub fn han_gather(plan: &mut Plan, root: usize, bytes: u64) -> Region {
    let hierarchy = (plan.place.hierarchy)();
    let call = Rooted::new(&hierarchy, plan.place.rank, root, bytes);
    let Segmented(within, _) = Scheme::Han.within(call.levels.host).gather(bytes);
    let own = plan.input(bytes);
    let held = gather::tree(
        plan,
        call.tree(within == Gather::Binomial),
        Layout::Equal(bytes),
        own,
    );
    let Some(leaders) = call.levels.leaders else {
        return Region::EMPTY;
    };
    if plan.place.rank != root {
        plan.send_and_wait(root, held);
        return Region::EMPTY;
    }
    let starts = call.node_starts();
    let by_node = plan.blocks(Layout::At(&starts), leaders.size);
    plan.copy_own(held, by_node.one(leaders.me));
    for node in leaders.others() {
        plan.receive(leaders.rank(node), by_node.one(node));
    }
    let all = plan.buffer(by_node.all.len);
    plan.spread(by_node.all, call.places(), all);
    call.count_reordering(plan, all);
    all
}

pub fn han_scatter(plan: &mut Plan, root: usize, bytes: u64) -> Region {
    let hierarchy = (plan.place.hierarchy)();
    let call = Rooted::new(&hierarchy, plan.place.rank, root, bytes);
    let tree = call.tree(Scheme::Han.within(call.levels.host).scatter(bytes) == Scatter::Binomial);
    let held = plan.buffer(tree.subtree().len() as u64 * bytes);
    match call.levels.leaders {
        Some(leaders) if plan.place.rank == root => {
            let all = plan.input(plan.place.size as u64 * bytes);
            call.count_reordering(plan, all);
            let (by_node, starts) = (plan.rearrange(all, call.places()), call.node_starts());
            let of_node = |node: usize| by_node.part(starts[node]..starts[node + 1]);
            plan.copy_own(of_node(leaders.me), held);
            leaders
                .others()
                .for_each(|node| plan.send(leaders.rank(node), of_node(node)));
            plan.wait();
        }
        Some(_) => plan.receive_and_wait(root, held),
        None => {}
    }
    scatter::tree(plan, tree, Layout::Equal(bytes), held);
    scatter::own_block(plan, held, bytes)
}
