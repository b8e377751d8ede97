//! A file that is written while a job runs. A failure to write waits until the job has ended.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub struct Sink {
    path: PathBuf,
    file: io::Result<BufWriter<File>>,
}

impl Sink {
    /// Refuses to overwrite a file in `others`, which are in use, or a program.
    pub fn create(path: &Path, others: &[PathBuf]) -> Result<Self> {
        if let Some(old) = fs::metadata(path).ok().filter(|old| old.is_file()) {
            ensure!(
                !others.iter().any(|other| is_same(&old, other)),
                "cannot write {}: this command also uses it for something else",
                path.display()
            );
            let mut start = [0; 4];
            _ = File::open(path).and_then(|mut old| io::Read::read(&mut old, &mut start));
            ensure!(
                start != *b"\x7fELF" && !start.starts_with(b"#!"),
                "will not overwrite the program {}: does a flag lack its file name?",
                path.display()
            );
        }
        let file =
            File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self {
            path: path.into(),
            file: Ok(BufWriter::with_capacity(1 << 16, file)),
        })
    }

    pub fn write(&mut self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Ok(file) = &mut self.file
            && let Err(error) = write(file)
        {
            self.file = Err(error);
        }
    }

    pub fn close(mut self) -> Result<()> {
        self.write(Write::flush);
        (self.file.map(drop)).with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn close_with(mut self, text: &str) -> Result<()> {
        self.write(|file| file.write_all(text.as_bytes()));
        self.close()
    }
}

pub fn is_standard_output(path: &Path) -> bool {
    fs::metadata("/dev/stdout").is_ok_and(|output| is_same(&output, path))
}

fn is_same(file: &Metadata, other: &Path) -> bool {
    fs::metadata(other).is_ok_and(|other| (other.dev(), other.ino()) == (file.dev(), file.ino()))
}
