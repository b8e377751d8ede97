//! What the ranks say of how their computing was measured.

use smpi_analysis::measuring::Measuring;
use smpi_analysis::text::counted;
use smpi_mpi_core::time::Span;
use smpi_proto::frames::{Tally, ThreadUse};
use smpi_scenario::units::with_prefix;

/// Computing in doubt gets a warning from this share of the whole on.
const NOTABLE_SHARE: f64 = 0.1;

#[derive(Default)]
pub(super) struct Measures {
    pub crowded: bool,
    pub has_read_clock: bool,
    /// See [`Tally::rehearsed`].
    rehearsed: Span,
    unrehearsed: Span,
    /// The most of any rank.
    threads: ThreadUse,
    /// Of all ranks together.
    folded_bytes: u64,
    skipped_iterations: u64,
}

impl Measures {
    pub fn add(&mut self, tally: &Tally) {
        self.has_read_clock |= tally.has_read_clock;
        self.folded_bytes += tally.folded_bytes;
        self.skipped_iterations += tally.skipped_iterations;
        self.rehearsed += tally.rehearsed;
        self.unrehearsed += tally.unrehearsed;
        let (most, own) = (self.threads, tally.threads);
        self.threads = ThreadUse {
            saved: most.saved.max(own.saved),
            saved_by_crowded_team: most.saved_by_crowded_team.max(own.saved_by_crowded_team),
            unfollowed: most.unfollowed.max(own.unfollowed),
            team: most.team.max(own.team),
        };
    }

    pub fn unrehearsed_share(&self) -> Option<f64> {
        let computed = (self.rehearsed + self.unrehearsed).seconds();
        (computed > 0.0).then(|| self.unrehearsed.seconds() / computed)
    }

    pub fn result_warning(&self) -> Option<String> {
        let folded = (self.folded_bytes > 0).then(|| {
            format!(
                "{} of memory were folded",
                with_prefix(self.folded_bytes as f64, "B")
            )
        });
        let skipped = (self.skipped_iterations > 0).then(|| {
            format!(
                "sampling skipped {}",
                counted(self.skipped_iterations, "iteration")
            )
        });
        let causes = Vec::from_iter(folded.into_iter().chain(skipped)).join(", and ");
        (!causes.is_empty()).then(|| format!("{causes}, so the program's results are meaningless. The times hold if its work and its messages do not depend on them"))
    }

    pub fn rehearsal_warning(&self) -> Option<String> {
        let share = (self.unrehearsed_share()).filter(|share| *share > NOTABLE_SHARE)?;
        Some(format!(
            "{:.0}% of the computing kept its ordinary measure in spite of --precise, because the \
             ranks did not do the same in each pass, or their logs were full",
            100.0 * share
        ))
    }

    pub fn measuring(&self, simulated: Span) -> Measuring {
        let is_notable = |span: Span| span > simulated.scaled(NOTABLE_SHARE);
        let threads = self.threads;
        let crowded = is_notable(threads.saved_by_crowded_team).then(|| {
            format!(
                "OpenMP teams of {} threads ran on too few real cores, so their speed-up is an \
                 estimate: it ignores shared caches and memory bandwidth, and short parallel \
                 loops may be too slow",
                threads.team
            )
        });
        let unfollowed = is_notable(threads.unfollowed).then(|| {
            format!(
                "a rank used {} of CPU time in OpenMP tasks, or in threads outside GNU OpenMP. \
                 They are taken to run side by side: their locks and dependencies are not seen, \
                 and their spinning counts as work",
                threads.unfollowed
            )
        });
        Measuring {
            crowded: self.crowded,
            precise: self.rehearsed > self.unrehearsed,
            threaded: threads.team > 1 || is_notable(threads.saved) || unfollowed.is_some(),
            doubts: crowded.into_iter().chain(unfollowed).collect(),
        }
    }
}
