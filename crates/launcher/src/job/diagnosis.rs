//! Says why a job has failed, and where in the program.

use smpi_analysis::check::{Finding, Side};
use smpi_analysis::sources::{Sources, describe_source, function_at, split_source};
use smpi_mpi_core::ErrorClass;
use smpi_mpi_core::check::Class;
use smpi_mpi_core::journal::Site;

use super::roster::Failure;
use super::supervisor::Supervisor;

const ONE_SIDED_ERRORS: [ErrorClass; 3] = [
    ErrorClass::RmaSync,
    ErrorClass::RmaRange,
    ErrorClass::RmaConflict,
];

impl Supervisor<'_> {
    pub fn describe(&self, failure: &Failure) -> String {
        let cause = self.cause(failure);
        let sites = self.sites(failure);
        match (&failure.abort, &sites[..]) {
            (
                Some(_),
                [
                    Site {
                        source: Some(source),
                        ..
                    },
                ],
            ) => format!("{cause}, {}", describe_source(source)),
            (Some(_), _) => cause,
            (None, callers) => callers
                .iter()
                .fold(cause, |text, it| text + "\n  " + &describe_caller(it)),
        }
    }

    pub(super) fn finding(&self, failure: &Failure) -> Finding {
        let class = match failure.abort.as_deref() {
            Some((site, _)) if site.function == "MPI_Abort" => Class::Failure,
            Some((_, code)) if ONE_SIDED_ERRORS.iter().any(|class| *class as i32 == *code) => {
                Class::OneSided
            }
            Some(_) => Class::MpiError,
            None => Class::Failure,
        };
        // A crash in the C library is mostly its caller's fault.
        let mut sites = self.sites(failure);
        let is_own = |site: &Site| !site.object.contains("/libc.so") && site.source.is_some();
        sites.drain(..sites.iter().position(is_own).unwrap_or(0));
        let sides = failure
            .rank
            .zip(sites.first())
            .map(|(rank, site)| Side::new(rank, site, ""));
        Finding::new(class, self.cause(failure), Vec::from_iter(sides))
    }

    fn cause(&self, failure: &Failure) -> String {
        let placement = &self.options.placement;
        match failure.rank {
            None => failure.message.clone(),
            Some(rank) if placement.is_local() => format!("rank {rank} {}", failure.message),
            Some(rank) => {
                let machine = &placement.machines()[placement.machine_of(rank)].name;
                format!("rank {rank} on machine {machine} {}", failure.message)
            }
        }
    }

    /// The call that aborted, or the callers of the crash up to `main`.
    fn sites(&self, failure: &Failure) -> Vec<Site> {
        let crash = failure.rank.and_then(|rank| self.crashes.get(&rank));
        let mut sites = match &failure.abort {
            Some(abort) => vec![abort.0.clone()],
            None => crash.cloned().unwrap_or_default(),
        };
        if let Some(main) = sites
            .iter()
            .position(|site| function_of(site).as_deref() == Some("main"))
        {
            sites.truncate(main + 1);
        }
        let mut sources = Sources::default();
        sites.iter_mut().for_each(|site| sources.locate(site));
        sites
    }
}

fn function_of(site: &Site) -> Option<String> {
    function_at(&site.object, site.address.checked_sub(1)?)
}

fn describe_caller(site: &Site) -> String {
    let function = function_of(site).unwrap_or_else(|| format!("{:#x}", site.address));
    let line = site
        .source
        .as_deref()
        .filter(|source| split_source(source).1.is_some());
    let file = site.object.rsplit('/').next().unwrap_or_default();
    format!("in {function} ({})", line.unwrap_or(file)).replace(char::is_control, "?")
}
