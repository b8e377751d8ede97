//! The keys of SimGrid's settings, up to release 4.1, and what each does here.

use super::error::SettingCause;
use super::values::{signed_number, switch};
use crate::network::suggestion;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    /// Under this, its current name.
    Applied(&'static str),
    /// It sets the cost of a poll, for which we have a rule of our own.
    PollCost,
    /// It cannot change a result.
    Inert,
    /// With this value it changes SimGrid's results, in a way that we lack. Holds the reason.
    Unsupported(&'static str),
}

const APPLIED: &str = "network/model network/TCP-gamma network/crosstraffic network/weight-S \
    network/latency-factor network/bandwidth-factor network/loopback-bw network/loopback-lat \
    smpi/lat-factor smpi/bw-factor smpi/os smpi/ois smpi/or smpi/async-small-thresh \
    smpi/send-is-detached-thresh smpi/host-speed smpi/simulate-computation smpi/cpu-threshold \
    smpi/wtime smpi/coll-selector smpi/display-timing smpi/shared-malloc \
    smpi/auto-shared-malloc-thresh path";

pub const COLLECTIVES: &str = "smpi/allgather smpi/allgatherv smpi/allreduce smpi/alltoall \
    smpi/alltoallv smpi/barrier smpi/bcast smpi/gather smpi/reduce smpi/reduce_scatter smpi/scatter";

const POLL_COSTS: &str = "smpi/test smpi/iprobe smpi/iprobe-cpu-usage smpi/grow-injected-times";

const INERT: &str = "help-nostop model-check tracing network/optim network/coordinates \
    network/maxmin-selective-update smpi/IB-penalty-factors \
    smpi/buffering smpi/display-allocs smpi/keep-temps smpi/list-leaks smpi/map smpi/papi-events \
    smpi/pedantic smpi/privatization smpi/privatize-libs \
    smpi/shared-malloc-blocksize smpi/shared-malloc-hugepage smpi/tmpdir smpi/trace-call-location \
    smpi/trace-call-use-absolute-path";

/// The keys under these prefixes are inert, except those in `CONDITIONAL`.
const INERT_GROUPS: &str = "bmf cmonkey contexts cpu debug disk exception host model-check msg ns3 \
    plugin precision storage tracing vm";

/// Whether a key with this value leaves the results as they are without it.
type IsNeutral = fn(&str) -> bool;

/// Keys that are inert with some values, and otherwise unsupported for the given reason.
const CONDITIONAL: [(&str, IsNeutral, &str); 15] = [
    (
        "host/model",
        |model| is_among(model, "default compound"),
        "the only host model is default",
    ),
    (
        "cpu/model",
        |model| is_among(model, "Cas01"),
        "the only CPU model is Cas01",
    ),
    ("network/solver", is_maxmin, "the only solver is maxmin"),
    ("cpu/solver", is_maxmin, "the only solver is maxmin"),
    (
        "maxmin/concurrency-limit",
        is_not_positive,
        "a link or a host takes any number of flows at once",
    ),
    (
        "plugin",
        |plugin| !is_among(plugin, "host_dvfs cmonkey"),
        "plugins do not run; --slow-host and --cut-link disturb a platform",
    ),
    ("network/sender-gap", is_not_positive, "use smpi/os"),
    ("smpi/init", is_not_positive, "MPI_Init takes no time"),
    (
        "smpi/barrier-collectives",
        is_off,
        "no barrier is added to collectives",
    ),
    (
        "smpi/barrier-finalization",
        is_off,
        "no barrier is added to MPI_Finalize",
    ),
    (
        "smpi/errors-are-fatal",
        |value| matches!(switch(value), Ok(true)),
        "call MPI_Comm_set_errhandler in the program",
    ),
    (
        "smpi/comp-adjustment-file",
        str::is_empty,
        "--compute scales all computing alike",
    ),
    ("smpi/replay", str::is_empty, "use -replay"),
    ("smpi/hostfile", str::is_empty, "use -hostfile"),
    ("smpi/np", |count| count == "0", "use -np"),
];

const ALIASES: [(&str, &str); 8] = [
    ("maxmin/precision", "precision/work-amount"),
    ("surf/precision", "precision/timing"),
    ("smpi/finalization-barrier", "smpi/barrier-finalization"),
    ("smpi/running-power", "smpi/host-speed"),
    ("smpi/async-small-thres", "smpi/async-small-thresh"),
    (
        "smpi/send-is-detached-thres",
        "smpi/send-is-detached-thresh",
    ),
    ("smpi/privatize-global-variables", "smpi/privatization"),
    ("smpi/use-shared-malloc", "smpi/shared-malloc"),
];

pub fn support(key: &str, value: &str) -> Result<Support, SettingCause> {
    let alias = ALIASES.iter().find(|(old, _)| is_same_key(old, key));
    let key = alias.map_or(key, |(_, current)| current);
    let find = |list: &'static str| list.split(' ').find(|known| is_same_key(known, key));
    let conditional = CONDITIONAL
        .iter()
        .find(|(known, ..)| is_same_key(known, key));
    let is_in_inert_group = key
        .split_once('/')
        .is_some_and(|(group, _)| is_among(&group.replace('_', "-"), INERT_GROUPS));

    if let Some(key) = find(APPLIED).or(find(COLLECTIVES)) {
        Ok(Support::Applied(key))
    } else if let Some((_, is_neutral, reason)) = conditional {
        Ok(match is_neutral(value) {
            true => Support::Inert,
            false => Support::Unsupported(reason),
        })
    } else if find(POLL_COSTS).is_some() {
        Ok(Support::PollCost)
    } else if find(INERT).is_some() || is_in_inert_group {
        Ok(Support::Inert)
    } else {
        let lists = [APPLIED, COLLECTIVES, POLL_COSTS, INERT].into_iter();
        let known = (lists.flat_map(|list| list.split(' ')))
            .chain(CONDITIONAL.map(|(key, ..)| key))
            .chain(ALIASES.map(|(_, current)| current));
        Err(SettingCause::UnknownKey {
            key: key.into(),
            hint: suggestion(key, known).unwrap_or_default(),
        })
    }
}

/// Older releases wrote `smpi/bw_factor` for `smpi/bw-factor`.
fn is_same_key(known: &str, typed: &str) -> bool {
    known.replace('_', "-") == typed.replace('_', "-")
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}

fn is_maxmin(solver: &str) -> bool {
    is_among(solver, "maxmin")
}

fn is_off(value: &str) -> bool {
    matches!(switch(value), Ok(false))
}

fn is_not_positive(value: &str) -> bool {
    signed_number(value).is_ok_and(|number| number <= 0.0)
}
