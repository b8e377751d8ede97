//! Profile files: lines of a time and a value.

use std::str::SplitWhitespace;

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use smpi_mpi_core::time::Span;

use super::values::number;
use crate::network::disturbance::{Distribution, standard_normal};
use crate::network::profile::Profile;

/// A looping stochastic profile is drawn for this many steps, and then repeats.
const DRAWN_STEPS: usize = 1 << 14;

#[derive(Clone, Copy)]
enum Law {
    Fixed(f64),
    Uniform(f64, f64),
    Normal(f64, f64),
    Exponential(f64),
}

impl Law {
    fn read(words: &mut SplitWhitespace) -> Result<Self, String> {
        let first = words.next().ok_or("a line needs a time and a value")?;
        let mut parameter = || {
            number(
                words
                    .next()
                    .ok_or_else(|| format!("`{first}` lacks a parameter"))?,
            )
        };
        Ok(match first.to_uppercase().as_str() {
            "DET" => Self::Fixed(parameter()?),
            "UNIF" | "UNIFORM" => Self::Uniform(parameter()?, parameter()?),
            "NORM" | "NORMAL" | "GAUSS" | "GAUSSIAN" => Self::Normal(parameter()?, parameter()?),
            "EXP" | "EXPONENTIAL" => Self::Exponential(super::values::above_zero(parameter()?)?),
            _ => Self::Fixed(number(first)?),
        })
    }

    fn draw(self, random: &mut ChaCha8Rng) -> f64 {
        match self {
            Self::Fixed(value) => value,
            Self::Uniform(low, high) => low + (high - low) * random.random::<f64>(),
            Self::Normal(mean, deviation) => (mean + deviation * standard_normal(random)).max(0.0),
            Self::Exponential(rate) => Distribution::Exponential.draw(random) / rate,
        }
    }
}

#[derive(Default)]
struct Lines {
    /// In a stochastic profile, times count from the step before.
    stochastic: bool,
    steps: Vec<(Law, Law)>,
    last_time: f64,
    period: Option<f64>,
    loop_after: Option<f64>,
}

impl Lines {
    fn add(&mut self, line: &str) -> Result<(), String> {
        let upper = line.to_uppercase();
        match upper.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["PERIODICITY", "-1" | "-1.0"] => self.period = None,
            ["PERIODICITY", period] => self.period = Some(number(period)?),
            ["LOOPAFTER", delay] => self.loop_after = Some(number(delay)?),
            ["STOCHASTIC"] => self.stochastic = true,
            ["STOCHASTIC", "LOOP"] => {
                (self.stochastic, self.loop_after) = (true, self.loop_after.or(Some(0.0)))
            }
            _ => {
                let mut words = line.split_whitespace();
                let step = (Law::read(&mut words)?, Law::read(&mut words)?);
                if let Some(word) = words.next() {
                    return Err(format!("unexpected `{word}` after the time and the value"));
                }
                match step.0 {
                    _ if self.stochastic => {}
                    Law::Fixed(time) if time >= self.last_time => self.last_time = time,
                    Law::Fixed(time) => {
                        return Err(format!("time {time} comes after time {}", self.last_time));
                    }
                    _ => return Err("a random time needs a `STOCHASTIC` line before it".into()),
                }
                self.steps.push(step);
            }
        }
        Ok(())
    }
}

/// A fault comes with its offset in `text`.
pub fn parse(
    text: &str,
    period: Option<f64>,
    random: &mut ChaCha8Rng,
) -> Result<Profile, (usize, String)> {
    let (mut lines, mut offset) = (
        Lines {
            period,
            ..Lines::default()
        },
        0,
    );
    for line in text.split_inclusive(['\n', '\r']) {
        let content = line.split(['#', '%']).next().unwrap_or_default();
        lines
            .add(content)
            .map_err(|cause| (offset + line.len() - line.trim_start().len(), cause))?;
        offset += line.len();
    }
    let Lines {
        stochastic,
        steps,
        last_time,
        period,
        loop_after,
    } = lines;
    let period = period.filter(|&period| period > 0.0);
    if steps.is_empty() {
        return Err((0, "the profile has no line with a time and a value".into()));
    }
    if period.is_some() && (stochastic || loop_after.is_some()) {
        return Err((
            0,
            "`PERIODICITY` goes with neither `LOOPAFTER` nor `STOCHASTIC`".into(),
        ));
    }
    if let Some(period) = period.filter(|&period| period < last_time) {
        return Err((
            0,
            format!("the period, {period}, is shorter than the last time, {last_time}"),
        ));
    }

    let rounds = if stochastic && loop_after.is_some() {
        DRAWN_STEPS.div_ceil(steps.len())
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
    Ok(Profile::new(
        drawn,
        period.filter(|&period| period > Span::ZERO),
    ))
}
