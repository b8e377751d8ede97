//! What the `root` argument makes of a rank.

use crate::prelude::*;

/// `root` is a rank of the team, in which an intercommunicator's groups follow one another.
pub enum Role {
    /// `own` is its own block, which it lacks on an intercommunicator.
    Root {
        root: usize,
        own: Option<usize>,
    },
    Other {
        root: usize,
    },
    Bystander,
}

impl Role {
    pub fn of(root: Rank, comm: &Comm) -> Result<Self> {
        let (me, peers) = (comm.team().rank(), comm.peers().size());
        Ok(match (root, comm.team().split()) {
            (Rank::Of(root), None) if root == me => Self::Root {
                root,
                own: Some(me),
            },
            (Rank::Of(root), Some(split)) if root < peers && me < split => {
                Self::Other { root: split + root }
            }
            (Rank::Of(root), _) if root < peers => Self::Other { root },
            (Rank::Root, Some(_)) => Self::Root {
                root: me,
                own: None,
            },
            (Rank::ProcNull, Some(_)) => Self::Bystander,
            _ => {
                let (root, last) = (root.encode(), peers - 1);
                let cause = format!("root is {root}, but must be from 0 to {last}");
                return Err(ErrorClass::Root.because(cause));
            }
        })
    }
}
