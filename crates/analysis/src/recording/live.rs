//! The recording of a running job, which other threads can save and close while the simulation's
//! own thread is busy.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use smpi_coordinator::timeline::{Observer, TraceEvent};
use smpi_mpi_core::time::Moment;

use super::{Recorder, Writer};
use crate::measuring::Measuring;
use crate::output_file::OutputError;

/// A launcher that is killed loses about this much of its recording.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// Clones share one recording. It is empty once that is closed.
#[derive(Clone)]
pub struct LiveRecording(Arc<Mutex<Option<Open>>>);

struct Open {
    recorder: Recorder,
    writer: Writer,
}

impl LiveRecording {
    pub(crate) fn new(writer: Writer, ranks: usize) -> Self {
        let recorder = Recorder::new(ranks);
        Self(Arc::new(Mutex::new(Some(Open { recorder, writer }))))
    }

    /// Replaces the target now and keeps it up to date, so that it outlives a killed launcher.
    pub fn start_saving(&self) -> io::Result<()> {
        let recording = self.clone();
        let save = move || {
            while recording.lock().as_mut().map(Open::save).is_some() {
                thread::sleep(SAVE_INTERVAL);
            }
        };
        let saver = thread::Builder::new().name("recording".into());
        saver.spawn(save).map(drop)
    }

    /// Gives the recording up if it would replace an existing file.
    pub fn keep_old_file(&self) {
        self.lock()
            .take_if(|open| open.writer.file().would_replace());
    }

    pub fn set_measuring(&self, measuring: &Measuring) {
        if let Some(open) = &mut *self.lock() {
            open.writer.measuring = measuring.clone();
        }
    }

    /// Only the first call has an effect.
    pub fn close(&self, failed: Option<&str>) -> Result<(), OutputError> {
        // The lock is held to the end, so a second caller does not return before the file is whole.
        let mut guard = self.lock();
        guard.take().map_or(Ok(()), |mut open| {
            open.save();
            open.writer.close(failed)
        })
    }

    fn lock(&self) -> MutexGuard<'_, Option<Open>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for LiveRecording {
    fn observe(&mut self, now: Moment, event: &TraceEvent) {
        if let Some(open) = &mut *self.lock() {
            open.recorder.observe(now, event);
            open.write_blocks();
        }
    }
}

impl Open {
    fn write_blocks(&mut self) {
        (self.recorder.blocks()).for_each(|block| self.writer.add(&block));
    }

    fn save(&mut self) {
        self.recorder.flush();
        self.write_blocks();
        self.writer.file().publish();
    }
}
