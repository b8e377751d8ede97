//! Profile files: lines of a time and a value.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use smpi_mpi_core::time::Span;

use super::error::ProfileError;
use super::values::{above_zero, number, signed_number, words};
use crate::network::disturbance::{Distribution, standard_normal};
use crate::network::profile::Profile;

/// A looping stochastic profile is drawn for this many steps, and then repeats.
const DRAWN_STEPS: usize = 1 << 14;

/// The distribution of a time or of a value.
#[derive(Clone, Copy)]
enum Law {
    Fixed(f64),
    Uniform(f64, f64),
    Normal(f64, f64),
    Exponential(f64),
}

impl Law {
    fn read<'a>(words: &mut impl Iterator<Item = &'a str>) -> Result<Self, ProfileError> {
        let first = words.next().ok_or(ProfileError::IncompleteLine)?;
        let mut parameter = || match words.next() {
            Some(word) => Ok(signed_number(word)?),
            None => Err(ProfileError::MissingParameter(first.into())),
        };
        Ok(match first.to_uppercase().as_str() {
            "DET" => Self::Fixed(parameter()?),
            "UNIF" | "UNIFORM" => Self::Uniform(parameter()?, parameter()?),
            "NORM" | "NORMAL" | "GAUSS" | "GAUSSIAN" => Self::Normal(parameter()?, parameter()?),
            "EXP" | "EXPONENTIAL" => Self::Exponential(above_zero(parameter()?)?),
            _ => Self::Fixed(signed_number(first)?),
        })
    }

    /// A negative draw counts as zero.
    fn draw(self, random: &mut ChaCha8Rng) -> f64 {
        let value = match self {
            Self::Fixed(value) => value,
            Self::Uniform(low, high) => low + (high - low) * random.random::<f64>(),
            Self::Normal(mean, deviation) => mean + deviation * standard_normal(random),
            Self::Exponential(rate) => Distribution::Exponential.draw(random) / rate,
        };
        value.max(0.0)
    }
}

/// What SimGrid accepts but may be a mistake. The slices are the first case of each in the text.
#[derive(Default)]
pub struct Oddities<'a> {
    pub surplus_word: Option<&'a str>,
    pub negative_line: Option<&'a str>,
    pub is_empty_profile: bool,
}

#[derive(Default)]
struct Lines<'a> {
    /// In a stochastic profile, times count from the step before.
    stochastic: bool,
    steps: Vec<(Law, Law)>,
    last_time: f64,
    /// Zero or less means that the profile does not repeat.
    period: f64,
    loop_after: Option<f64>,
    oddities: Oddities<'a>,
}

impl<'a> Lines<'a> {
    fn add(&mut self, line: &'a str) -> Result<(), ProfileError> {
        let mut rest = words(line).peekable();
        let Some(first) = rest.peek().map(|word| word.to_uppercase()) else {
            return Ok(());
        };
        let missing = || ProfileError::MissingParameter(first.clone());
        match first.as_str() {
            "PERIODICITY" => self.period = signed_number(rest.nth(1).ok_or_else(missing)?)?,
            "LOOPAFTER" => self.loop_after = Some(number(rest.nth(1).ok_or_else(missing)?)?),
            "STOCHASTIC" => {
                self.stochastic = true;
                rest.next();
                if (rest.next_if(|word| word.eq_ignore_ascii_case("LOOP"))).is_some() {
                    self.loop_after.get_or_insert(0.0);
                }
            }
            _ => self.add_step(line, Law::read(&mut rest)?, Law::read(&mut rest)?)?,
        }
        self.oddities.surplus_word = self.oddities.surplus_word.or(rest.next());
        Ok(())
    }

    fn add_step(&mut self, line: &'a str, time: Law, value: Law) -> Result<(), ProfileError> {
        match time {
            _ if self.stochastic => {}
            Law::Fixed(time) if time >= self.last_time => self.last_time = time,
            Law::Fixed(time) => {
                let previous = self.last_time;
                return Err(ProfileError::OutOfOrder { time, previous });
            }
            _ => return Err(ProfileError::RandomTime),
        }
        if matches!(value, Law::Fixed(..0.0)) {
            self.oddities.negative_line.get_or_insert(line);
        }
        self.steps.push((time, value));
        Ok(())
    }
}

/// `period` holds unless the text gives one. A fault comes with its place, a slice of `text`.
pub fn parse<'a>(
    text: &'a str,
    period: f64,
    random: &mut ChaCha8Rng,
) -> Result<(Profile, Oddities<'a>), (&'a str, ProfileError)> {
    let mut lines = Lines {
        period,
        ..Lines::default()
    };
    for line in text.split(['\n', '\r']) {
        let line = line.split(['#', '%']).next().unwrap_or(line).trim_start();
        lines.add(line).map_err(|cause| (line, cause))?;
    }
    let Lines {
        stochastic,
        steps,
        last_time,
        period,
        loop_after,
        mut oddities,
    } = lines;
    oddities.is_empty_profile = steps.is_empty();
    let period = Some(period).filter(|&period| period > 0.0);
    if period.is_some() && (stochastic || loop_after.is_some_and(|delay| delay > 0.0)) {
        return Err((text, ProfileError::PeriodWithLoop));
    }
    if let Some(period) = period.filter(|&period| period < last_time) {
        return Err((text, ProfileError::PeriodTooShort { period, last_time }));
    }

    let rounds = if stochastic && loop_after.is_some() {
        DRAWN_STEPS.div_ceil(steps.len().max(1))
    } else {
        1
    };
    let (mut drawn, mut end) = (Vec::new(), 0.0);
    for _ in 0..rounds {
        for (time, value) in &steps {
            end = time.draw(random) + if stochastic { end } else { 0.0 };
            drawn.push((Span::from_seconds(end), value.draw(random)));
        }
        end += loop_after.unwrap_or(0.0);
    }
    let period = period.or(loop_after.map(|_| end)).map(Span::from_seconds);
    let profile = Profile::new(drawn, period.filter(|&period| period > Span::ZERO));
    Ok((profile, oddities))
}
