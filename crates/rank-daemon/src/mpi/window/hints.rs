//! The standard's hints for windows, which it wants reported with their defaults.

use crate::mpi::Info;
use crate::mpi::environment::{ALIGNMENT_KEY, MEMORY_KINDS};

const DEFAULTS: [(&str, &str); 7] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("alloc_shared_noncontig", "false"),
];

pub fn initial(given: &Info) -> Info {
    let mut hints = DEFAULTS.into_iter().chain([MEMORY_KINDS]).collect();
    update(&mut hints, given);
    hints
}

/// Keys that mean nothing to a window are dropped.
pub fn update(hints: &mut Info, given: &Info) {
    let is_known = |key: &str| DEFAULTS.iter().any(|(known, _)| *known == key);
    hints.merge(&given.iter().filter(|(key, _)| is_known(key)).collect());
}

pub fn alignment(given: &Info) -> usize {
    let asked = given.get(ALIGNMENT_KEY);
    let asked = asked.and_then(|text| text.trim().parse().ok());
    asked
        .filter(|bytes: &usize| bytes.is_power_of_two())
        .unwrap_or(1)
}
