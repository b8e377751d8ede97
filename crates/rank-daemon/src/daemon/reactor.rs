//! Waits for the sockets and the timer, on a calling thread or on the background thread.
//!
//! Each has its own epoll instance, and every source is in both as "exclusive", the callers' first.
//! So the kernel wakes the background thread only when no caller is waiting. A caller that has only
//! shared memory to wait for uses the bell, which is cheaper, and the background thread rings it
//! for the timer.

use std::io;
use std::mem::MaybeUninit;
use std::ops::BitOrAssign;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use smpi_mpi_core::ProcessId;
use smpi_proto::Spinner;
use smpi_proto::shm::{Bell, Urgency};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Control = 1,
    Data = 2,
    Timer = 4,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ready(u64);

impl Ready {
    pub const SOCKETS: Self = Self(Source::Control as u64 | Source::Data as u64);

    pub fn has_any(self) -> bool {
        self.0 != 0
    }

    pub fn has(self, source: Source) -> bool {
        self.0 & source as u64 != 0
    }
}

impl BitOrAssign for Ready {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

pub(crate) struct Reactor {
    callers: OwnedFd,
    background: OwnedFd,
    timer: OwnedFd,
    pub bell: Option<Bell>,
}

fn timespec(duration: Duration) -> Timespec {
    Timespec {
        tv_sec: duration.as_secs() as i64,
        tv_nsec: duration.subsec_nanos().into(),
    }
}

/// A signal ends the wait early, with nothing ready.
fn wait(epoll: &OwnedFd, timeout: Option<Duration>) -> Ready {
    let mut events = [MaybeUninit::uninit(); 3];
    let waited = epoll::wait(epoll, &mut events, timeout.map(timespec).as_ref());
    waited.map_or(Ready(0), |(events, _)| {
        Ready(
            events
                .iter()
                .fold(0, |ready, event| ready | event.data.u64()),
        )
    })
}

impl Reactor {
    pub fn new() -> io::Result<Self> {
        let reactor = Self {
            callers: epoll::create(CreateFlags::CLOEXEC)?,
            background: epoll::create(CreateFlags::CLOEXEC)?,
            timer: time::timerfd_create(
                TimerfdClockId::Monotonic,
                TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
            )?,
            bell: None,
        };
        reactor.add(&reactor.timer, Source::Timer)?;
        Ok(reactor)
    }

    pub fn add(&self, fd: impl AsFd, source: Source) -> io::Result<()> {
        epoll::add(
            &self.callers,
            &fd,
            EventData::new_u64(source as u64),
            EventFlags::IN | EventFlags::EXCLUSIVE,
        )?;
        self.add_to_background(fd, source)
    }

    /// Edge-triggered, because the background thread leaves to a waiting caller what it finds.
    pub fn add_to_background(&self, fd: impl AsFd, source: Source) -> io::Result<()> {
        let flags = EventFlags::IN | EventFlags::EXCLUSIVE | EventFlags::ET;
        Ok(epoll::add(
            &self.background,
            fd,
            EventData::new_u64(source as u64),
            flags,
        )?)
    }

    pub fn remove_from_background(&self, fd: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.background, fd)?)
    }

    /// Until the next wait ends, cells that come need not wake the background thread.
    pub fn watch_bell(&self, senders: Option<&[ProcessId]>) {
        self.bell.iter().for_each(|bell| bell.watch(senders));
    }

    /// True if it has rung.
    pub fn stop_watching_bell(&self) -> bool {
        self.bell.as_ref().is_some_and(Bell::stop_watching)
    }

    /// False if no caller watches it.
    pub fn ring_bell(&self) -> bool {
        self.bell.as_ref().is_some_and(Bell::ring)
    }

    /// It must follow [`Self::watch_bell`].
    pub fn wait_as_caller(&self, spinner: &mut Spinner, uses_sockets: bool) -> Ready {
        let look = |may_block: bool| match (&self.bell, may_block) {
            (Some(bell), _) if bell.has_rung() => Some(Ready::default()),
            (Some(bell), true) if !uses_sockets => {
                bell.sleep(None);
                None
            }
            (Some(_), false) if !uses_sockets => None,
            (Some(bell), true) => {
                bell.set_doorbell(Urgency::Ordinary);
                (!bell.stop_watching()).then(|| wait(&self.callers, None))
            }
            _ => Some(wait(&self.callers, (!may_block).then_some(Duration::ZERO)))
                .filter(|ready| ready.has_any()),
        };
        let ready = match uses_sockets {
            true => spinner.wait(look),
            false => spinner.wait_for_memory(look),
        };
        self.stop_watching_bell();
        ready.unwrap_or_default()
    }

    pub fn wait_briefly(&self) -> Ready {
        wait(&self.callers, Some(Duration::from_millis(1)))
    }

    pub fn wait_in_background(&self, timeout: Option<Duration>) -> Ready {
        wait(&self.background, timeout)
    }

    /// Replaces the timer, and forgets that it may have fired. `None` stops it.
    pub fn set_timer(&self, after: Option<Duration>) {
        let it_value =
            timespec(after.map_or(Duration::ZERO, |after| after.max(Duration::from_nanos(1))));
        let setting = Itimerspec {
            it_interval: timespec(Duration::ZERO),
            it_value,
        };
        if let Err(error) = time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)
        {
            super::abort::give_up(format_args!(
                "the program has closed a file descriptor of the MPI library's: {error}"
            ));
        }
    }
}
