//! The files that describe a machine, kept so that a recording can carry them along.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Reads each file once, by the path as given. Clones share what they have read.
#[derive(Clone, Debug, Default)]
pub struct Files(Arc<Mutex<BTreeMap<PathBuf, String>>>);

impl Files {
    pub fn read(&self, path: &Path) -> Result<String> {
        let mut texts = self.lock();
        if !texts.contains_key(path) {
            let text =
                read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
            texts.insert(path.to_owned(), text);
        }
        Ok(texts[path].clone())
    }

    /// The text that is known by this name, which becomes `text` if there is none.
    pub(crate) fn keep(&self, name: &Path, text: &str) -> String {
        let mut texts = self.lock();
        (texts.entry(name.into()).or_insert_with(|| text.into())).clone()
    }

    pub fn texts(&self) -> BTreeMap<PathBuf, String> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<PathBuf, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FromIterator<(PathBuf, String)> for Files {
    fn from_iter<T: IntoIterator<Item = (PathBuf, String)>>(texts: T) -> Self {
        Self(Arc::new(Mutex::new(texts.into_iter().collect())))
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is larger than {} MiB",
        MAX_FILE_BYTES >> 20
    );
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.contains('\0'), "it is not a text file");
    Ok(text.into_owned())
}
