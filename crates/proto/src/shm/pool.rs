//! Which of a process's own cells are free.

use smpi_mpi_core::ProcessId;

use super::segment::{CELL_HEADER_BYTES, CELL_SIZES, Cell, Segment};

/// One receiver holds at most this part of the cells of a size, so that a stopped one blocks no other.
const SHARE: usize = 2;

pub(super) struct Pool {
    owner: ProcessId,
    stocks: [Stock; CELL_SIZES.len()],
}

#[derive(Default)]
struct Stock {
    free: Vec<Cell>,
    /// Each with its receiver, which may have emptied it since.
    sent: Vec<(Cell, ProcessId)>,
}

impl Pool {
    pub fn new(owner: ProcessId) -> Self {
        let stocks = Default::default();
        Self { owner, stocks }
    }

    /// The smallest cell for so many bytes, or else any that there is.
    pub fn take(&mut self, segment: &Segment, bytes: usize, to: ProcessId) -> Option<Cell> {
        let sizes = CELL_SIZES.len();
        let is_too_small = |size: &usize| CELL_SIZES[*size].bytes - CELL_HEADER_BYTES < bytes;
        let best = (0..sizes - 1).take_while(is_too_small).count();
        ((best..sizes).chain((0..best).rev())).find_map(|size| self.take_of_size(segment, size, to))
    }

    pub fn receivers(&self) -> impl Iterator<Item = ProcessId> {
        (self.stocks.iter()).flat_map(|stock| stock.sent.iter().map(|(_, to)| *to))
    }

    fn take_of_size(&mut self, segment: &Segment, size: usize, to: ProcessId) -> Option<Cell> {
        let (Stock { free, sent }, all) = (&mut self.stocks[size], CELL_SIZES[size].per_process);
        let share = all as usize / SHARE;
        let holds_share = |sent: &[(Cell, ProcessId)]| {
            sent.len() >= share && sent.iter().filter(|(_, holder)| *holder == to).count() >= share
        };
        if free.is_empty() || holds_share(sent) {
            let emptied = sent.extract_if(.., |(cell, _)| segment.is_empty(*cell));
            free.extend(emptied.map(|(cell, _)| cell));
            if holds_share(sent) {
                return None;
            }
            // Cells are first used only when needed, but enough at once to make this search rare.
            let used = (free.len() + sent.len()) as u32;
            let wanted = all.min(2 * sent.len() as u32 + 1);
            free.extend((used..wanted).map(|index| Cell::new(self.owner, size, index)));
        }
        let cell = free.pop()?;
        sent.push((cell, to));
        Some(cell)
    }
}
