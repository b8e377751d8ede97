//! Communicators as pure logic: their members as one of them sees them, and the members of those
//! that are made from them.

use crate::group::Comparison;
use crate::{ErrorClass, Group, ProcessId, Result, ensure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    local: Group,
    remote: Option<Group>,
    rank: usize,
}

/// What one member asks of a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColorAndKey {
    pub color: Option<u32>,
    pub key: i32,
}

/// Colours are below 2^31, which leaves a value for none.
impl From<ColorAndKey> for u64 {
    fn from(ColorAndKey { color, key }: ColorAndKey) -> Self {
        Self::from(color.unwrap_or(u32::MAX)) << 32 | Self::from(key as u32)
    }
}

impl From<u64> for ColorAndKey {
    fn from(word: u64) -> Self {
        let color = Some((word >> 32) as u32).filter(|&color| color != u32::MAX);
        Self {
            color,
            key: word as i32,
        }
    }
}

impl Membership {
    /// `None` if `me` is not in the group.
    pub fn intra(group: Group, me: ProcessId) -> Option<Self> {
        let rank = group.rank_of(me)?;
        Some(Self {
            local: group,
            remote: None,
            rank,
        })
    }

    /// Joins our group to another, which must be disjoint and not empty.
    pub fn with_remote(&self, remote: Group) -> Result<Self> {
        ensure!(remote.size() > 0, Group, "the remote group is empty");
        if let Some(shared) = remote.iter().find(|&process| self.local.contains(process)) {
            return Err(ErrorClass::Comm.because(format!("process {shared} is in both groups")));
        }
        Ok(Self {
            remote: Some(remote),
            ..self.clone()
        })
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn me(&self) -> ProcessId {
        self.local.process(self.rank)
    }

    pub fn local(&self) -> &Group {
        &self.local
    }

    pub fn is_inter(&self) -> bool {
        self.remote.is_some()
    }

    pub fn remote(&self) -> Result<&Group> {
        let refusal = || ErrorClass::Comm.because("this call needs an intercommunicator");
        self.remote.as_ref().ok_or_else(refusal)
    }

    pub fn ensure_intra(&self) -> Result<()> {
        ensure!(
            !self.is_inter(),
            Comm,
            "this call cannot take an intercommunicator"
        );
        Ok(())
    }

    pub fn peers(&self) -> &Group {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    /// Both sides of an intercommunicator agree on which of them comes first in its team.
    pub fn local_comes_first(&self) -> bool {
        self.local.process(0) <= self.peers().process(0)
    }

    /// The first of the team, who makes the context.
    pub fn leader(&self) -> ProcessId {
        self.local.process(0).min(self.peers().process(0))
    }

    /// Every member, in an order that all agree on, and the size of the first group of two.
    pub fn team(&self) -> (Group, Option<usize>) {
        match &self.remote {
            None => (self.local.clone(), None),
            Some(remote) if self.local_comes_first() => {
                (self.local.union(remote), Some(self.local.size()))
            }
            Some(remote) => (remote.union(&self.local), Some(remote.size())),
        }
    }

    /// Of two distinct communicators.
    pub fn compare(&self, other: &Self) -> Comparison {
        if self.is_inter() != other.is_inter() {
            return Comparison::Unequal;
        }
        let local = self.local.compare(&other.local);
        let peers = self.peers().compare(other.peers());
        local.max(peers).max(Comparison::Congruent)
    }

    /// Those who chose our colour, ordered by key and then by old rank. `None` if we chose none, or
    /// if nobody in the remote group chose it.
    pub fn split(&self, choice_of: impl Fn(ProcessId) -> ColorAndKey) -> Option<Self> {
        let color = choice_of(self.me()).color?;
        let part = |group: &Group| {
            let same = |&process: &ProcessId| choice_of(process).color == Some(color);
            let mut members: Vec<ProcessId> = group.iter().filter(same).collect();
            members.sort_by_key(|&process| choice_of(process).key);
            Group::from_iter(members)
        };
        let local = Self::intra(part(&self.local), self.me())?;
        match &self.remote {
            None => Some(local),
            Some(remote) => local.with_remote(part(remote)).ok(),
        }
    }

    /// Both groups as one. If both or neither ask to be `high`, the team's order decides.
    pub fn merge(&self, high: bool, remote_high: bool) -> Result<Self> {
        let remote = self.remote()?;
        let first = if high == remote_high {
            self.local_comes_first()
        } else {
            remote_high
        };
        let (local, rank) = match first {
            true => (self.local.union(remote), self.rank),
            false => (remote.union(&self.local), remote.size() + self.rank),
        };
        Ok(Self {
            local,
            remote: None,
            rank,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(members: &[u32]) -> Group {
        members.iter().copied().map(ProcessId).collect()
    }

    fn inter(local: &[u32], remote: &[u32]) -> Membership {
        let side = Membership::intra(group(local), ProcessId(local[0])).unwrap();
        side.with_remote(group(remote)).unwrap()
    }

    #[test]
    fn a_split_orders_by_key_and_then_by_old_rank() {
        let all = Membership::intra(group(&[4, 3, 2, 1, 0]), ProcessId(0)).unwrap();
        let part = all.split(|ProcessId(id)| ColorAndKey {
            color: Some(id % 2),
            key: if id == 4 { 1 } else { 0 },
        });
        assert_eq!(part, Membership::intra(group(&[2, 0, 4]), ProcessId(0)));
    }

    #[test]
    fn a_colour_that_one_side_lacks_gives_no_communicator() {
        let by_parity = |ProcessId(id)| ColorAndKey {
            color: Some(id % 2),
            key: 0,
        };
        assert_eq!(inter(&[0, 1], &[3, 5]).split(by_parity), None);
        assert_eq!(
            inter(&[1, 0], &[3, 5]).split(by_parity),
            Some(inter(&[1], &[3, 5]))
        );
    }

    #[test]
    fn both_sides_agree_on_the_team_and_on_a_merge() {
        let (a, b) = (inter(&[7, 1], &[2, 9, 0]), inter(&[2, 9, 0], &[7, 1]));
        assert_eq!(a.team(), b.team());
        for (a_high, b_high) in [(false, false), (false, true), (true, false), (true, true)] {
            let (ours, theirs) = (
                a.merge(a_high, b_high).unwrap(),
                b.merge(b_high, a_high).unwrap(),
            );
            assert_eq!(ours.local(), theirs.local());
            assert_eq!((ours.me(), theirs.me()), (a.me(), b.me()));
        }
        assert_eq!(
            a.merge(false, true).unwrap().local(),
            &group(&[7, 1, 2, 9, 0])
        );
    }
}
