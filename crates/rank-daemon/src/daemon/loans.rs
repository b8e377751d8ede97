//! Large messages that go from the sender's buffer to the receiver's in one copy.
//!
//! A blocking send lends its buffer, and does not return until the receiver has read it. If the
//! program there does not receive soon, its daemon takes a copy. So a loan changes no simulated time,
//! and causes no deadlock.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::{Lent, Outgoing, Payload, PeerMessage};
use smpi_proto::clock;
use smpi_proto::frames::ToNeighbor;
use smpi_proto::shm::{SharedEndpoint, Urgency};

use super::Daemon;
use super::abort::give_up;
use super::state::Job;
use crate::guest::other_process;

const UNTIL_THE_JOB_IS_ENDED: Duration = Duration::from_secs(10);
/// Less is quicker to copy through cells.
pub(crate) const LEAST_LENT_BYTES: usize = 128 << 10;
/// How long the program has to receive a message before the daemon copies it.
const TERM: Duration = Duration::from_micros(500);
/// Such copies cannot overflow to a file. So past this many, messages are taken like any other.
const MOST_BORROWED: usize = 4;

struct Loan {
    lender: ProcessId,
    pid: u32,
    address: usize,
    bytes: usize,
    progress: Mutex<Progress>,
}

enum Progress {
    Unread,
    Copied(Bytes),
    Taken,
}

#[derive(Default)]
pub(crate) struct Loans {
    may_borrow: bool,
    /// The peers that can read this rank's memory.
    borrowers: FxHashSet<ProcessId>,
    /// How often each buffer is out on loan.
    lent: FxHashMap<(ProcessId, usize), usize>,
    /// The peers whose memory this rank has tried to read.
    tried: FxHashSet<ProcessId>,
    unreturned: Vec<Arc<Loan>>,
    unreceived: Vec<Weak<Loan>>,
    deadline: Option<Instant>,
}

impl Loan {
    fn move_on(&self, next: Progress) -> Progress {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut progress, next)
    }

    fn copy(&self) -> Bytes {
        let copy = other_process::read(self.pid, self.address, self.bytes);
        copy.unwrap_or_else(|cause| self.fail(cause)).into()
    }

    fn fail(&self, cause: std::io::Error) -> ! {
        let Self { lender, bytes, .. } = self;
        if cause.raw_os_error() == Some(libc::ESRCH) {
            // The lender has died, and the launcher must blame it and not this rank.
            std::thread::sleep(UNTIL_THE_JOB_IS_ENDED);
        }
        give_up(format_args!(
            "cannot read the {bytes} bytes that rank {lender} sends: {cause}"
        ))
    }

    fn give_back(&self, shared: &mut SharedEndpoint) {
        let frame = ToNeighbor::Returned(self.address);
        shared.send(self.lender, &frame, Bytes::new(), Urgency::Awaited);
    }
}

impl Loans {
    pub fn new(may_borrow: bool) -> Self {
        Self {
            may_borrow,
            ..Self::default()
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// If so, the next message to that peer from that address is lent.
    pub fn try_lend(&mut self, to: ProcessId, address: usize) -> bool {
        let lends = self.borrowers.contains(&to);
        if lends {
            *self.lent.entry((to, address)).or_default() += 1;
        }
        lends
    }

    pub fn is_lent(&self, to: ProcessId, address: usize) -> bool {
        self.lent.contains_key(&(to, address))
    }

    pub fn send(&mut self, outgoing: Outgoing, urgency: Urgency, shared: &mut SharedEndpoint) {
        let Outgoing {
            to,
            message,
            payload,
        } = outgoing;
        let (address, bytes) = (payload.as_ptr().expose_provenance(), payload.len());
        if bytes < LEAST_LENT_BYTES || !self.is_lent(to, address) {
            return shared.send(to, &ToNeighbor::Message(message), payload, urgency);
        }
        let lent = ToNeighbor::Lent {
            message,
            address,
            bytes,
        };
        shared.send(to, &lent, Bytes::new(), Urgency::Urgent);
    }

    /// Gives the message for the engine, if the frame has one.
    pub fn receive(
        &mut self,
        (from, frame, payload): (ProcessId, ToNeighbor, Bytes),
        shared: &mut SharedEndpoint,
    ) -> Option<(PeerMessage, Payload)> {
        match frame {
            ToNeighbor::Message(message) => {
                if payload.len() >= LEAST_LENT_BYTES && self.may_borrow && self.tried.insert(from) {
                    offer_to_borrow(from, shared);
                }
                return Some((message, Payload::Here(payload)));
            }
            ToNeighbor::Lent {
                message,
                address,
                bytes,
            } => return Some((message, self.borrow(from, address, bytes, shared))),
            ToNeighbor::MayLend => _ = self.borrowers.insert(from),
            ToNeighbor::Returned(address) => {
                if let Some(count @ 2..) = self.lent.remove(&(from, address)) {
                    self.lent.insert((from, address), count - 1);
                }
            }
        }
        None
    }

    pub fn return_overdue(&mut self, now: Instant, shared: &mut SharedEndpoint) {
        if self.deadline.take_if(|deadline| *deadline <= now).is_some() {
            for loan in self.unreturned.drain(..) {
                loan.move_on(Progress::Copied(loan.copy()));
                loan.give_back(shared);
            }
        }
    }

    fn borrow(
        &mut self,
        lender: ProcessId,
        address: usize,
        bytes: usize,
        shared: &mut SharedEndpoint,
    ) -> Payload {
        let loan = Arc::new(Loan {
            lender,
            pid: shared.pid_of(lender).0,
            address,
            bytes,
            progress: Mutex::new(Progress::Unread),
        });
        self.unreceived.retain(|loan| loan.strong_count() > 0);
        if self.unreceived.len() >= MOST_BORROWED {
            let copy = loan.copy();
            loan.give_back(shared);
            return Payload::Here(copy);
        }
        self.unreceived.push(Arc::downgrade(&loan));
        self.unreturned.push(loan.clone());
        self.deadline.get_or_insert_with(|| clock::now() + TERM);
        Payload::Lent(Lent { bytes, loan })
    }
}

/// Finding the lender's id in its memory shows that reading is allowed, and reaches the right process.
fn offer_to_borrow(lender: ProcessId, shared: &mut SharedEndpoint) {
    let (pid, address) = shared.pid_of(lender);
    if other_process::read(pid, address, 4).is_ok_and(|found| found == pid.to_ne_bytes()) {
        shared.send(
            lender,
            &ToNeighbor::MayLend,
            Bytes::new(),
            Urgency::Ordinary,
        );
    }
}

impl Daemon {
    pub fn bytes_of(&self, payload: Payload) -> Bytes {
        // SAFETY: there is no destination.
        unsafe { self.fetch(payload, None) }.unwrap_or_default()
    }

    /// Gives the bytes, unless it has stored them at `destination`.
    ///
    /// # Safety
    /// The destination must have room for the payload.
    pub unsafe fn fetch(&self, payload: Payload, destination: Option<usize>) -> Option<Bytes> {
        let loan = match payload {
            Payload::Here(bytes) => return Some(bytes),
            Payload::Folded(_) => {
                unreachable!("only the program folds, and its receives look for that first")
            }
            Payload::Lent(lent) => lent.loan.downcast::<Loan>().expect("only loans are lent"),
        };
        if let Job::Joined(connections) = &mut self.lock().job {
            let loans = &mut connections.loans;
            loans.unreturned.retain(|other| !Arc::ptr_eq(other, &loan));
            loans.deadline.take_if(|_| loans.unreturned.is_empty());
        }
        let progress = loan.move_on(Progress::Taken);
        let copy = match (progress, destination) {
            (Progress::Copied(copy), _) => return Some(copy),
            (_, None) => Some(loan.copy()),
            (_, Some(to)) => {
                // SAFETY: the caller's promise.
                let read =
                    unsafe { other_process::read_into(loan.pid, loan.address, to, loan.bytes) };
                read.unwrap_or_else(|cause| loan.fail(cause));
                None
            }
        };
        let mut state = self.lock();
        if let Job::Joined(connections) = &mut state.job
            && let Some(shared) = &mut connections.shared
        {
            loan.give_back(shared);
        }
        state.flush(&self.reactor);
        copy
    }
}
