//! The values of `--slow-host`, `--slow-link` and `--cut-link`.

use smpi_coordinator::network::Slowdown;
use smpi_mpi_core::time::Span;

use crate::units::parse_time;

/// Reads `NAME=TIMES[@FROM..UNTIL]`.
pub fn parse_slowdown(text: &str) -> Result<Slowdown, String> {
    let slowdown = parse_cut(text)?;
    let (name, times) = slowdown
        .name
        .rsplit_once('=')
        .ok_or("say how many times slower it is, as in host3=10")?;
    match times.trim().trim_end_matches('x').parse::<f64>() {
        Ok(times @ 1.0..=1e12) => Ok(Slowdown {
            name: name.trim().into(),
            factor: 1.0 / times,
            ..slowdown
        }),
        _ => Err(format!(
            "`{times}` is not how many times slower it is: write 2 for half the speed"
        )),
    }
}

/// Reads `NAME[@FROM..UNTIL]`, where either time may be left out.
pub fn parse_cut(text: &str) -> Result<Slowdown, String> {
    let (name, window) = text.rsplit_once('@').unwrap_or((text, ".."));
    let (from, until) = window.split_once("..").unwrap_or((window, ""));
    let time = |text: &str| {
        (!text.trim().is_empty())
            .then(|| parse_time(text))
            .transpose()
    };
    let (from, until) = (time(from)?.unwrap_or(Span::ZERO), time(until)?);
    if until.is_some_and(|until| until <= from) {
        return Err(format!("`{window}` must end after it starts"));
    }
    Ok(Slowdown {
        name: name.trim().into(),
        factor: 0.0,
        from,
        until,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_may_lack_either_end() {
        let window = |text| parse_cut(text).map(|cut| (cut.from.0, cut.until.map(|until| until.0)));
        assert_eq!(window("wan"), Ok((0, None)));
        assert_eq!(window("wan@2ps.."), Ok((2, None)));
        assert_eq!(window("wan@..3ps"), Ok((0, Some(3))));
        assert!(window("wan@3ps..2ps").is_err());
    }

    #[test]
    fn a_factor_below_one_is_not_guessed_at() {
        assert_eq!(parse_slowdown("host1=4x@1ms..2ms").unwrap().factor, 0.25);
        assert!(
            parse_slowdown("host1=0.25")
                .unwrap_err()
                .contains("write 2 for half")
        );
    }
}
