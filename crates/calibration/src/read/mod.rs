//! Recognises a file of results, and adds its tables.

mod imb;
mod lines;
mod netpipe;
mod osu;
mod probe;

use smpi_coordinator::network::Source;

use self::lines::{Line, Row};
use crate::results::{Benchmark, Pattern, Place, Result, Results, Sample, Scope, Series};

const MAX_FILE_BYTES: usize = 16 << 20;
/// A table that ends below this does not show the bandwidth. All the benchmarks go further by default.
const LEAST_LAST_SIZE: u64 = 128 << 10;
const USUAL_LAST_SIZE: u64 = 1 << 20;

impl Results {
    /// `scope` says where the ranks ran, unless the file does.
    pub fn add(&mut self, source: &Source, scope: Scope) -> Result<()> {
        let start = Place {
            file: source.name.clone(),
            line: 1,
        };
        if source.text.len() > MAX_FILE_BYTES {
            return Err(start.error("a file of results may have at most 16 MiB"));
        }
        let (lines, before) = (lines::lines(source), self.series.len());
        if lines.iter().any(probe::is_own) {
            return probe::read(&lines, self);
        }
        let is_title = |line: &Line| osu::title(line).or(imb::title(line)).is_some();
        let mut skipped = Vec::new();
        for table in lines.chunk_by(|_, next| !is_title(next)) {
            let is_read = match (osu::title(&table[0]), imb::title(&table[0])) {
                (Some(title), _) => osu::read(&title, table, scope, self)?,
                (_, Some(title)) => imb::read(&title, table, scope, self)?,
                _ => continue,
            };
            skipped.extend((!is_read).then_some(&table[0]));
        }
        let wanted = "osu_latency, osu_bw, osu_bibw, osu_mbw_mr, IMB PingPong, NetPIPE or `smpi calibrate --probe`";
        match (skipped.first(), lines.first()) {
            _ if self.series.len() > before => Ok(()),
            (Some(title), _) => Err((title.place).error(format!(
                "this benchmark cannot calibrate a cluster: give the output of {wanted}"
            ))),
            (_, None) => Err(start.error("the file is empty")),
            _ if netpipe::read(&lines, scope, self)? => Ok(()),
            (_, Some(first)) => Err(first.place.error(format!(
                "this is not the output of {wanted}, or it is cut short before its table"
            ))),
        }
    }

    /// Adds a table of another program's. `title` is its first line.
    fn add_table(
        &mut self,
        benchmark: Benchmark,
        samples: Vec<Sample>,
        title: &Line,
    ) -> Result<()> {
        if let Some(zero) = samples.iter().find(|sample| !sample.seconds.is_normal()) {
            return Err(zero.place.error("a measurement cannot be zero"));
        }
        let Some(last) = samples.last() else {
            return Err(title
                .place
                .error("the file is cut short: this table has no rows"));
        };
        let ends = format!("the table ends at {} bytes", last.bytes);
        if last.bytes < LEAST_LAST_SIZE {
            return Err(last.place.error(format!(
                "{ends}, so it is cut short: the bandwidth needs sizes of 128 KiB and more"
            )));
        }
        if last.bytes < USUAL_LAST_SIZE {
            (self.warnings).push(format!(
                "{}: {ends}, so the bandwidth may come out too low",
                last.place
            ));
        }
        self.series.push(Series { benchmark, samples });
        Ok(())
    }
}

fn one_pair(scope: Scope, pattern: Pattern) -> Benchmark {
    Benchmark {
        scope,
        pattern,
        pairs: 1,
    }
}

impl Row<'_> {
    fn sample(&self, seconds: f64, window: u32) -> Sample {
        Sample {
            bytes: self.bytes,
            seconds,
            window,
            place: self.line.place.clone(),
        }
    }
}
