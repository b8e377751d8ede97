//! Ordered frames between the processes of one machine, through memory that they share.
//!
//! The bytes are those of a [stream](crate::stream), cut into cells. There is no handshake: only the
//! job's user can open the memory.

mod bell;
mod mapping;
mod pool;
mod segment;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bytes::{Buf, Bytes};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smpi_mpi_core::ProcessId;

pub use self::bell::{Bell, Urgency};
pub use self::mapping::open_memory_file;
use self::pool::Pool;
use self::segment::Cell;
pub use self::segment::{Segment, SegmentName};
use crate::stream::{self, Decoder, Item};
use crate::{Error, Event};

#[derive(Default)]
struct Queue {
    chunks: VecDeque<Bytes>,
    bytes: usize,
    /// That of the most urgent frame.
    urgency: Urgency,
}

/// One process's end. Like a [`crate::Transport`], it has no thread and never waits.
pub struct SharedEndpoint {
    bell: Bell,
    pool: Pool,
    queues: FxHashMap<ProcessId, Queue>,
    /// The receivers whose queues are not empty.
    waiting: Vec<ProcessId>,
    received: Vec<Cell>,
    /// The sockets to which a datagram is due.
    doorbells: Vec<SocketAddr>,
}

impl SharedEndpoint {
    /// `doorbell` is a socket for which this process waits.
    pub fn attach(
        segment: Arc<Segment>,
        process: ProcessId,
        doorbell: SocketAddr,
    ) -> Result<Self, Error> {
        let slot = segment.slot(process);
        (slot.pid)
            .compare_exchange(0, std::process::id(), SeqCst, SeqCst)
            .map_err(|_| Error::Joined(process))?;
        slot.set_addresses(doorbell);
        let bell = Bell { segment, process };
        bell.set_doorbell(Urgency::Ordinary);
        Ok(Self {
            bell,
            pool: Pool::new(process),
            queues: FxHashMap::default(),
            waiting: Vec::new(),
            received: Vec::new(),
            doorbells: Vec::new(),
        })
    }

    pub fn bell(&self) -> &Bell {
        &self.bell
    }

    pub fn reaches(&self, process: ProcessId) -> bool {
        self.queues.contains_key(&process) || self.bell.segment.is_attached(process)
    }

    /// A process's id in the system, and an address at which its own memory holds that number.
    pub fn pid_of(&self, process: ProcessId) -> (u32, usize) {
        let slot = self.bell.segment.slot(process);
        (slot.pid.load(SeqCst), slot.pid_address())
    }

    /// Queues a frame for a process that this endpoint reaches.
    pub fn send(
        &mut self,
        to: ProcessId,
        frame: &impl Serialize,
        payload: Bytes,
        urgency: Urgency,
    ) {
        let queue = self.queues.entry(to).or_default();
        queue.urgency = queue.urgency.min(urgency);
        if queue.chunks.is_empty() {
            self.waiting.push(to);
        }
        queue.bytes += stream::encode(frame, payload, &mut queue.chunks);
    }

    pub fn has_input(&self) -> bool {
        let Bell { segment, process } = &self.bell;
        segment.slot(*process).incoming.load(SeqCst) != 0
    }

    /// Hands over the next bytes of each sender's stream. [`Self::flush`] must follow.
    pub fn receive(&mut self, mut take: impl FnMut(ProcessId, &[u8])) {
        if !self.has_input() {
            return;
        }
        let Bell { segment, process } = &self.bell;
        self.received.extend(segment.take_stack(*process));
        while let Some(cell) = self.received.pop() {
            take(cell.owner(), segment.contents(cell));
            segment.mark_empty(cell);
            let sender = segment.slot(cell.owner());
            if sender.is_starved.load(SeqCst) != 0
                && sender.is_starved.swap(0, SeqCst) != 0
                && bell::ring(sender, *process, Urgency::Urgent)
            {
                self.doorbells.push(sender.address());
            }
        }
    }

    pub fn needs_flush(&self) -> bool {
        !self.waiting.is_empty() || !self.doorbells.is_empty()
    }

    /// Sends all that fits in cells. `knock` must send any datagram to the address.
    pub fn flush(&mut self, knock: impl FnMut(SocketAddr)) {
        self.fill_cells();
        if !self.waiting.is_empty() {
            let (segment, me) = (&self.bell.segment, self.bell.process);
            // A cell that is emptied before the flag is set wakes nobody, so look once more.
            if segment.slot(me).is_starved.swap(1, SeqCst) == 0 {
                self.fill_cells();
                let slots = (self.pool.receivers()).map(|holder| self.bell.segment.slot(holder));
                let unaware = slots.filter(|slot| {
                    slot.incoming.load(SeqCst) != 0 && bell::ring(*slot, me, Urgency::Urgent)
                });
                self.doorbells.extend(unaware.map(|slot| slot.address()));
            }
        }
        self.doorbells.drain(..).for_each(knock);
    }

    fn fill_cells(&mut self) {
        let Bell { segment, process } = &self.bell;
        self.waiting.retain(|&to| {
            let Some(queue) = self.queues.get_mut(&to) else {
                return false;
            };
            while queue.bytes > 0
                && let Some(cell) = self.pool.take(segment, queue.bytes, to)
            {
                segment.push(cell, queue.fill(segment, cell), to);
                let urgency = match queue.bytes {
                    0 => std::mem::take(&mut queue.urgency),
                    _ => Urgency::Urgent,
                };
                if bell::ring(segment.slot(to), *process, urgency) {
                    self.doorbells.push(segment.slot(to).address());
                }
            }
            queue.bytes > 0
        });
    }
}

impl Queue {
    /// Returns how many bytes it has moved into the cell.
    fn fill(&mut self, segment: &Segment, cell: Cell) -> usize {
        let mut filled = 0;
        while filled < cell.capacity()
            && let Some(chunk) = self.chunks.front_mut()
        {
            let part = chunk.len().min(cell.capacity() - filled);
            segment.write(cell, filled, &chunk[..part]);
            chunk.advance(part);
            filled += part;
            self.chunks.pop_front_if(|chunk| chunk.is_empty());
        }
        self.bytes -= filled;
        filled
    }
}

/// Turns what [`SharedEndpoint::receive`] hands over into events.
pub struct Streams<In> {
    decoders: FxHashMap<ProcessId, Decoder<In>>,
    events: VecDeque<Event<In>>,
}

impl<In> Default for Streams<In> {
    fn default() -> Self {
        let (decoders, events) = Default::default();
        Self { decoders, events }
    }
}

impl<In: DeserializeOwned> Streams<In> {
    pub fn feed(&mut self, from: ProcessId, mut bytes: &[u8]) {
        let decoder = (self.decoders.entry(from)).or_insert_with(Decoder::without_greeting);
        loop {
            match decoder.next(&mut bytes) {
                Ok(Some(Item::Frame(message, payload))) => self.events.push_back(Event::Frame {
                    from,
                    message,
                    payload,
                }),
                Ok(_) => return,
                Err(error) => {
                    let (peer, cause) = (from, error.to_string());
                    return self.events.push_back(Event::Lost { peer, cause });
                }
            }
        }
    }

    pub fn poll_event(&mut self) -> Option<Event<In>> {
        self.events.pop_front()
    }
}
