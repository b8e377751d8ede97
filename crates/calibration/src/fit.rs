//! From measurements to a channel's figures. `docs/calibration.md` gives the method.

use smpi_coordinator::network::Curve;
use smpi_scenario::cluster_file::GivenChannel;

use crate::results::{CalibrationError, Pattern, Result, Results, Sample, Scope, Series};

/// The sizes at which libraries are known to start their handshake.
const EAGER_LIMITS: std::ops::RangeInclusive<u64> = 1024..=512 << 10;
/// The overheads at both ends leave at least a quarter of the latency for the trip.
const MOST_OVERHEAD: f64 = 0.75;

/// `None` if nothing was measured there.
pub fn fit_channel(results: &Results, scope: Scope) -> Result<Option<GivenChannel>> {
    if (results.series.iter()).all(|series| series.benchmark.scope != scope) {
        return Ok(None);
    }
    let behaviour = &results.behaviour[scope as usize];
    let ping_pongs = results.of(scope, Pattern::PingPong);
    let one_way = merge(ping_pongs, |_, sample| sample.seconds);
    let &(_, latency) = (one_way.points().first()).ok_or(CalibrationError::NoPingPong(scope))?;
    let eager_limit = (behaviour.eager_limit)
        .or_else(|| find_handshake(&one_way, latency, &usual_limits(results, scope)));
    let streams = results.of(scope, Pattern::Stream);
    let single = streams.clone().filter(|series| series.benchmark.pairs == 1);
    let rank_stream = |credit: &dyn Fn(u64) -> f64| {
        merge(single.clone(), |_, sample| {
            // The first message and the acknowledgement travel alone.
            let alone =
                one_way.at(sample.bytes, 0.0).unwrap_or(latency) + credit(sample.bytes) + latency;
            each_of(sample.seconds, alone, f64::from(sample.window), 1.0)
        })
    };

    let bulk_rate =
        peak_rate(&rank_stream(&|_| 0.0)).unwrap_or_else(|| last_rate(&one_way, latency));
    let burst = find_burst(&one_way, latency, bulk_rate).filter(|_| scope == Scope::Network);
    // A ping-pong has the whole burst. A window has what the link saves while it is acknowledged.
    let lacking = |bytes: u64| bytes.min(burst.unwrap_or(0)) as f64 / bulk_rate - 2.0 * latency;
    let rank_stream = rank_stream(&|bytes| lacking(bytes).max(0.0));
    // Within a node, a window's many buffers can overflow the caches. That must not slow a lone message.
    let bounded = |curve: Curve| match (scope, end_eager_part(curve, eager_limit)) {
        (Scope::Network, curve) => curve,
        (Scope::Node, curve) => {
            curve.map(|bytes, time| time.min(one_way.at(bytes, 1.0 / bulk_rate).unwrap_or(time)))
        }
    };
    let rank_stream = bounded(rank_stream);
    let pair_bandwidth = peak_rate(&rank_stream).unwrap_or(bulk_rate);
    let host_stream = bounded(fit_host_stream(results, scope, latency));
    let shared = peak_rate(&host_stream).map(|rate| rate.max(pair_bandwidth));
    let bandwidth = shared.or((scope == Scope::Network).then_some(pair_bandwidth));

    let small = |curve: &Curve| {
        curve
            .points()
            .first()
            .filter(|&&(bytes, time)| bytes <= 64 && time > 0.0)
            .map(|&(_, time)| time)
    };
    let rank_gap = small(&rank_stream);
    // A rank cannot spend longer on a message than a stream leaves it.
    let overhead = |measured: Option<f64>| {
        let bounded = [measured, rank_gap].into_iter().flatten().reduce(f64::min);
        bounded.map(|time| time.min(0.5 * MOST_OVERHEAD * latency))
    };
    let filled = |curve: Curve| Some(curve).filter(|curve| !curve.points().is_empty());
    Ok(Some(GivenChannel {
        latency: Some(latency),
        bandwidth,
        pair_bandwidth: Some(pair_bandwidth),
        duplex_bandwidth: bandwidth
            .filter(|_| scope == Scope::Network)
            .and_then(|bandwidth| fit_duplex(results, latency, pair_bandwidth, bandwidth)),
        send_overhead: overhead(behaviour.send_overhead),
        receive_overhead: overhead(behaviour.receive_overhead),
        rank_gap,
        host_gap: small(&host_stream),
        eager_limit,
        rdma: (behaviour.moves_unattended)
            .map(|moves| moves && (scope == Scope::Node || behaviour.takes_turns != Some(true))),
        send_buffer: None,
        burst,
        rank_stream: filled(rank_stream),
        host_stream: filled(host_stream),
        one_way: Some(one_way),
    }))
}

/// Those of the library, with and without RDMA.
fn usual_limits(results: &Results, scope: Scope) -> Vec<u64> {
    let limits = (results.library.iter())
        .flat_map(|library| [true, false].map(|rdma| library.eager_limits(rdma)));
    let in_scope = limits.map(|limits| match scope {
        Scope::Network => limits.network,
        Scope::Node => limits.node,
    });
    in_scope.collect()
}

/// Adds a row just below the eager limit where interpolating would give eager sizes a share of the
/// handshake's cost.
fn end_eager_part(stream: Curve, eager_limit: Option<u64>) -> Curve {
    let edge = eager_limit.and_then(|limit| {
        let &(bytes, time) =
            (stream.points().iter()).rfind(|&&(bytes, _)| (1..limit).contains(&bytes))?;
        let in_proportion = time * (limit - 1) as f64 / bytes as f64;
        (1.1 * in_proportion < stream.at(limit - 1, 0.0)?).then_some((limit - 1, in_proportion))
    });
    Curve::new(stream.points().iter().copied().chain(edge).collect())
}

/// The time for each of `messages` in a window, of which `counted` are within the time `alone`.
fn each_of(window: f64, alone: f64, messages: f64, counted: f64) -> f64 {
    // Where the round trip is most of the window, the difference is mostly noise.
    let floor = window / messages / 100.0;
    ((window - alone) / (messages - counted).max(1.0)).max(floor)
}

/// One curve from several runs: the median at each size, without lone outliers.
fn merge<'a>(
    runs: impl Iterator<Item = &'a Series>,
    time: impl Fn(&Series, &Sample) -> f64,
) -> Curve {
    let time = &time;
    let points = runs.flat_map(|run| {
        run.samples
            .iter()
            .map(move |sample| (sample.bytes, time(run, sample)))
    });
    let mut points: Vec<_> = points.collect();
    points.sort_by_key(|&(bytes, _)| bytes);
    // NetPIPE tries sizes a few bytes apart. They count as one, unless a handshake starts there.
    let (mut merged, mut rest) = (Vec::new(), &points[..]);
    while let Some(&(size, first)) = rest.first() {
        let is_near = |(bytes, time): &&(u64, f64)| {
            *bytes == size || *bytes < size + size / 16 && (time / first - 1.0).abs() < 0.1
        };
        let (near, later) = rest.split_at(rest.iter().take_while(is_near).count());
        merged.push((
            near[near.len() / 2].0,
            median(near.iter().map(|&(_, time)| time)),
        ));
        rest = later;
    }
    // The median of three neighbours leaves a rising curve as it is.
    let smoothed = (0..merged.len()).map(|index| match (index, merged.get(index + 1)) {
        (_, None) => merged[index],
        (0, Some(next)) => (merged[0].0, merged[0].1.min(next.1)),
        _ => (
            merged[index].0,
            median(merged[index - 1..index + 2].iter().map(|&(_, time)| time)),
        ),
    });
    Curve::new(smoothed.collect())
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The highest rate among the sizes for which the last one is at most 64 times as large.
fn peak_rate(each_message: &Curve) -> Option<f64> {
    let &(last, _) = each_message.points().last()?;
    let large =
        (each_message.points().iter()).filter(|&&(bytes, _)| bytes > 0 && 64 * bytes >= last);
    large
        .map(|&(bytes, time)| bytes as f64 / time)
        .reduce(f64::max)
}

/// The rate of the largest ping-pong, apart from its three trips.
fn last_rate(one_way: &Curve, latency: f64) -> f64 {
    let (bytes, time) = one_way.points()[one_way.points().len() - 1];
    bytes.max(1) as f64 / (time - 3.0 * latency).max(time / 2.0)
}

/// From the runs with the most pairs. A node's memory is full only when its ranks send both ways.
fn fit_host_stream(results: &Results, scope: Scope, latency: f64) -> Curve {
    let fills_host = |series: &&Series| match (series.benchmark.pattern, scope) {
        (Pattern::Stream, _) => series.benchmark.pairs > 1,
        (Pattern::Exchange, Scope::Node) => results.ranks_per_node.is_some(),
        _ => false,
    };
    let runs = (results.series.iter())
        .filter(|series| series.benchmark.scope == scope)
        .filter(fills_host);
    let most = runs.clone().map(|series| series.benchmark.pairs).max();
    let runs = runs.filter(|series| Some(series.benchmark.pairs) == most);
    let curve = merge(runs, |series, sample| {
        each_of(sample.seconds, 2.0 * latency, series.messages(sample), 0.0)
    });
    // Below the sizes that were measured, the time shrinks with the size.
    match curve.points().first() {
        Some(&(65.., _)) => Curve::new([&[(0, 0.0)], curve.points()].concat()),
        _ => curve,
    }
}

/// One pair shows a limit on both directions together only if it can fill one by itself.
fn fit_duplex(results: &Results, latency: f64, pair_bandwidth: f64, bandwidth: f64) -> Option<f64> {
    let exchanges = results.of(Scope::Network, Pattern::Exchange);
    // The start, the handshake and the acknowledgement carry no data.
    let while_sending =
        |(sample, rate): (&Sample, f64)| rate / (1.0 - 5.0 * latency / sample.seconds).max(0.5);
    let rates = exchanges.map(|series| while_sending(series.peak()));
    let rate = rates.reduce(f64::max)?;
    (pair_bandwidth > 0.85 * bandwidth && rate < 1.8 * pair_bandwidth)
        .then_some(rate.max(bandwidth))
}

/// Behind a traffic shaper, the bytes of some messages take half the time that the bandwidth allows.
fn find_burst(one_way: &Curve, latency: f64, rate: f64) -> Option<u64> {
    let points = one_way.points();
    let last = points.iter().rposition(|&(bytes, time)| {
        let due = bytes as f64 / rate;
        // A smaller difference could be the latency's noise.
        due > 0.25 * latency && time - latency < 0.5 * due
    })?;
    // The next sizes have used all of the burst.
    let saved = |&(bytes, time): &(u64, f64)| bytes as f64 - (time - latency) * rate;
    Some(points[last..].iter().take(3).map(saved).fold(0.0, f64::max) as u64)
}

/// A handshake shows as a step of about two latencies that the slopes on either side do not explain.
fn find_handshake(one_way: &Curve, latency: f64, usual_limits: &[u64]) -> Option<u64> {
    let slope = |low: (u64, f64), high: (u64, f64)| (high.1 - low.1) / (high.0 - low.0) as f64;
    let steps = one_way
        .points()
        .array_windows()
        .map(|&[before, low, high, after]| {
            let expected = slope(before, low).max(slope(high, after)).max(0.0);
            let step = (slope(low, high) - expected) * (high.0 - low.0) as f64;
            (step, low.0 + 1..=high.0)
        });
    let steps = steps.filter(|(step, sizes)| *step > latency && EAGER_LIMITS.contains(sizes.end()));
    let (_, sizes) = steps.min_by(|a, b| {
        (a.0 - 2.0 * latency)
            .abs()
            .total_cmp(&(b.0 - 2.0 * latency).abs())
    })?;
    let usual = usual_limits.iter().find(|limit| sizes.contains(limit));
    Some(*usual.unwrap_or(sizes.end()))
}
