//! `smpi check`: the mistakes in one run, and the search through other runs.

mod accesses;
mod checker;
mod choices;
mod collectives;
mod finding;
mod forms;
mod knowledge;
mod messages;
mod search;
mod suppressions;
mod windows;

use serde::{Deserialize, Serialize};
use smpi_mpi_core::check::ChoiceId;

pub use self::checker::{Checker, Stop};
pub use self::finding::{Finding, Findings, Side};
pub use self::forms::Verdict;
pub use self::search::Search;
pub use self::suppressions::{Suppressions, parse_class};

/// What the launcher hands to `smpi check` after a run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunReport {
    pub findings: Findings,
    /// Why the run did not end well. It may only be the result of a finding.
    pub stop: Option<Finding>,
    /// In the order in which they were decided.
    pub choices: Vec<ChoicePoint>,
    pub has_more_choices: bool,
    pub has_polls: bool,
    /// No MPI could have made the forced choices, so the run shows nothing.
    pub is_impossible: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChoicePoint {
    pub id: ChoiceId,
    /// Its role says what kind of value it chooses.
    pub side: Side,
    pub taken: u32,
    pub alternatives: Vec<Alternative>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alternative {
    pub value: u32,
    /// The forced choices without which it would not exist.
    pub needs: Vec<ChoiceId>,
}
