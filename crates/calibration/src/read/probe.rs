//! The output of our own probe.

use std::str::FromStr;

use smpi_mpi_core::collective::Library;

use super::lines::Line;
use crate::results::{Benchmark, Kernel, Pattern, Place, Result, Results, Sample, Scope, Series};

const MARK: &str = "smpi-probe";
const VERSION: u32 = 1;

pub fn is_own(line: &Line) -> bool {
    line.has_word(MARK)
}

/// The words after the mark.
struct Report<'a> {
    words: &'a [String],
    place: &'a Place,
}

impl Report<'_> {
    fn word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", String::as_str)
    }

    fn number<T: FromStr>(&self, index: usize, is_valid: impl Fn(&T) -> bool) -> Result<T> {
        let cause = || {
            format!(
                "this line of the probe's is damaged or cut short at `{}`",
                self.word(index)
            )
        };
        (self.word(index).parse().ok().filter(is_valid)).ok_or_else(|| self.place.error(cause()))
    }

    fn positive(&self, index: usize) -> Result<f64> {
        self.number(index, |number: &f64| number.is_normal() && *number > 0.0)
    }

    fn count(&self, index: usize) -> Result<u32> {
        self.number(index, |count| (1..=4096).contains(count))
    }

    fn size(&self, index: usize) -> Result<u64> {
        self.number(index, |bytes| *bytes <= 1 << 40)
    }
}

pub fn read(lines: &[Line], results: &mut Results) -> Result<()> {
    let reports = lines.iter().filter_map(|line| {
        let mark = line.words.iter().position(|word| word == MARK)?;
        Some(Report {
            words: &line.words[mark + 1..],
            place: &line.place,
        })
    });
    let reports: Vec<_> = reports.collect();
    for run in reports.chunk_by(|_, next| next.word(0) != "version") {
        check_whole(run)?;
        let mut series = Vec::new();
        for report in run {
            match report.word(0) {
                "network" => read_channel(report, Scope::Network, &mut series, results)?,
                "node" => read_channel(report, Scope::Node, &mut series, results)?,
                _ => read_machine(report, results)?,
            }
        }
        results.series.extend(series);
    }
    Ok(())
}

fn check_whole(run: &[Report]) -> Result<()> {
    let (first, last) = (&run[0], &run[run.len() - 1]);
    if first.word(0) != "version" {
        return Err(first
            .place
            .error("the start of the probe's output is missing"));
    }
    if first.count(1)? != VERSION {
        return Err(first.place.error("this is from another version of the probe: print it again with `smpi calibrate --probe`"));
    }
    if last.word(0) != "end" {
        return Err(last
            .place
            .error("the probe's output is cut short here: it has no `end`"));
    }
    match last.count(1)? as usize {
        printed if printed == run.len() => Ok(()),
        printed => Err(last.place.error(format!(
            "the probe printed {printed} lines, but the file has {}",
            run.len()
        ))),
    }
}

fn read_machine(report: &Report, results: &mut Results) -> Result<()> {
    match report.word(0) {
        "version" | "nodes" | "end" => {}
        "boot" => results.boot_id = Some(report.word(1).into()),
        "library" => read_library(report, results)?,
        "ranks_per_node" => {
            results.ranks_per_node = results.ranks_per_node.max(Some(report.count(1)?))
        }
        "copy_bandwidth" => results.copy_bandwidth = Some(report.positive(1)?),
        "reduce_bandwidth" => results.reduce_bandwidth = Some(report.positive(1)?),
        key @ ("optimised_kernel" | "unoptimised_kernel") => {
            results.kernel = Some(Kernel {
                seconds: report.positive(1)?,
                is_optimised: key == "optimised_kernel",
            });
        }
        key => return Err(report.place.error(format!("the probe prints no `{key}`"))),
    }
    Ok(())
}

fn read_library(report: &Report, results: &mut Results) -> Result<()> {
    let name = report.words[1..].join(" ");
    let open_mpi = name.strip_prefix("open mpi v").map(|version| {
        let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    });
    let (library, is_exact) = match open_mpi {
        Some((major @ 5.., _)) => (Library::OpenMpi5, major == 5),
        Some((4, 1..)) => (Library::OpenMpi41, true),
        Some((major, _)) => (Library::OpenMpi40, major == 4),
        None if ["mpich", "mvapich", "intel"]
            .iter()
            .any(|it| name.contains(it)) =>
        {
            (Library::Mpich, name.starts_with("mpich"))
        }
        None => return Ok(()),
    };
    if !is_exact {
        (results.warnings).push(format!(
            "there are no rules for the collectives of `{name}`, so those of {library} stand in"
        ));
    }
    match results.library.replace(library) {
        Some(other) if other != library => Err(report.place.error(format!(
            "this run used {library}, which contradicts an earlier one with {other}"
        ))),
        _ => Ok(()),
    }
}

fn read_channel(
    report: &Report,
    scope: Scope,
    series: &mut Vec<Series>,
    results: &mut Results,
) -> Result<()> {
    let behaviour = &mut results.behaviour[scope as usize];
    let switch = || report.number(2, |it: &u8| *it <= 1).map(|it| Some(it == 1));
    match report.word(1) {
        "eager_limit" => behaviour.eager_limit = Some(report.size(2)?),
        "send_overhead" => behaviour.send_overhead = Some(report.positive(2)?),
        "receive_overhead" => behaviour.receive_overhead = Some(report.positive(2)?),
        "moves_unattended" => behaviour.moves_unattended = switch()?,
        "takes_turns" => behaviour.takes_turns = switch()?,
        _ => return read_sample(report, scope, series),
    }
    Ok(())
}

fn read_sample(report: &Report, scope: Scope, series: &mut Vec<Series>) -> Result<()> {
    let (pattern, window, pairs) = match report.word(1) {
        "pingpong" => (Pattern::PingPong, 1, 1),
        "stream" => (Pattern::Stream, report.count(4)?, report.count(5)?),
        "exchange" => (Pattern::Exchange, report.count(4)?, report.count(5)?),
        key => return Err(report.place.error(format!("the probe prints no `{key}`"))),
    };
    let benchmark = Benchmark {
        scope,
        pattern,
        pairs,
    };
    let sample = Sample {
        bytes: report.size(2)?,
        seconds: report.positive(3)?,
        window,
        place: report.place.clone(),
    };
    match series
        .iter_mut()
        .find(|series| series.benchmark == benchmark)
    {
        Some(series)
            if series
                .samples
                .iter()
                .any(|other| other.bytes >= sample.bytes) =>
        {
            return Err(report
                .place
                .error("the sizes stop rising here, as if two runs were mixed"));
        }
        Some(series) => series.samples.push(sample),
        None => series.push(Series {
            benchmark,
            samples: vec![sample],
        }),
    }
    Ok(())
}
