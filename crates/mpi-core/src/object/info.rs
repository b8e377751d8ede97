//! Hints: pairs of strings, in the order in which their keys were first set.

use serde::{Deserialize, Serialize};

use crate::{ErrorClass, Result, ensure};

/// The longest key and value, in bytes.
const KEY_LIMIT: usize = 255;
const VALUE_LIMIT: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Info(Vec<(String, String)>);

impl Info {
    pub fn check_key(key: &str) -> Result<()> {
        let length = key.len();
        ensure!(
            (1..=KEY_LIMIT).contains(&length),
            InfoKey,
            "the key has {length} bytes, but must have 1 to {KEY_LIMIT}"
        );
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|entry| entry.0 == key)
            .map(|entry| entry.1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn nth_key(&self, index: usize) -> Result<&str> {
        let count = self.0.len();
        ensure!(index < count, Arg, "there is no key {index} among {count}");
        Ok(&self.0[index].0)
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        Self::check_key(key)?;
        let length = value.len();
        ensure!(
            length <= VALUE_LIMIT,
            InfoValue,
            "the value has {length} bytes, but may have at most {VALUE_LIMIT}"
        );
        self.insert(key, value);
        Ok(())
    }

    fn insert(&mut self, key: &str, value: &str) {
        match self.0.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => value.clone_into(&mut entry.1),
            None => self.0.push((key.to_owned(), value.to_owned())),
        }
    }

    pub fn delete(&mut self, key: &str) -> Result<()> {
        Self::check_key(key)?;
        let index = self.iter().position(|entry| entry.0 == key);
        let missing = || ErrorClass::InfoNokey.because(format!("there is no key `{key}`"));
        self.0.remove(index.ok_or_else(missing)?);
        Ok(())
    }

    /// The other's values win.
    pub fn merge(&mut self, other: &Self) {
        for (key, value) in other.iter() {
            self.insert(key, value);
        }
    }
}

/// For the library's own hints. An overlong value is cut.
impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut info = Self::default();
        for (key, value) in entries {
            let value = value.as_ref();
            info.insert(
                key.as_ref(),
                &value[..value.floor_char_boundary(VALUE_LIMIT)],
            );
        }
        info
    }
}
