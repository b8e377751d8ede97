//! What the `root` argument makes of a rank.

use smpi_mpi_core::{ErrorClass, Result};

use crate::mpi::{Comm, Rank};

/// A rank's part in a collective that has a root, which says which of its buffers are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The root of an intracommunicator, which has a block of its own too.
    Root,
    /// The root of an intercommunicator, which only serves the other group.
    InterRoot,
    /// It exchanges its block with the root.
    Member,
    /// It is in the root's group of an intercommunicator, and moves no data.
    Idle,
}

impl Role {
    pub fn is_root(self) -> bool {
        matches!(self, Self::Root | Self::InterRoot)
    }

    pub fn has_own_block(self) -> bool {
        matches!(self, Self::Root | Self::Member)
    }
}

impl Comm {
    pub fn role(&self, root: Rank) -> Result<Role> {
        self.role_and_root(root).map(|(role, _)| role)
    }

    /// Also gives the root's rank in the team, where an intercommunicator's groups follow one another.
    pub(super) fn role_and_root(&self, root: Rank) -> Result<(Role, usize)> {
        let (me, peers) = (self.team().rank(), self.peers().size());
        Ok(match (root, self.team().split()) {
            (Rank::Of(root), None) if root == me => (Role::Root, root),
            (Rank::Of(root), Some(split)) if root < peers && me < split => {
                (Role::Member, split + root)
            }
            (Rank::Of(root), _) if root < peers => (Role::Member, root),
            (Rank::Root, Some(_)) => (Role::InterRoot, me),
            (Rank::ProcNull, Some(_)) => (Role::Idle, me),
            _ => {
                let cause = format!("root is {root}, but must be from 0 to {}", peers - 1);
                return Err(ErrorClass::Root.because(cause));
            }
        })
    }
}
