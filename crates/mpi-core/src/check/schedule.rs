//! Which of the behaviours that the standard allows a checked run shows.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ProcessId;
use crate::identifiers::SiteId;

/// The same in every run that goes the same way up to there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChoiceId {
    pub process: ProcessId,
    pub site: SiteId,
    /// How many choices the rank has made at that site before.
    pub occurrence: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Polls {
    #[default]
    Timed,
    /// They wait a while for what they poll for.
    Early,
    /// None succeeds unless the one before it has failed.
    Late,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Schedule {
    /// No standard send is buffered, and every collective synchronises.
    pub is_strict: bool,
    pub polls: Polls,
    /// A sender for a wildcard, or an index for a wait.
    pub forced: Vec<(ChoiceId, u32)>,
}

/// Such as `strict,0.3.1=2`.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_strict { "strict" } else { "plain" })?;
        f.write_str(match self.polls {
            Polls::Timed => "",
            Polls::Early => ",early",
            Polls::Late => ",late",
        })?;
        (self.forced.iter()).try_for_each(|(id, value)| {
            write!(f, ",{}.{}.{}={value}", id.process, id.site.0, id.occurrence)
        })
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut schedule = Self::default();
        for word in text.to_lowercase().split(',').map(str::trim) {
            let numbers: Result<Vec<u32>, _> = word.split(['.', '=']).map(str::parse).collect();
            match (word, numbers.as_deref()) {
                ("plain", _) => {}
                ("strict", _) => schedule.is_strict = true,
                ("early", _) => schedule.polls = Polls::Early,
                ("late", _) => schedule.polls = Polls::Late,
                (_, Ok(&[process, site, occurrence, value])) => {
                    let (process, site) = (ProcessId(process), SiteId(site));
                    (schedule.forced).push((
                        ChoiceId {
                            process,
                            site,
                            occurrence,
                        },
                        value,
                    ));
                }
                _ => {
                    return Err(format!(
                        "`{word}` is not plain, strict, early, late or a choice that a finding has printed"
                    ));
                }
            }
        }
        Ok(schedule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_is_read_as_it_is_written() {
        for text in ["plain", "strict,late,0.3.1=2,7.1.0=0"] {
            assert_eq!(text.parse::<Schedule>().unwrap().to_string(), text);
        }
        assert!("0.3=2".parse::<Schedule>().is_err());
    }
}
