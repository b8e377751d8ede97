//! One-sided operations that reach the same bytes, with nothing that orders them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::Class;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::one_sided::Action;
use smpi_mpi_core::operator::Operator;
use smpi_mpi_core::registry::Lock;

use super::knowledge::{Caller, Knowledge};
use super::{Finding, Findings};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Read, Self::Write, Self::AtomicRead, Self::AtomicWrite];

    fn of(action: Action) -> Self {
        match action {
            Action::Get => Self::Read,
            Action::Put => Self::Write,
            Action::Accumulate(Operator::NoOp) | Action::GetAccumulate(Operator::NoOp) => {
                Self::AtomicRead
            }
            _ => Self::AtomicWrite,
        }
    }

    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    fn verb(self) -> &'static str {
        ["reads", "writes", "atomically reads", "atomically updates"][self as usize]
    }
}

pub(super) struct Access {
    caller: Caller,
    /// The origin's step at which it learnt that this is complete.
    pub completed: AtomicU32,
}

/// The last access to each byte: where a range starts, where it ends, and who made it.
#[derive(Default)]
struct LastAccesses(BTreeMap<i64, (i64, Arc<Access>)>);

impl LastAccesses {
    fn within(&self, bytes: &Range<i64>) -> impl Iterator<Item = (Range<i64>, &Arc<Access>)> {
        let earlier = self.0.range(..bytes.end).rev();
        (earlier.map(|(start, (end, access))| (*start..*end, access)))
            .take_while(|(range, _)| range.end > bytes.start)
    }

    fn set(&mut self, bytes: &Range<i64>, access: &Arc<Access>) {
        for (old, earlier) in
            Vec::from_iter(self.within(bytes).map(|(range, it)| (range, it.clone())))
        {
            self.0.remove(&old.start);
            for rest in [old.start..bytes.start, bytes.end..old.end]
                .into_iter()
                .filter(|it| !it.is_empty())
            {
                self.0.insert(rest.start, (rest.end, earlier.clone()));
            }
        }
        self.0.insert(bytes.start, (bytes.end, access.clone()));
    }
}

#[derive(Default)]
struct Part {
    by_kind: [LastAccesses; 4],
    /// What the ranks knew that have written atomically. Programs build locks and flags from that.
    signalled: Knowledge,
}

#[derive(Default)]
pub(super) struct Windows {
    parts: FxHashMap<(ContextId, ProcessId), Part>,
    held: FxHashMap<(ContextId, ProcessId, Option<ProcessId>), Lock>,
    /// By window and whether the lock was exclusive: what the ranks knew that released each target's lock.
    released: FxHashMap<(ContextId, bool), FxHashMap<Option<ProcessId>, Knowledge>>,
}

impl Windows {
    /// Gives the access, and what its origin knows once it is complete.
    pub fn access(
        &mut self,
        (caller, knowledge): (Caller, &Knowledge),
        (window, target): (ContextId, ProcessId),
        (action, ranges): (Action, &[Range<i64>]),
        findings: &mut Findings,
    ) -> (Arc<Access>, Knowledge) {
        let (part, kind) = (
            self.parts.entry((window, target)).or_default(),
            Kind::of(action),
        );
        let conflicts = |other: &Kind| {
            (kind.writes() || other.writes()) && !(kind.is_atomic() && other.is_atomic())
        };
        let is_unordered = |earlier: &Access| {
            earlier.completed.load(Ordering::Relaxed) > knowledge.step_of(earlier.caller.process)
        };
        let conflict = Kind::ALL.into_iter().filter(conflicts).find_map(|other| {
            let mut earlier = ranges.iter().flat_map(|bytes| part.by_kind[other as usize].within(bytes).map(move |it| (bytes, it)));
            let (bytes, (old, access)) = earlier.find(|(_, (_, access))| is_unordered(access))?;
            let message = format!(
                "two one-sided operations reach bytes {} to {} of rank {target}'s window, and nothing orders them",
                bytes.start.max(old.start),
                bytes.end.min(old.end) - 1
            );
            Some(Finding::new(Class::OneSided, message, vec![access.caller.side(other.verb()), caller.side(kind.verb())]))
        });
        conflict.into_iter().for_each(|it| findings.add(it));
        let completed = AtomicU32::new(u32::MAX);
        let access = Arc::new(Access { caller, completed });
        ranges
            .iter()
            .for_each(|bytes| part.by_kind[kind as usize].set(bytes, &access));
        let learnt = match action.fetches() {
            true => part.signalled.clone(),
            false => Knowledge::default(),
        };
        if kind == Kind::AtomicWrite {
            part.signalled.learn(knowledge);
        }
        (access, learnt)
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
