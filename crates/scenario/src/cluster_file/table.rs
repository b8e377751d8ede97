//! One table of a TOML file, read key by key, with the place of each mistake.

use smpi_coordinator::network::{Location, Source, suggestion};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Debug, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct ClusterFileError {
    pub location: Location,
    pub cause: String,
}

pub(super) type Result<T> = std::result::Result<T, ClusterFileError>;

pub(super) struct Table<'a> {
    source: &'a Source,
    /// Such as `[network]`.
    title: String,
    offset: usize,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    /// In lower case, and with `_` for `-`.
    key: String,
    offset: usize,
    value: &'a Spanned<DeValue<'a>>,
}

pub(super) fn error_at(
    source: &Source,
    offset: usize,
    cause: impl Into<String>,
) -> ClusterFileError {
    ClusterFileError {
        location: source.locate(source.text.floor_char_boundary(offset)),
        cause: cause.into(),
    }
}

impl<'a> Table<'a> {
    pub fn new(source: &'a Source, title: String, offset: usize, table: &'a DeTable<'a>) -> Self {
        let entries = table.iter().map(|(key, value)| Entry {
            key: key.get_ref().to_lowercase().replace('-', "_"),
            offset: key.span().start,
            value,
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.offset);
        Self {
            source,
            title,
            offset,
            entries,
        }
    }

    /// Refuses every other key, and one that is given twice in different spellings.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        for (index, Entry { key, offset, .. }) in self.entries.iter().enumerate() {
            let cause = if !known.contains(&key.as_str()) {
                let advice = suggestion(key, known)
                    .unwrap_or_else(|| format!("; it has {}", known.join(", ")));
                format!("{} has no `{key}`{advice}", self.title)
            } else if self.entries[..index].iter().any(|other| other.key == *key) {
                format!("`{key}` is given twice")
            } else {
                continue;
            };
            return Err(error_at(self.source, *offset, cause));
        }
        Ok(())
    }

    fn entry(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// An error at the key, or at the table's title if it has no such key.
    pub fn error(&self, key: &str, cause: impl Into<String>) -> ClusterFileError {
        let offset = self.entry(key).map_or(self.offset, |entry| entry.offset);
        error_at(self.source, offset, cause)
    }

    pub fn missing(&self, key: &str) -> ClusterFileError {
        self.error(key, format!("{} needs `{key}`", self.title))
    }

    /// `read` gives the offset of a mistake with its cause.
    pub fn get<T>(
        &self,
        key: &str,
        read: impl Fn(&Spanned<DeValue>) -> std::result::Result<T, (usize, String)>,
    ) -> Result<Option<T>> {
        let locate = |(offset, cause)| error_at(self.source, offset, format!("`{key}`: {cause}"));
        (self
            .entry(key)
            .map(|entry| read(entry.value).map_err(locate)))
        .transpose()
    }

    pub fn table(&self, key: &str) -> Result<Option<Self>> {
        let open = |entry: &Entry<'a>| self.open(format!("[{key}]"), entry.value);
        self.entry(key).map(open).transpose()
    }

    pub fn tables(&self, key: &str) -> Result<Vec<Self>> {
        let open = |value| self.open(format!("[[{key}]]"), value);
        match self.entry(key).map(|entry| entry.value.get_ref()) {
            None => Ok(Vec::new()),
            Some(DeValue::Array(tables)) => tables.iter().map(open).collect(),
            Some(_) => Err(self.error(key, format!("write each {key} under a title [[{key}]]"))),
        }
    }

    fn open(&self, title: String, value: &'a Spanned<DeValue<'a>>) -> Result<Self> {
        let offset = value.span().start;
        match value.get_ref() {
            DeValue::Table(table) => Ok(Self::new(self.source, title, offset, table)),
            _ => Err(error_at(
                self.source,
                offset,
                format!("expected a table, under a title {title}"),
            )),
        }
    }
}
