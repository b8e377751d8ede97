//! Making communicators from others. Each of these is collective, and what it makes inherits the
//! error handler, but no name, hints or attributes.

use std::hash::BuildHasher;
use std::iter;

use rustc_hash::FxBuildHasher;
use smpi_mpi_core::message::{ContextId, Pattern, SendMode, Tag};
use smpi_mpi_core::object::{Choice, Membership};
use smpi_mpi_core::{ErrorClass, Group, ProcessId, Result, ensure};
use smpi_rank_daemon::{Completion, Daemon, Lane, RequestId};

use super::Comm;
use super::meeting::{self, Meeting};
use crate::blame::Errhandler;

/// Where processes meet that share no communicator.
const NO_PARENT: ContextId = ContextId(u64::MAX);

/// How a group's leader reaches the other group's.
pub struct Bridge {
    context: ContextId,
    remote_leader: ProcessId,
    tag: Tag,
}

impl Bridge {
    /// Its tags are negative, which keeps them from other chapters' on the private context.
    pub fn over(peer: &Comm, remote_leader: ProcessId, tag: Tag) -> Self {
        Self {
            context: peer.context().private(),
            remote_leader,
            tag: Tag::MIN + tag,
        }
    }

    pub fn named(name: &str, remote_leader: ProcessId) -> Self {
        Self {
            context: NO_PARENT,
            remote_leader,
            tag: tag_of(name).into(),
        }
    }

    fn swap(&self, daemon: &Daemon, ours: &[u64]) -> Vec<u8> {
        let Self {
            context,
            remote_leader,
            tag,
        } = *self;
        let payload = meeting::encode(ours).into();
        let sent = daemon.send(
            remote_leader,
            context,
            tag,
            SendMode::Standard,
            false,
            payload,
        );
        let pattern = Pattern {
            context,
            source: Some(remote_leader),
            tag: Some(tag),
        };
        let received = daemon.complete(daemon.receive(pattern));
        daemon.complete(sent);
        match received {
            Completion::Received { payload, .. } => payload.into(),
            _ => unreachable!("nobody else can cancel this receive"),
        }
    }
}

fn tag_of(name: &str) -> i32 {
    (FxBuildHasher.hash_one(name) >> 33) as i32
}

impl Comm {
    fn meeting(&self) -> Meeting<'_> {
        let daemon = self.daemon();
        let whole = || daemon.team(self.context(), self.team().members().clone(), None);
        let team = match self.is_inter() {
            true => self.0.whole_team.get_or_init(whole),
            false => self.team(),
        };
        Meeting {
            daemon,
            team,
            lane: self.team().next_lane(),
        }
    }

    /// Equal blocks from every member, of both groups, in the team's order.
    pub fn allgather(&self, block: Vec<u8>) -> Result<Vec<u8>> {
        self.meeting().allgather(block)
    }

    /// Gives every member the `data`, of any length, of the team's rank `root`.
    pub fn broadcast(&self, root: usize, data: Vec<u8>) -> Result<Vec<u8>> {
        self.meeting().broadcast(root, data)
    }

    fn child(&self, context: ContextId, membership: Membership) -> Self {
        Self::new(
            self.daemon(),
            context,
            membership,
            self.blame().errhandler(),
        )
    }

    /// The same members under a new context, for a window or a file.
    pub fn private_copy(&self) -> Result<Self> {
        Ok(self.child(
            self.meeting().agree_on_context()?,
            self.membership().clone(),
        ))
    }

    /// The duplicate, topology included, is usable once [`Self::finish_duplicate`] has been given
    /// the request's completion.
    pub fn start_duplicate(&self, blocking: bool) -> Result<(Self, RequestId)> {
        let request = self.meeting().propose_context(blocking)?;
        let (membership, errhandler) = (self.membership().clone(), self.blame().errhandler());
        let duplicate = Self::without_context(self.daemon(), membership, errhandler);
        if let Some(topology) = self.0.topology.get() {
            duplicate.0.topology.get_or_init(|| topology.clone());
        }
        Ok((duplicate, request))
    }

    pub fn finish_duplicate(&self, completion: Completion) -> Result<()> {
        self.set_context(meeting::agreed_context(completion)?);
        Ok(())
    }

    /// Everyone's `word`, and the context that each offers to lead with.
    fn poll(&self, word: u64) -> Result<impl Fn(ProcessId) -> (ContextId, u64)> {
        let ours = [meeting::offer(self.daemon(), true), word];
        let all = meeting::decode(&self.allgather(meeting::encode(&ours))?);
        let answer = |&[offer, word]: &[u64; 2]| Ok((meeting::accept(offer)?, word));
        let answers = all
            .as_chunks()
            .0
            .iter()
            .map(answer)
            .collect::<Result<Vec<_>>>()?;
        let members = self.team().members();
        Ok(move |process| {
            answers[members
                .rank_of(process)
                .expect("only members are asked for")]
        })
    }

    pub fn split(&self, choice: Choice) -> Result<Option<Self>> {
        let answer_of = self.poll(choice.into())?;
        let part = self
            .membership()
            .split(|process| answer_of(process).1.into());
        Ok(part.map(|part| self.child(answer_of(part.leader()).0, part)))
    }

    /// As `MPI_Comm_create`: members may name different groups, if those are disjoint.
    pub fn derive(&self, group: Option<Group>) -> Result<Option<Self>> {
        let group = group.unwrap_or(Group::EMPTY);
        self.ensure_holds(&group)?;
        let rank = group.rank_of(self.membership().me());
        let colour = rank.map(|_| {
            if self.is_inter() {
                0
            } else {
                group.process(0).0
            }
        });
        self.split(Choice {
            colour,
            key: rank.unwrap_or(0) as i32,
        })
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

    /// Collective over the group alone.
    pub fn of_subgroup(&self, group: Group, tag: i32) -> Result<Option<Self>> {
        self.membership().ensure_intra()?;
        self.ensure_holds(&group)?;
        let errhandler = self.blame().errhandler();
        Self::convene(self.daemon(), self.context(), tag, group, errhandler)
    }

    /// Collective over the group, which needs no communicator.
    pub fn of_group(
        daemon: &'static Daemon,
        group: Group,
        name: &str,
        errhandler: Errhandler,
    ) -> Result<Option<Self>> {
        Self::convene(daemon, NO_PARENT, tag_of(name), group, errhandler)
    }

    fn convene(
        daemon: &'static Daemon,
        venue: ContextId,
        tag: i32,
        group: Group,
        errhandler: Errhandler,
    ) -> Result<Option<Self>> {
        let Some(membership) = Membership::intra(group.clone(), daemon.identity().process) else {
            return Ok(None);
        };
        let team = &daemon.team(venue, group, None);
        let context = Meeting {
            daemon,
            team,
            lane: Lane::tagged(tag),
        }
        .agree_on_context()?;
        Ok(Some(Self::new(daemon, context, membership, errhandler)))
    }

    /// Makes an intercommunicator with another group that does the same. `bridge` is called only
    /// at our leader.
    pub fn join(&self, leader: usize, bridge: impl FnOnce() -> Result<Bridge>) -> Result<Self> {
        self.membership().ensure_intra()?;
        self.peer(leader)?;
        let offer = self
            .meeting()
            .agree_on_context()
            .map_or(meeting::NO_ROOM, |context| context.0);
        let members = self.group().iter().map(|process| process.0.into());
        let ours: Vec<u64> = iter::once(offer).chain(members).collect();

        // A leader that fails must still release its group, so it broadcasts nothing.
        let swapped = (self.rank() == leader).then(|| Ok(bridge()?.swap(self.daemon(), &ours)));
        let swapped: Result<Vec<u8>> = swapped.unwrap_or(Ok(Vec::new()));
        let theirs = meeting::decode(&self.broadcast(leader, swapped.clone().unwrap_or_default())?);
        swapped?;
        let failed = || ErrorClass::Other.because("the local leader's arguments were refused");
        let (&their_offer, remote) = theirs.split_first().ok_or_else(failed)?;

        let remote = remote.iter().map(|&process| ProcessId(process as u32));
        let membership = self.membership().facing(remote.collect())?;
        Ok(self.child(meeting::accept(offer.max(their_offer))?, membership))
    }

    pub fn merge(&self, high: bool) -> Result<Self> {
        let remote_leader = self.membership().remote()?.process(0);
        let answer_of = self.poll(high.into())?;
        let is_high = |leader| answer_of(leader).1 != 0;
        let ours = is_high(self.group().process(0));
        let merged = self.membership().merge(ours, is_high(remote_leader))?;
        Ok(self.child(answer_of(merged.leader()).0, merged))
    }
}
