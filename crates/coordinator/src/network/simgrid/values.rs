//! Numbers, units and tables in SimGrid's spelling.
//!
//! SimGrid often reads the digits at the start of a word and drops the rest, so that `1e3` is 1
//! and `0..7` is 0. Where that changes the meaning, we refuse the word.

use super::error::{Cause, ValueError};
use crate::network::model::{BySize, Factors, Overhead};
use crate::network::platform::within_host_limit;

type Result<T, E = ValueError> = std::result::Result<T, E>;

/// Larger numbers count as this one, which keeps sums and products finite.
const LARGEST: f64 = 1e30;

pub fn signed_number(text: &str) -> Result<f64> {
    match text.trim().parse::<f64>() {
        Ok(number) if !number.is_nan() => Ok(number.clamp(-LARGEST, LARGEST)),
        _ => Err(ValueError::malformed(text, "a number")),
    }
}

pub fn number(text: &str) -> Result<f64> {
    not_negative(text, signed_number(text)?)
}

fn not_negative(text: &str, value: f64) -> Result<f64> {
    match value {
        0.0.. => Ok(value),
        _ => Err(ValueError::malformed(text, "zero or more")),
    }
}

pub fn above_zero(value: f64) -> Result<f64> {
    if value >= 1.0 / LARGEST {
        Ok(value)
    } else {
        Err(ValueError::NotPositive)
    }
}

/// Scripts that write platforms often print a whole number as `4.0`.
pub fn whole_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let is_whole = fraction.bytes().all(|digit| digit == b'0');
    whole.parse().ok().filter(|_| is_whole)
}

pub fn count(text: &str) -> Result<u32> {
    (whole_number(text).filter(|&count| count > 0))
        .ok_or_else(|| ValueError::malformed(text, "a whole number above zero"))
}

pub fn counts(text: &str) -> Result<Vec<u32>> {
    text.split(',').map(count).collect()
}

/// A size in bytes, below which a rule holds. A negative one is zero.
pub fn threshold(text: &str) -> Result<u64> {
    let bytes = whole_number::<i128>(text).and_then(|bytes| bytes.max(0).try_into().ok());
    bytes.ok_or_else(|| ValueError::malformed(text, "a whole number of bytes"))
}

/// The size that starts a row of a table. A fraction, as fitting leaves one, makes no difference.
fn boundary(text: &str) -> Result<u64> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let is_decimal = fraction.bytes().all(|digit| digit.is_ascii_digit());
    (whole.parse().ok().filter(|_| is_decimal))
        .ok_or_else(|| ValueError::malformed(text, "a number of bytes, written in plain digits"))
}

pub fn switch(text: &str) -> Result<bool> {
    match text.trim().to_lowercase().as_str() {
        "yes" | "on" | "true" | "1" => Ok(true),
        "no" | "off" | "false" | "0" => Ok(false),
        _ => Err(ValueError::malformed(text, "yes or no")),
    }
}

/// A bare number is in the base unit.
fn quantity(
    text: &str,
    examples: &'static str,
    scale: impl Fn(&str) -> Option<f64>,
) -> Result<f64> {
    if let Ok(value) = signed_number(text) {
        return Ok(value);
    }
    let text = text.trim();
    let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit() && c != '.');
    let value = signed_number(digits).map_err(|_| ValueError::NotAQuantity {
        text: text.into(),
        examples,
    })?;
    let unit = text[digits.len()..].trim_start();
    let scale = scale(unit).ok_or_else(|| ValueError::UnknownUnit {
        unit: unit.into(),
        examples,
    })?;
    Ok(value * scale)
}

/// `prefixes` stand for the first power of `base` and those after it.
fn power(prefix: &str, prefixes: &str, base: f64) -> Option<f64> {
    let position = [""]
        .into_iter()
        .chain(prefixes.split(' '))
        .position(|known| known == prefix)?;
    Some((0..position).fold(1.0, |product, _| product * base))
}

pub fn bandwidth(text: &str) -> Result<f64> {
    let rate = quantity(text, "125MBps (bytes), 1Gbps (bits) or 64kBps", |unit| {
        let (prefix, bytes) = (unit.strip_suffix("Bps").map(|prefix| (prefix, 1.0)))
            .or(unit.strip_suffix("bps").map(|prefix| (prefix, 0.125)))?;
        let decimal = power(prefix, "k M G T P E Z Y", 1e3);
        Some(bytes * decimal.or(power(prefix, "Ki Mi Gi Ti Pi Ei Zi Yi", 1024.0))?)
    });
    zero_or_usable(text, rate?)
}

pub fn speed(text: &str) -> Result<f64> {
    let flops = quantity(text, "1Gf, 500Mf or 2gigaflops", |unit| {
        match unit.strip_suffix("flops") {
            Some(prefix) => power(prefix, "kilo mega giga tera peta exa zeta yotta", 1e3),
            None => power(unit.strip_suffix('f')?, "k M G T P E Z Y", 1e3),
        }
    });
    zero_or_usable(text, flops?)
}

/// A rate that is too small to divide by counts as zero.
fn zero_or_usable(text: &str, rate: f64) -> Result<f64> {
    Ok(above_zero(not_negative(text, rate)?).unwrap_or(0.0))
}

pub fn signed_seconds(text: &str) -> Result<f64> {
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

pub fn seconds(text: &str) -> Result<f64> {
    not_negative(text, signed_seconds(text)?)
}

/// Reads `0-3,8,10-11`.
pub fn radical(text: &str) -> Result<Vec<u32>, Cause> {
    let mut numbers = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let ends = whole_number::<u32>(first).zip(whole_number(last));
        let (first, last) = ends.filter(|(first, last)| first <= last).ok_or_else(|| {
            ValueError::malformed(range, "a number, or a rising range such as 0-15")
        })?;
        within_host_limit(numbers.len() as u64 + u64::from(last - first) + 1)?;
        numbers.extend(first..=last);
    }
    Ok(numbers)
}

/// The words of a row of numbers. A `,` or a `;` may follow each.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split_whitespace();
    words.map(|word| word.strip_suffix([',', ';']).unwrap_or(word))
}

pub fn coordinates(text: &str) -> Result<[f64; 3]> {
    let values: Option<Vec<f64>> = words(text).map(|word| signed_number(word).ok()).collect();
    values
        .and_then(|values| values.try_into().ok())
        .ok_or_else(|| ValueError::malformed(text, "three numbers"))
}

/// `row` reads a row's first value and those after it.
fn table<T: Copy>(
    text: &str,
    form: &'static str,
    row: impl Fn(&str, &[&str]) -> Result<T>,
) -> Result<BySize<T>> {
    let is_filled = |part: &&str| !part.trim().is_empty();
    let rows = text.split(';').filter(is_filled).map(|text| {
        match text.split(':').filter(is_filled).collect::<Vec<_>>()[..] {
            [size, first, ref rest @ ..] => Ok((boundary(size)?, row(first, rest)?)),
            _ => Err(ValueError::malformed(text, form)),
        }
    });
    Ok(BySize::new(rows.collect::<Result<_>>()?))
}

/// One factor, or `size:factor;size:factor`.
pub fn factors(text: &str, check: fn(f64) -> Result<f64>) -> Result<Factors> {
    if !text.contains(':') {
        return Ok(Factors::constant(check(number(text)?)?));
    }
    table(text, "of the form size:factor", |factor, _| {
        check(number(factor)?)
    })
}

/// A fitted line may have a negative term.
pub fn overhead(text: &str) -> Result<Overhead> {
    let form = "of the form size:seconds:seconds-per-byte";
    table(text, form, |fixed, rest| {
        let per_byte = rest.first().map_or(Ok(0.0), |text| signed_seconds(text));
        Ok((signed_seconds(fixed)?, per_byte?))
    })
}
