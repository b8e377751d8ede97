//! The disturbances that the user asks for: jitter, slow hosts, and slow or cut links.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;

use super::profile::Profile;

/// A host or a link that runs at a part of its speed for some time.
#[derive(Clone, Debug, PartialEq)]
pub struct Slowdown {
    pub name: String,
    /// The part of the speed that is left: 0 is a cut.
    pub factor: f64,
    pub from: Span,
    pub until: Option<Span>,
}

impl Slowdown {
    pub(super) fn profile(&self) -> Arc<Profile> {
        Arc::new(Profile::window(self.factor, self.from, self.until))
    }

    pub(super) fn is_constant(&self) -> bool {
        self.from == Span::ZERO && self.until.is_none() && self.factor > 0.0
    }
}

/// The shape of the jitter. Each has a mean of 1 and no negative values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Distribution {
    #[default]
    Uniform,
    /// The upper half of a normal distribution.
    Normal,
    Exponential,
    /// With a sigma of 1.
    Lognormal,
    /// Of shape 1.5, so that the variance is infinite.
    Pareto,
}

impl Distribution {
    pub const NAMES: [(&str, Self); 5] = [
        ("uniform", Self::Uniform),
        ("normal", Self::Normal),
        ("exponential", Self::Exponential),
        ("lognormal", Self::Lognormal),
        ("pareto", Self::Pareto),
    ];

    /// Uses `libm`, whose results are the same on every machine.
    pub(super) fn draw(self, random: &mut ChaCha8Rng) -> f64 {
        match self {
            Self::Uniform => 2.0 * above_zero(random),
            Self::Normal => standard_normal(random).abs() * FRAC_PI_2.sqrt(),
            Self::Exponential => -libm::log(above_zero(random)),
            Self::Lognormal => libm::exp(standard_normal(random) - 0.5),
            Self::Pareto => libm::pow(above_zero(random), -1.0 / 1.5) / 3.0,
        }
    }
}

fn above_zero(random: &mut ChaCha8Rng) -> f64 {
    1.0 - random.random::<f64>()
}

pub(super) fn standard_normal(random: &mut ChaCha8Rng) -> f64 {
    (-2.0 * libm::log(above_zero(random))).sqrt() * libm::cos(TAU * above_zero(random))
}

/// A random delay on each message between two hosts.
#[derive(Clone, Debug)]
pub struct Jitter {
    mean: Span,
    distribution: Distribution,
    seed: u64,
    /// One for each sender, so that its n-th message gets the same delay on any network.
    streams: Vec<ChaCha8Rng>,
}

impl Jitter {
    pub fn new(mean: Span, distribution: Distribution, seed: u64) -> Self {
        Self {
            mean,
            distribution,
            seed,
            streams: Vec::new(),
        }
    }

    pub(super) fn mean(&self) -> Span {
        self.mean
    }

    pub(super) fn draw(&mut self, sender: ProcessId) -> Span {
        while self.streams.len() <= sender.index() {
            let mut stream = ChaCha8Rng::seed_from_u64(self.seed);
            stream.set_stream(self.streams.len() as u64);
            self.streams.push(stream);
        }
        self.mean
            .scaled(self.distribution.draw(&mut self.streams[sender.index()]))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Disturbances {
    pub jitter: Option<Jitter>,
    pub hosts: Vec<Slowdown>,
    pub links: Vec<Slowdown>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_distribution_has_the_mean_asked_for() {
        for (name, distribution) in Distribution::NAMES {
            let mut jitter = Jitter::new(Span::from_micros(30), distribution, 7);
            let total: f64 = (0..40_000)
                .map(|_| jitter.draw(ProcessId(2)).seconds())
                .sum();
            let mean = total / 40_000.0;
            assert!((28e-6..33e-6).contains(&mean), "{name}: {mean}");
        }
    }
}
