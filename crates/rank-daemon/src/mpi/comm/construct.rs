//! Duplicates, and communicators of given groups.
//!
//! Every constructor is collective. What it makes inherits the error handler but no name, and only
//! a duplicate gets attributes and the topology. A rank that is left out gets `None`.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smpi_mpi_core::comm::Membership;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::{Group, Result, ensure};

use super::Comm;
use super::internal::{InternalCollective, agreed_context};
use crate::mpi::cache::copy_attributes;
use crate::mpi::check::{self, Class};
use crate::mpi::lifecycle::{daemon, enter};
use crate::mpi::{Errhandler, ErrhandlerKind, ErrhandlerSlot, Info, Request, Status, Tag};
use crate::{Lane, RequestId};

/// The context in which processes that share no communicator agree on one.
pub(super) const NO_PARENT: ContextId = ContextId(u64::MAX);

pub(super) fn tag_of(name: &str) -> i32 {
    (FxBuildHasher.hash_one(name) >> 33) as i32
}

impl Comm {
    /// If a copy callback fails, the duplicate is destroyed.
    pub fn dup(&self) -> Result<Self> {
        self.dup_with_info(&Info::default())
    }

    pub fn dup_with_info(&self, hints: &Info) -> Result<Self> {
        let _call = enter("MPI_Comm_dup")?;
        let (duplicate, agreement) = self.start_duplicate(hints, true)?;
        duplicate.set_context(agreed_context(self.daemon().complete(agreement))?);
        copy_attributes(self, &duplicate)?;
        Ok(duplicate)
    }

    /// The duplicate can communicate once the request is complete. Attributes are copied at once,
    /// as the standard asks.
    pub fn idup(&self, hints: &Info) -> Result<(Self, Request<'static>)> {
        let _call = enter("MPI_Comm_idup")?;
        let (duplicate, agreement) = self.start_duplicate(hints, false)?;
        copy_attributes(self, &duplicate)?;
        let (original, pending) = (self.clone(), duplicate.clone());
        let finish = move |completion| {
            // The agreement runs on the original's team, which must outlive it.
            drop(original);
            let context = agreed_context(completion);
            context
                .map(|context| pending.set_context(context))
                .map(|()| Status::EMPTY)
        };
        let slot = self.errhandler_slot().clone();
        let request = Request::new(agreement, slot, finish).of_collective();
        Ok((duplicate, request))
    }

    /// Members may name different groups, if those are disjoint.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        let _call = enter("MPI_Comm_create")?;
        self.ensure_holds(group)?;
        let rank = group.rank_of(self.membership().me());
        let color = rank.map(|_| {
            if self.is_inter() {
                0
            } else {
                group.process(0).0
            }
        });
        let comm = self.split(color, rank.unwrap_or(0) as i32)?;
        if check::is_on() && (comm.iter()).any(|it| !it.group().iter().eq(group.iter())) {
            let text = || "the members of a new communicator give different groups for it".into();
            check::report_here(Class::CollectiveMismatch, text);
        }
        Ok(comm)
    }

    /// Collective over the group alone. The tag keeps concurrent calls apart.
    pub fn create_group(&self, group: &Group, tag: impl Into<Tag>) -> Result<Option<Self>> {
        let _call = enter("MPI_Comm_create_group")?;
        let tag = tag.into().exact()? as i32;
        self.membership().ensure_intra()?;
        self.ensure_holds(group)?;
        Self::agree_within(self.context(), tag, group, self.errhandler_slot().get())
    }

    /// Collective over the group, which needs no communicator. The name serves as a tag.
    pub fn create_from_group(
        group: &Group,
        name: &str,
        hints: &Info,
        errhandler: Errhandler,
    ) -> Result<Option<Self>> {
        let _call = enter("MPI_Comm_create_from_group")?;
        let errhandler = ErrhandlerSlot::new(ErrhandlerKind::Comm, errhandler)?.get();
        let comm = Self::agree_within(NO_PARENT, tag_of(name), group, errhandler)?;
        Ok(comm.inspect(|comm| comm.add_hints(hints)))
    }

    /// The same members under a new context, for a window or a file.
    pub(in crate::mpi) fn private_copy(&self) -> Result<Self> {
        Ok(self.child(
            self.internal().agree_on_context()?,
            self.membership().clone(),
        ))
    }

    pub(in crate::mpi) fn child(&self, context: ContextId, membership: Membership) -> Self {
        Self::new(
            self.daemon(),
            context,
            membership,
            self.errhandler_slot().get(),
        )
    }

    fn start_duplicate(&self, hints: &Info, blocking: bool) -> Result<(Self, RequestId)> {
        let agreement = self.internal().propose_context(blocking)?;
        let (membership, errhandler) = (self.membership().clone(), self.errhandler_slot().get());
        let duplicate = Self::without_context(self.daemon(), membership, errhandler);
        if let Some(topology) = self.0.topology.get() {
            duplicate.0.topology.get_or_init(|| topology.clone());
        }
        duplicate.add_hints(hints);
        Ok((duplicate, agreement))
    }

    fn ensure_holds(&self, group: &Group) -> Result<()> {
        let outside = group.difference(self.group()).size();
        ensure!(
            outside == 0,
            Group,
            "{outside} of the group's members are not in the communicator"
        );
        Ok(())
    }

    /// The group agrees on its context by a collective in the `parent` context.
    fn agree_within(
        parent: ContextId,
        tag: i32,
        group: &Group,
        errhandler: Errhandler,
    ) -> Result<Option<Self>> {
        let daemon = daemon()?;
        let Some(membership) = Membership::intra(group.clone(), daemon.identity().process) else {
            return Ok(None);
        };
        let (team, lane) = (&daemon.team(parent, group.clone(), None), Lane::tagged(tag));
        let context = InternalCollective { daemon, team, lane }.agree_on_context()?;
        Ok(Some(Self::new(daemon, context, membership, errhandler)))
    }
}
