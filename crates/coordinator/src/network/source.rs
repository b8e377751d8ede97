//! Pointing at a fault in the user's text.

use std::fmt::Display;

/// A file, with the name by which the user knows it.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// Puts `file:line:column:` before the cause.
    pub(super) fn locate(&self, offset: usize, cause: impl Display) -> String {
        let before = &self.text[..offset];
        let line = before.bytes().filter(|&byte| byte == b'\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{}:{line}:{column}: {cause}", self.name)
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
