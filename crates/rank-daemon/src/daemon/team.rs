//! The processes that run collectives together.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use smpi_mpi_core::collective::{Collective, Hierarchy};
use smpi_mpi_core::engine::Roster;
use smpi_mpi_core::journal::{Definition, Lane, RequestId, TeamId};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::reducer::Reducer;
use smpi_mpi_core::{Group, Result};

use super::Daemon;

pub struct Team {
    roster: Roster,
    lanes: AtomicI64,
    nonblocking_lanes: AtomicI64,
    hierarchy: OnceLock<Arc<Hierarchy>>,
}

impl Team {
    /// Every member takes one for each collective call, in the same order.
    pub fn next_lane(&self) -> Lane {
        Lane(self.lanes.fetch_add(2, Ordering::Relaxed))
    }

    /// The program's nonblocking collectives count apart, since they never match blocking ones.
    pub fn next_nonblocking_lane(&self) -> Lane {
        Lane(self.nonblocking_lanes.fetch_add(2, Ordering::Relaxed))
    }

    /// For deadlock reports.
    pub fn set_name(&self, name: &str) {
        define(Definition::TeamName {
            id: self.roster.id,
            name: name.to_owned(),
        });
    }

    pub fn rank(&self) -> usize {
        self.roster.rank
    }

    pub fn members(&self) -> &Group {
        &self.roster.members
    }

    pub fn split(&self) -> Option<usize> {
        self.roster.split
    }

    pub fn context(&self) -> ContextId {
        self.roster.context
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        define(Definition::TeamEnd(self.roster.id));
    }
}

fn define(definition: Definition) {
    if let Some(daemon) = Daemon::get() {
        daemon.lock().engine.journal.define(definition);
    }
}

impl Daemon {
    /// # Panics
    /// If this process is no member.
    pub fn team(&self, context: ContextId, members: Group, split: Option<usize>) -> Team {
        let rank = members
            .rank_of(self.identity.process)
            .expect("a process is a member of its own teams");
        // A peer may name a spawned process before the coordinator's news of it has come.
        let needed = members.iter().max().map_or(0, |last| last.index() + 1);
        drop(self.block_on(self.lock(), |state| {
            (state.directory.len() >= needed).then_some(())
        }));
        let id = TeamId(self.serial.fetch_add(1, Ordering::Relaxed));
        define(Definition::Team {
            id,
            context,
            members: members.clone(),
            split,
        });
        Team {
            roster: Roster {
                id,
                context,
                members,
                rank,
                split,
            },
            lanes: AtomicI64::new(0),
            nonblocking_lanes: AtomicI64::new(1),
            hierarchy: OnceLock::new(),
        }
    }

    pub fn collective(
        &self,
        team: &Team,
        lane: Lane,
        call: Collective,
        blocking: bool,
        input: impl Into<Option<Vec<u8>>>,
        reducer: Option<Reducer>,
    ) -> Result<RequestId> {
        let mut state = self.lock_for_call();
        let state = &mut *state;
        state.outside_waits.note_communication();
        let hosts = || {
            Arc::new(Hierarchy::new(
                team.members()
                    .iter()
                    .map(|member| state.directory[member.index()].host),
            ))
        };
        let hierarchy = || team.hierarchy.get_or_init(hosts).clone();
        state.engine.collective(
            (&team.roster, &hierarchy),
            lane,
            call,
            blocking,
            input,
            reducer,
        )
    }
}
