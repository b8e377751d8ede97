//! Accesses that reach the same bytes of a rank's memory, with nothing that orders them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use smpi_mpi_core::datatype::Element;
use smpi_mpi_core::one_sided::Action;
use smpi_mpi_core::operator::Operator;

use super::knowledge::{Caller, Knowledge};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    OwnRead,
    OwnWrite,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Read,
        Self::Write,
        Self::AtomicRead,
        Self::AtomicWrite,
        Self::OwnRead,
        Self::OwnWrite,
    ];

    pub fn of(action: Action) -> Self {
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
        matches!(self, Self::Write | Self::AtomicWrite | Self::OwnWrite)
    }

    fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    fn is_own(self) -> bool {
        matches!(self, Self::OwnRead | Self::OwnWrite)
    }
}

pub(super) struct Access {
    pub caller: Caller,
    pub kind: Kind,
    pub manner: Manner,
    /// The caller's step at which it learnt that this is complete.
    pub completed: AtomicU32,
}

pub(super) enum Manner {
    /// By the rank that owns the memory, in this role, at these sorted addresses.
    Own(String, Vec<Range<i64>>),
    Remote {
        /// The address of the window.
        base: i64,
        is_under_shared_lock: bool,
        operator: Option<Operator>,
        /// The type, and where its values start within its size.
        values: Option<(Element, i64)>,
    },
}

impl Access {
    pub fn role(&self) -> String {
        let verb = ["reads", "writes", "atomically reads", "atomically updates"];
        match &self.manner {
            Manner::Own(role, _) => role.clone(),
            Manner::Remote {
                operator: Some(operator),
                values: Some((element, phase)),
                ..
            } => {
                let alignment = if *phase == 0 { "" } else { "misaligned " };
                format!("applies {} to {alignment}{element}", operator.name())
            }
            Manner::Remote { .. } => verb[self.kind as usize].into(),
        }
    }

    /// The first of these bytes that it really reaches. An own access is listed with its small gaps.
    fn first_of(&self, bytes: Range<i64>) -> Option<Range<i64>> {
        let Manner::Own(_, exact) = &self.manner else {
            return Some(bytes);
        };
        let first = exact.get(exact.partition_point(|it| it.end <= bytes.start))?;
        Some(common(first, &bytes)).filter(|it| !it.is_empty())
    }

    /// Whether the two must not happen at once, given that one writes.
    fn excludes(&self, other: &Self) -> bool {
        match (&self.manner, &other.manner) {
            (Manner::Own(..), Manner::Own(..)) => false,
            (
                Manner::Own(..),
                Manner::Remote {
                    is_under_shared_lock,
                    ..
                },
            )
            | (
                Manner::Remote {
                    is_under_shared_lock,
                    ..
                },
                Manner::Own(..),
            ) => !is_under_shared_lock,
            _ if !(self.kind.is_atomic() && other.kind.is_atomic()) => true,
            _ if self.caller.process == other.caller.process => false,
            (
                Manner::Remote {
                    operator, values, ..
                },
                Manner::Remote {
                    operator: other_operator,
                    values: other_values,
                    ..
                },
            ) => {
                // Locks and queues mix these two with any operator, and libraries allow that.
                let combines = |it: &Operator| !matches!(it, Operator::Replace | Operator::NoOp);
                let operators = operator
                    .filter(combines)
                    .zip(other_operator.filter(combines));
                let format = |(element, phase): (Element, i64)| match element {
                    Element::Scalar(value) | Element::Pair { value, .. } => (value.format(), phase),
                };
                operators.is_some_and(|(ours, theirs)| ours != theirs)
                    || (values.zip(*other_values)).is_some_and(|(a, b)| format(a) != format(b))
            }
        }
    }
}

fn common(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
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
        if let Some((_, last)) = (self.0.get_mut(&bytes.start)).filter(|it| it.0 == bytes.end) {
            return last.clone_from(access);
        }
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

/// One rank's, by address, since windows may overlap.
#[derive(Default)]
pub(super) struct Memory([LastAccesses; Kind::ALL.len()]);

impl Memory {
    /// Gives an earlier access that conflicts with this one, and the addresses that both reach.
    pub fn add(
        &mut self,
        new: &Arc<Access>,
        knowledge: &Knowledge,
        addresses: impl Iterator<Item = Range<i64>> + Clone,
    ) -> Option<(Arc<Access>, Range<i64>)> {
        let may_conflict = |other: &Kind| {
            (new.kind.writes() || other.writes()) && !(new.kind.is_own() && other.is_own())
        };
        let is_unordered = |earlier: &Access| {
            earlier.completed.load(Ordering::Relaxed) > knowledge.step_of(earlier.caller.process)
        };
        let conflict = Kind::ALL.into_iter().filter(may_conflict).find_map(|kind| {
            addresses.clone().find_map(|bytes| {
                let earlier = self.0[kind as usize].within(&bytes);
                let mut rivals = earlier.filter(|(_, it)| is_unordered(it) && it.excludes(new));
                rivals.find_map(|(old, access)| {
                    let both = new.first_of(access.first_of(common(&old, &bytes))?)?;
                    Some((access.clone(), both))
                })
            })
        });
        addresses.for_each(|bytes| self.0[new.kind as usize].set(&bytes, new));
        conflict
    }
}
