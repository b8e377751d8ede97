//! The synchronisation state of one window at one rank (MPI 5.0, section 12.5).

use std::collections::BTreeMap;

use crate::identifiers::RequestId;
use crate::{ErrorClass, Group, ProcessId, Result, ensure};

/// How a rank holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldLock {
    pub exclusive: bool,
    /// False with `MPI_MODE_NOCHECK`, which does not take the lock at the registry.
    pub registered: bool,
}

/// The kind of epoch in which a rank accesses a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessEpoch {
    /// A fence or `MPI_Win_start`, in which the target takes part.
    Active,
    SharedLock,
    ExclusiveLock,
}

#[derive(Debug, Default)]
enum Access {
    #[default]
    Closed,
    /// A fence opens an epoch only if operations follow it, so any other kind may start instead.
    Fenced,
    Started(Group),
    Locked(BTreeMap<ProcessId, HeldLock>),
    AllLocked(HeldLock),
}

#[derive(Debug, Default)]
pub struct Epochs {
    access: Access,
    /// After `MPI_Win_post`: the receives for each origin's `MPI_Win_complete`.
    exposure: Option<Vec<RequestId>>,
}

impl Epochs {
    pub fn fence(&mut self, opens: bool) -> Result<()> {
        self.ensure_idle()?;
        self.access = if opens {
            Access::Fenced
        } else {
            Access::Closed
        };
        Ok(())
    }

    /// `receive` posts those receives, and runs only if the call is permitted.
    pub fn post(&mut self, receive: impl FnOnce() -> Vec<RequestId>) -> Result<()> {
        self.ensure_unexposed()?;
        self.exposure = Some(receive());
        Ok(())
    }

    pub fn exposure(&self) -> Result<Vec<RequestId>> {
        let missing = || ErrorClass::RmaSync.because("no MPI_Win_post is open on the window");
        self.exposure.clone().ok_or_else(missing)
    }

    pub fn end_exposure(&mut self) {
        self.exposure = None;
    }

    pub fn start(&mut self, targets: Group) -> Result<()> {
        self.ensure_no_access()?;
        self.access = Access::Started(targets);
        Ok(())
    }

    /// Returns the targets.
    pub fn complete(&mut self) -> Result<Group> {
        let Access::Started(targets) = &self.access else {
            return Err(ErrorClass::RmaSync.because("no MPI_Win_start is open on the window"));
        };
        let targets = targets.clone();
        self.access = Access::Closed;
        Ok(targets)
    }

    /// `None` stands for every target.
    pub fn lock(&mut self, target: Option<ProcessId>, hold: HeldLock) -> Result<()> {
        if let (Access::Locked(holds), Some(target)) = (&mut self.access, target) {
            ensure!(
                !holds.contains_key(&target),
                RmaSync,
                "this rank has locked that target already"
            );
            holds.insert(target, hold);
            return Ok(());
        }
        self.ensure_no_access()?;
        self.access = match target {
            Some(target) => Access::Locked([(target, hold)].into()),
            None => Access::AllLocked(hold),
        };
        Ok(())
    }

    pub fn unlock(&mut self, target: Option<ProcessId>) -> Result<HeldLock> {
        let (hold, others_remain) = match (&mut self.access, target) {
            (Access::Locked(holds), Some(target)) => (holds.remove(&target), !holds.is_empty()),
            (Access::AllLocked(hold), None) => (Some(*hold), false),
            _ => (None, true),
        };
        if !others_remain {
            self.access = Access::Closed;
        }
        hold.ok_or_else(|| {
            ErrorClass::RmaSync.because(match target {
                Some(_) => "no MPI_Win_lock is open on that target",
                None => "no MPI_Win_lock_all is open on the window",
            })
        })
    }

    pub fn access_to(&self, target: ProcessId) -> Result<AccessEpoch> {
        let of_hold = |hold: &HeldLock| match hold.exclusive {
            true => AccessEpoch::ExclusiveLock,
            false => AccessEpoch::SharedLock,
        };
        let (epoch, cause) = match &self.access {
            Access::Closed => (
                None,
                "no epoch is open: first call MPI_Win_fence, MPI_Win_start or MPI_Win_lock",
            ),
            Access::Fenced => return Ok(AccessEpoch::Active),
            Access::Started(targets) => (
                targets.contains(target).then_some(AccessEpoch::Active),
                "the target is not in the group that MPI_Win_start was given",
            ),
            Access::Locked(holds) => (
                holds.get(&target).map(of_hold),
                "this rank has not locked the target",
            ),
            Access::AllLocked(hold) => return Ok(of_hold(hold)),
        };
        epoch.ok_or_else(|| ErrorClass::RmaSync.because(cause))
    }

    pub fn is_fenced(&self) -> bool {
        matches!(self.access, Access::Fenced)
    }

    /// For a flush.
    pub fn ensure_locked(&self) -> Result<()> {
        ensure!(
            matches!(self.access, Access::Locked(_) | Access::AllLocked(_)),
            RmaSync,
            "a flush needs an open MPI_Win_lock or MPI_Win_lock_all"
        );
        Ok(())
    }

    /// No epoch is open that needs a call of its own to end it.
    pub fn ensure_idle(&self) -> Result<()> {
        self.ensure_no_access()?;
        self.ensure_unexposed()
    }

    fn ensure_no_access(&self) -> Result<()> {
        let (opener, closer) = match self.access {
            Access::Closed | Access::Fenced => return Ok(()),
            Access::Started(_) => ("MPI_Win_start", "MPI_Win_complete"),
            Access::Locked(_) => ("MPI_Win_lock", "MPI_Win_unlock"),
            Access::AllLocked(_) => ("MPI_Win_lock_all", "MPI_Win_unlock_all"),
        };
        Err(ErrorClass::RmaSync.because(format!("{opener} still lacks its {closer}")))
    }

    fn ensure_unexposed(&self) -> Result<()> {
        ensure!(
            self.exposure.is_none(),
            RmaSync,
            "MPI_Win_post still lacks its MPI_Win_wait"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHARED: HeldLock = HeldLock {
        exclusive: false,
        registered: true,
    };

    #[test]
    fn a_lock_epoch_lasts_until_its_last_unlock() {
        let mut epochs = Epochs::default();
        let (first, second) = (ProcessId(0), ProcessId(1));
        epochs.fence(true).unwrap();
        epochs.lock(Some(first), SHARED).unwrap();
        assert!(epochs.access_to(second).is_err());
        epochs.lock(Some(second), SHARED).unwrap();
        assert!(epochs.lock(None, SHARED).is_err());
        assert_eq!(epochs.unlock(Some(first)), Ok(SHARED));
        assert!(epochs.unlock(Some(first)).is_err());
        assert!(epochs.unlock(None).is_err());
        assert!(epochs.fence(true).is_err());
        assert_eq!(epochs.access_to(second), Ok(AccessEpoch::SharedLock));
        epochs.unlock(Some(second)).unwrap();
        assert!(epochs.access_to(second).is_err());
        assert_eq!(epochs.ensure_idle(), Ok(()));
    }

    #[test]
    fn exposure_and_access_end_separately() {
        let mut epochs = Epochs::default();
        let targets = Group::consecutive(ProcessId(1), 2);
        epochs.post(Vec::new).unwrap();
        epochs.start(targets.clone()).unwrap();
        assert!(epochs.access_to(ProcessId(0)).is_err());
        assert_eq!(epochs.access_to(ProcessId(2)), Ok(AccessEpoch::Active));
        assert!(epochs.ensure_locked().is_err());
        assert_eq!(epochs.complete(), Ok(targets));
        assert!(epochs.ensure_idle().is_err());
        epochs.end_exposure();
        assert!(epochs.exposure().is_err());
        assert_eq!(epochs.ensure_idle(), Ok(()));
    }
}
