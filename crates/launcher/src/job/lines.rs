//! Merges the ranks' output so that no line holds text of two ranks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use smpi_mpi_core::group::ProcessId;

use crate::agent::protocol::Stream;

/// The most that is held back of one rank's stream. A longer line goes out in pieces.
const LONGEST_LINE: usize = 16 << 20;
/// An unfinished line this old is taken for a prompt or a progress bar.
const PROMPT_AGE: Duration = Duration::from_millis(100);
/// How long other ranks' lines wait for one that was shown unfinished.
const PATIENCE: Duration = Duration::from_secs(2);

/// Whose unfinished lines are shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Prompts {
    Everyone,
    /// Rank 0, for as long as it could be given an answer.
    Reader,
    Nobody,
}

pub struct Settings {
    pub tagged: bool,
    /// Standard output and error are the same file, and so share their last line.
    pub one_file: bool,
    pub prompts: Prompts,
}

type Source = (ProcessId, Stream);

struct Held {
    bytes: Vec<u8>,
    /// How many of the bytes are whole lines.
    whole: usize,
    /// When the unfinished line began.
    since: Instant,
    ended: bool,
}

/// A line of which only a part has been written.
#[derive(Clone, Copy)]
struct OpenLine {
    process: ProcessId,
    /// Until when the rest is waited for.
    reserved_until: Instant,
}

pub struct Lines<W> {
    settings: Settings,
    write: W,
    held: BTreeMap<Source, Held>,
    open: [Option<OpenLine>; 2],
}

impl<W: FnMut(Stream, &[u8])> Lines<W> {
    pub fn new(settings: Settings, write: W) -> Self {
        Self {
            settings,
            write,
            held: BTreeMap::new(),
            open: [None; 2],
        }
    }

    /// No bytes mean the stream's end.
    pub fn take(&mut self, process: ProcessId, stream: Stream, bytes: &[u8], now: Instant) {
        let fresh = Held {
            bytes: Vec::new(),
            whole: 0,
            since: now,
            ended: false,
        };
        let held = self.held.entry((process, stream)).or_insert(fresh);
        if let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n') {
            (held.whole, held.since) = (held.bytes.len() + last + 1, now);
        }
        held.bytes.extend_from_slice(bytes);
        held.ended |= bytes.is_empty();
        self.release((process, stream), now);
    }

    pub fn has_backlog(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn tick(&mut self, now: Instant) {
        for source in self.held.keys().copied().collect::<Vec<_>>() {
            self.release(source, now);
        }
    }

    pub fn input_ended(&mut self) {
        if self.settings.prompts == Prompts::Reader {
            self.settings.prompts = Prompts::Nobody;
        }
    }

    pub fn notice(&mut self, text: &str) {
        let start = if self.open_line(Stream::Stderr).take().is_some() {
            "\n"
        } else {
            ""
        };
        (self.write)(Stream::Stderr, format!("{start}{text}\n").as_bytes());
    }

    pub fn finish(&mut self, now: Instant) {
        self.held.values_mut().for_each(|held| held.ended = true);
        // The first pass lets an open line be completed, and the second waits for nobody.
        self.tick(now);
        self.tick(now + 2 * PATIENCE);
    }

    fn release(&mut self, source @ (process, stream): Source, now: Instant) {
        let open = *self.open_line(stream);
        let Some(held) = self.held.get_mut(&source) else {
            return;
        };
        let overflows = held.bytes.len() > LONGEST_LINE;
        if open.is_some_and(|line| line.process != process && now < line.reserved_until)
            && !overflows
        {
            return;
        }
        let prompts = match self.settings.prompts {
            Prompts::Everyone => true,
            Prompts::Reader => process == ProcessId(0),
            Prompts::Nobody => false,
        };
        let ours_is_open = open.is_some_and(|line| line.process == process);
        // A prompt never breaks into another rank's line.
        let is_prompt =
            prompts && now - held.since >= PROMPT_AGE && (open.is_none() || ours_is_open);
        let ended = held.ended;
        let bytes = if ended || is_prompt || held.bytes.len() - held.whole > LONGEST_LINE {
            std::mem::take(&mut held.bytes)
        } else if held.whole > 0 {
            let unfinished = held.bytes.split_off(held.whole);
            std::mem::replace(&mut held.bytes, unfinished)
        } else {
            return;
        };
        held.whole = 0;
        if held.bytes.is_empty() {
            self.held.remove(&source);
        }
        self.show(source, &bytes);
        if let Some(line) = self.open_line(stream)
            && line.process == process
        {
            match (ended, ours_is_open) {
                (true, _) => line.reserved_until = now,
                (false, false) => line.reserved_until = now + PATIENCE,
                (false, true) => {}
            }
        }
    }

    fn show(&mut self, (process, stream): Source, bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        let open = self.open_line(stream).take();
        let continued = open.filter(|line| line.process == process);
        let mut text = Vec::with_capacity(bytes.len() + 1);
        if open.is_some() && continued.is_none() {
            text.push(b'\n');
        }
        if self.settings.tagged {
            let tag = format!("[{process}] ");
            for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
                if index > 0 || continued.is_none() {
                    text.extend_from_slice(tag.as_bytes());
                }
                text.extend_from_slice(line);
            }
        } else {
            text.extend_from_slice(bytes);
        }
        (self.write)(stream, &text);
        if last != b'\n' {
            let fresh = OpenLine {
                process,
                reserved_until: Instant::now(),
            };
            *self.open_line(stream) = Some(continued.unwrap_or(fresh));
        }
    }

    fn open_line(&mut self, stream: Stream) -> &mut Option<OpenLine> {
        &mut self.open[if self.settings.one_file {
            0
        } else {
            stream as usize
        }]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is (milliseconds, rank, text), and a tick follows it.
    fn merged(prompts: Prompts, tagged: bool, steps: &[(u64, u32, &str)]) -> String {
        let (start, mut written) = (Instant::now(), Vec::new());
        let settings = Settings {
            tagged,
            one_file: false,
            prompts,
        };
        let mut lines = Lines::new(settings, |_, bytes: &[u8]| written.extend_from_slice(bytes));
        for &(millis, rank, text) in steps {
            let now = start + Duration::from_millis(millis);
            lines.tick(now);
            lines.take(ProcessId(rank), Stream::Stdout, text.as_bytes(), now);
            lines.tick(now);
        }
        String::from_utf8(written).unwrap()
    }

    #[test]
    fn a_slow_line_stays_whole_when_nobody_watches() {
        let steps = [
            (0, 0, "a"),
            (9000, 1, "x\ny"),
            (20_000, 0, "b\n"),
            (20_001, 1, "\n"),
        ];
        assert_eq!(merged(Prompts::Nobody, false, &steps), "x\nab\ny\n");
    }

    #[test]
    fn other_ranks_wait_a_while_for_the_end_of_a_prompt() {
        let answered = [(0, 0, "n? "), (500, 1, "x\n"), (900, 0, "ok\n")];
        assert_eq!(
            merged(Prompts::Reader, true, &answered),
            "[0] n? ok\n[1] x\n"
        );
        let unanswered = [(0, 0, "n? "), (500, 1, "x\n"), (9000, 0, "ok\n")];
        assert_eq!(
            merged(Prompts::Reader, true, &unanswered),
            "[0] n? \n[1] x\n[0] ok\n"
        );
    }

    #[test]
    fn a_last_line_gets_a_line_feed_only_if_another_follows() {
        let steps = [(0, 0, "a"), (1, 0, ""), (2, 1, "b"), (3, 1, "")];
        assert_eq!(merged(Prompts::Nobody, false, &steps), "a\nb");
    }
}
