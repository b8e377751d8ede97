//! The point-to-point programs of the OSU micro-benchmarks.

use super::lines::{Line, Row, rows};
use super::one_pair;
use crate::results::{Benchmark, Pattern, Result, Results, Scope};

/// Only `osu_mbw_mr` prints its window.
const DEFAULT_WINDOW: u32 = 64;
/// Rates have two decimals, so a lower one is mostly rounding.
const LEAST_MEGABYTES: f64 = 0.1;
const MAX_PAIRS: u32 = 1024;
const MAX_WINDOW: u32 = 4096;

/// The test's name in a line such as `# OSU MPI-CUDA Latency Test v7.1`.
pub fn title(line: &Line) -> Option<String> {
    let text = line.comment()?;
    let (name, _) = text.strip_prefix("osu ")?.split_once(" test")?;
    let after_mpi = name
        .strip_prefix("mpi")
        .and_then(|rest| rest.split_once(' '));
    Some(after_mpi.map_or(name, |(_, name)| name).replace('-', ""))
}

/// False if it is another of the benchmarks.
pub fn read(title: &str, table: &[Line], scope: Scope, results: &mut Results) -> Result<bool> {
    let by_rate = |directions: f64| -> Result<_> {
        let sample = |row: &Row| {
            let bytes = directions * f64::from(DEFAULT_WINDOW) * row.bytes as f64;
            row.sample(bytes / (row.numbers[0] * 1e6), DEFAULT_WINDOW)
        };
        let is_precise = |row: &&Row| row.numbers[0] >= LEAST_MEGABYTES || row.bytes >= 1024;
        Ok(rows(table, 2)?
            .iter()
            .filter(is_precise)
            .map(sample)
            .collect())
    };
    let (benchmark, samples) = match title {
        "latency" => {
            let sample = |row: &Row| row.sample(row.numbers[0] * 1e-6, 1);
            (
                one_pair(scope, Pattern::PingPong),
                rows(table, 2)?.iter().map(sample).collect(),
            )
        }
        "bandwidth" => (one_pair(scope, Pattern::Stream), by_rate(1.0)?),
        "bidirectional bandwidth" => (one_pair(scope, Pattern::Exchange), by_rate(2.0)?),
        "multiple bandwidth / message rate" => {
            let pairs = setting(table, "pairs:", MAX_PAIRS)?;
            let window = setting(table, "window size:", MAX_WINDOW)?;
            let sample = |row: &Row| row.sample(f64::from(pairs * window) / row.numbers[1], window);
            let benchmark = Benchmark {
                pairs,
                ..one_pair(scope, Pattern::Stream)
            };
            (benchmark, rows(table, 3)?.iter().map(sample).collect())
        }
        _ => return Ok(false),
    };
    results
        .add_table(benchmark, samples, &table[0])
        .map(|()| true)
}

/// Reads a line such as `# [ pairs: 32 ] [ window size: 64 ]`.
fn setting(table: &[Line], key: &str, most: u32) -> Result<u32> {
    let value = |line: &Line| {
        let text = line.comment()?;
        let (value, _) = text.split_once(key)?.1.split_once(']')?;
        value
            .trim()
            .parse()
            .ok()
            .filter(|it| (1..=most).contains(it))
    };
    let cause = || format!("the table lacks its `[ {key} N ]`, with a number from 1 to {most}");
    (table.iter().find_map(value)).ok_or_else(|| table[0].place.error(cause()))
}
