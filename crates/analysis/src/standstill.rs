//! The messages for a simulation in which every rank waits.

use smpi_coordinator::timeline::Stuck;
use smpi_mpi_core::time::Moment;

use crate::sources::{Sources, describe_source};

pub fn describe_deadlock(stuck: Vec<Stuck>, now: Moment) -> String {
    format!(
        "deadlock at {now} of simulated time: every rank waits, and no message is under way{}",
        list_waits(stuck)
    )
}

pub fn describe_order_not_kept(stuck: Vec<Stuck>, now: Moment) -> String {
    format!(
        "the recorded order cannot be kept on this machine: at {now} of simulated time, every rank \
         waits. A live run may choose another order, so run the program with these flags{}",
        list_waits(stuck)
    )
}

/// A line for each wait, with the line feed before it.
fn list_waits(stuck: Vec<Stuck>) -> String {
    let mut sources = Sources::default();
    let line = |Stuck {
                    process,
                    mut site,
                    purpose,
                }| {
        site.iter_mut().for_each(|site| sources.locate(site));
        let call = site.as_ref().map_or("an MPI call", |site| &site.function);
        let source = site.as_ref().and_then(|site| site.source.as_ref());
        let place = source.map(|source| format!(", {}", describe_source(source)));
        let place = place.unwrap_or_default();
        format!("\n  rank {process} waits in {call} {purpose}{place}")
    };
    stuck.into_iter().map(line).collect()
}
