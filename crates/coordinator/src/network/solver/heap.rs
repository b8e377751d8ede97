//! A binary heap whose entries can be moved or removed.

const ABSENT: u32 = u32::MAX;

/// Where each id stands in its heap. Heaps that never hold the same id can share one.
#[derive(Default)]
pub struct Positions(Vec<u32>);

impl Positions {
    pub fn add_id(&mut self) {
        self.0.push(ABSENT);
    }
}

/// Orders ids by key, and equal keys by id.
#[derive(Default)]
pub struct Heap(Vec<(u64, u32)>);

impl Heap {
    pub fn first(&self) -> Option<(u64, u32)> {
        self.0.first().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Inserts `id`, or gives it a new key.
    pub fn set(&mut self, id: u32, key: u64, positions: &mut Positions) {
        let index = match positions.0[id as usize] {
            ABSENT => {
                self.0.push((key, id));
                self.0.len() - 1
            }
            index => index as usize,
        };
        self.sift(index, (key, id), positions);
    }

    /// Returns the key that `id` had.
    pub fn remove(&mut self, id: u32, positions: &mut Positions) -> Option<u64> {
        let index = std::mem::replace(&mut positions.0[id as usize], ABSENT) as usize;
        let (key, _) = *self.0.get(index)?;
        let last = self.0.pop()?;
        if index < self.0.len() {
            self.sift(index, last, positions);
        }
        Some(key)
    }

    fn sift(&mut self, mut hole: usize, entry: (u64, u32), positions: &mut Positions) {
        let entries = &mut self.0[..];
        loop {
            let (parent, mut child) = (hole.saturating_sub(1) / 2, 2 * hole + 1);
            if child + 1 < entries.len() && entries[child + 1] < entries[child] {
                child += 1;
            }
            let next = if hole > 0 && entry < entries[parent] {
                parent
            } else if child < entries.len() && entries[child] < entry {
                child
            } else {
                break;
            };
            entries[hole] = entries[next];
            positions.0[entries[hole].1 as usize] = hole as u32;
            hole = next;
        }
        entries[hole] = entry;
        positions.0[entry.1 as usize] = hole as u32;
    }
}
