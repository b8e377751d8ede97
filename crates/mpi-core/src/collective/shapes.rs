//! Ways to arrange ranks: as a subgroup, a tree or a hypercube.

use std::iter::successors;
use std::ops::Range;

use super::Hierarchy;
use super::plan::{Plan, Side};
use super::schedule::Region;

/// The ranks that run an algorithm together. The algorithm refers to them by their positions,
/// which are below `size` and wrap around.
#[derive(Clone, Copy)]
pub struct Subgroup<'a> {
    pub me: usize,
    pub size: usize,
    members: Members<'a>,
    /// The member at position 0.
    rotation: usize,
}

#[derive(Clone, Copy)]
enum Members<'a> {
    From(usize),
    /// The list `ranks`, with the rank `substitute.1` in place of the one at index `substitute.0`.
    Listed {
        ranks: &'a [u32],
        substitute: (usize, usize),
    },
}

impl<'a> Subgroup<'a> {
    /// Consecutive ranks, of which `rank` is one.
    pub fn of(ranks: Range<usize>, rank: usize) -> Self {
        Self {
            me: rank - ranks.start,
            size: ranks.len(),
            members: Members::From(ranks.start),
            rotation: 0,
        }
    }

    fn listed(ranks: &'a [u32], me: usize, substitute: (usize, usize)) -> Self {
        Self {
            me,
            size: ranks.len(),
            members: Members::Listed { ranks, substitute },
            rotation: 0,
        }
    }

    /// The same subgroup, rotated so that `root` is at position 0.
    pub fn starting_at(self, root: usize) -> Self {
        Self {
            me: (self.me + self.size - root) % self.size,
            rotation: (self.rotation + root) % self.size,
            ..self
        }
    }

    /// The team's rank at `position`.
    pub fn rank(&self, position: usize) -> usize {
        let index = (position + self.rotation) % self.size;
        match self.members {
            Members::From(first) => first + index,
            Members::Listed { substitute, .. } if substitute.0 == index => substitute.1,
            Members::Listed { ranks, .. } => ranks[index] as usize,
        }
    }

    pub fn ahead(&self, steps: usize) -> usize {
        (self.me + steps) % self.size
    }

    pub fn behind(&self, steps: usize) -> usize {
        (self.me + self.size - steps) % self.size
    }

    /// All positions but this rank's.
    pub fn others(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.me).chain(self.me + 1..self.size)
    }

    /// 1, `radix`, `radix` squared and so on, while below the subgroup's size.
    pub fn strides(&self, radix: usize) -> impl Iterator<Item = usize> + use<> {
        let size = self.size;
        successors(Some(1), move |stride| Some(stride * radix)).take_while(move |&at| at < size)
    }
}

/// The two levels of a hierarchical algorithm: a rank's host, and the hosts' leaders. The root is
/// the leader of its host.
pub struct Levels<'a> {
    pub host: Subgroup<'a>,
    /// The leader's position in `host`.
    pub leader: usize,
    /// The subgroup of all leaders, if this rank is one.
    pub leaders: Option<Subgroup<'a>>,
    /// The root's position in `leaders`.
    pub root: usize,
}

impl<'a> Levels<'a> {
    pub fn new(hierarchy: &'a Hierarchy, rank: usize, root: usize) -> Self {
        let (host, index) = hierarchy.host_and_index(rank);
        let (root_host, root_index) = hierarchy.host_and_index(root);
        let leader = if host == root_host { root_index } else { 0 };
        Self {
            host: Subgroup::listed(hierarchy.ranks_on(host), index, (index, rank)),
            leader,
            leaders: (index == leader)
                .then(|| Subgroup::listed(hierarchy.leaders(), host, (root_host, root))),
            root: root_host,
        }
    }
}

/// A k-nomial tree with its root at position 0, in which every subtree is a run of positions.
/// Radix 2 gives the binomial tree, and the subgroup's size a star.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub subgroup: Subgroup<'a>,
    radix: usize,
    /// The size that this position's subtree would have in a complete tree.
    full_size: usize,
    depth: u32,
}

impl<'a> Tree<'a> {
    /// The radix for real data. A wider tree wakes fewer processes, but each rank needs more
    /// connections.
    pub const WIDE: usize = 16;

    pub fn new(subgroup: Subgroup<'a>, radix: usize) -> Self {
        let radix = radix.max(2);
        let (mut full_size, mut depth) = (1, 0);
        while full_size < subgroup.size && subgroup.me.is_multiple_of(full_size * radix) {
            full_size *= radix;
            depth += 1;
        }
        Self {
            subgroup,
            radix,
            full_size,
            depth,
        }
    }

    pub fn parent(&self) -> Option<usize> {
        let me = self.subgroup.me;
        (me > 0).then(|| self.subgroup.rank(me - me % (self.full_size * self.radix)))
    }

    pub fn subtree(&self) -> Range<usize> {
        self.subgroup.me..self.subgroup.size.min(self.subgroup.me + self.full_size)
    }

    /// The children, nearest first and grouped by height: the rank of each, and its subtree.
    pub fn children_by_height(
        self,
    ) -> impl DoubleEndedIterator<Item = impl Iterator<Item = (usize, Range<usize>)>> {
        let Subgroup { me, size, .. } = self.subgroup;
        (0..self.depth).map(move |height| {
            let stride = self.radix.pow(height);
            (me + stride..size.min(me + stride * self.radix))
                .step_by(stride)
                .map(move |child| (self.subgroup.rank(child), child..size.min(child + stride)))
        })
    }
}

/// The largest hypercube that fits in a subgroup. To leave a power of two, the first positions form
/// pairs, and each pair is one vertex. So the vertices are in the order of the ranks.
pub struct Hypercube<'a> {
    subgroup: Subgroup<'a>,
    pub size: usize,
    pairs: usize,
    /// A position that must be the one of its pair that takes part.
    keep: Option<usize>,
}

impl<'a> Hypercube<'a> {
    pub fn new(subgroup: Subgroup<'a>, keep: Option<usize>) -> Self {
        let size = 1 << subgroup.size.ilog2();
        Self {
            subgroup,
            size,
            pairs: subgroup.size - size,
            keep,
        }
    }

    pub fn vertex_of(&self, position: usize) -> usize {
        position - self.pairs.min(position.div_ceil(2))
    }

    /// The positions for which `vertex` stands.
    pub fn positions(&self, vertex: usize) -> Range<usize> {
        let first = |vertex: usize| vertex + vertex.min(self.pairs);
        first(vertex)..first(vertex + 1)
    }

    pub fn rank(&self, vertex: usize) -> usize {
        let positions = self.positions(vertex);
        let kept = self.keep.filter(|keep| positions.contains(keep));
        self.subgroup.rank(kept.unwrap_or(positions.end - 1))
    }

    /// The distance along each dimension, nearest first.
    pub fn masks(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.size.ilog2()).map(|dimension| 1 << dimension)
    }

    /// The position that is paired with this rank's.
    pub fn partner(&self) -> Option<usize> {
        (self.subgroup.me < 2 * self.pairs).then_some(self.subgroup.me ^ 1)
    }

    /// Reduces each pair's vectors to one. Gives this rank's vertex, unless it is left out.
    pub fn fold(&self, plan: &mut Plan, data: Region) -> Option<usize> {
        let me = self.subgroup.me;
        let vertex = self.vertex_of(me);
        if let Some(partner) = self.partner() {
            let peer = self.subgroup.rank(partner);
            if self.rank(vertex) == peer {
                plan.send_and_wait(peer, data);
                return None;
            }
            plan.receive_and_combine(peer, Side::of(partner, me), data);
            plan.wait();
        }
        Some(vertex)
    }

    /// Passes a result to the rank that [`Self::fold`] left out.
    pub fn unfold(&self, plan: &mut Plan, data: Region) {
        if let Some(partner) = self.partner() {
            let peer = self.subgroup.rank(partner);
            if self.rank(self.vertex_of(partner)) == peer {
                plan.receive_and_wait(peer, data);
            } else {
                plan.send_and_wait(peer, data);
            }
        }
    }
}
