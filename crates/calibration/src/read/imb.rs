//! PingPong of the Intel MPI Benchmarks.

use super::lines::{Line, Row, rows};
use super::one_pair;
use crate::results::{Pattern, Result, Results, Scope};

/// The name in a line such as `# Benchmarking PingPong`.
pub fn title(line: &Line) -> Option<String> {
    Some(line.comment()?.strip_prefix("benchmarking ")?.into())
}

/// False if it is another of the benchmarks.
pub fn read(title: &str, table: &[Line], scope: Scope, results: &mut Results) -> Result<bool> {
    if !title.starts_with("pingpong") {
        return Ok(false);
    }
    let has_idle_ranks = |line: &&Line| line.has_word("additional") && line.has_word("waiting");
    if let Some(line) = table
        .iter()
        .find(has_idle_ranks)
        .filter(|_| scope == Scope::Network)
    {
        results.warnings.push(format!(
            "{}: the job had more than two ranks, so this pair may have shared a node; if so, give the file with --node",
            line.place
        ));
    }
    // The size of a megabyte differs between versions, so only the time is read.
    let sample = |row: &Row| row.sample(row.numbers[1] * 1e-6, 1);
    let samples = rows(table, 4)?.iter().map(sample).collect();
    (results.add_table(one_pair(scope, Pattern::PingPong), samples, &table[0])).map(|()| true)
}
