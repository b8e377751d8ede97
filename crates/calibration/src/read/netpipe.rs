//! NetPIPE's `np.out`. It has no title, so a layout is known by its rate agreeing with its time.

use super::lines::{Line, Row, rows};
use super::one_pair;
use crate::results::{Pattern, Result, Results, Scope};

/// Columns count from the one after the size.
struct Layout {
    rate_column: usize,
    bits_per_second: f64,
    time_column: usize,
    seconds: f64,
}

const fn layout(
    rate_column: usize,
    bits_per_second: f64,
    time_column: usize,
    seconds: f64,
) -> Layout {
    Layout {
        rate_column,
        bits_per_second,
        time_column,
        seconds,
    }
}

const LAYOUTS: [Layout; 4] = [
    // 3.x: the rate and the time.
    layout(0, 1_048_576.0, 1, 1.0),
    // 5.x: the mean, least and greatest rate, and the mean time.
    layout(0, 1e9, 3, 1e-6),
    // In between: the least, mean and greatest rate, and the least time.
    layout(2, 1_048_576.0, 3, 1.0),
    layout(2, 1e9, 3, 1.0),
];

impl Layout {
    fn time(&self, row: &Row) -> Option<f64> {
        Some(row.numbers.get(self.time_column)? * self.seconds)
    }

    /// The rates of small messages have too few digits to tell.
    fn fits(&self, row: &Row) -> bool {
        self.time(row).is_some_and(|time| {
            let bits = row.numbers[self.rate_column] * self.bits_per_second * time;
            row.bytes < 4096 || (0.7..1.4).contains(&(bits / 8.0 / row.bytes as f64))
        })
    }
}

/// False if the lines are not NetPIPE's.
pub fn read(lines: &[Line], scope: Scope, results: &mut Results) -> Result<bool> {
    let is_row = |line: &Line| {
        line.words.len() > 2 && line.words.iter().all(|word| word.parse::<f64>().is_ok())
    };
    let Some(first) = lines.iter().position(is_row) else {
        return Ok(false);
    };
    let rows = rows(&lines[first..], 3)?;
    let agreeing = |layout: &&Layout| rows.iter().filter(|row| layout.fits(row)).count();
    let best = LAYOUTS.iter().rev().max_by_key(agreeing);
    let Some(layout) = best.filter(|layout| 4 * agreeing(layout) > 3 * rows.len()) else {
        return Ok(false);
    };
    let sample = |row: &Row| match layout.time(row).filter(|_| layout.fits(row)) {
        Some(seconds) => Ok(row.sample(seconds, 1)),
        None => Err(row
            .line
            .place
            .error("this row's rate and time contradict each other")),
    };
    let samples = rows.iter().map(sample).collect::<Result<_>>()?;
    (results.add_table(one_pair(scope, Pattern::PingPong), samples, &lines[first])).map(|()| true)
}
