//! Numbers, units and tables in SimGrid's spelling.

use crate::network::model::{BySize, Factors, Overhead};
use crate::network::platform::within_host_limit;

/// Keeps sums and products of the platform's figures finite.
const LARGEST: f64 = 1e30;

pub fn number(text: &str) -> Result<f64, String> {
    match text.trim().parse() {
        Ok(number @ 0.0..=LARGEST) => Ok(number),
        _ => Err(format!("`{text}` is not a number from 0 to {LARGEST:e}")),
    }
}

pub fn count(text: &str) -> Result<u32, String> {
    match text.trim().parse() {
        Ok(count @ 1..) => Ok(count),
        _ => Err(format!("`{text}` is not a whole number above zero")),
    }
}

pub fn counts(text: &str) -> Result<Vec<u32>, String> {
    text.split(',').map(count).collect()
}

pub fn size(text: &str) -> Result<u64, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("`{text}` is not a whole number of bytes"))
}

pub fn above_zero(value: f64) -> Result<f64, String> {
    if value >= 1.0 / LARGEST {
        Ok(value)
    } else {
        Err("it must be above zero".into())
    }
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "yes" | "on" | "true" | "1" => Ok(true),
        "no" | "off" | "false" | "0" => Ok(false),
        _ => Err(format!("`{text}` is neither yes nor no")),
    }
}

/// A bare number is in the base unit.
fn quantity(
    text: &str,
    examples: &str,
    scale: impl Fn(&str) -> Option<f64>,
) -> Result<f64, String> {
    let text = text.trim();
    let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit() && c != '.');
    let value =
        number(digits).map_err(|_| format!("`{text}` is not a quantity such as {examples}"))?;
    match text[digits.len()..].trim_start() {
        "" => Ok(value),
        unit => Ok(value
            * scale(unit).ok_or_else(|| {
                format!("unknown unit `{unit}`; SimGrid's are written as in {examples}")
            })?),
    }
}

/// `prefixes` stand for the first power of `base` and those after it.
fn power(prefix: &str, prefixes: &str, base: f64) -> Option<f64> {
    let position = [""]
        .into_iter()
        .chain(prefixes.split(' '))
        .position(|known| known == prefix)?;
    Some((0..position).fold(1.0, |product, _| product * base))
}

pub fn bandwidth(text: &str) -> Result<f64, String> {
    quantity(text, "125MBps (bytes), 1Gbps (bits) or 64kBps", |unit| {
        let (prefix, bytes) = (unit.strip_suffix("Bps").map(|prefix| (prefix, 1.0)))
            .or(unit.strip_suffix("bps").map(|prefix| (prefix, 0.125)))?;
        Some(
            bytes
                * power(prefix, "k M G T P E Z Y", 1e3).or(power(
                    prefix,
                    "Ki Mi Gi Ti Pi Ei Zi Yi",
                    1024.0,
                ))?,
        )
    })
}

pub fn seconds(text: &str) -> Result<f64, String> {
    quantity(text, "500ns, 50us, 2ms or 1s", |unit| {
        Some(match unit {
            "ps" => 1e-12,
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            "w" => 604_800.0,
            _ => return None,
        })
    })
}

pub fn speed(text: &str) -> Result<f64, String> {
    let flops = quantity(text, "1Gf, 500Mf or 2gigaflops", |unit| {
        match unit.strip_suffix("flops") {
            Some(prefix) => power(prefix, "kilo mega giga tera peta exa zeta yotta", 1e3),
            None => power(unit.strip_suffix('f')?, "k M G T P E Z Y", 1e3),
        }
    });
    above_zero(flops?)
}

/// Reads `0-3,8,10-11`.
pub fn radical(text: &str) -> Result<Vec<u32>, String> {
    let mut numbers = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
            (Ok(first), Ok(last)) if first <= last => {
                within_host_limit(numbers.len() as u64 + u64::from(last - first) + 1)?;
                numbers.extend(first..=last);
            }
            _ => {
                return Err(format!(
                    "`{range}` is neither a number nor a rising range such as 0-15"
                ));
            }
        }
    }
    Ok(numbers)
}

pub fn coordinates(text: &str) -> Result<[f64; 3], String> {
    let coordinate = |word: &str| {
        word.parse()
            .ok()
            .filter(|value: &f64| value.abs() <= LARGEST)
    };
    let values: Option<Vec<f64>> = text.split_whitespace().map(coordinate).collect();
    values
        .and_then(|values| values.try_into().ok())
        .ok_or_else(|| format!("`{text}` is not three numbers"))
}

fn table<T: Copy>(
    text: &str,
    form: &str,
    row: impl Fn(&[&str]) -> Option<Result<T, String>>,
) -> Result<BySize<T>, String> {
    let rows = text
        .split(';')
        .filter(|row| !row.trim().is_empty())
        .map(|text| {
            let fields: Vec<_> = text.split(':').collect();
            let value =
                row(&fields[1..]).ok_or_else(|| format!("`{text}` is not of the form {form}"))?;
            Ok((size(fields[0])?, value?))
        });
    Ok(BySize::new(rows.collect::<Result<_, String>>()?))
}

/// One factor, or `size:factor;size:factor`.
pub fn factors(text: &str, check: fn(f64) -> Result<f64, String>) -> Result<Factors, String> {
    if !text.contains(':') {
        return Ok(Factors::constant(check(number(text)?)?));
    }
    table(text, "size:factor", |fields| match fields {
        [factor] => Some(number(factor).and_then(check)),
        _ => None,
    })
}

pub fn overhead(text: &str) -> Result<Overhead, String> {
    table(
        text,
        "size:seconds:seconds-per-byte",
        |fields| match fields {
            [fixed, per_byte, ..] => {
                Some(seconds(fixed).and_then(|fixed| Ok((fixed, seconds(per_byte)?))))
            }
            _ => None,
        },
    )
}
