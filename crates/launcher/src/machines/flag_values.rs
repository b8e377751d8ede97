//! Parsers for the values that several flags take.

use std::ops::RangeInclusive;

/// How many ranks a job may start with.
pub const RANKS: RangeInclusive<usize> = 1..=100_000;

pub fn parse_ranks(text: &str) -> Result<usize, String> {
    let (least, most) = RANKS.into_inner();
    let ranks = text.trim().parse().ok();
    (ranks.filter(|ranks| RANKS.contains(ranks)))
        .ok_or_else(|| format!("expected a whole number from {least} to {most}"))
}

/// A command and its first arguments, split as a shell would.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandWords(pub Vec<String>);

impl std::str::FromStr for CommandWords {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words = shlex::split(text).ok_or("a quote is not closed")?;
        if words.is_empty() {
            Err("the command is empty")
        } else {
            Ok(Self(words))
        }
    }
}
