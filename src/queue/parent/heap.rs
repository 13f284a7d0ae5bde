//! The order of a parent's children.

/// The children of one parent that have something to ask, least key first.
/// A child is known by its seat, so its key can change without a search.
#[derive(Debug, Default)]
pub(super) struct Heap {
    entries: Vec<(u128, usize)>,
    positions: Vec<Option<usize>>,
}

impl Heap {
    pub(super) fn first(&self) -> Option<(u128, usize)> {
        self.entries.first().copied()
    }

    /// Gives a seat a key, or with `None` takes it out.
    pub(super) fn set(&mut self, seat: usize, key: Option<u128>) {
        if seat >= self.positions.len() {
            self.positions.resize(seat + 1, None);
        }
        match (self.positions[seat], key) {
            (None, None) => {}
            (None, Some(key)) => {
                self.entries.push((key, seat));
                self.settle(self.entries.len() - 1, (key, seat));
            }
            (Some(position), Some(key)) => self.settle(position, (key, seat)),
            (Some(position), None) => {
                self.positions[seat] = None;
                if let Some(last) = self.entries.pop().filter(|_| position < self.entries.len()) {
                    self.settle(position, last);
                }
            }
        }
    }

    /// Moves the hole at `position` up or down to where `entry` belongs.
    fn settle(&mut self, mut position: usize, entry: (u128, usize)) {
        while position > 0 && entry.0 < self.entries[(position - 1) / 2].0 {
            self.put(position, self.entries[(position - 1) / 2]);
            position = (position - 1) / 2;
        }
        while let Some(left) = self.entries.get(2 * position + 1) {
            let right_is_less =
                self.entries.get(2 * position + 2).is_some_and(|right| right.0 < left.0);
            let child = 2 * position + 1 + usize::from(right_is_less);
            if entry.0 <= self.entries[child].0 {
                break;
            }
            self.put(position, self.entries[child]);
            position = child;
        }
        self.put(position, entry);
    }

    fn put(&mut self, position: usize, entry: (u128, usize)) {
        self.entries[position] = entry;
        self.positions[entry.1] = Some(position);
    }
}
