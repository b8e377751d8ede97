//! The receiver's side: when each sender gets credit.

use std::collections::VecDeque;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::charge;
use super::store::{Held, Overflow, Payload, Store};
use crate::ProcessId;
use crate::engine::{Outgoing, PeerMessage};
use crate::journal::{Pacing, Settings};

/// Credit goes back in this many parts of a window, so that it takes few frames.
const CREDITS_PER_WINDOW: u64 = 4;
/// After this many reviews that find the program waiting for something else, the sender runs free.
const WAITING_REVIEWS: u32 = 2;
/// A program outside MPI is probably computing, but may be waiting for the sender by other means.
/// So the sender gets one more window after each so many reviews.
const ABSENT_REVIEWS: u32 = 50;

type Outbox = VecDeque<Outgoing>;

/// One sender's messages so far, in the units of [`charge`].
#[derive(Default)]
struct Account {
    arrived: u64,
    received: u64,
    /// Ahead of `received` when credit has been given for messages that still wait.
    credited: u64,
    /// The reviews since the program last received from this sender.
    reviews: u32,
    /// Those of them that found the program waiting.
    waiting_reviews: u32,
    is_listed: bool,
}

impl Account {
    fn runs_free(&self) -> bool {
        self.waiting_reviews >= WAITING_REVIEWS
    }

    fn credit_up_to(&mut self, total: u64, sender: ProcessId, outbox: &mut Outbox) {
        if total > self.credited {
            outbox.push_back(Outgoing {
                to: sender,
                message: PeerMessage::Credit(total - self.credited),
                payload: Bytes::new(),
            });
            self.credited = total;
        }
    }
}

pub struct Inflow {
    process: ProcessId,
    window: u64,
    /// Under the wall clock a stall would be simulated time, so credit goes back on arrival.
    credits_on_arrival: bool,
    accounts: FxHashMap<ProcessId, Account>,
    /// The senders that have been stalled since the last review.
    stalled: Vec<ProcessId>,
    store: Store,
}

impl Inflow {
    pub fn new(process: ProcessId, settings: &Settings) -> Self {
        Self {
            process,
            window: settings.send_window,
            credits_on_arrival: settings.pacing == Some(Pacing::Wall),
            accounts: FxHashMap::default(),
            stalled: Vec::new(),
            store: Store::new(settings.send_window),
        }
    }

    /// Keeps a payload that has arrived, until [`Self::release`].
    pub fn hold(&mut self, from: ProcessId, payload: Payload, outbox: &mut Outbox) -> Held {
        if from == self.process {
            return self.store.keep(payload, false);
        }
        let account = self.accounts.entry(from).or_default();
        let is_beyond_window = account.arrived - account.received > self.window;
        account.arrived += charge(payload.bytes(), self.window);
        let uncredited = account.arrived - account.credited;
        if self.credits_on_arrival || account.runs_free() {
            if uncredited >= self.window / CREDITS_PER_WINDOW {
                account.credit_up_to(account.arrived, from, outbox);
            }
        } else if uncredited > self.window && !std::mem::replace(&mut account.is_listed, true) {
            self.stalled.push(from);
        }
        self.store.keep(payload, is_beyond_window)
    }

    /// The program receives the message.
    pub fn release(&mut self, from: ProcessId, held: Held, outbox: &mut Outbox) -> Payload {
        let payload = self.store.take(held);
        if let Some(account) = self.accounts.get_mut(&from) {
            account.received += charge(payload.bytes(), self.window);
            (account.reviews, account.waiting_reviews) = (0, 0);
            if account.received >= account.credited + self.window / CREDITS_PER_WINDOW {
                account.credit_up_to(account.received, from, outbox);
            }
        }
        payload
    }

    pub(super) fn set_overflow(&mut self, overflow: Box<dyn Overflow>) {
        self.store.set_overflow(overflow);
    }

    pub(super) fn has_stalled_senders(&self) -> bool {
        !self.stalled.is_empty()
    }

    pub(super) fn review(&mut self, program_waits: bool, outbox: &mut Outbox) {
        self.stalled.retain(|&sender| {
            let account = self.accounts.entry(sender).or_default();
            let is_stalled = |account: &Account| account.arrived - account.credited > self.window;
            if is_stalled(account) {
                account.reviews += 1;
                account.waiting_reviews += u32::from(program_waits);
                let total =
                    match account.runs_free() || account.reviews.is_multiple_of(ABSENT_REVIEWS) {
                        true => account.arrived,
                        false => account.received,
                    };
                account.credit_up_to(total, sender, outbox);
            }
            account.is_listed = is_stalled(account);
            account.is_listed
        });
    }
}
