//! What each process of a job runs. A spawned one gets its parent's variables and wrapper.

use std::ffi::OsString;

use smpi_mpi_core::group::ProcessId;

use crate::agent::protocol::Program;
use crate::options::App;
use crate::service;

pub struct Lineage<'a> {
    /// For each process, the program on the command line that it is or descends from.
    ancestors: Vec<&'a App>,
}

impl<'a> Lineage<'a> {
    /// Also gives the first world's processes.
    pub fn found(apps: &'a [App]) -> (Self, Vec<(ProcessId, Program)>) {
        let ranks_of = |app: &'a App| std::iter::repeat_n(app, app.ranks);
        let ancestors: Vec<_> = apps.iter().flat_map(ranks_of).collect();
        let programs = ancestors.iter().map(|app| app.program.clone()).collect();
        (Self { ancestors }, world(ProcessId(0), programs))
    }

    pub fn spawn(
        &mut self,
        parent: ProcessId,
        first: ProcessId,
        asked: Vec<service::Program>,
    ) -> Vec<(ProcessId, Program)> {
        let app = self.ancestors[parent.index()];
        let copies = |asked: service::Program| {
            let mut words = [&app.wrapper[..], &[asked.command], &asked.arguments].concat();
            let mut variables = app.program.variables.clone();
            variables.push(("PWD".into(), asked.directory.clone()));
            let program = Program {
                path: words.remove(0),
                arguments: words,
                directory: asked.directory,
                variables,
            };
            std::iter::repeat_n(program, asked.count as usize)
        };
        let programs: Vec<_> = asked.into_iter().flat_map(copies).collect();
        self.ancestors.resize(first.index() + programs.len(), app);
        world(first, programs)
    }
}

/// Numbers the processes, and tells each its place in its own `MPI_COMM_WORLD`.
fn world(first: ProcessId, programs: Vec<Program>) -> Vec<(ProcessId, Program)> {
    let size = programs.len();
    let place = |(rank, mut program): (usize, Program)| {
        let place = [("SMPI_RANK", rank), ("SMPI_SIZE", size)];
        let variable =
            |(name, value): (&str, usize)| (name.into(), OsString::from(value.to_string()));
        program.variables.extend(place.map(variable));
        (ProcessId(first.0 + rank as u32), program)
    };
    programs.into_iter().enumerate().map(place).collect()
}
