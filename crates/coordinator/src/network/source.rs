//! The user's files, places in them, and suggestions for misspelt names.

use std::fmt;

/// A file, with the name by which the user knows it.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// A place in a file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Source {
    /// Where `slice`, which is borrowed from the text, starts in it.
    pub(super) fn offset_of(&self, slice: &str) -> usize {
        slice.as_ptr().addr() - self.text.as_ptr().addr()
    }

    pub fn locate(&self, offset: usize) -> Location {
        let before = &self.text[..offset];
        Location {
            file: self.name.clone(),
            line: before.bytes().filter(|&byte| byte == b'\n').count() + 1,
            column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
        }
    }
}

/// `; did you mean ...?`, if one of the known names is close.
pub fn suggestion<T: AsRef<str>>(name: &str, known: impl IntoIterator<Item = T>) -> Option<String> {
    const MAX_CANDIDATES: usize = 20_000;
    const MAX_LENGTH: usize = 100;
    let name = Some(name.to_lowercase()).filter(|name| name.len() <= MAX_LENGTH)?;
    let candidates = known
        .into_iter()
        .take(MAX_CANDIDATES)
        .filter(|known| known.as_ref().len() <= MAX_LENGTH);
    let distances = candidates.map(|known| {
        (
            strsim::osa_distance(&name, &known.as_ref().to_lowercase()),
            known,
        )
    });
    let (distance, closest) = distances.min_by_key(|&(distance, _)| distance)?;
    (distance <= name.len().div_ceil(4)).then(|| format!("; did you mean `{}`?", closest.as_ref()))
}
