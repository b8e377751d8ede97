//! Writes the output of the ranks to the files that `--output-filename` and its like ask for.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use smpi_analysis::output_file::{OutputError, OutputFile, OutputPlan, Target};
use smpi_mpi_core::ProcessId;

use crate::agent::protocol::Stream;
use crate::options::RankOutputFlags;

/// A file is replaced when its rank first writes or ends, and can be followed from then on.
pub struct RankFiles {
    flags: RankOutputFlags,
    ranks: usize,
    /// Kept for the files of spawned processes.
    plan: OutputPlan,
    unopened: HashMap<PathBuf, Target>,
    open: HashMap<PathBuf, OutputFile>,
}

impl RankFiles {
    /// Checks the files of the first ranks, and then creates their folders.
    pub fn prepare(
        flags: &RankOutputFlags,
        ranks: usize,
        mut plan: OutputPlan,
    ) -> Result<Self, OutputError> {
        let mut unopened = HashMap::new();
        for rank in (0..ranks as u32).map(ProcessId) {
            for stream in [Stream::Stdout, Stream::Stderr] {
                if let Some((flag, path)) = flags.file(rank, stream, ranks)
                    && !unopened.contains_key(&path)
                {
                    let target = plan.add(flag, &path)?;
                    unopened.insert(path, target);
                }
            }
        }
        unopened.keys().try_for_each(|path| create_folder(path))?;
        Ok(Self {
            flags: flags.clone(),
            ranks,
            plan,
            unopened,
            open: HashMap::new(),
        })
    }

    /// Returns whether the bytes are also to be printed.
    pub fn write(
        &mut self,
        process: ProcessId,
        stream: Stream,
        bytes: &[u8],
    ) -> Result<bool, OutputError> {
        let Some((flag, path)) = self.flags.file(process, stream, self.ranks) else {
            return Ok(true);
        };
        let mut file = match (self.open.remove(&path), self.unopened.remove(&path)) {
            (Some(file), _) => file,
            (None, Some(target)) => target.open()?,
            (None, None) => {
                let target = self.plan.add(flag, &path)?;
                create_folder(&path)?;
                target.open()?
            }
        };
        file.write(|file| std::io::Write::write_all(file, bytes));
        file.publish();
        self.open.insert(path, file);
        Ok(self.flags.also_prints())
    }

    /// Reports the first write that has failed.
    pub fn close(&mut self) -> Result<(), OutputError> {
        self.open.drain().try_for_each(|(_, file)| file.close())
    }
}

fn create_folder(file: &Path) -> Result<(), OutputError> {
    let create = || {
        let file = std::path::absolute(file)?;
        if let Some(folder) = file.parent().filter(|_| !file.exists()) {
            fs::create_dir_all(folder)?;
            access(folder, Access::WRITE_OK)?;
        }
        Ok(())
    };
    create().map_err(|error| OutputError::Create(file.into(), error))
}
