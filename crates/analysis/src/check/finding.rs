//! A mistake, with the calls that make it.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::Class;
use smpi_mpi_core::journal::Site;

use crate::sources::describe_source;

/// A run reports no more different findings.
const MOST_FINDINGS: usize = 1000;

/// The field names are keys of `--json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Side {
    pub rank: u32,
    /// Empty for a place outside MPI.
    pub function: String,
    pub source: Option<String>,
    /// The executable or library.
    pub object: String,
    pub address: u64,
    pub role: String,
}

impl Side {
    pub fn new(process: ProcessId, site: &Site, role: impl Into<String>) -> Self {
        Self {
            rank: process.0,
            function: site.function.clone(),
            source: site.source.clone(),
            object: site.object.clone(),
            address: site.address,
            role: role.into(),
        }
    }

    /// The same on every rank.
    pub fn place(&self) -> (&str, Option<&str>, u64) {
        let address = if self.source.is_some() {
            0
        } else {
            self.address
        };
        (&self.function, self.source.as_deref(), address)
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self
            .object
            .rsplit('/')
            .next()
            .filter(|file| !file.is_empty());
        let place = (self.source.as_deref().or(file))
            .map(describe_source)
            .unwrap_or_default();
        let call = format!("{} {place}", self.function);
        let mut parts = vec![
            format!("rank {}", self.rank),
            call.trim().into(),
            self.role.clone(),
        ];
        parts.retain(|part| !part.is_empty());
        f.write_str(&parts.join(": ").replace(char::is_control, "?"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub class: Class,
    pub message: String,
    pub sides: Vec<Side>,
    /// How often the same calls made it, and on which ranks.
    pub count: u64,
    pub ranks: BTreeSet<u32>,
}

impl Finding {
    pub fn new(class: Class, message: impl Into<String>, sides: Vec<Side>) -> Self {
        Self {
            class,
            message: message.into(),
            count: 1,
            ranks: sides.iter().map(|side| side.rank).collect(),
            sides,
        }
    }

    /// Only the first of several repeats has a watchpoint, which adds a place outside MPI.
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        self.class == other.class && {
            let (ours, theirs) = (self.places(), other.places());
            ours == theirs || ours.iter().filter(|place| !place.0.is_empty()).eq(&theirs)
        }
    }

    fn places(&self) -> BTreeSet<(&str, Option<&str>, u64)> {
        self.sides.iter().map(Side::place).collect()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, new: Finding) {
        let has_room = self.0.len() < MOST_FINDINGS;
        match self.0.iter_mut().rfind(|old| old.is_repeated_by(&new)) {
            Some(old) => {
                old.count += new.count;
                old.ranks.extend(new.ranks);
            }
            None => self.0.extend(has_room.then_some(new)),
        }
    }

    pub fn has(&self, class: Class) -> bool {
        self.0.iter().any(|finding| finding.class == class)
    }
}
