//! Finds results that cannot come from one machine.

use smpi_mpi_core::time::Span;
use smpi_scenario::units::with_prefix;

use crate::results::{Pattern, Result, Results, Sample, Scope, Series};

/// Two runs of one benchmark contradict each other if so many sizes differ by this factor.
const DISAGREEING_SIZES: usize = 3;
const DISAGREEMENT: f64 = 2.0;
/// No network has a latency below this, but shared memory does.
const LEAST_NETWORK_LATENCY: f64 = 0.6e-6;

impl Results {
    pub(crate) fn check_consistency(&mut self) -> Result<()> {
        for (index, later) in self.series.iter().enumerate() {
            for earlier in &self.series[..index] {
                if earlier.benchmark == later.benchmark {
                    compare_runs(earlier, later)?;
                }
            }
        }
        // Within a node, caches favour some benchmarks so much that their rates prove nothing.
        let on_network =
            (self.series.iter()).filter(|series| series.benchmark.scope == Scope::Network);
        for simpler in on_network
            .clone()
            .filter(|series| series.benchmark.pairs == 1)
        {
            for series in on_network.clone() {
                self.warnings.extend(compare_patterns(simpler, series)?);
            }
            let first = &simpler.samples[0];
            if simpler.benchmark.pattern == Pattern::PingPong
                && first.seconds < LEAST_NETWORK_LATENCY
            {
                self.warnings.push(format!(
                    "{}: a latency of {} looks like shared memory; if both ranks were on one node, give the file with --node",
                    first.place,
                    Span::from_seconds(first.seconds)
                ));
            }
        }
        Ok(())
    }
}

fn compare_runs(earlier: &Series, later: &Series) -> Result<()> {
    let pairs = later.samples.iter().filter_map(|sample| {
        let index = (earlier.samples).binary_search_by_key(&sample.bytes, |other| other.bytes);
        Some((sample, &earlier.samples[index.ok()?]))
    });
    let each = |sample: &Sample| sample.seconds / f64::from(sample.window);
    let differ =
        |(a, b): &(&Sample, &Sample)| each(a).max(each(b)) > DISAGREEMENT * each(a).min(each(b));
    match pairs.filter(differ).collect::<Vec<_>>()[..] {
        ref all @ [(own, other), ..] if all.len() >= DISAGREEING_SIZES => Err(own.place.error(format!(
            "{} bytes take {} here, which contradicts {} at {}: are both from the same network and library?",
            own.bytes,
            Span::from_seconds(each(own)),
            Span::from_seconds(each(other)),
            other.place
        ))),
        _ => Ok(()),
    }
}

/// Gives a warning where the two are only suspect.
fn compare_patterns(simpler: &Series, series: &Series) -> Result<Option<String>> {
    let ((base, base_rate), (peak, rate)) = (simpler.peak(), series.peak());
    let ratio = rate / base_rate;
    let rates = |verb: &str| {
        let [own, other] = [rate, base_rate].map(|rate| with_prefix(rate, "B/s"));
        format!(
            "the {} gets {own}, which {verb} the {other} of the {} at {}: are both from the same network and library?",
            series.benchmark, simpler.benchmark, base.place
        )
    };
    let (first, quickest) = (&simpler.samples[0], &series.samples[0]);
    // A slow link leaves the probe no time for large messages in its longer tests.
    let is_comparable = 8 * peak.bytes.min(base.bytes) >= peak.bytes.max(base.bytes);
    match (simpler.benchmark.pattern, series.benchmark.pattern) {
        (_, Pattern::PingPong) | (Pattern::Exchange, _) => Ok(None),
        (Pattern::PingPong, _) if quickest.seconds < first.seconds => {
            Err(quickest.place.error(format!(
                "a window of {} messages takes {}, which contradicts the latency of {} at {}",
                quickest.window,
                Span::from_seconds(quickest.seconds),
                Span::from_seconds(first.seconds),
                first.place
            )))
        }
        _ if !is_comparable => Ok(None),
        _ if ratio < 0.55 => Err(peak.place.error(rates("contradicts"))),
        (Pattern::Stream, Pattern::Exchange) if series.benchmark.pairs == 1 && ratio > 3.0 => {
            Err(peak.place.error(rates("contradicts")))
        }
        (Pattern::PingPong, Pattern::Stream)
            if series.benchmark.pairs == 1 && ratio > 3.0 && first.seconds < 0.1 * base.seconds =>
        {
            Ok(Some(format!("{}: {}", peak.place, rates("is far above"))))
        }
        _ => Ok(None),
    }
}
