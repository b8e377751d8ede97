//! One line at the foot of a terminal, which gives way to everything else.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use rustix::fs::{FileType, fstat};
use rustix::process::getpgrp;
use rustix::termios::{tcgetpgrp, tcgetwinsize};
use smpi_mpi_core::time::Span;

use crate::text::counted;

const ERASE: &str = "\r\x1b[K";

#[derive(Default)]
pub struct StatusLine {
    shown: bool,
    /// Of standard error and output, whether the last line is unfinished.
    open: [bool; 2],
    last_output: Option<Instant>,
}

impl StatusLine {
    /// A job that ends sooner shows no progress, and a longer one shows it this often.
    pub const INTERVAL: Duration = Duration::from_millis(250);

    pub fn is_possible() -> bool {
        io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    /// Call it before these bytes are written to standard output or error.
    pub fn give_way(&mut self, to_stdout: bool, bytes: &[u8]) {
        self.clear();
        if let Some(last) = bytes.last() {
            self.open[usize::from(to_stdout)] = *last != b'\n';
            self.last_output = to_stdout.then(Instant::now).or(self.last_output);
        }
    }

    pub fn show(&mut self, text: &str) {
        // A job in the background must leave the shell's prompt alone.
        let in_background = tcgetpgrp(io::stderr()).is_ok_and(|group| group != getpgrp());
        // The reader of a pipe may be about to write our output to the terminal.
        let on_its_way = self
            .last_output
            .is_some_and(|time| time.elapsed() < Self::INTERVAL)
            && fstat(io::stdout()).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_fifo());
        if Self::is_possible() && !in_background && !on_its_way && self.open == [false; 2] {
            let columns = tcgetwinsize(io::stderr()).map_or(0, |size| usize::from(size.ws_col));
            let width = columns.checked_sub(1).unwrap_or(79);
            _ = io::stderr().write_all(format!("{ERASE}{text:.width$}").as_bytes());
            self.shown = true;
        }
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.shown) {
            _ = io::stderr().write_all(ERASE.as_bytes());
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.clear();
    }
}

pub fn describe_progress(simulated: Option<Span>, wall: Duration, messages: u64) -> String {
    let wall = format!("wall {:.1} s", wall.as_secs_f64());
    match simulated {
        Some(time) => format!("simulated {time}, {wall}, {}", counted(messages, "message")),
        None => wall,
    }
}
