//! Every stretch and message of a part of the run, for the timeline that zooms.

use smpi_mpi_core::time::Moment;

use super::Mark;

/// About 4 MB of a page.
const MOST_MARKS: usize = 120_000;

#[derive(Default)]
pub struct Window {
    pub marks: Vec<Mark>,
    pub from: Moment,
    /// `None` while it has room.
    pub until: Option<Moment>,
}

/// A short run is kept whole. Of a longer one, a window starts anew each time that the marks have
/// doubled, so that the last full one lies in the run's middle and not in its start-up.
#[derive(Default)]
pub struct Excerpt {
    full: Option<Window>,
    filling: Option<Window>,
    seen: usize,
    now: Moment,
}

impl Excerpt {
    pub fn add(&mut self, mark: Mark) {
        let (start, end) = match mark {
            Mark::StartOver => return *self = Self::default(),
            Mark::Stretch { from, to, .. } => (from, to),
            Mark::Message { sent, received, .. } => (sent, received),
        };
        if self.seen.is_multiple_of(MOST_MARKS) && (self.seen / MOST_MARKS).count_ones() <= 1 {
            self.filling = Some(Window {
                from: self.now,
                ..Window::default()
            });
        }
        (self.seen, self.now) = (self.seen + 1, self.now.max(end));
        // A mark is made at its end, which may be long after the window's.
        if let Some(full) = &mut self.full
            && Some(start) < full.until
            && full.marks.len() < MOST_MARKS + MOST_MARKS / 4
        {
            full.marks.push(mark);
        }
        self.filling.iter_mut().for_each(|it| it.marks.push(mark));
        if let Some(window) = self.filling.take_if(|it| it.marks.len() == MOST_MARKS) {
            let until = Some(self.now);
            self.full = Some(Window { until, ..window });
        }
    }

    pub fn into_window(self) -> Window {
        self.full.or(self.filling).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use smpi_mpi_core::ProcessId;

    use super::super::{Activity, CallId};
    use super::*;

    fn window_of(marks: usize) -> (u64, Option<u64>, usize) {
        let mut excerpt = Excerpt::default();
        for moment in 0..marks as u64 {
            excerpt.add(Mark::Stretch {
                process: ProcessId(0),
                activity: Activity::Computing,
                call: CallId(0),
                from: Moment(moment),
                to: Moment(moment + 1),
            });
        }
        let window = excerpt.into_window();
        (
            window.from.0,
            window.until.map(|it| it.0),
            window.marks.len(),
        )
    }

    #[test]
    fn a_short_run_is_kept_whole_and_of_a_long_one_a_later_part() {
        let most = MOST_MARKS as u64;
        assert_eq!(window_of(10), (0, None, 10));
        assert_eq!(
            window_of(8 * MOST_MARKS),
            (4 * most, Some(5 * most), MOST_MARKS)
        );
    }
}
