//! Ways to arrange ranks: in a circle, a tree or a hypercube.

use std::iter::successors;
use std::ops::Range;

use super::Hierarchy;
use super::plan::{Plan, Side};
use super::schedule::Region;

/// The ranks that run an algorithm together, which it knows by their positions from 0 to `size`.
#[derive(Clone, Copy)]
pub struct Circle<'a> {
    pub me: usize,
    pub size: usize,
    members: Members<'a>,
    /// The member at position 0.
    turn: usize,
}

#[derive(Clone, Copy)]
enum Members<'a> {
    From(usize),
    /// In the list, `stand_in.1` takes the seat `stand_in.0`.
    Listed {
        ranks: &'a [u32],
        stand_in: (usize, usize),
    },
}

impl<'a> Circle<'a> {
    /// Consecutive ranks, of which `rank` is one.
    pub fn of(ranks: Range<usize>, rank: usize) -> Self {
        Self {
            me: rank - ranks.start,
            size: ranks.len(),
            members: Members::From(ranks.start),
            turn: 0,
        }
    }

    fn listed(ranks: &'a [u32], me: usize, stand_in: (usize, usize)) -> Self {
        Self {
            me,
            size: ranks.len(),
            members: Members::Listed { ranks, stand_in },
            turn: 0,
        }
    }

    /// The same circle, turned so that `root` is at position 0.
    pub fn starting_at(self, root: usize) -> Self {
        Self {
            me: (self.me + self.size - root) % self.size,
            turn: (self.turn + root) % self.size,
            ..self
        }
    }

    /// The team's rank at `position`.
    pub fn rank(&self, position: usize) -> usize {
        let seat = (position + self.turn) % self.size;
        match self.members {
            Members::From(first) => first + seat,
            Members::Listed { stand_in, .. } if stand_in.0 == seat => stand_in.1,
            Members::Listed { ranks, .. } => ranks[seat] as usize,
        }
    }

    pub fn ahead(&self, steps: usize) -> usize {
        (self.me + steps) % self.size
    }

    pub fn behind(&self, steps: usize) -> usize {
        (self.me + self.size - steps) % self.size
    }

    /// 1, `radix`, `radix` squared and so on, while below the circle's size.
    pub fn strides(&self, radix: usize) -> impl Iterator<Item = usize> + use<> {
        let size = self.size;
        successors(Some(1), move |stride| Some(stride * radix)).take_while(move |&at| at < size)
    }
}

/// A team seen as hosts. On the root's host, the root leads.
pub struct Levels<'a> {
    pub host: Circle<'a>,
    /// The leader's position in `host`.
    pub leader: usize,
    /// The circle of all leaders, if this rank is one.
    pub leaders: Option<Circle<'a>>,
    /// The root's position in `leaders`.
    pub root: usize,
}

impl<'a> Levels<'a> {
    pub fn new(hierarchy: &'a Hierarchy, rank: usize, root: usize) -> Self {
        let (host, seat) = hierarchy.seat(rank);
        let (root_host, root_seat) = hierarchy.seat(root);
        let leader = if host == root_host { root_seat } else { 0 };
        Self {
            host: Circle::listed(hierarchy.ranks_on(host), seat, (seat, rank)),
            leader,
            leaders: (seat == leader)
                .then(|| Circle::listed(hierarchy.leaders(), host, (root_host, root))),
            root: root_host,
        }
    }
}

/// A k-nomial tree with its root at position 0, in which every subtree is a run of positions.
/// Radix 2 gives the binomial tree, and the circle's size a star.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub circle: Circle<'a>,
    radix: usize,
    /// The size of this position's subtree, were the circle endless.
    reach: usize,
    depth: u32,
}

impl<'a> Tree<'a> {
    /// For real data. Wide trees wake fewer processes; this one keeps each rank's peers few.
    pub const WIDE: usize = 16;

    pub fn new(circle: Circle<'a>, radix: usize) -> Self {
        let radix = radix.max(2);
        let (mut reach, mut depth) = (1, 0);
        while reach < circle.size && circle.me.is_multiple_of(reach * radix) {
            reach *= radix;
            depth += 1;
        }
        Self {
            circle,
            radix,
            reach,
            depth,
        }
    }

    pub fn parent(&self) -> Option<usize> {
        let me = self.circle.me;
        (me > 0).then(|| self.circle.rank(me - me % (self.reach * self.radix)))
    }

    pub fn subtree(&self) -> Range<usize> {
        self.circle.me..self.circle.size.min(self.circle.me + self.reach)
    }

    /// The children, nearest first and grouped by height: the rank of each, and its subtree.
    pub fn generations(
        self,
    ) -> impl DoubleEndedIterator<Item = impl Iterator<Item = (usize, Range<usize>)>> {
        let Circle { me, size, .. } = self.circle;
        (0..self.depth).map(move |height| {
            let stride = self.radix.pow(height);
            (me + stride..size.min(me + stride * self.radix))
                .step_by(stride)
                .map(move |child| (self.circle.rank(child), child..size.min(child + stride)))
        })
    }
}

/// The largest hypercube in a circle. The first positions pair up, and one of each pair stands
/// for both, so that corners keep the order of the ranks.
pub struct Cube<'a> {
    circle: Circle<'a>,
    pub size: usize,
    pairs: usize,
    /// A position that must not be left out.
    keep: Option<usize>,
}

impl<'a> Cube<'a> {
    pub fn new(circle: Circle<'a>, keep: Option<usize>) -> Self {
        let size = 1 << circle.size.ilog2();
        Self {
            circle,
            size,
            pairs: circle.size - size,
            keep,
        }
    }

    pub fn corner_of(&self, position: usize) -> usize {
        position - self.pairs.min(position.div_ceil(2))
    }

    /// The positions for which `corner` stands.
    pub fn positions(&self, corner: usize) -> Range<usize> {
        let first = |corner: usize| corner + corner.min(self.pairs);
        first(corner)..first(corner + 1)
    }

    pub fn rank(&self, corner: usize) -> usize {
        let positions = self.positions(corner);
        let kept = self.keep.filter(|keep| positions.contains(keep));
        self.circle.rank(kept.unwrap_or(positions.end - 1))
    }

    /// The distance along each dimension, nearest first.
    pub fn masks(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.size.ilog2()).map(|dimension| 1 << dimension)
    }

    /// The position that is paired with this rank's.
    pub fn twin(&self) -> Option<usize> {
        (self.circle.me < 2 * self.pairs).then_some(self.circle.me ^ 1)
    }

    /// Reduces each pair's vectors to one. Gives this rank's corner, unless it is left out.
    pub fn fold(&self, plan: &mut Plan, data: Region) -> Option<usize> {
        let me = self.circle.me;
        let corner = self.corner_of(me);
        if let Some(twin) = self.twin() {
            let peer = self.circle.rank(twin);
            if self.rank(corner) == peer {
                plan.send_alone(peer, data);
                return None;
            }
            plan.merge(peer, Side::of(twin, me), data);
            plan.wait();
        }
        Some(corner)
    }

    /// Passes a result to the rank that [`Self::fold`] left out.
    pub fn unfold(&self, plan: &mut Plan, data: Region) {
        if let Some(twin) = self.twin() {
            let peer = self.circle.rank(twin);
            if self.rank(self.corner_of(twin)) == peer {
                plan.receive_alone(peer, data);
            } else {
                plan.send_alone(peer, data);
            }
        }
    }
}
