//! Hints: pairs of strings, in the order in which their keys were first set.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{ErrorClass, Result, ensure};

/// The longest key and value, in bytes.
const KEY_LIMIT: usize = 255;
const VALUE_LIMIT: usize = 1024;

/// Each operation on one key takes logarithmic time, the search for the nth included.
#[derive(Clone, Default)]
pub struct Info {
    /// A deleted entry leaves a gap, until half of the places are gaps.
    entries: Vec<Option<(Arc<str>, String)>>,
    places: BTreeMap<Arc<str>, usize>,
    occupied: PrefixCounts,
}

/// A Fenwick tree over a list of ones and zeros. Counting from 1, node `i` holds the sum of the
/// places up to `i`, as many as the lowest set bit of `i` says.
#[derive(Clone, Default)]
struct PrefixCounts(Vec<usize>);

impl PrefixCounts {
    fn push_one(&mut self) {
        let node = self.0.len() + 1;
        let children = (0..node.trailing_zeros()).map(|bit| self.0[node - (1 << bit) - 1]);
        self.0.push(1 + children.sum::<usize>());
    }

    fn clear(&mut self, place: usize) {
        let mut node = place + 1;
        while let Some(sum) = self.0.get_mut(node - 1) {
            *sum -= 1;
            node += 1 << node.trailing_zeros();
        }
    }

    /// The place of the one that has `earlier` ones before it.
    fn find(&self, mut earlier: usize) -> usize {
        let mut place = 0;
        for step in (0..=self.0.len().ilog2()).rev().map(|bit| 1 << bit) {
            if let Some(&sum) = self.0.get(place + step - 1).filter(|&&sum| sum <= earlier) {
                (place, earlier) = (place + step, earlier - sum);
            }
        }
        place
    }
}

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

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        Some(&self.entries[*self.places.get(key)?].as_ref()?.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries
            .iter()
            .flatten()
            .map(|(key, value)| (&**key, &**value))
    }

    pub fn nth_key(&self, index: usize) -> Result<&str> {
        let count = self.len();
        ensure!(index < count, Arg, "there is no key {index} among {count}");
        let entry = self.entries[self.occupied.find(index)].as_ref();
        Ok(&entry.expect("the tree counts only entries").0)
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
        let key = Arc::<str>::from(key);
        let place = *self.places.entry(key.clone()).or_insert_with(|| {
            self.occupied.push_one();
            self.entries.push(None);
            self.entries.len() - 1
        });
        self.entries[place] = Some((key, value.to_owned()));
    }

    pub fn delete(&mut self, key: &str) -> Result<()> {
        Self::check_key(key)?;
        let missing = || ErrorClass::InfoNokey.because(format!("there is no key `{key}`"));
        let place = self.places.remove(key).ok_or_else(missing)?;
        self.entries[place] = None;
        self.occupied.clear(place);
        if self.len() < self.entries.len() / 2 {
            *self = self.iter().collect();
        }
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

impl PartialEq for Info {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn keys_keep_their_order_through_sets_and_deletions() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let (mut info, mut model) = (Info::default(), Vec::<(String, String)>::new());
        for step in 0..3000 {
            let (key, value) = (format!("k{}", random.random_range(0..40)), step.to_string());
            let place = model.iter().position(|entry| entry.0 == key);
            // Long runs of either kind fill the object and empty it.
            if random.random_bool(if step / 200 % 2 == 0 { 0.9 } else { 0.05 }) {
                info.set(&key, &value).unwrap();
                match place {
                    Some(place) => model[place].1 = value,
                    None => model.push((key, value)),
                }
            } else {
                assert_eq!(
                    info.delete(&key).is_ok(),
                    place.map(|it| model.remove(it)).is_some()
                );
            }
            assert_eq!(info.len(), model.len());
            for (index, (key, value)) in model.iter().enumerate() {
                assert_eq!(
                    (info.nth_key(index), info.get(key)),
                    (Ok(&**key), Some(&**value))
                );
            }
        }
    }
}
