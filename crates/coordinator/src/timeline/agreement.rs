//! What the timeline notices at no cost of a program's mistakes, and collectives that synchronise.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::Collective;
use smpi_mpi_core::journal::{Lane, RequestId, Site, SiteId};
use smpi_mpi_core::message::{ContextId, Envelope};

use super::Timeline;
use super::messages::MessageKind;

/// One rank's part in a collective.
#[derive(Clone, Debug, PartialEq)]
pub struct Participant<S = Option<Site>> {
    pub process: ProcessId,
    pub name: &'static str,
    pub root: Option<usize>,
    pub site: S,
}

struct Gathering {
    first: Participant<SiteId>,
    missing: usize,
    held: Vec<(ProcessId, RequestId)>,
}

#[derive(Default)]
pub(super) struct Agreement {
    /// The collectives that some members have not called yet.
    gatherings: FxHashMap<(ContextId, Lane), Gathering>,
    first_mismatch: Option<[Participant<SiteId>; 2]>,
}

impl Timeline {
    /// Starts the collective, under a strict schedule only once all members have called it.
    pub(super) fn join_collective(
        &mut self,
        (process, request): (ProcessId, RequestId),
        (context, lane): (ContextId, Lane),
        (members, is_inter): (usize, bool),
        call: &Collective,
    ) {
        // Several groups may use one tag.
        if lane.is_tagged() {
            return self.start_rounds(process, request);
        }
        let own = Participant {
            process,
            name: call.name(),
            root: call.root(),
            site: self.ranks[process.index()].site,
        };
        let mut gathering = match self.agreement.gatherings.entry((context, lane)) {
            Entry::Occupied(gathering) => gathering,
            Entry::Vacant(place) => place.insert_entry(Gathering {
                first: own.clone(),
                missing: members,
                held: Vec::new(),
            }),
        };
        let Gathering {
            first,
            missing,
            held,
        } = gathering.get_mut();
        if !is_inter && (first.name, first.root) != (own.name, own.root) {
            (self.agreement.first_mismatch).get_or_insert_with(|| [first.clone(), own]);
        }
        *missing -= 1;
        if *missing == 0 {
            for (process, request) in gathering.remove().held {
                self.start_rounds(process, request);
            }
        } else if (self.settings.schedule.as_ref()).is_some_and(|it| it.is_strict) {
            return held.push((process, request));
        }
        self.start_rounds(process, request);
    }

    /// The first two ranks that have called different collectives at the same turn.
    pub fn collective_mismatch(&self) -> Option<[Participant; 2]> {
        Some(
            self.agreement
                .first_mismatch
                .clone()?
                .map(|it| Participant {
                    process: it.process,
                    name: it.name,
                    root: it.root,
                    site: self.ranks[it.process.index()].sites.get(&it.site).cloned(),
                }),
        )
    }

    /// Once the job has finalized: each message that no receive has taken, with its destination.
    pub fn unreceived(&self) -> Vec<(Envelope, ProcessId)> {
        if self.finished_ranks < self.ranks.len() {
            return Vec::new();
        }
        let messages = self
            .messages
            .iter()
            .map(|(_, message)| message)
            .filter(|message| {
                let context = message.envelope.context;
                message.kind == MessageKind::PointToPoint
                    && message.receiver.is_none()
                    && context == context.public()
            });
        // A receive that the program has freed may be waiting for one that is still on its way.
        let is_awaited = |envelope, to: ProcessId| {
            let mut pending = self.ranks[to.index()].pending.values();
            pending.any(|it| matches!(it, super::rank::Pending::Receiving { pattern, .. } if pattern.accepts(envelope)))
        };
        let lost = messages.filter(|message| !is_awaited(&message.envelope, message.to));
        lost.map(|message| (message.envelope, message.to)).collect()
    }
}
