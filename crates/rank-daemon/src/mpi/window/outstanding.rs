//! The operations that a rank has started on a window and that are not complete yet.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex, Weak};

use smpi_mpi_core::check::{Fact, RemoteAccess};
use smpi_mpi_core::journal::Requests;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::one_sided::{AccessEpoch, Operation, open_reply};
use smpi_mpi_core::{Error, ProcessId, Result};
use smpi_proto::codec;

use crate::daemon::checks::declare;
use crate::mpi::check::{self, Lease};
use crate::mpi::request::StagedWork;
use crate::mpi::{BufferMut, Comm, Outcome, Status, lock};
use crate::{Daemon, RequestId};

/// A program that reads more than this at once is not polling a flag.
pub(super) const LARGEST_FLAG: u64 = 64;
/// A put or an accumulate of up to this size frees the origin's buffer at once.
const BUFFERED_BYTES: usize = 64 << 10;
/// With this many outstanding, the next operation first completes them all, as it would if a network
/// card's queue were full.
const MAX_OUTSTANDING: usize = 4096;
/// With more real data than this under way, the origin waits for replies. That takes no simulated time.
const MAX_BYTES_UNDER_WAY: usize = 8 << 20;
/// What an operation counts towards that, beside its data.
const BYTES_PER_OPERATION: usize = 4 << 10;

/// Where operations must be complete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CompleteAt {
    Origin,
    Target,
}

pub(super) struct Access {
    /// On the origin's buffer, and on the result's.
    pub leases: [Option<Box<Lease>>; 2],
    pub target: ProcessId,
    pub epoch: AccessEpoch,
    pub operation: Operation,
    pub data: Vec<u8>,
    pub result: Option<BufferMut<'static>>,
    /// It takes effect in simulated order.
    pub ordered: bool,
}

/// One operation, which the window and perhaps a request wait for.
pub(super) struct Transfer {
    daemon: &'static Daemon,
    request: RequestId,
    key: Key,
    result: Option<BufferMut<'static>>,
    /// A hash of the operation, if it may be polling a flag.
    poll: Option<u64>,
    lease: Mutex<Option<Box<Lease>>>,
    outcome: Mutex<Option<Result<()>>>,
}

/// Sorts together what one flush waits for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    buffered: bool,
    target: ProcessId,
}

impl Transfer {
    pub fn is_buffered(&self) -> bool {
        self.key.buffered
    }

    /// Waits for the real reply and stores what it fetched. That may be early in simulated time,
    /// but the program must not look at the buffer before the operation is complete.
    fn store_reply(&self) -> Result<()> {
        let store = || {
            let reply = self.daemon.reply_to(self.request);
            let fetched = open_reply(&reply)?;
            if let Some(poll) = self.poll {
                self.daemon.note_round_trip(&(poll, fetched));
            }
            if let Some(lease) = lock(&self.lease).take() {
                lease.end();
            }
            let result = self.result.as_ref();
            result.map_or(Ok(()), |result| result.region().unpack(fetched))
        };
        lock(&self.outcome).get_or_insert_with(store).clone()
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.daemon.abandon(self.request);
    }
}

impl StagedWork for Transfer {
    fn awaits(&self) -> Option<Requests> {
        Some([self.request].as_slice().into())
    }

    fn finish(&self) -> Outcome<Error> {
        self.store_reply().map(|()| Status::EMPTY).into()
    }
}

pub(super) struct Outstanding {
    daemon: &'static Daemon,
    context: ContextId,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    outstanding: BTreeMap<(Key, RequestId), Arc<Transfer>>,
    /// The latest operations, with the memory that each may still take.
    under_way: VecDeque<(Weak<Transfer>, usize)>,
    bytes_under_way: usize,
    /// The offset and the data, if the last operation only read a flag of the rank's own.
    last_flag_read: Option<(i64, Vec<u8>)>,
    /// The targets of the flushes since the last operation.
    flushed: BTreeSet<Option<ProcessId>>,
    /// On the origins' buffers, by their targets.
    leases: BTreeMap<ProcessId, Vec<Lease>>,
}

impl State {
    fn select(&self, target: Option<ProcessId>, complete_at: CompleteAt) -> Vec<Arc<Transfer>> {
        let (first, last) = target.map_or((ProcessId(0), ProcessId(u32::MAX)), |one| (one, one));
        let of_kind = |buffered| {
            let bound = |target, request| (Key { buffered, target }, RequestId(request));
            let range = bound(first, 0)..=bound(last, u64::MAX);
            self.outstanding.range(range).map(|(_, transfer)| transfer)
        };
        let buffered = (complete_at == CompleteAt::Target).then(|| of_kind(true));
        let selected = of_kind(false).chain(buffered.into_iter().flatten());
        selected.cloned().collect()
    }

    /// The oldest operation, while too much is under way.
    fn pop_excess(&mut self) -> Option<Weak<Transfer>> {
        if self.bytes_under_way <= MAX_BYTES_UNDER_WAY {
            return None;
        }
        let (transfer, bytes) = self.under_way.pop_front()?;
        self.bytes_under_way -= bytes;
        Some(transfer)
    }
}

impl Outstanding {
    pub fn new(comm: &Comm) -> Self {
        Self {
            daemon: comm.daemon(),
            context: comm.context(),
            state: Mutex::default(),
        }
    }

    pub fn start(&self, access: Access) -> Result<Arc<Transfer>> {
        self.make_room()?;
        let Access {
            leases: [of_origin, of_result],
            target,
            epoch,
            operation,
            data,
            result,
            ordered,
        } = access;
        let mut header = Vec::new();
        codec::encode(&operation, &mut header);
        let fetched = result.as_ref().map_or(0, |_| operation.layout.size());
        let daemon = self.daemon;
        let buffered = result.is_none() && data.len() <= BUFFERED_BYTES;
        let bytes = BYTES_PER_OPERATION + header.len() + data.len() + fetched as usize;
        let poll = (1..=LARGEST_FLAG).contains(&fetched).then(|| {
            BuildHasherDefault::<DefaultHasher>::new().hash_one((
                self.context,
                target,
                &header,
                &data,
            ))
        });
        if check::is_on() {
            const MOST_BLOCKS: usize = 256;
            let blocks = operation
                .layout
                .blocks(0..operation.layout.size())
                .take(MOST_BLOCKS);
            let bytes = blocks
                .map(|(at, length)| operation.offset + at..operation.offset + at + length as i64);
            declare(Fact::Access(RemoteAccess {
                window: self.context,
                action: operation.action,
                element: operation.layout.element(),
                is_under_shared_lock: epoch == AccessEpoch::SharedLock,
                bytes: bytes.collect(),
            }));
        }
        let operation = (&header[..], data);
        let request = daemon.access(
            target,
            self.context,
            operation,
            fetched,
            ordered,
            poll.is_some(),
        );
        let key = Key { buffered, target };
        let transfer = Arc::new(Transfer {
            daemon,
            request,
            key,
            result,
            poll,
            lease: Mutex::new(of_result),
            outcome: Mutex::default(),
        });

        let mut state = lock(&self.state);
        state.outstanding.insert((key, request), transfer.clone());
        state
            .under_way
            .push_back((Arc::downgrade(&transfer), bytes));
        state.bytes_under_way += bytes;
        state.flushed.clear();
        if let Some(lease) = of_origin {
            state.leases.entry(target).or_default().push(*lease);
        }
        Ok(transfer)
    }

    fn make_room(&self) -> Result<()> {
        let pop_excess = || lock(&self.state).pop_excess();
        for transfer in std::iter::from_fn(pop_excess).filter_map(|weak| weak.upgrade()) {
            // The call that completes the operation reports its error.
            transfer.store_reply().ok();
        }
        let is_full = lock(&self.state).outstanding.len() >= MAX_OUTSTANDING;
        match is_full {
            true => self.complete(None, CompleteAt::Target),
            false => Ok(()),
        }
    }

    /// Waits for the operations on one target or on all, and gives the first error among them.
    pub fn complete(&self, target: Option<ProcessId>, complete_at: CompleteAt) -> Result<()> {
        if check::is_on() {
            let ended = Vec::from_iter(
                lock(&self.state)
                    .leases
                    .extract_if(.., |to, _| target.is_none_or(|it| it == *to)),
            );
            ended
                .into_iter()
                .flat_map(|(_, leases)| leases)
                .for_each(Lease::end);
        }
        // They stay listed meanwhile, since another thread's flush must wait for them too.
        let transfers = lock(&self.state).select(target, complete_at);
        if transfers.is_empty() {
            return Ok(());
        }
        let requests: Vec<_> = transfers.iter().map(|transfer| transfer.request).collect();
        self.daemon.wait_all(&requests);
        let mut outcome = Ok(());
        for transfer in &transfers {
            outcome = outcome.and(transfer.store_reply());
        }
        let outstanding = &mut lock(&self.state).outstanding;
        for transfer in &transfers {
            outstanding.remove(&(transfer.key, transfer.request));
        }
        outcome
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.state).outstanding.is_empty()
    }

    /// Notes what an operation saw of the rank's own memory, and says if the last one saw the same.
    pub fn repeats_flag_read(&self, offset: i64, seen: &Option<Vec<u8>>) -> bool {
        let read = seen.clone().map(|seen| (offset, seen));
        let last = &mut lock(&self.state).last_flag_read;
        std::mem::replace(last, read) == *last && seen.is_some()
    }

    /// Notes a flush, and says if it follows the same flush with no operation in between.
    pub fn repeats_idle_flush(&self, target: Option<ProcessId>) -> bool {
        let mut state = lock(&self.state);
        let repeats = !state.flushed.insert(target);
        repeats && state.select(target, CompleteAt::Target).is_empty()
    }
}
