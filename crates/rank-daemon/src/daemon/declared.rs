//! Work that the program declares in place of doing it, and loops of which it runs only a sample.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use smpi_mpi_core::journal::Work;
use smpi_mpi_core::registry::{RegistryReply, RegistryRequest};
use smpi_mpi_core::time::Span;

use super::Daemon;
use super::watch::CallKind;

/// One execution of a sampled loop. Its samples last for the whole run.
#[derive(Clone, Copy)]
pub struct SampledLoop {
    id: u64,
    /// All ranks share their samples.
    is_global: bool,
    most_samples: u64,
    tolerance: f64,
    /// The rank's computing so far when the present iteration began, if that is timed.
    began: Option<Span>,
    mean: Span,
}

impl SampledLoop {
    /// `place` tells loops apart. See [`smpi_mpi_core::samples::Samples::suffice`] for the others.
    pub fn new(place: impl Hash, is_global: bool, most_samples: u64, tolerance: f64) -> Self {
        let id = BuildHasherDefault::<DefaultHasher>::default().hash_one(place);
        Self {
            id,
            is_global,
            most_samples,
            tolerance,
            began: None,
            mean: Span::ZERO,
        }
    }
}

impl Daemon {
    pub fn declare_work(&self, work: Work) {
        if !self.timed {
            // A plain MPI has real time alone.
            return std::thread::sleep(match work {
                Work::Flops(flops) => Span::from_seconds(flops / Work::DEFAULT_SPEED).into(),
                Work::OnMachine(span) | Work::OnHost(span) => span.into(),
            });
        }
        self.lock_for(CallKind::Clock).engine.journal.declare(work);
        if self.follows_wall_clock() {
            self.await_simulation();
        }
    }

    /// False if this iteration and all further ones are to be skipped.
    pub fn begin_iteration(&self, sampled: &mut SampledLoop) -> bool {
        self.end_iteration(sampled);
        let samples = match sampled.is_global {
            true => match self.ask_registry(RegistryRequest::Sample {
                id: sampled.id,
                time: None,
            }) {
                RegistryReply::Samples(samples) => samples,
                _ => unreachable!("the registry answers with the samples"),
            },
            false => *self.lock().samples.entry(sampled.id).or_default(),
        };
        sampled.mean = samples.mean();
        let mut state = self.lock_for(CallKind::Clock);
        if !samples.suffice(sampled.most_samples, sampled.tolerance) {
            sampled.began = Some(state.engine.journal.all_computing());
            // The simulation stays here meanwhile, so that the next rank has this sample too.
            state.watch.withholds_computing = sampled.is_global;
        }
        // Under `--precise`, an iteration must not take the time of a stretch that skipped.
        (state.passes).note_message(Some(&[sampled.began.is_some().into()]));
        sampled.began.is_some()
    }

    pub fn end_loop(&self, sampled: &mut SampledLoop, skipped: u64) {
        self.end_iteration(sampled);
        let mut state = self.lock_for(CallKind::Clock);
        state.tally.skipped_iterations += skipped;
        state
            .engine
            .journal
            .add_compute(sampled.mean.times(skipped));
    }

    fn end_iteration(&self, sampled: &mut SampledLoop) {
        let Some(began) = sampled.began.take() else {
            return;
        };
        let mut state = self.lock_for(CallKind::Clock);
        let (id, time) = (sampled.id, state.engine.journal.all_computing() - began);
        if sampled.is_global {
            let withheld = state.engine.journal.withhold_compute();
            (state.engine).announce(RegistryRequest::Sample {
                id,
                time: Some(time),
            });
            state.engine.journal.add_compute(withheld);
        } else {
            state.samples.entry(id).or_default().add(time);
        }
    }
}
