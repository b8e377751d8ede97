//! The accesses to windows, and what ranks learn through their locks and flags.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::{Class, OwnAccess, RemoteAccess};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::registry::Lock;

use super::accesses::{Access, Kind, Manner, Memory};
use super::knowledge::{Caller, Knowledge};
use super::{Finding, Findings, Side};
use crate::sources::Sources;

#[derive(Default)]
struct Part {
    base: i64,
    /// What the ranks knew that have written atomically. Programs build locks and flags from that.
    signalled: Knowledge,
}

#[derive(Default)]
pub(super) struct Windows {
    parts: FxHashMap<(ContextId, ProcessId), Part>,
    memories: FxHashMap<ProcessId, Memory>,
    held: FxHashMap<(ContextId, ProcessId, Option<ProcessId>), Lock>,
    /// By window and whether the lock was exclusive: what the ranks knew that released each target's lock.
    released: FxHashMap<(ContextId, bool), FxHashMap<Option<ProcessId>, Knowledge>>,
    sources: Sources,
}

/// Sorts the ranges, and joins those with a smaller gap.
fn join(ranges: &mut Vec<Range<i64>>, least_gap: i64) {
    ranges.sort_by_key(|it| it.start);
    ranges.dedup_by(|next, last| {
        let joins = next.start - last.end < least_gap;
        joins.then(|| last.end = last.end.max(next.end)).is_some()
    });
}

impl Windows {
    pub fn expose(&mut self, window: ContextId, process: ProcessId, base: i64) {
        self.parts.entry((window, process)).or_default().base = base;
    }

    /// Gives the access, and what its origin knows once it is complete.
    pub fn access(
        &mut self,
        (caller, knowledge): (Caller, &Knowledge),
        target: ProcessId,
        remote: &RemoteAccess,
        findings: &mut Findings,
    ) -> (Arc<Access>, Knowledge) {
        let part = self.parts.entry((remote.window, target)).or_default();
        let (base, kind) = (part.base, Kind::of(remote.action));
        let learnt = match remote.action.fetches() {
            true => part.signalled.clone(),
            false => Knowledge::default(),
        };
        if kind == Kind::AtomicWrite {
            part.signalled.learn(knowledge);
        }
        let addresses = remote.bytes.iter().map(|it| base + it.start..base + it.end);
        let values = remote.element.and_then(|element| {
            let mut phases = (addresses.clone()).map(|it| it.start % element.size().max(1) as i64);
            let first = phases.next()?;
            phases.all(|it| it == first).then_some((element, first))
        });
        let access = Arc::new(Access {
            caller,
            kind,
            manner: Manner::Remote {
                base,
                is_under_shared_lock: remote.is_under_shared_lock,
                operator: remote.action.operator(),
                values,
            },
            completed: AtomicU32::new(u32::MAX),
        });
        self.add(target, (&access, knowledge), addresses, findings);
        (access, learnt)
    }

    pub fn own_access(
        &mut self,
        process: ProcessId,
        knowledge: &Knowledge,
        mut own: OwnAccess,
        findings: &mut Findings,
    ) {
        // A store leaves some bytes of many numbers as they were, and each range is costly.
        const LEAST_GAP: i64 = 8;
        join(&mut own.addresses, 1);
        let mut joined = own.addresses.clone();
        join(&mut joined, LEAST_GAP);
        let site = Arc::new(own.site);
        let access = Arc::new(Access {
            caller: Caller { process, site },
            kind: if own.writes {
                Kind::OwnWrite
            } else {
                Kind::OwnRead
            },
            manner: Manner::Own(own.role, own.addresses),
            completed: AtomicU32::new(knowledge.own + 1),
        });
        let addresses = joined.iter().cloned();
        self.add(process, (&access, knowledge), addresses, findings);
    }

    fn add(
        &mut self,
        target: ProcessId,
        (new, knowledge): (&Arc<Access>, &Knowledge),
        addresses: impl Iterator<Item = Range<i64>> + Clone,
        findings: &mut Findings,
    ) {
        let memory = self.memories.entry(target).or_default();
        let Some((old, common)) = memory.add(new, knowledge, addresses) else {
            return;
        };
        let (who, base) = match (&old.manner, &new.manner) {
            (Manner::Remote { .. }, Manner::Remote { base, .. }) => {
                ("two one-sided operations", base)
            }
            (Manner::Remote { base, .. }, _) | (_, Manner::Remote { base, .. }) => {
                ("a one-sided operation and its target", base)
            }
            _ => return,
        };
        let (first, last) = (common.start - base, common.end - base - 1);
        let bytes = match first == last {
            true => format!("byte {first}"),
            false => format!("bytes {first} to {last}"),
        };
        let message =
            format!("{who} reach {bytes} of rank {target}'s window, and nothing orders them");
        let sides = [&old, new].map(|access| {
            let mut site = (*access.caller.site).clone();
            if site.source.is_none() && matches!(access.manner, Manner::Own(..)) {
                self.sources.locate(&mut site);
            }
            Side::new(access.caller.process, &site, access.role())
        });
        findings.add(Finding::new(Class::OneSided, message, sides.into()));
    }

    /// The rank may have seen a flag in its own part.
    pub fn synchronise(&self, window: ContextId, process: ProcessId, knowledge: &mut Knowledge) {
        self.parts
            .get(&(window, process))
            .inspect(|part| knowledge.learn(&part.signalled));
    }

    pub fn lock(
        &mut self,
        window: ContextId,
        process: ProcessId,
        lock: Lock,
        knowledge: &mut Knowledge,
    ) {
        self.held.insert((window, process, lock.target), lock);
        let conflicting = [true, false]
            .into_iter()
            .filter(|exclusive| *exclusive || lock.exclusive);
        for released in conflicting.filter_map(|exclusive| self.released.get(&(window, exclusive)))
        {
            match lock.target {
                None => released.values().for_each(|it| knowledge.learn(it)),
                target => [target, None]
                    .iter()
                    .filter_map(|it| released.get(it))
                    .for_each(|it| knowledge.learn(it)),
            }
        }
    }

    pub fn unlock(
        &mut self,
        window: ContextId,
        process: ProcessId,
        target: Option<ProcessId>,
        knowledge: &Knowledge,
    ) {
        if let Some(lock) = self.held.remove(&(window, process, target)) {
            let released = self.released.entry((window, lock.exclusive)).or_default();
            released.entry(target).or_default().learn(knowledge);
        }
    }
}
