//! When the transport's owner must wake for its connections. A wake-up costs as much as a message,
//! so they come as seldom as they can.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use quinn_proto::ConnectionHandle;
use rustc_hash::FxHashMap;

use crate::directory::Directory;

/// Half of QUIC's delay for acknowledgements. A timer that is due sooner than this paces packets
/// and must be on time. A later one is for an acknowledgement or a probe, and may be late.
pub const TIMER_HORIZON: Duration = Duration::from_millis(12);
const SLACK_PER_RANK: Duration = Duration::from_micros(500);
const MOST_SLACK: Duration = Duration::from_millis(500);

/// Where many ranks share a machine, a reply takes longer than QUIC would wait to put an
/// acknowledgement on it.
pub(super) fn slack_for(directory: &Directory) -> Duration {
    MOST_SLACK.min(SLACK_PER_RANK * directory.most_on_one_machine())
}

#[derive(Default)]
struct Alarm {
    /// What the connection asked for.
    due: Option<Instant>,
    /// The same, with any slack.
    wanted: Option<Instant>,
    /// Its entry in the queue, which may be earlier. Its other entries are out of date.
    queued: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Timers {
    /// How late acknowledgements and probes may be.
    pub slack: Duration,
    alarms: FxHashMap<ConnectionHandle, Alarm>,
    queue: BinaryHeap<Reverse<(Instant, ConnectionHandle)>>,
}

impl Timers {
    pub fn set(&mut self, handle: ConnectionHandle, due: Option<Instant>, now: Instant) {
        let alarm = self.alarms.entry(handle).or_default();
        if std::mem::replace(&mut alarm.due, due) == due {
            return;
        }
        let is_urgent = |due| now < due && due < now + TIMER_HORIZON;
        alarm.wanted = due.map(|due| {
            if is_urgent(due) {
                due
            } else {
                due + self.slack
            }
        });
        if let Some(wanted) = alarm.wanted
            && alarm.queued.is_none_or(|queued| wanted < queued)
        {
            alarm.queued = Some(wanted);
            self.queue.push(Reverse((wanted, handle)));
        }
    }

    pub fn remove(&mut self, handle: ConnectionHandle) {
        self.alarms.remove(&handle);
    }

    /// May be too early, but not within the horizon of the last [`Self::postpone`].
    pub fn deadline(&self) -> Option<Instant> {
        self.queue.peek().map(|Reverse((deadline, _))| *deadline)
    }

    /// Moves entries that are nearly due to where their connections now want them.
    pub fn postpone(&mut self, now: Instant) {
        while let Some(&Reverse((queued, handle))) = self.queue.peek()
            && queued < now + TIMER_HORIZON
        {
            let alarm = self.alarms.get_mut(&handle);
            let alarm = alarm.filter(|alarm| alarm.queued == Some(queued));
            if alarm.as_ref().is_some_and(|it| it.wanted == it.queued) {
                return;
            }
            self.queue.pop();
            if let Some(alarm) = alarm {
                alarm.queued = alarm.wanted;
                let entry = alarm.wanted.map(|wanted| Reverse((wanted, handle)));
                self.queue.extend(entry);
            }
        }
    }

    /// A connection whose time has come. It has no alarm until one is set again.
    pub fn pop(&mut self, now: Instant) -> Option<ConnectionHandle> {
        self.postpone(now);
        self.deadline().filter(|deadline| *deadline <= now)?;
        let Reverse((_, handle)) = self.queue.pop()?;
        self.remove(handle);
        Some(handle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINK: ConnectionHandle = ConnectionHandle(0);

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |millis| start + Duration::from_millis(millis)
    }

    #[test]
    fn a_deadline_that_keeps_moving_wakes_nobody() {
        let (mut timers, at) = (Timers::default(), clock());
        for now in 0..100 {
            timers.set(LINK, Some(at(now + 25)), at(now));
            timers.postpone(at(now));
            assert!(timers.deadline() >= Some(at(now) + TIMER_HORIZON));
        }
        assert_eq!(timers.pop(at(123)), None);
        assert_eq!(timers.pop(at(124)), Some(LINK));
        assert_eq!((timers.pop(at(999)), timers.deadline()), (None, None));
    }

    #[test]
    fn slack_delays_acknowledgements_but_not_pacing() {
        let (mut timers, at) = (Timers::default(), clock());
        timers.slack = Duration::from_millis(100);
        timers.set(LINK, Some(at(25)), at(0));
        timers.set(LINK, Some(at(25)), at(20));
        assert_eq!(timers.deadline(), Some(at(125)));
        timers.set(LINK, Some(at(22)), at(21));
        assert_eq!(timers.pop(at(22)), Some(LINK));
        timers.set(LINK, Some(at(50)), at(22));
        assert_eq!(timers.pop(at(149)), None);
        assert_eq!(timers.pop(at(150)), Some(LINK));
    }
}
