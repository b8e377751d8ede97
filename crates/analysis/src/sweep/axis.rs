//! The settings that a sweep varies, and how their values are written.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::time::Span;
use smpi_scenario::units::{Bandwidth, parse_time};
use smpi_scenario::{Compute, Net, NetworkArgs, PRESETS};

/// A range that starts at zero has its next point this far below its end.
const DEPTH_ABOVE_ZERO: f64 = 1e-4;

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Net(Net),
    Collective { call: String, algorithm: String },
    Compute(Compute),
    Bandwidth(Bandwidth),
    Latency(Span),
}

/// Settings of one kind. Numbers come in rising order.
pub type Axis = Vec<Setting>;

impl Setting {
    pub fn apply(&self, flags: &mut NetworkArgs) {
        match self {
            Self::Net(name) => flags.net = Some(name.clone()),
            Self::Collective { call, algorithm } => {
                flags.collective.push(format!("{call}={algorithm}"))
            }
            Self::Compute(compute) => flags.compute = Some(*compute),
            Self::Bandwidth(bandwidth) => flags.bandwidth = Some(*bandwidth),
            Self::Latency(latency) => flags.latency = Some(*latency),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Net(_) => "net",
            Self::Collective { call, .. } => call,
            Self::Compute(_) => "compute",
            Self::Bandwidth(_) => "bandwidth",
            Self::Latency(_) => "latency",
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Net(net) => net.to_string(),
            Self::Collective { algorithm, .. } => algorithm.clone(),
            Self::Compute(Compute::Off) => "off".into(),
            Self::Compute(Compute::Speed(factor)) => format!("{}x", (factor * 1e9).round() / 1e9),
            Self::Bandwidth(bandwidth) => bandwidth.to_string(),
            Self::Latency(latency) => latency.to_string(),
        }
    }

    /// Its key and value in CSV and JSON. What is infinite is a word, since JSON has no such number.
    pub fn field(&self) -> (String, Value) {
        let key = match self {
            Self::Compute(_) => "compute_speed",
            Self::Bandwidth(_) => "bandwidth_bytes_per_second",
            Self::Latency(_) => "latency_seconds",
            _ => self.name(),
        };
        let number = self.number().filter(|number| number.is_finite());
        (
            key.into(),
            number.map_or_else(|| self.label().into(), Value::from),
        )
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Net(_) | Self::Collective { .. } => None,
            Self::Compute(Compute::Off) => Some(f64::INFINITY),
            Self::Compute(Compute::Speed(number)) | Self::Bandwidth(Bandwidth(number)) => {
                Some(*number)
            }
            Self::Latency(latency) => Some(latency.seconds()),
        }
    }

    /// The same kind of setting, with another number.
    pub fn at(&self, number: f64) -> Self {
        match self {
            Self::Net(_) | Self::Collective { .. } => self.clone(),
            Self::Compute(_) => Self::Compute(Compute::Speed(number)),
            Self::Bandwidth(_) => Self::Bandwidth(Bandwidth(number)),
            Self::Latency(_) => Self::Latency(Span::from_seconds(number)),
        }
    }

    /// People count bandwidth in bits, so those are the numbers to make round.
    fn unit(&self) -> f64 {
        if matches!(self, Self::Bandwidth(_)) {
            0.125
        } else {
            1.0
        }
    }

    pub fn rounded(&self) -> Self {
        let round = |number: f64| {
            format!("{:.2e}", number / self.unit())
                .parse()
                .unwrap_or(number)
        };
        self.at(self.number().map_or(0.0, round) * self.unit())
    }
}

/// Reads what was given to one of the flags that a sweep varies.
pub fn parse(flag: &str, words: &[String], points: Option<usize>) -> Result<Vec<Axis>> {
    let items = words.iter().flat_map(|word| word.split(',')).map(str::trim);
    let number = |text: &str| match flag {
        "latency" => parse_time(text).map(Setting::Latency),
        "bandwidth" => text.parse().map(Setting::Bandwidth),
        _ => text.parse().map(Setting::Compute),
    };
    let number = |text: &str| number(text).map_err(|cause| anyhow!(cause));
    let mut axis = Axis::new();
    match flag {
        "collective" => return collectives(items),
        "net" => {
            for name in items {
                let presets = PRESETS.iter().map(|preset| preset.name);
                match name.parse().map_err(|cause: String| anyhow!(cause)) {
                    _ if name.eq_ignore_ascii_case("all") => {
                        axis.extend(presets.map(|name| Setting::Net(Net::Preset(name.into()))))
                    }
                    Ok(Net::RealTime) => bail!("`none` simulates nothing"),
                    net => axis.push(Setting::Net(net?)),
                }
            }
        }
        _ => {
            for item in items {
                match item.split_once("..") {
                    Some((from, to)) => axis.extend(range(number(from)?, number(to)?, points)?),
                    None => axis.push(number(item)?),
                }
            }
            axis.sort_by(|a, b| {
                a.number()
                    .unwrap_or(0.0)
                    .total_cmp(&b.number().unwrap_or(0.0))
            });
        }
    }
    axis.dedup();
    Ok(vec![axis])
}

/// Without a number of points, it stops at every 1, 2 and 5 times a power of ten.
fn range(from: Setting, to: Setting, points: Option<usize>) -> Result<Axis> {
    let ends = [&from, &to].map(|end| end.number().unwrap_or(0.0));
    let (low, high) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
    ensure!(
        high.is_finite(),
        "a range needs finite ends; add the other after a comma"
    );
    let low = if low > 0.0 {
        low
    } else {
        high * DEPTH_ABOVE_ZERO
    };
    let between: Vec<Setting> = match points {
        Some(points) => (1..points - 1)
            .map(|point| {
                from.at(low * (high / low).powf(point as f64 / (points - 1) as f64))
                    .rounded()
            })
            .collect(),
        None => (-12..18)
            .flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power) * from.unit()))
            .filter(|number| (low * 1.001..high * 0.999).contains(number))
            .map(|number| from.at(number).rounded())
            .collect(),
    };
    Ok([vec![from, to], between].concat())
}

/// An item without `=` is another algorithm of the call before it.
fn collectives<'a>(items: impl Iterator<Item = &'a str>) -> Result<Vec<Axis>> {
    let (mut axes, mut call) = (Vec::<Axis>::new(), None);
    for item in items.map(str::to_lowercase) {
        let offered = |call: &str| Algorithms::CATALOGUE.iter().find(|(name, _)| *name == call);
        let algorithm = match item.split_once('=') {
            Some((named, algorithm)) => {
                call = Some(named.trim().trim_start_matches("mpi_").to_owned());
                algorithm.trim()
            }
            None if offered(&item).is_some() => {
                call = Some(item.clone());
                "all"
            }
            None => &item,
        };
        let Some(call) = &call else {
            bail!("expected a call and its algorithms, as in allreduce=ring,auto or allreduce=all");
        };
        let algorithms = match (algorithm, offered(call)) {
            ("all", Some((_, names))) => names,
            _ => &[algorithm][..],
        };
        if !axes.iter().any(|axis| axis[0].name() == call) {
            axes.push(Axis::new());
        }
        let own = |axis: &&mut Axis| axis.first().is_none_or(|first| first.name() == call);
        let axis = axes.iter_mut().find(own).context("no such call")?;
        for &algorithm in algorithms {
            Algorithms::default()
                .choose(call, algorithm)
                .map_err(|cause| anyhow!(cause))?;
            let (call, algorithm) = (call.clone(), algorithm.into());
            axis.push(Setting::Collective { call, algorithm });
        }
    }
    Ok(axes)
}

/// Every way to take one setting of each axis. The last axis varies fastest.
pub fn combinations(axes: &[Axis]) -> Vec<Vec<Setting>> {
    axes.iter().fold(vec![Vec::new()], |points, axis| {
        let extend = |point: Vec<Setting>| {
            axis.iter()
                .map(move |it| [&point[..], std::slice::from_ref(it)].concat())
        };
        points.into_iter().flat_map(extend).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(flag: &str, text: &str, points: Option<usize>) -> String {
        let axes = parse(flag, &[text.into()], points).unwrap();
        let labels = |axis: &Axis| {
            axis.iter()
                .map(Setting::label)
                .collect::<Vec<_>>()
                .join(",")
        };
        axes.iter().map(labels).collect::<Vec<_>>().join(";")
    }

    #[test]
    fn ranges_and_lists_become_round_values_in_order() {
        assert_eq!(
            labels("latency", "3us..50us", None),
            "3 us,5 us,10 us,20 us,50 us"
        );
        assert_eq!(
            labels("latency", "1ms .. 1us", Some(4)),
            "1 us,10 us,100 us,1 ms"
        );
        assert_eq!(labels("latency", "0..0", None), "0 s");
        assert_eq!(
            labels("bandwidth", "inf,1Gbps..5Gbps", None),
            "1 Gbit/s,2 Gbit/s,5 Gbit/s,unlimited"
        );
        assert_eq!(labels("compute", "off, 0.5..2", None), "0.5x,1x,2x,off");
        assert_eq!(
            labels("collective", "allreduce=ring,auto,bcast=auto", None),
            "ring,auto;auto"
        );
    }
}
