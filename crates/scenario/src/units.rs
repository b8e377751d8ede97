//! Times, bandwidths and sizes as people type them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use smpi_mpi_core::time::Span;

/// Splits `1.5 Gbps` into its number and its unit.
fn quantity<'a>(text: &'a str, example: &str) -> Result<(f64, &'a str), String> {
    let text = text.trim();
    if text.contains(',') {
        return Err(format!(
            "write `{text}` without commas, and with `.` as the decimal point"
        ));
    }
    let numeric = |c: char| c.is_ascii_digit() || "+-.eE".contains(c);
    let longest = text.find(|c| !numeric(c)).unwrap_or(text.len()).min(64);
    let (number, unit) = (1..=longest)
        .rev()
        .find_map(|end| Some((text[..end].parse::<f64>().ok()?, text[end..].trim())))
        .ok_or_else(|| format!("`{text}` is not a number with a unit, such as {example}"))?;
    if number < 0.0 || !number.is_finite() {
        return Err(format!("`{text}` must be finite and not negative"));
    }
    Ok((number, unit))
}

/// Takes a multiplier such as `k`, `Gi` or `mega` from the front of a unit.
fn multiplier(unit: &str) -> (f64, &str) {
    let names = ["kilo", "mega", "giga", "tera", "peta"];
    for (power, name) in (1..).zip(names) {
        let (decimal, binary) = (1000_u64.pow(power), 1024_u64.pow(power));
        let letter = &name[..1];
        for (prefix, factor) in [
            (name, decimal),
            (&format!("{letter}i"), binary),
            (letter, decimal),
        ] {
            if let Some((head, rest)) = unit.split_at_checked(prefix.len())
                && head.eq_ignore_ascii_case(prefix)
            {
                return (factor as f64, rest);
            }
        }
    }
    (1.0, unit)
}

/// Reads `50us`, `50µs` or `0.05 ms`.
pub fn parse_time(text: &str) -> Result<Span, String> {
    let (number, unit) = quantity(text, "25us")?;
    let seconds = match unit.to_lowercase().as_str() {
        "" if number == 0.0 => 0.0,
        "" => return Err(format!("`{text}` needs a unit: ns, us, ms or s")),
        "ps" => 1e-12,
        "ns" | "nsec" | "nanosecond" | "nanoseconds" => 1e-9,
        "us" | "µs" | "μs" | "usec" | "µsec" | "μsec" | "microsecond" | "microseconds" => 1e-6,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "min" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => {
            return Err(format!(
                "`{unit}` is not a unit of time: use ps, ns, us, ms, s, min or h"
            ));
        }
    };
    match Span::from_seconds(number * seconds) {
        Span::MAX => Err(format!("`{text}` is past the simulated clock's 213 days")),
        span => Ok(span),
    }
}

/// A time limit. As for mpiexec, one that is empty, zero or negative means no limit, and gives zero.
pub fn parse_limit(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<f64>() {
        Ok(seconds) if !seconds.is_nan() => Ok(Duration::from_secs_f64(seconds.clamp(0.0, 1e9))),
        _ if text.trim().is_empty() => Ok(Duration::ZERO),
        _ => parse_time(text).map(Duration::from),
    }
}

/// Reads `65536`, `64KiB` or `1.5 MB`. A lone `K`, `M` or `G` is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) = quantity(text, "64KiB")?;
    let binary = format!("{unit}i");
    let lone_prefix = unit.len() == 1 && multiplier(unit).1.is_empty();
    let (factor, rest) = multiplier(if lone_prefix { &binary } else { unit });
    match rest.to_lowercase().as_str() {
        "" | "b" | "byte" | "bytes" => Ok((number * factor).round() as u64),
        _ => Err(format!(
            "`{unit}` is not a unit of size: use B, kB, MB, GB, KiB, MiB or GiB"
        )),
    }
}

/// Bytes per second, above zero and possibly infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bandwidth(pub f64);

impl FromStr for Bandwidth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if ["inf", "infinite", "unlimited"].contains(&text.trim().to_lowercase().as_str()) {
            return Ok(Self(f64::INFINITY));
        }
        let (number, unit) = quantity(text, "10Gbps")?;
        let unit = unit.replace(' ', "");
        let (factor, rest) = multiplier(&unit);
        let lower = rest.to_lowercase();
        let stem = ["/second", "/sec", "/s", "ps"]
            .iter()
            .find_map(|per| lower.strip_suffix(per));
        // Letter case tells bits from bytes only if the writer minded it.
        let careless =
            rest.ends_with('S') || (rest.starts_with("b/") && unit.starts_with(['m', 'g', 't']));
        let bits = match (stem, stem.unwrap_or(&lower)) {
            (_, "bit" | "bits") => true,
            (_, "byte" | "bytes") => false,
            (Some(_), "b") if !careless => rest.starts_with('b'),
            (_, "b" | "") => {
                let prefix = unit[..unit.len() - rest.len()].to_uppercase();
                return Err(format!(
                    "`{text}` could be bits or bytes: write {number}{prefix}bit/s or {number}{prefix}B/s"
                ));
            }
            _ => {
                return Err(format!(
                    "`{unit}` is not a unit of bandwidth, such as Gbps, Gbit/s or MB/s"
                ));
            }
        };
        let bytes_per_second = number * factor / if bits { 8.0 } else { 1.0 };
        if bytes_per_second < 1e-3 {
            return Err(format!("a bandwidth of `{text}` would carry nothing"));
        }
        Ok(Self(bytes_per_second))
    }
}

/// The exact value, in a form that parses back.
impl From<Bandwidth> for String {
    fn from(Bandwidth(rate): Bandwidth) -> Self {
        if rate.is_finite() {
            format!("{rate}B/s")
        } else {
            "unlimited".into()
        }
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_infinite() {
            return f.pad("unlimited");
        }
        f.pad(&with_prefix(self.0 * 8.0, "bit/s"))
    }
}

/// Writes a value with a decimal prefix and at most three decimals.
pub fn with_prefix(value: f64, unit: &str) -> String {
    let prefixes = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, prefix) = prefixes
        .into_iter()
        .find(|(scale, _)| value >= *scale)
        .unwrap_or((1.0, ""));
    format!("{} {prefix}{unit}", (value / scale * 1e3).round() / 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_any_spelling() {
        for text in [
            "50us", "50µs", "50μs", "0.05 ms", " 50 US ", "5e-5s", "50000ns", "50 usec",
        ] {
            assert_eq!(parse_time(text), Ok(Span::from_micros(50)), "{text}");
        }
        assert_eq!(parse_time("0"), Ok(Span::ZERO));
    }

    #[test]
    fn bad_times_name_their_fault() {
        let cases = [
            ("50", "needs a unit"),
            ("-1us", "negative"),
            ("0,05ms", "decimal point"),
            ("5m", "not a unit"),
            ("fast", "not a number"),
            ("1e9s", "213 days"),
        ];
        for (text, cause) in cases {
            assert!(parse_time(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn bandwidths_are_read_in_bits_and_bytes() {
        let spellings = [
            "10Gbps",
            "10gbps",
            "10Gbit/s",
            "10 Gb/s",
            "10gbit",
            "1.25GB/s",
            "1250MBps",
            "10 gigabits/sec",
            "1.25e9 B/s",
            "10GBIT/S",
        ];
        for text in spellings {
            assert_eq!(text.parse(), Ok(Bandwidth(1.25e9)), "{text}");
        }
        assert_eq!("1MiB/s".parse(), Ok(Bandwidth(1_048_576.0)));
    }

    #[test]
    fn bits_or_bytes_is_never_guessed() {
        for text in ["10G", "10", "10GBPS", "100mb/s", "10Gb", "10GB"] {
            assert!(
                text.parse::<Bandwidth>()
                    .unwrap_err()
                    .contains("bits or bytes"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_stored_bandwidth_comes_back_exactly() {
        for rate in [1.25e9, 1e9 / 3.0, f64::INFINITY].map(Bandwidth) {
            assert_eq!(String::from(rate).parse(), Ok(rate));
        }
    }

    #[test]
    fn sizes_are_read() {
        let sizes = ["65536", "64KiB", "64k", "64 kB", "1.5MiB", "8B"]
            .map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [65536, 65536, 65536, 64000, 1_572_864, 8]);
    }
}
