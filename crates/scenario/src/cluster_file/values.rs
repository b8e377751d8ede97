//! The kinds of value in a cluster file: how each is read, and how it is written.

use std::fmt::Display;
use std::str::FromStr;

use smpi_coordinator::network::{Curve, MAX_HOSTS};
use smpi_mpi_core::time::Span;
use toml::Spanned;
use toml::de::DeValue;

use crate::units::{Bandwidth, parse_size, parse_time, with_prefix};

const MAX_ROWS: usize = 1000;

type Value<'a> = Spanned<DeValue<'a>>;
/// A mistake has its offset and its cause.
type Read<T> = Result<T, (usize, String)>;

/// Numbers, switches and strings are all read from their text, so quotes make no difference.
fn scalar<T>(value: &Value, parse: impl Fn(&str) -> Result<T, String>) -> Read<T> {
    let parsed = match value.get_ref() {
        DeValue::String(text) => parse(text.trim()),
        DeValue::Integer(number) => parse(&number.to_string()),
        DeValue::Float(number) => parse(number.as_str()),
        DeValue::Boolean(switch) => parse(&switch.to_string()),
        other => Err(format!(
            "expected a single value, not this {}",
            other.type_str()
        )),
    };
    parsed.map_err(|cause| (value.span().start, cause))
}

pub(super) fn parsed<T: FromStr<Err: Display>>(value: &Value) -> Read<T> {
    scalar(value, |text| {
        text.parse().map_err(|cause: T::Err| cause.to_string())
    })
}

pub(super) fn count(value: &Value) -> Read<u32> {
    scalar(value, |text| match text.parse() {
        Ok(count @ 1..=MAX_HOSTS) => Ok(count),
        _ => Err(format!(
            "`{text}` is not a whole number from 1 to {MAX_HOSTS}"
        )),
    })
}

pub(super) fn factor(value: &Value) -> Read<f64> {
    scalar(value, |text| match text.parse() {
        Ok(factor @ 1e-6..=1e6) => Ok(factor),
        _ => Err(format!("`{text}` is not a factor, such as 2 or 0.5")),
    })
}

pub(super) fn pair<A, B>(
    value: &Value,
    example: &str,
    first: fn(&Value) -> Read<A>,
    second: fn(&Value) -> Read<B>,
) -> Read<(A, B)> {
    match value.get_ref().as_array().map(|items| &items[..]) {
        Some([a, b]) => Ok((first(a)?, second(b)?)),
        _ => Err((
            value.span().start,
            format!("expected a pair, such as {example}"),
        )),
    }
}

pub trait Kind {
    type Value;

    fn read(value: &Value) -> Read<Self::Value>;

    /// As TOML, rounded to about four digits.
    fn write(value: &Self::Value) -> String;
}

/// In seconds.
pub struct Time;

impl Kind for Time {
    type Value = f64;

    fn read(value: &Value) -> Read<f64> {
        scalar(value, parse_time).map(Span::seconds)
    }

    fn write(seconds: &f64) -> String {
        format!("\"{}\"", Span::from_seconds(*seconds))
    }
}

/// In bytes per second.
pub struct Rate;

impl Kind for Rate {
    type Value = f64;

    fn read(value: &Value) -> Read<f64> {
        parsed(value).map(|Bandwidth(rate)| rate)
    }

    fn write(rate: &f64) -> String {
        match rate.is_finite() {
            true => format!("\"{}\"", with_prefix(*rate, "B/s")),
            false => "\"unlimited\"".into(),
        }
    }
}

pub struct Size;

impl Kind for Size {
    type Value = u64;

    fn read(value: &Value) -> Read<u64> {
        scalar(value, parse_size)
    }

    fn write(bytes: &u64) -> String {
        bytes.to_string()
    }
}

pub struct Switch;

impl Kind for Switch {
    type Value = bool;

    fn read(value: &Value) -> Read<bool> {
        let cause = |text: &str| format!("`{text}` is neither true nor false");
        scalar(value, |text| {
            text.to_lowercase().parse().map_err(|_| cause(text))
        })
    }

    fn write(switch: &bool) -> String {
        switch.to_string()
    }
}

/// Rows of a size and a time.
pub struct Times;

impl Kind for Times {
    type Value = Curve;

    fn read(value: &Value) -> Read<Curve> {
        const EXAMPLE: &str = r#"["1KiB", "2.5us"]"#;
        let rows = value
            .get_ref()
            .as_array()
            .filter(|rows| rows.len() <= MAX_ROWS);
        let cause = || format!("expected a list of at most {MAX_ROWS} rows, such as [{EXAMPLE}]");
        let mut points = Vec::new();
        for row in rows.ok_or_else(|| (value.span().start, cause()))?.iter() {
            let (bytes, time) = pair(row, EXAMPLE, Size::read, Time::read)?;
            if points.iter().any(|&(other, _)| other == bytes) {
                return Err((row.span().start, format!("{bytes} bytes have two rows")));
            }
            points.push((bytes, time));
        }
        Ok(Curve::new(points))
    }

    fn write(curve: &Curve) -> String {
        let row = |(bytes, time): &(u64, f64)| format!(" [{bytes}, {}],", Time::write(time));
        let line = |rows: &[(u64, f64)]| format!("\n {}", rows.iter().map(row).collect::<String>());
        match curve.points() {
            [] => "[]".into(),
            points => format!("[{}\n]", points.chunks(4).map(line).collect::<String>()),
        }
    }
}
